package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/internal/testkit"
)

// A sample is a few input records and what must come of them.
type sample struct {
	Name string
	Send []struct {
		Key, Value *string
		Partition  *int32 // where Java would put it, if absent
		Abort      bool   // sent in a Kafka transaction that is aborted
	}
	Want map[string]*string // the last update by account; null means none
	Dead int                // how many of the records are dead letters
}

func readSamples(t *testing.T, path string) (samples []sample) {
	t.Helper()
	text, err := os.ReadFile(path)
	testkit.Must(t, err)
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	for decoder.More() {
		var s sample
		testkit.Must(t, decoder.Decode(&s))
		samples = append(samples, s)
	}
	return samples
}

func bytesOrNull(text *string) []byte {
	if text == nil {
		return nil
	}
	return []byte(*text)
}

func (j *job) sendSample(s sample) (sent []*kgo.Record) {
	j.t.Helper()
	for _, m := range s.Send {
		record := &kgo.Record{Key: bytesOrNull(m.Key), Value: bytesOrNull(m.Value)}
		if m.Partition != nil {
			testkit.To(*m.Partition, record)
		}
		if m.Abort {
			j.Begin(j.in, record).Abort()
		} else {
			j.Send(j.in, record)
			sent = append(sent, record)
		}
	}
	return sent
}

func TestSamples(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"records.jsonl", "ids.jsonl"} {
		for _, emit := range []string{"every", "latest"} {
			t.Run(file+" "+emit, func(t *testing.T) {
				t.Parallel()
				checkSamples(newJob(t), readSamples(t, "testdata/"+file), emit)
			})
		}
	}
}

func checkSamples(j *job, samples []sample, emit string) {
	sent, total := map[string][]*kgo.Record{}, 0
	for _, s := range samples {
		sent[s.Name] = j.sendSample(s)
		total += len(sent[s.Name])
	}
	a := j.start("--emit", emit).awaitReady()
	a.Eventually(func() error {
		settled := a.metric("balancer_records_total") - a.metric("balancer_records_total", `outcome="forwarded"`)
		if settled != float64(total) {
			return fmt.Errorf("%v of %d records are counted, repeated or dead", settled, total)
		}
		return nil
	})
	a.Stop()

	balances, letters := j.Table(j.out), j.Read(j.deadLetterTopic())
	for _, s := range samples {
		for account, want := range s.Want {
			if got := balances[account]; got != string(bytesOrNull(want)) {
				j.t.Errorf("%s: %s is %q, want %q", s.Name, account, got, bytesOrNull(want))
			}
			delete(balances, account)
		}
		before := len(letters)
		letters = slices.DeleteFunc(letters, func(letter *kgo.Record) bool {
			return slices.ContainsFunc(sent[s.Name], func(record *kgo.Record) bool { return isDeadLetterOf(letter, record) })
		})
		if dead := before - len(letters); dead != s.Dead {
			j.t.Errorf("%s: %d dead letters, want %d", s.Name, dead, s.Dead)
		}
	}
	if len(balances) > 0 || len(letters) > 0 {
		j.t.Errorf("no sample explains the accounts %q, or %d dead letters", slices.Collect(maps.Keys(balances)), len(letters))
	}
}

func isDeadLetterOf(letter, record *kgo.Record) bool {
	same := func(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }
	return same(letter.Key, record.Key) && same(letter.Value, record.Value) &&
		testkit.Header(letter, "reason") != "" && testkit.Header(letter, "detail") != "" &&
		testkit.Header(letter, "topic") == record.Topic &&
		testkit.Header(letter, "partition") == fmt.Sprint(record.Partition) &&
		testkit.Header(letter, "offset") == fmt.Sprint(record.Offset) &&
		testkit.Header(letter, "timestamp") == fmt.Sprint(record.Timestamp.UnixMilli())
}
