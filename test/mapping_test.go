package test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/internal/testkit"
)

// An eventCase is a job's flags, records as other systems write them, and what must come of those.
type eventCase struct {
	Name  string
	Flags []string
	Send  []struct {
		Key, Value *string
		KeyHex     string `json:"key_hex"`
		Headers    map[string]string
	}
	Want map[string]string
	Dead map[string]int // by reason
}

func readEventCases(t *testing.T) (cases []eventCase) {
	text, err := os.ReadFile("testdata/events.jsonl")
	testkit.Must(t, err)
	for line := range strings.Lines(string(text)) {
		var c eventCase
		testkit.Must(t, json.Unmarshal([]byte(line), &c))
		cases = append(cases, c)
	}
	return cases
}

// sendEvents puts the records on one partition, so that they keep their order.
func (j *job) sendEvents(c eventCase) {
	for _, m := range c.Send {
		record := &kgo.Record{Key: bytesOrNull(m.Key), Value: bytesOrNull(m.Value)}
		if m.KeyHex != "" {
			record.Key, _ = hex.DecodeString(m.KeyHex)
		}
		for name, value := range m.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
		}
		j.Send(j.in, testkit.To(j.awayFromA(), record))
	}
}

// awaitSettled waits until the process has given n records their outcome.
func (i *instance) awaitSettled(n int) {
	i.job.t.Helper()
	i.awaitReady().Eventually(func() error {
		if settled := i.metric("balancer_records_total") - i.metric("balancer_records_total", `outcome="forwarded"`); settled != float64(n) {
			return fmt.Errorf("%v of %d records have an outcome", settled, n)
		}
		return nil
	})
}

func (j *job) deadByReason() map[string]int {
	counts := map[string]int{}
	for _, letter := range j.Read(j.deadLetterTopic()) {
		counts[testkit.Header(letter, "reason")]++
	}
	return counts
}

func TestEventsOfOtherSystems(t *testing.T) {
	t.Parallel()
	for _, c := range readEventCases(t) {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			a := j.start(c.Flags...).awaitReady()
			j.sendEvents(c)
			a.awaitSettled(len(c.Send))
			if got, dead := j.Table(j.out), j.deadByReason(); !maps.Equal(got, c.Want) || !maps.Equal(dead, c.Dead) {
				t.Errorf("got %v and the dead letters %v, want %v and %v", got, dead, c.Want, c.Dead)
			}
			j.verify().wantVerified()
		})
	}
}

var proposedFlags = regexp.MustCompile(`(?m)(?:^  |These flags fit the sample: )(--.*)$`)

// proposal splits the flags in a program's output as a shell does.
func proposal(t *testing.T, output string) []string {
	found := proposedFlags.FindStringSubmatch(output)
	if found == nil {
		return nil
	}
	words, err := exec.Command("sh", "-c", `printf '%s\0' `+found[1]).Output()
	testkit.Must(t, err)
	return strings.Split(strings.TrimSuffix(string(words), "\x00"), "\x00")
}

func TestTheProposedFlagsGiveTheRightBalances(t *testing.T) {
	t.Parallel()
	// Where a case shows a dead letter, the proposal makes that record count too.
	mended := map[string]map[string]float64{
		"a debit without a sign is not added":           {"A": 65},
		"keys written as JSON":                          {"A": 15, "B": 7},
		"an id under another name is not counted twice": {"A": 15},
	}
	balances := func(rows map[string]string) map[string]float64 {
		sums := map[string]float64{}
		for account, row := range rows {
			var u struct{ Balance float64 }
			testkit.Must(t, json.Unmarshal([]byte(row), &u))
			sums[account] = u.Balance
		}
		return sums
	}
	for _, c := range readEventCases(t) {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			j.sendEvents(c)
			dry := j.start("--dry-run")
			dry.WantExit(0, fmt.Sprintf("sample of %d records", len(c.Send)))
			if topics, _ := j.Admin.ListTopics(j.Context(), j.out, j.stateTopic()); topics.Has(j.out) || topics.Has(j.stateTopic()) {
				t.Error("the dry run has made topics")
			}
			j.start(proposal(t, dry.Stdout())...).awaitSettled(len(c.Send))
			want := mended[c.Name]
			if want == nil {
				want = balances(c.Want)
			}
			if got := balances(j.Table(j.out)); !maps.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}

func TestAFirstStartHaltsWhereTheRecordsDoNotFit(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	for range 20 {
		j.Send(j.in, testkit.Record("", `{"account":"A","amount_cents":300,"ts":"`+depositTime+`"}`))
	}
	a := j.instance()
	a.start().wantHalt("20 would be dead letters", "--dry-run")
	j.Send(j.in, testkit.Record("", `{"account":"A","amount_cents":9900,"status":"DECLINED"}`))
	a.wantHaltOnStart("needs a mapping", `json.status is "DECLINED"`)
	if n := len(j.Read(j.stateTopic())) + len(j.Read(j.deadLetterTopic())); n > 0 {
		t.Errorf("%d records were committed before the halt", n)
	}
	a.start(proposal(t, a.Stderr())...).wantBalance("A", 20, 60)
}

func TestTheMappingIsStoredAndChangesOnlyWithRemap(t *testing.T) {
	t.Parallel()
	withAndWithoutDisk(t, func(t *testing.T, maybeWipe func(*instance)) {
		j := newJob(t)
		send := func() {
			j.Send(j.in, testkit.To(j.awayFromA(), testkit.Record("k", `{"payee":"A","owner":"A","cents":1000,"mills":1000}`)))
		}
		a := j.instance()
		send()
		a.start("--map", "name=json.payee", "--map", "amount=json.cents / 100.0").wantBalance("A", 1, 10)
		a.AwaitOutput("--map name=json.payee")
		for count, flags := range [][]string{nil, {"--map", "amount=json['cents']/100", "--map", "name = json.payee"}} {
			a.Stop()
			maybeWipe(a)
			send()
			a.start(flags...).wantBalance("A", count+2, 10*(count+2))
		}
		a.Stop()

		send()
		other := []string{"--map", "name=json.owner", "--map", "amount=json.mills / 1000"}
		a.start(other...).wantHalt("json.cents / 100.0", "--remap", "would count again")
		a.start(append(other, "--remap")...).wantBalance("A", 4, 31)
		a.AwaitOutput("would count again")
		a.Stop()
		maybeWipe(a)
		send()
		a.start().wantBalance("A", 5, 32)
		j.verify().wantVerified("5 counted")
	})
}

func TestACurrencyOutlivesTheDisk(t *testing.T) {
	t.Parallel()
	withAndWithoutDisk(t, func(t *testing.T, maybeWipe func(*instance)) {
		j := newJob(t)
		j.Send(j.in, testkit.Record("A", `{"amount":1}`), testkit.Record("A", `{"amount":2,"currency":"eur"}`))
		a := j.start()
		a.wantBalance("A", 2, 3)
		a.Stop()
		maybeWipe(a)
		j.Send(j.in, testkit.Record("A", `{"amount":100,"currency":"JPY","id":1}`), testkit.Record("A", `{"amount":4,"currency":"EUR","id":1}`))
		a.start().wantBalance("A", 3, 7)
		awaitAnswer(a.Process, "http://"+a.listen+accountPath("A"), `"currency":"EUR"`)
		j.verify().wantVerified("3 counted, 0 repeated, 1 dead")
	})
}
