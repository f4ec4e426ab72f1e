package task

import (
	"slices"

	"bankbalance/internal/kafka"
	"bankbalance/internal/stream/jobapi"
	"bankbalance/internal/stream/layout"
)

var errBadOrigin = jobapi.Reject(jobapi.BadOrigin, "the record was written to the repartition topic from outside")

// forward sends a slot's record to its key's home, with what step one has made of it.
func (w *Worker) forward(t *Task, i int) {
	s, topic := &w.slots[i], &t.layout.Repartition
	w.message = w.runner.Pack(i, w.message[:0])
	stray := layout.Stray{Record: s.record, Key: s.rowKey[1:], Message: w.message}
	w.headers = stray.AppendHeaders(w.headers[:0], &w.buffer)
	out := kafka.Record{Key: s.record.Key, Value: s.record.Value, Headers: w.headers, Timestamp: w.scope.now}
	if why := topic.Refuses(&out, w.scope.now); why != nil {
		w.deadLetter(t, &s.record, why)
		return
	}
	t.out.at(&t.out.strays, topic, s.home).Add(&out)
	t.tally.Forwarded++
	w.written += out.Size()
}

// readStray stands in for step one at a stray's home.
func (w *Worker) readStray(t *Task, i int) (key []byte, err error) {
	stray, ok := layout.ReadStray(&t.waiting[i].record)
	if !ok || stray.Record.Input < 0 || stray.Record.Input >= len(t.layout.Inputs) {
		return nil, errBadOrigin
	}
	if stray.Key != nil && w.runner.Unpack(i, stray.Message) != nil {
		return nil, errBadOrigin
	}
	w.slots[i].record = stray.Record
	if stray.Key == nil {
		return w.runner.Read(i, &w.slots[i].record)
	}
	return stray.Key, nil
}

// taken returns the position's note of how far the task has taken the strays of a record's partition.
// Only a broker that tears a transaction can deliver one below that.
func (t *Task) taken(r *jobapi.Record) *layout.Progress {
	from, strays := t.layout.Inputs[r.Input].Partition(r.Partition), t.position.Strays
	if t.lastStray >= len(strays) || strays[t.lastStray].ID() != from {
		t.lastStray = slices.IndexFunc(strays, func(p layout.Progress) bool { return p.ID() == from })
	}
	if t.lastStray < 0 {
		t.lastStray = len(strays)
		t.position.Strays = append(t.position.Strays, layout.Progress{Topic: from.Topic, Partition: from.Index})
	}
	return &t.position.Strays[t.lastStray]
}
