package task

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/store"
	"bankbalance/internal/stream/jobapi"
	"bankbalance/internal/stream/layout"
)

// A Worker runs the job on one core, for one task after another. It keeps nothing of a task between calls.
type Worker struct {
	transformer jobapi.Transformer // nil for a keyed job
	runner      jobapi.Runner      // nil for a stateless one

	slots    [jobapi.ReadAhead]slot // for the task's waiting records, in their order
	scope    scope
	prefetch store.Prefetch
	hasher   kafka.Hasher
	written  int // bytes, since the round's budget was last charged

	buffer, message []byte
	headers         []kafka.Header
}

// A slot is what step one has made of a record.
type slot struct {
	record  jobapi.Record
	rowKey  []byte         // layout.RowSpace, then the record's key
	message layout.Message // if the record's Input is jobapi.FromKey
	home    int32
	err     error
}

// NewWorker returns a worker with its own copy of the job's steps.
func NewWorker(steps jobapi.Steps) *Worker {
	w := &Worker{scope: scope{memory: []byte{}}}
	if steps.NewRunner != nil {
		w.runner = steps.NewRunner()
	} else {
		w.transformer = steps.NewTransformer()
	}
	return w
}

// Work handles the task's records until none is left, one is delayed, or the budget is spent.
// The budget is the bytes that the round's workers may still write between them.
func (w *Worker) Work(t *Task, budget *atomic.Int64) error {
	t.replica.BeginDiskWork()
	defer t.replica.EndDiskWork()
	w.scope.task, w.scope.now = t, time.Now().UnixMilli()
	defer t.writePages(false)
	if t.position.Migrating {
		if err := t.migrate(); err != nil {
			return err
		}
	}
	for budget.Load() > 0 {
		t.fill()
		if len(t.waiting) == 0 {
			t.rest()
			return nil
		}
		handled, err := w.handleAll(t, w.readAhead(t), int(budget.Load()))
		budget.Add(-int64(w.written))
		t.waiting = slices.Delete(t.waiting, 0, handled)
		if handled > 0 {
			t.touched, t.delayed, t.retryAt = true, nil, time.Time{}
		}
		if delay, delayed := errors.AsType[*jobapi.Delay](err); delayed {
			t.delay(delay.Cause)
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readAhead runs step one on the waiting records, and prefetches the state of their keys. It returns how many it has read.
func (w *Worker) readAhead(t *Task) (records int) {
	for i := range t.waiting {
		s := &w.slots[i]
		s.err = w.read(t, i)
		records++
		if s.err == nil && w.runner != nil && s.home == t.ID {
			w.prefetchKey(t, s.rowKey)
			if id := w.runner.UsualID(i); len(id.Text) > 0 {
				t.journal.Expect(s.rowKey[1:], id)
			}
		}
		if _, delayed := errors.AsType[*jobapi.Delay](s.err); delayed {
			break
		}
	}
	t.replica.Table().Prefetch(&t.changes, &w.prefetch)
	t.journal.Prefetch()
	return records
}

func (w *Worker) prefetchKey(t *Task, rowKey []byte) {
	job := t.layout.Job
	if job.NewRows != nil {
		w.prefetch.Add(rowKey)
	}
	for _, cell := range job.UsualCells {
		if w.prefetch.Full() {
			t.replica.Table().Prefetch(&t.changes, &w.prefetch)
		}
		w.buffer = cell.AppendKey(append(w.buffer[:0], layout.StateSpace), rowKey[1:])
		w.prefetch.Add(w.buffer)
	}
}

// read fills a slot: with the record as it was in the input, and for a keyed job with its key and message.
func (w *Worker) read(t *Task, i int) (err error) {
	s, raw, from := &w.slots[i], &t.waiting[i].record, t.waiting[i].source
	s.record = jobapi.Record{
		Key: raw.Key, Value: raw.Value, Headers: raw.Headers, Timestamp: raw.Timestamp,
		Input: from.input, Partition: from.progress.Partition, Offset: raw.Offset, Mapping: t.position.Rules(),
	}
	var key []byte
	size, limit := len(raw.Key)+len(raw.Value), from.topic.Settings.MaxBatchBytes
	for _, h := range raw.Headers {
		size += len(h.Key) + len(h.Value)
	}
	switch {
	case from.input < 0 && w.readMessage(t, i):
		return nil
	case from.input < 0:
		key, err = w.readStray(t, i)
	case size > limit: // refusing it here too gives it the same outcome on its home partition as on any other
		return jobapi.Reject(jobapi.TooLarge, "the record unpacks to %d bytes, past the topic's max.message.bytes of %d", size, limit)
	case w.runner == nil:
		return nil
	default:
		key, err = w.runner.Read(i, &s.record)
	}
	switch {
	case err != nil:
		return err
	case key == nil:
		return jobapi.Reject(jobapi.NoKey, "the record has no key")
	case len(key) > jobapi.MaxKeyBytes:
		return jobapi.Reject(jobapi.TooLarge, "a key of %d bytes is past the limit of %d", len(key), jobapi.MaxKeyBytes)
	}
	s.rowKey, s.home = append(append(s.rowKey[:0], layout.RowSpace), key...), w.hasher.Home(key, t.layout.Tasks())
	return nil
}

// handleAll gives each record that has been read exactly one outcome, until it has written so many bytes.
func (w *Worker) handleAll(t *Task, records, room int) (handled int, err error) {
	w.written = 0
	for ; handled < records && (w.written < room || handled == 0); handled++ {
		in, record := &t.waiting[handled], &w.slots[handled].record
		var taken *layout.Progress
		if in.source.input < 0 && record.Input >= 0 && in.record.Offset >= t.position.Import.TransitEnd {
			taken = t.taken(record)
		}
		if taken != nil && record.Offset < taken.Next {
			t.tally.Applied[jobapi.Repeated]++
		} else if err := w.handle(t, handled); err != nil {
			return handled, err
		} else if taken != nil {
			taken.Next = record.Offset + 1
		}
		in.source.progress.Next, in.source.progress.Epoch = in.record.Offset+1, in.epoch
	}
	return handled, nil
}

// handle fails only with a *jobapi.Delay, or with an error that ends the term.
func (w *Worker) handle(t *Task, i int) error {
	s := &w.slots[i]
	if s.record.Input == jobapi.FromKey {
		return w.deliver(t, i)
	}
	w.scope.open(&s.record, s.rowKey)
	outcome, err := jobapi.Counted, s.err
	switch {
	case err != nil:
	case w.runner == nil:
		err = w.transformer.Transform(&s.record, &w.scope)
	case s.home != t.ID:
		w.forward(t, i)
		return nil
	default:
		outcome, err = w.runner.Apply(i, &w.scope)
	}
	if failure := w.scope.failure; failure != nil {
		if _, rejected := errors.AsType[*jobapi.Rejection](failure); !rejected {
			return failure
		}
		err = failure
	}
	if err != nil {
		return w.undo(t, &s.record, err)
	}
	switch {
	case w.scope.report != nil:
		w.deadLetter(t, &s.record, w.scope.report)
	case w.scope.decline != nil:
		w.decline(t, &s.record, w.scope.decline)
	default:
		t.tally.Applied[outcome]++
	}
	return w.keep()
}

// undo settles a record on which the job has returned an error. The record's scope is not kept.
func (w *Worker) undo(t *Task, r *jobapi.Record, err error) error {
	if errors.Is(err, jobapi.ErrSkip) {
		t.tally.Skipped++
		return nil
	}
	if why, rejected := errors.AsType[*jobapi.Rejection](err); rejected {
		w.deadLetter(t, r, why)
		return nil
	}
	if _, delayed := errors.AsType[*jobapi.Delay](err); delayed {
		return err
	}
	return jobFailed(r, err)
}

func jobFailed(r *jobapi.Record, err error) error {
	return layout.Halted("Delete the state folder and start again; if that does not help, report it",
		"the job failed at offset %d of partition %d of its input: %v", r.Offset, r.Partition, err)
}
