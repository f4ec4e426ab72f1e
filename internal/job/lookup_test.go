package job

import (
	"testing"

	"bankbalance/internal/stream/jobapi"
)

func TestLookupWritesEachLeftRecordWithTheTablesValue(t *testing.T) {
	task := newFakeTask(must(Join(JoinOptions{Type: Lookup, Value: `json.n == 0 ? nil : headers.from + string(json.n) + (right ?? "?")`})))
	left := func(value string) jobapi.Record {
		return jobapi.Record{Input: streamInput, Value: []byte(value), Headers: []jobapi.Header{{Key: []byte("from"), Value: []byte("h")}}}
	}
	for i, step := range []struct {
		record jobapi.Record
		want   string
	}{
		{left(`{"n":1}`), "k=h1?"},
		{jobapi.Record{Value: []byte("x"), Timestamp: 5}, ""},
		{left(`{"n":2}`), "k=h2x"},
		{left(`{"n":2}`), "k=h2x"},
		{jobapi.Record{Value: []byte("older, by another partition"), Partition: 1, Timestamp: 4}, ""},
		{left(`{"n":0}`), ""},
		{left(`no JSON`), BadExpression},
		{left(`{"n":3}`), "k=h3x"},
		{jobapi.Record{Timestamp: 6}, ""},
		{left(`{"n":4}`), "k=h4?"},
	} {
		step.record.Key = []byte("k")
		_, reason := task.process(step.record)
		if got := reason + task.taken(); got != step.want {
			t.Fatalf("step %d gave %q, want %q", i, got, step.want)
		}
	}
}
