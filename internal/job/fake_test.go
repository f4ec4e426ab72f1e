package job

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"bankbalance/internal/journal"
	"bankbalance/internal/journal/journaltest"
	"bankbalance/internal/ledger"
	"bankbalance/internal/stream/jobapi"
)

// What else may come of a record, beside the job's own outcomes.
const (
	skipped jobapi.Outcome = 100 + iota
	forwarded
	dead
	declined
)

// A fakeTask is a jobapi.Scope and a jobapi.Output in memory.
type fakeTask struct {
	job         jobapi.Job
	rows, state map[string][]byte

	journal      *journal.Journal
	entries      *journal.Writer
	horizon, now int64
	swept        uint32
	marked       bool

	// One runner reads and another applies, so each message travels as a stray's does.
	reader, applier jobapi.Runner

	foreign        string // the one key whose home is another task
	maxRecordBytes int
	output         []emitted
	forwarded      []string
	inTransit      []sentMessage
	sent           int64
	counters       [jobapi.MaxCounters]int

	// Of the record in hand.
	record                    *jobapi.Record
	key                       []byte
	undo                      []func()
	report, decline           *jobapi.Rejection
	keep                      []func()
	failure                   error
	lookups, writes, maxValue int
}

type emitted struct{ key, value []byte }

func newFakeTask(job jobapi.Job) *fakeTask {
	f := &fakeTask{rows: map[string][]byte{}, state: map[string][]byte{}, foreign: "foreign", maxRecordBytes: 1 << 20}
	f.journal = must(journal.Open(journaltest.NewDisk(), 1))
	f.entries, f.now = f.journal.Writer(), int64(ledger.MaxTime)
	f.restart(job)
	return f
}

func (f *fakeTask) restart(job jobapi.Job) {
	f.job = job
	if job.Keyed() {
		f.reader, f.applier = job.Steps.NewRunner(), job.Steps.NewRunner()
	}
}

// process returns the record's outcome and, for a dead letter, its reason.
func (f *fakeTask) process(r jobapi.Record) (_ jobapi.Outcome, reason string) {
	if f.job.Mapper != nil {
		r.Mapping, _, _ = f.job.Mapper.Choose(nil, false)
	}
	f.record, f.undo, f.report, f.failure, f.lookups, f.writes = &r, nil, nil, nil, 0, 0
	f.decline = nil
	f.keep = nil
	before := len(f.output)
	outcome, err := f.run(&r)
	if err = cmp.Or(f.failure, err); err != nil {
		f.output = f.output[:before]
		for _, undo := range slices.Backward(f.undo) {
			undo()
		}
	} else {
		f.commit()
	}
	rejection, rejected := errors.AsType[*jobapi.Rejection](err)
	switch {
	case rejected:
		return dead, rejection.Reason
	case errors.Is(err, jobapi.ErrSkip):
		return skipped, ""
	case err != nil:
		panic(err)
	case f.report != nil:
		return dead, f.report.Reason
	case f.decline != nil:
		return declined, f.decline.Reason
	}
	return outcome, ""
}

func (f *fakeTask) run(r *jobapi.Record) (_ jobapi.Outcome, err error) {
	if !f.job.Keyed() {
		return jobapi.Counted, f.job.Steps.NewTransformer().Transform(r, f)
	}
	key, err := f.reader.Read(0, r)
	if err != nil {
		return 0, err
	}
	f.key = bytes.Clone(key)
	if string(key) == f.foreign {
		f.forwarded = append(f.forwarded, f.foreign)
		return forwarded, nil
	}
	// The engine reads ahead, so a message must outlast the next record's step one.
	_, _ = f.reader.Read(1, &jobapi.Record{Key: []byte("next"), Value: []byte(`{"amount":9,"id":"\u0078","currency":"\u0078"}`), Mapping: r.Mapping})
	if err := f.applier.Unpack(0, f.reader.Pack(0, nil)); err != nil {
		return 0, err
	}
	return f.applier.Apply(0, f)
}

func (f *fakeTask) write(into map[string][]byte, key string, value []byte) {
	set := func(value []byte) {
		into[key] = value
		if value == nil {
			delete(into, key)
		}
	}
	old := into[key]
	set(bytes.Clone(value))
	f.undo = append(f.undo, func() { set(old) })
	f.writes, f.maxValue = f.writes+1, max(f.maxValue, len(value))
}

func (f *fakeTask) Key() []byte                          { return f.key }
func (f *fakeTask) Record() *jobapi.Record               { return f.record }
func (f *fakeTask) Report(why *jobapi.Rejection)         { f.report = why }
func (f *fakeTask) Pass(value []byte, _ []jobapi.Header) { f.Rekey(f.record.Key, value, nil) }

func (f *fakeTask) Emit(value []byte, _ ...jobapi.Header) { f.Rekey(f.key, value, nil) }

func (f *fakeTask) Decline(why *jobapi.Rejection) { f.decline = why }
func (f *fakeTask) Mark()                         { f.marked = true }
func (f *fakeTask) Marked() bool                  { return f.marked }
func (f *fakeTask) Count(counter int)             { f.counters[counter]++ }

func (f *fakeTask) Send(key []byte, message jobapi.Packer) int64 {
	f.sent++
	f.inTransit = append(f.inTransit, sentMessage{emitted{bytes.Clone(key), message.Pack(nil)}, f.sent, f.record.Timestamp})
	return f.sent
}

type sentMessage struct {
	emitted
	number, timestamp int64
}

// deliver applies a message, which stays in transit.
func (f *fakeTask) deliver(m sentMessage) {
	f.key, f.record, f.keep = m.key, &jobapi.Record{Input: jobapi.FromKey, Offset: m.number, Timestamp: m.timestamp}, nil
	must(0, f.applier.Unpack(0, m.value))
	must(f.applier.Apply(0, f))
	f.commit()
}

// deliverNext applies the oldest message, for good.
func (f *fakeTask) deliverNext() {
	f.deliver(f.inTransit[0])
	f.inTransit = f.inTransit[1:]
}

func (v fakeView) Arrived(_ []byte, number int64) bool {
	return len(v.inTransit) == 0 || number < v.inTransit[0].number
}

func (f *fakeTask) commit() {
	for _, keep := range f.keep {
		keep()
	}
	f.swept = must(f.entries.Sweep(f.swept, f.horizon, 10))
	must(0, f.entries.Commit())
}

func (f *fakeTask) Now() int64     { return f.now }
func (f *fakeTask) Horizon() int64 { return f.horizon }

func (f *fakeTask) MoveHorizon(millis int64) {
	f.keep = append(f.keep, func() { f.horizon = max(f.horizon, millis) })
}

func (f *fakeTask) Append(e journal.Entry, expires int64) {
	e.Key, e.Data = f.key, bytes.Clone(e.Data)
	f.keep = append(f.keep, func() { f.entries.Append(&e, expires) })
}

func (f *fakeTask) Find(id journal.ID) []byte {
	if e := must(f.entries.Find(f.key, id)); e != nil {
		return bytes.Clone(e.Data)
	}
	return nil
}

func (f *fakeTask) Row() []byte {
	f.lookups++
	return f.rows[string(f.key)]
}

func (f *fakeTask) Get(cell jobapi.Cell) []byte {
	f.lookups++
	return f.state[string(cell.AppendKey(nil, f.key))]
}

func (f *fakeTask) Put(cell jobapi.Cell, value []byte) {
	f.check(value)
	f.write(f.state, string(cell.AppendKey(nil, f.key)), value)
}

// SetRow stores what a restore would: the row as it comes back from the output.
func (f *fakeTask) SetRow(row jobapi.Result) {
	rows := f.job.NewRows()
	published := must(rows.Render(nil, row.Pack(nil)))
	if direct := row.AppendJSON(nil); string(direct) != string(published) {
		panic(fmt.Sprintf("the row is published as %s, but as %s once it is stored", direct, published))
	}
	f.write(f.rows, string(f.key), must(rows.Load(nil, published)))
	f.Emit(published)
}

func (f *fakeTask) CheckEmit(value []byte) *jobapi.Rejection {
	if len(value) > f.maxRecordBytes {
		return &jobapi.Rejection{Reason: jobapi.TooLarge}
	}
	return nil
}

func (f *fakeTask) check(value []byte) {
	if why := f.CheckEmit(value); why != nil {
		f.failure = why
	}
}

func (f *fakeTask) Rekey(key, value []byte, _ []jobapi.Header) {
	f.check(value)
	f.output = append(f.output, emitted{bytes.Clone(key), bytes.Clone(value)})
}

// A fakeView is the View of a fakeTask.
type fakeView struct{ *fakeTask }

func (v fakeView) Row(key []byte) ([]byte, error) { return v.rows[string(key)], nil }
func (v fakeView) Get(key []byte) ([]byte, error) { return v.state[string(key)], nil }

func (v fakeView) Scan(prefix, from []byte, limit int) (rows []jobapi.Entry, _ error) {
	for _, key := range slices.Sorted(maps.Keys(v.state)) {
		if strings.HasPrefix(key, string(prefix)) && key >= string(from) && len(rows) < limit {
			rows = append(rows, jobapi.Entry{Key: []byte(key), Value: v.state[key]})
		}
	}
	return rows, nil
}

// taken returns the output since the last call, as "key=value", or "key gone" for a tombstone.
func (f *fakeTask) taken() string {
	var lines []string
	for _, e := range f.output {
		if e.value == nil {
			lines = append(lines, string(e.key)+" gone")
		} else {
			lines = append(lines, string(e.key)+"="+string(e.value))
		}
	}
	f.output = nil
	return strings.Join(lines, ", ")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
