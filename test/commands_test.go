package test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/internal/testkit"
)

func (j *job) declinedTopic() string { return j.group + "-declined" }

// commandOf makes a record that has the time of every deposit.
func commandOf(account, id, fields string) *kgo.Record {
	return testkit.Record(account, fmt.Sprintf(`{"id":%q,"time":"2021-04-14T12:00:00Z",%s}`, id, fields))
}

func transfer(from, id string, amount int, to string) *kgo.Record {
	return commandOf(from, id, fmt.Sprintf(`"command":"transfer","amount":%d,"to":%q`, amount, to))
}

func TestTheDeclinedTopicIsMadeForTheFirstDecline(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	a := j.start()
	j.Send(j.in, deposit("A", 50), transfer("A", "1", 30, "B"))
	a.wantBalance("B", 1, 30)
	topics, err := j.Admin.ListTopics(j.Context())
	testkit.Must(t, err)
	if topics.Has(j.declinedTopic()) {
		t.Error("the topic exists, though nothing was declined")
	}

	tooMuch := transfer("A", "2", 30, "B")
	j.Send(j.in, tooMuch, deposit("A", 50), transfer("A", "2", 30, "B"), transfer("A", "3", 30, "B"))
	a.wantBalance("B", 2, 60)
	a.wantBalance("A", 4, 40)
	letters := j.Read(j.declinedTopic())
	if len(letters) != 1 || string(letters[0].Value) != string(tooMuch.Value) || string(letters[0].Headers[0].Value) != "insufficient_funds" {
		t.Errorf("the declined topic has %v", letters)
	}
	a.awaitMetric(equal(1), "balancer_commands_total", `command="transfer"`, `outcome="declined"`)
	a.awaitMetric(equal(2), "balancer_commands_total", `command="credit"`, `outcome="counted"`)
	j.verify().wantVerified("4 counted, 1 repeated, 0 dead, 1 declined")
}

func TestATransferThatIsHeldUpIsSeenInTransit(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	a, receiver := j.start().awaitReady(), j.accountAt(j.awayFromA())
	obstacle := j.Begin(j.repartitionTopic(), testkit.To(j.awayFromA(), testkit.Record("x", "y")))
	j.Send(j.in, deposit("A", 50), transfer("A", "1", 30, receiver))
	a.awaitMetric(equal(1), "balancer_transfers_in_transit")

	a.Kill()
	a.wipe().start().awaitMetric(above(0), "balancer_transfers_in_transit_age_seconds")
	j.verify().wantVerified("transfers: 1 in transit")
	obstacle.Abort()
	a.wantBalance(receiver, 1, 30)
	a.awaitMetric(equal(0), "balancer_transfers_in_transit")
}

func TestVerifyFollowsCommandsBesideARunningJob(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	a := j.start().awaitReady()
	j.Send(j.in, commandOf("line", "usd", `"amount":1,"currency":"USD"`), commandOf("naver", "eur", `"amount":1,"currency":"EUR"`))
	producer := testkit.Start(t, "producer", "--bootstrap-server", j.Addr, "--topic", j.in, "--accounts", "20", "--commands", "0.6", "--rate", "500")
	a.awaitMetric(above(0), "balancer_commands_total", `command="return"`, `outcome="counted"`)
	a.awaitMetric(above(0), "balancer_records_total", `outcome="declined"`)
	for range 3 {
		j.verify().wantVerified(" declined")
	}
	producer.Stop()
}

// A forgedEntry is a command's entry of the journal, as docs/formats.md describes it. Its amounts are whole.
type forgedEntry struct {
	account, id, from string
	space, command    byte
	count             int64
	amount, change    int
	balance           int
}

func (e forgedEntry) append(page []byte) []byte {
	text := func(dst []byte, s string) []byte { return append(append(dst, byte(len(s))), s...) }
	amount := func(dst []byte, n int) []byte {
		if n < 0 {
			return append(dst, 0x80, byte(-n))
		}
		return append(dst, 0, byte(n))
	}
	const isCommand, timeStated = 0x80, 0x10
	data := binary.AppendVarint([]byte{isCommand | timeStated}, time.Date(2021, 4, 14, 12, 0, 0, 0, time.UTC).UnixMilli())
	data = amount(amount(binary.AppendVarint(append(data, 0), e.count), e.amount), e.balance)
	data = text(text(text(text(append(data, e.command), ""), ""), e.from), "")
	data = binary.AppendVarint(amount(amount(amount(data, 0), 0), e.change), 1)
	return text(append(text(text(page, e.account), e.id), e.space, 0, 1), string(data))
}

// forgeEntry commits one more entry, and the balance that it leads to.
func (j *job) forgeEntry(e forgedEntry) {
	j.t.Helper()
	task := j.home(e.account)
	var page *kgo.Record
	for _, record := range j.Read(j.stateTopic()) {
		if record.Partition == task && record.Key[0] == 'j' {
			page = record
		}
	}
	longer := e.append(slices.Clone(page.Value))
	j.Begin(j.stateTopic(), testkit.To(task, &kgo.Record{Key: page.Key, Value: longer})).Commit()
	j.forge(task, func(p forgedPosition) { p["journal_end"] = len(longer) }, testkit.Record(e.account, balanceJSON(int(e.count), e.balance)))
}

func TestVerifyFindsDoctoredCommands(t *testing.T) {
	t.Parallel()
	const withdraw, credit = 1, 8
	// Before the doctoring, A has had 50, and has sent 30 to the receiver under the id t. Each forgery agrees with itself.
	for want, doctor := range map[string]func(j *job, receiver string){
		`the credit of 30 from "A", for the transfer "t", was sent, but is lost`: func(j *job, receiver string) {
			j.forge(j.home(receiver), func(p forgedPosition) { delete(p, "journal_end") }, &kgo.Record{Key: []byte(receiver)})
		},
		`the credit of 30 from "A", for the transfer "t", has arrived 2 times`: func(j *job, receiver string) {
			j.forgeEntry(forgedEntry{account: receiver, id: "tA\x00\x01", from: "A", space: 'c', command: credit, count: 2, amount: 30, change: 30, balance: 60})
		},
		`for the transfer "u", has arrived, but was never sent`: func(j *job, receiver string) {
			j.forgeEntry(forgedEntry{account: receiver, id: "uA\x00\x01", from: "A", space: 'c', command: credit, count: 2, amount: 5, change: 5, balance: 35})
		},
		`the withdraw "w" was accepted and leaves -1, with 0 held and a floor of 0, but by the rules it is declined as "insufficient_funds"`: func(j *job, _ string) {
			j.skip(commandOf("A", "w", `"command":"withdraw","amount":21`))
			j.forgeEntry(forgedEntry{account: "A", id: "w", space: 'i', command: withdraw, count: 3, amount: 21, change: -21, balance: -1})
		},
		`"held":5}, but the input gives`: func(j *job, _ string) { publishing("A", strings.Replace(balanceJSON(2, 20), "}", `,"held":5}`, 1))(j) },
	} {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			j := newJobOn(t, testkit.NewBroker(t), 2)
			receiver := j.accountAt(j.awayFromA())
			j.Send(j.in, deposit("A", 50), transfer("A", "t", 30, receiver))
			a := j.start()
			a.wantBalance(receiver, 1, 30)
			a.Stop()
			doctor(j, receiver)
			if v := j.verify().wantDifferences(want); strings.Count(v.Stdout(), "differs:") != 1 {
				t.Errorf("the forgery has other faults too: %s", v.Stdout())
			}
		})
	}
}
