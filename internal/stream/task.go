package stream

import (
	"fmt"

	"bankbalance/internal/kafka"
	"bankbalance/internal/store"
)

// Owns implements Task.
func (w *worker) Owns(key []byte) bool { return w.hasher.Home(key, w.tasks()) == w.task }

// Row implements Task.
func (w *worker) Row(key []byte) ([]byte, error) {
	return w.table.Get(&w.changes, w.key.in(rowSpace, key))
}

// SetRow implements Task.
func (w *worker) SetRow(key []byte, row Result) error {
	w.value = row.Pack(w.value[:0])
	w.changes.Put(w.key.in(rowSpace, key), w.value)
	if w.job.LatestOnly {
		return nil
	}
	w.value = row.AppendJSON(w.value[:0])
	return w.publish(key, w.value, w.outputTimestamp())
}

func (w *worker) publish(key, value []byte, timestamp int64) error {
	out := kafka.Record{Key: key, Value: value, Timestamp: timestamp}
	if out.Size() > w.output.MaxRecordBytes() {
		return fmt.Errorf("a result of %d bytes does not fit the max.message.bytes of %s", out.Size(), w.output.Name)
	}
	w.out.output.Add(&out)
	return nil
}

// outputTimestamp is the record's own, unless the output topic would refuse that.
func (w *worker) outputTimestamp() int64 {
	if at := w.record.Timestamp; at >= 0 && w.output.takesTimestamp(at, w.now) {
		return at
	}
	return w.now
}

// Get implements Task.
func (w *worker) Get(key []byte) ([]byte, error) {
	return w.table.Get(&w.changes, w.key.in(stateSpace, key))
}

// Put implements Task.
func (w *worker) Put(key, value []byte) {
	w.changes.Put(w.key.in(stateSpace, key), value)
	w.stateChanged = true
}

// Fits implements Task.
func (w *worker) Fits(keyBytes, valueBytes int) error {
	limit := min(w.state.MaxRecordBytes()-(&kafka.Record{Key: []byte{stateSpace}}).Size(), store.MaxValueBytes)
	switch {
	case keyBytes > MaxKeyBytes:
		return Reject(TooLarge, "a key of %d bytes is past the limit of %d", keyBytes, MaxKeyBytes)
	case keyBytes+valueBytes > limit:
		return Reject(TooLarge, "%d bytes of state are past the limit of %d for one key in %s", keyBytes+valueBytes, limit, w.state.Name)
	}
	return nil
}

// Emit implements Task.
func (w *worker) Emit(key, value []byte) error {
	return w.emit(&kafka.Record{Key: key, Value: value, Timestamp: w.outputTimestamp()})
}

// Pass implements Task.
func (w *worker) Pass() error { return w.emit(&w.raw) }

func (w *worker) emit(r *kafka.Record) error {
	err := w.output.admit(r, w.now)
	if err == nil {
		w.out.output.Add(r)
	}
	return err
}
