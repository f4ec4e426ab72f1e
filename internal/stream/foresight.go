package stream

import (
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/store"
)

// A Foreseer is a Processor that can tell from a record's key what it will most likely look up.
// The engine asks between records, for several ahead. A wrong guess costs only time.
type Foreseer interface {
	Foresee(f *Foresight, key []byte)
}

// A Foresight collects a Foreseer's guesses.
type Foresight struct {
	preview store.Preview
	key     spacedKey
}

// Row announces a call of Task.Row.
func (f *Foresight) Row(key []byte) { f.preview.Add(f.key.in(rowSpace, key)) }

// Get announces a call of Task.Get.
func (f *Foresight) Get(key []byte) { f.preview.Add(f.key.in(stateSpace, key)) }

// lookAhead readies the table for the batch's first records, and returns for how many.
func (w *worker) lookAhead(batch *read.Batch) (records int) {
	foreseer, ok := w.processor.(Foreseer)
	if !ok {
		return batch.Len()
	}
	for key := range batch.Keys() {
		foreseer.Foresee(&w.foresight, key)
		if records++; w.foresight.preview.Full() {
			break
		}
	}
	w.table.Warm(&w.changes, &w.foresight.preview)
	return records
}
