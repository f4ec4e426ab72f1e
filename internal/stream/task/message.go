package task

import (
	"cmp"
	"errors"

	"bankbalance/internal/kafka"
	"bankbalance/internal/stream/jobapi"
	"bankbalance/internal/stream/layout"
)

// An outgoing message waits in a scope for its record to succeed.
type outgoing struct {
	record kafka.Record // its Key is nil if there is none
	header [1]kafka.Header
	home   int32
}

func (s *scope) Send(key []byte, message jobapi.Packer) (number int64) {
	t, out := s.task, &s.outgoing
	if out.record.Key != nil || len(key) == 0 {
		s.fail(jobFailed(s.record, errors.New("it sends a second message, or one without a key")))
	}
	out.home = s.hasher.Home(key, t.layout.Tasks())
	m := layout.Message{From: t.ID, Number: t.position.Link(out.home).Sent + 1, Timestamp: s.record.Timestamp}
	out.header[0] = m.Header(&s.memory)
	start := len(s.memory)
	s.memory = message.Pack(s.memory)
	value := s.memory[start:]
	out.record = kafka.Record{Key: s.copy(key), Value: value, Headers: out.header[:], Timestamp: s.now}
	if why := t.layout.Repartition.Refuses(&out.record, s.now); why != nil {
		s.fail(why)
	}
	return m.Number
}

func (s *scope) keepMessage() {
	t, out := s.task, &s.outgoing
	t.position.OpenLink(out.home).Send(s.now)
	t.out.at(&t.out.strays, &t.layout.Repartition, out.home).Add(&out.record)
}

// readMessage stands in for step one. It reports false if the slot's record is no message or receipt of the job's own.
func (w *Worker) readMessage(t *Task, i int) bool {
	m, ok := layout.ReadMessage(&t.waiting[i].record)
	if !ok || m.From < 0 || m.From >= t.layout.Tasks() || m.Number < 1 {
		return false
	}
	if m.Key != nil && (w.hasher.Home(m.Key, t.layout.Tasks()) != t.ID || w.runner.Unpack(i, m.Value) != nil) {
		return false
	}
	s := &w.slots[i]
	s.message, s.home, s.rowKey = m, t.ID, append(append(s.rowKey[:0], layout.RowSpace), m.Key...)
	s.record = jobapi.Record{Input: jobapi.FromKey, Partition: m.From, Offset: m.Number, Timestamp: m.Timestamp}
	return true
}

// deliver applies a message, or takes a receipt. A message's sender has committed, so it has no way to fail but a halt.
func (w *Worker) deliver(t *Task, i int) error {
	s := &w.slots[i]
	m := &s.message
	if m.Key == nil {
		t.position.OpenLink(m.From).Confirm(m)
		return nil
	}
	w.scope.open(&s.record, s.rowKey)
	_, err := w.runner.Apply(i, &w.scope)
	if failure := w.scope.failure; failure != nil {
		if _, rejected := errors.AsType[*jobapi.Rejection](failure); !rejected {
			return failure
		}
		err = failure
	}
	if why := cmp.Or(w.scope.report, w.scope.decline); err == nil && why != nil { // a message has no record that could be written as a letter
		err = why
	}
	if err != nil {
		return layout.Halted("Nothing is lost. If the cause is a topic's limit, raise that; else delete the state folder and start again",
			"a message from another key to %.60q cannot be applied: %v", m.Key, err)
	}
	link := t.position.OpenLink(m.From)
	link.Taken = max(link.Taken, m.Number)
	t.owe(m.From, t.waiting[i].record.Timestamp)
	return w.keep()
}

// owe notes that a task is to get a receipt, for a message that it sent at the given time.
func (t *Task) owe(sender int32, sentMillis int64) {
	if t.owed == nil {
		t.owed = map[int32]int64{}
	}
	t.owed[sender] = sentMillis
}

// writeReceipts tells each task whose messages the open transaction has applied. A receipt
// follows all that those messages have sent back, so their sender has the answers first.
func (t *Task) writeReceipts(now int64) {
	var buffer []byte
	for sender, sentMillis := range t.owed {
		receipt := layout.Message{From: t.ID, Number: t.position.Link(sender).Taken, Timestamp: sentMillis}
		t.out.at(&t.out.strays, &t.layout.Repartition, sender).Add(&kafka.Record{Headers: []kafka.Header{receipt.Header(&buffer)}, Timestamp: now})
	}
	clear(t.owed)
}
