package stream

import (
	"errors"
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/store"
)

// A worker runs one task for one term. It is the Task that the job's Processor sees.
type worker struct {
	*layout
	*replica
	processor Processor
	rows      Rows
	feeds     []*source
	hasher    kafka.Hasher
	foresight Foresight

	// What the open transaction holds, beside the replica's changes.
	position     *Position
	touched      bool
	tally        [outcomes]int
	stateChanged bool
	out, sending *outboxes

	// Where its acknowledged rows and state end, and the offset that its next row should get.
	outputEnd, stateEnd, outputTip int64

	// The record in hand.
	raw       kafka.Record
	record    Record
	now       int64
	key       spacedKey
	value     []byte
	lastStray int
}

func newWorker(l *layout, r *replica, position *Position, touched bool) *worker {
	w := &worker{
		layout: l, replica: r, processor: l.job.NewProcessor(), position: position, touched: touched,
		outputEnd: position.OutputEnd, outputTip: r.at.OutputNext,
		out: newOutboxes(l, r.task), sending: newOutboxes(l, r.task),
	}
	if l.job.NewRows != nil {
		w.rows = l.job.NewRows()
	}
	for i := range position.Sources {
		s := &position.Sources[i]
		w.feeds = append(w.feeds, &source{partition: s.partition(), input: l.input(s.Topic), progress: s, highWatermark: -1})
	}
	return w
}

// work handles the records that have arrived, as far as their order allows.
func (w *worker) work() error {
	w.now = time.Now().UnixMilli()
	before := w.offsetSum()
	defer func() { w.touched = w.touched || w.offsetSum() != before }()
	if w.job.Ordered {
		for s := earliest(w.feeds); s != nil; s = earliest(w.feeds) {
			if err := w.handle(s, s.head()); err != nil {
				return err
			}
		}
		return nil
	}
	for _, s := range w.feeds {
		for batch := s.head(); batch != nil; batch = s.head() {
			if err := w.handle(s, batch); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *worker) offsetSum() (sum int64) {
	for _, s := range w.feeds {
		sum += s.progress.Next
	}
	return sum
}

// handle takes the next record of a source's batch, and gives it exactly one outcome.
func (w *worker) handle(s *source, batch *read.Batch) error {
	if s.foreseen == 0 {
		s.foreseen = w.lookAhead(batch)
	}
	s.foreseen--
	raw := &w.raw
	batch.Next(raw)
	w.record = Record{
		Key: raw.Key, Value: raw.Value, Timestamp: raw.Timestamp, Input: s.input, Partition: s.partition.Index, Offset: raw.Offset,
		Headers: raw.Headers, Mapping: w.position.mapping(),
	}
	outcome, err := w.process(s)
	if err != nil {
		rejection, ok := errors.AsType[*Rejection](err)
		if !ok {
			return w.failure(s, err)
		}
		w.bury(rejection)
		outcome = Dead
	}
	w.tally[outcome]++
	s.progress.Next = raw.Offset + 1
	return nil
}

func (w *worker) process(s *source) (Outcome, error) {
	if s.input < 0 {
		if again, err := w.arrive(); again || err != nil {
			return Repeated, err
		}
	} else if size, limit := len(w.raw.Key)+len(w.raw.Value), w.inputs[s.input].MaxBatchBytes; size > limit {
		// Refusing it here too gives it the same outcome on its home partition as on any other.
		return Dead, Reject(TooLarge, "the record unpacks to %d bytes, past the topic's max.message.bytes of %d", size, limit)
	}
	return w.processor.Process(w, &w.record)
}

func (w *worker) failure(s *source, err error) error {
	if _, delayed := errors.AsType[*Delay](err); delayed || errors.Is(err, store.ErrDamaged) {
		return err
	}
	return halt("Delete the state folder and start again; if that does not help, report it",
		"the job failed at offset %d of %s: %v", w.raw.Offset, s.partition, err)
}
