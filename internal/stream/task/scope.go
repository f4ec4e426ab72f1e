package task

import (
	"bytes"
	"errors"
	"slices"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/write"
	"bankbalance/internal/store"
	"bankbalance/internal/stream/jobapi"
	"bankbalance/internal/stream/layout"
)

// A scope is the jobapi.Scope and jobapi.Output of the record in hand. It collects what the job does, and
// the task gets that only if the job succeeds. So a record is undone by forgetting its scope.
type scope struct {
	task   *Task
	record *jobapi.Record
	rowKey []byte // layout.RowSpace, then the key
	now    int64

	row, published  []byte // nil until SetRow
	puts            []store.Row
	emits           []emit
	entries         []appended
	horizon         int64
	outgoing        outgoing
	report, decline *jobapi.Rejection
	counter         int // or noCounter
	marked          bool
	failure         error // the first read or write that could not be done

	memory  []byte // holds the copies above
	cellKey []byte
	hasher  kafka.Hasher
}

const noCounter = -1

type emit struct {
	to     *write.Outbox
	record kafka.Record
}

// open turns to the next record.
func (s *scope) open(record *jobapi.Record, rowKey []byte) {
	s.record, s.rowKey, s.memory = record, rowKey, s.memory[:0]
	s.row, s.puts, s.emits, s.report, s.failure = nil, s.puts[:0], s.emits[:0], nil, nil
	s.outgoing.record.Key, s.decline, s.counter, s.marked = nil, nil, noCounter, false
	s.entries, s.horizon = s.entries[:0], 0
}

// keep gives the task all that the job has done in the worker's scope, and counts about what the commit will have to write for it.
func (w *Worker) keep() error {
	s, t := &w.scope, w.scope.task
	for _, put := range s.puts {
		w.written += t.change(put.Key, put.Value)
		t.stateChanged = true
	}
	s.keepEntries()
	for i := range s.emits {
		s.emits[i].to.Add(&s.emits[i].record)
		w.written += s.emits[i].record.Size()
	}
	if s.outgoing.record.Key != nil {
		s.keepMessage()
		w.written += s.outgoing.record.Size()
	}
	t.position.Marked = s.Marked()
	if s.counter != noCounter {
		t.tally.Counters[s.counter]++
	}
	if s.row == nil {
		return nil
	}
	if t.layout.Job.LatestOnly {
		w.written += t.change(s.rowKey, s.row)
		return nil
	}
	t.changes.Put(s.rowKey, s.row)
	row := kafka.Record{Key: s.Key(), Value: s.published, Timestamp: s.timestamp()}
	w.written += row.Size()
	return t.publish(&row)
}

func (s *scope) fail(err error) {
	if s.failure == nil {
		s.failure = err
	}
}

// copy keeps nil and empty apart.
func (s *scope) copy(b []byte) []byte {
	if b == nil {
		return nil
	}
	s.memory = append(s.memory, b...)
	return slices.Clip(s.memory[len(s.memory)-len(b):])
}

// timestamp is the record's own, unless the output topic would refuse that.
func (s *scope) timestamp() int64 {
	if at := s.record.Timestamp; at >= 0 && s.task.layout.Output.TakesTimestamp(at, s.now) {
		return at
	}
	return s.now
}

func (s *scope) Key() []byte                  { return s.rowKey[1:] }
func (s *scope) Record() *jobapi.Record       { return s.record }
func (s *scope) Report(why *jobapi.Rejection) { s.report = why }

func (s *scope) Mark()             { s.marked = true }
func (s *scope) Marked() bool      { return s.marked || s.task.position.Marked }
func (s *scope) Count(counter int) { s.counter = counter }

func (s *scope) Decline(why *jobapi.Rejection) {
	if s.task.layout.Declined.Partitions == 0 {
		s.fail(layout.ErrNoDeclinedTopic)
	}
	s.decline = why
}

func (s *scope) Row() []byte {
	if s.row != nil {
		return s.row
	}
	return s.lookUp(s.rowKey)
}

func (s *scope) lookUp(key []byte) []byte {
	value, err := s.task.replica.Table().Get(&s.task.changes, key)
	if err != nil {
		s.fail(err)
	}
	return value
}

func (s *scope) SetRow(row jobapi.Result) {
	job := s.task.layout.Job
	if job.NewRows == nil {
		s.fail(jobFailed(s.record, errors.New("it sets a row, but has no Rows")))
	}
	start := len(s.memory)
	s.memory = row.Pack(s.memory)
	middle := len(s.memory)
	if !job.LatestOnly {
		s.memory = row.AppendJSON(s.memory)
	}
	s.row, s.published = s.memory[start:middle:middle], s.memory[middle:]
}

func (s *scope) Get(cell jobapi.Cell) []byte {
	s.cellKey = cell.AppendKey(append(s.cellKey[:0], layout.StateSpace), s.Key())
	for _, put := range slices.Backward(s.puts) {
		if bytes.Equal(put.Key, s.cellKey) {
			return put.Value
		}
	}
	return s.lookUp(s.cellKey)
}

func (s *scope) Put(cell jobapi.Cell, value []byte) {
	start := len(s.memory)
	s.memory = cell.AppendKey(append(s.memory, layout.StateSpace), s.Key())
	put := kafka.Record{Key: s.memory[start:], Value: value}
	state := &s.task.layout.State
	if limit := min(state.Settings.MaxRecordBytes(), store.MaxValueBytes); put.Size() > limit || len(put.Key) > store.MaxKeyBytes {
		s.fail(jobapi.Reject(jobapi.TooLarge, "%d bytes of state are past the limit of %d for one key in %s", put.Size(), limit, state.Name))
	}
	s.puts = append(s.puts, store.Row{Key: put.Key, Value: s.copy(value)})
}

func (s *scope) CheckEmit(value []byte) *jobapi.Rejection {
	return s.task.layout.Output.Refuses(&kafka.Record{Key: s.Key(), Value: value, Timestamp: s.timestamp()}, s.now)
}

func (s *scope) Emit(value []byte, headers ...jobapi.Header) {
	if s.task.layout.Job.NewRows != nil {
		s.fail(jobFailed(s.record, errors.New("it emits to the changelog of its rows")))
	}
	s.emit(s.task.out.output, kafka.Record{Key: s.Key(), Value: s.copy(value), Headers: headers, Timestamp: s.timestamp()})
}

func (s *scope) Pass(value []byte, headers []jobapi.Header) {
	r := s.record
	s.emit(s.task.out.output, kafka.Record{Key: r.Key, Value: s.copy(value), Headers: headers, Timestamp: r.Timestamp})
}

func (s *scope) Rekey(key, value []byte, headers []jobapi.Header) {
	t, r := s.task, s.record
	to := t.out.output
	if key != nil {
		to = t.out.at(&t.out.rekeyed, &t.layout.Output, s.hasher.Home(key, t.layout.Tasks()))
	}
	s.emit(to, kafka.Record{Key: s.copy(key), Value: s.copy(value), Headers: headers, Timestamp: r.Timestamp})
}

func (s *scope) emit(to *write.Outbox, record kafka.Record) {
	if why := s.task.layout.Output.Refuses(&record, s.now); why != nil {
		s.fail(why)
	}
	s.emits = append(s.emits, emit{to, record})
}
