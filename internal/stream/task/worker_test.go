package task

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/stream/jobapi"
	"bankbalance/internal/stream/layout"
	"bankbalance/internal/stream/replica"
)

const maxBatchBytes = 2000

var cell = jobapi.Single('c')

// appender adds each record's value to its key's cell, and emits the whole. Some values then make it fail.
type appender struct{ registryDown *bool }

type text struct{ bytes []byte }

func (m *text) Pack(dst []byte) []byte { return append(dst, m.bytes...) }

func (m *text) Unpack(packed []byte) error {
	m.bytes = packed
	return nil
}

func (a appender) Read(r *jobapi.Record, m *text) ([]byte, error) {
	if *a.registryDown && string(r.Value) == "framed" {
		return nil, &jobapi.Delay{Cause: errors.New("the registry is down")}
	}
	m.bytes = r.Value
	return r.Key, nil
}

func (appender) Apply(s jobapi.Scope, m *text) (jobapi.Outcome, error) {
	s.Put(cell, fmt.Appendf(nil, "%s%s,", s.Get(cell), m.bytes))
	s.Emit(s.Get(cell))
	switch string(m.bytes) {
	case "rejected":
		return 0, jobapi.Reject("bad", "no")
	case "skipped":
		return 0, jobapi.ErrSkip
	case "reported":
		s.Report(&jobapi.Rejection{Reason: "odd"})
	case "large state":
		s.Put(cell, make([]byte, maxBatchBytes))
	case "large output":
		s.Emit(make([]byte, maxBatchBytes))
	}
	return jobapi.Counted, nil
}

// A rig is task 0 of two, which is the home of key "a" but not of key "d".
type rig struct {
	t            *testing.T
	task         *Task
	worker       *Worker
	registryDown bool
	offset       int64
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t}
	steps := jobapi.Keyed(func() jobapi.Processor[text] { return appender{&r.registryDown} })
	l := layout.New(&jobapi.Job{Inputs: []string{"in"}, Output: "out", Steps: steps}, "g")
	for _, topic := range []*layout.Topic{&l.Inputs[0], &l.Output, &l.State, &l.Repartition, &l.Dead} {
		topic.Partitions = 2
		topic.Settings = kafka.Settings{MaxBatchBytes: maxBatchBytes, MaxBeforeMillis: math.MaxInt64, MaxAfterMillis: math.MaxInt64}
	}
	replicas, err := replica.Open(t.TempDir(), 1<<20)
	r.must(err)
	t.Cleanup(func() { r.must(replicas.Close()) })
	replicas.Keep([]int32{0}, nil)
	r.must(replicas.Get(0).Open(l.Tasks()))
	r.task, r.worker = New(l, replicas.Get(0), l.FirstPosition(0), 0, false), NewWorker(steps)
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

const fromRepartition, fromInput = 0, 1

func (r *rig) give(source int, record kafka.Record) {
	record.Offset = r.offset
	r.offset++
	r.task.waiting, r.task.pending = append(r.task.waiting, input{record: record, source: r.task.sources[source]}), true
}

func (r *rig) giveValues(values ...string) {
	for _, value := range values {
		r.give(fromInput, kafka.Record{Key: []byte("a"), Value: []byte(value)})
	}
}

func (r *rig) work(bytes int64) {
	var budget atomic.Int64
	budget.Store(bytes)
	r.must(r.worker.Work(r.task, &budget))
}

// want compares the uncommitted state of key "a", the counts of records written, and the input's offset.
func (r *rig) want(state string, outputs, deadLetters int, next int64) {
	r.t.Helper()
	t := r.task
	value, err := t.replica.Table().Get(&t.changes, cell.AppendKey([]byte{layout.StateSpace}, []byte("a")))
	r.must(err)
	got := fmt.Sprint(string(value), t.out.output.Len(), t.out.dead.Len(), t.sources[fromInput].progress.Next)
	if want := fmt.Sprint(state, outputs, deadLetters, next); got != want {
		r.t.Fatalf("state, outputs, dead letters and offset are %s, want %s", got, want)
	}
}

func TestARecordThatIsNotCountedChangesNothing(t *testing.T) {
	r := newRig(t)
	r.giveValues("1", "rejected", "skipped", "large state", "large output", strings.Repeat("x", maxBatchBytes), "reported", "2")
	r.give(fromInput, kafka.Record{Value: []byte("without a key")})
	r.work(1 << 20)
	r.want("1,reported,2,", 3, 6, 9)
	if want := (Tally{Applied: [3]int{jobapi.Counted: 2}, Skipped: 1, Dead: 6}); r.task.Tally() != want {
		t.Errorf("the tally is %+v, want %+v", r.task.Tally(), want)
	}
}

func TestADelayedRecordIsKeptAndTriedAgain(t *testing.T) {
	r := newRig(t)
	r.registryDown = true
	r.giveValues("1", "framed", "fetched again later")
	r.work(1 << 20)
	r.want("1,", 1, 0, 1)
	if !r.task.Touched() || r.task.Due() || r.task.Behind() || time.Until(r.task.RetryAt()) > retryPause {
		t.Fatal("the task should commit what it has, and then wait")
	}
	r.work(1 << 20)
	r.want("1,", 1, 0, 1)
	r.registryDown = false
	r.work(1 << 20)
	r.want("1,framed,", 2, 0, 2)
	if !r.task.RetryAt().IsZero() {
		t.Error("the task still waits")
	}
}

func TestWorkEndsWhenItHasWrittenItsBudget(t *testing.T) {
	r := newRig(t)
	long := strings.Repeat("x", 500)
	r.giveValues(long, "1", "2")
	r.work(100)
	r.want(long+",", 1, 0, 1)
	if !r.task.Due() {
		t.Fatal("the rest is forgotten")
	}
	r.work(1 << 20)
	r.want(long+",1,2,", 3, 0, 3)
}

func TestStraysGoHomeAndCountThereOnce(t *testing.T) {
	r := newRig(t)
	r.give(fromInput, kafka.Record{Key: []byte("d"), Value: []byte("1")})
	stray := layout.Stray{Record: jobapi.Record{Partition: 1, Offset: 40}, Key: []byte("a"), Message: []byte("as it was read")}
	for range 2 {
		r.give(fromRepartition, kafka.Record{Value: []byte("as it came"), Headers: stray.AppendHeaders(nil, new([]byte))})
	}
	r.give(fromRepartition, kafka.Record{Key: []byte("a"), Value: []byte("from outside")})
	r.work(1 << 20)
	r.want("as it was read,", 1, 1, 1)
	if tally := r.task.Tally(); tally.Forwarded != 1 || r.task.out.strays[1].Len() != 1 || tally.Applied[jobapi.Repeated] != 1 {
		t.Errorf("the tally is %+v, want one stray sent and one repeated", tally)
	}
}
