package layout

import (
	"encoding/binary"
	"slices"

	"bankbalance/internal/kafka"
)

// A Message goes from one key to another, through the repartition topic. Unlike a stray it is no input record: a job has made it.
// A Message with no Key is a receipt. It tells a task that its messages up to Number have been applied.
type Message struct {
	Key, Value []byte
	// From is the task that sends it. Number counts the messages from that task to this one, from 1.
	From   int32
	Number int64
	// Timestamp is that of the record that led to the message. In a receipt, it is when the message Number was sent.
	Timestamp int64
}

// A message's only header holds From, Number and Timestamp, as three varints.
var linkHeader = []byte("link")

// Header returns the header of the message's record. It appends the header's text to the buffer.
func (m *Message) Header(buffer *[]byte) kafka.Header {
	start := len(*buffer)
	for _, field := range [...]int64{int64(m.From), m.Number, m.Timestamp} {
		*buffer = binary.AppendVarint(*buffer, field)
	}
	return kafka.Header{Key: linkHeader, Value: (*buffer)[start:]}
}

// ReadMessage reads a record of the repartition topic. It is not ok if that is no message or receipt.
func ReadMessage(r *kafka.Record) (m Message, ok bool) {
	var fields [3]int64
	if len(r.Headers) != 1 || string(r.Headers[0].Key) != string(linkHeader) || !readVarints(r.Headers[0].Value, fields[:]) {
		return m, false
	}
	return Message{Key: r.Key, Value: r.Value, From: int32(fields[0]), Number: fields[1], Timestamp: fields[2]}, true
}

func readVarints(text []byte, into []int64) (ok bool) {
	for i := range into {
		field, n := binary.Varint(text)
		if n <= 0 {
			return false
		}
		into[i], text = field, text[n:]
	}
	return true
}

// A Link counts the messages between a task and another, which may be itself.
type Link struct {
	Task int32 `json:"task"`
	// Sent messages have gone there, and its receipts have Confirmed so many. None of the rest was sent before Since.
	Sent      int64 `json:"sent,omitzero"`
	Confirmed int64 `json:"confirmed,omitzero"`
	Since     int64 `json:"since,omitzero"`
	// Taken messages have come from there, and have been applied.
	Taken int64 `json:"taken,omitzero"`
}

// Send counts a message that leaves now.
func (l *Link) Send(now int64) {
	if l.Confirmed == l.Sent {
		l.Since = now
	}
	l.Sent++
}

// Confirm takes a receipt.
func (l *Link) Confirm(receipt *Message) {
	l.Confirmed, l.Since = min(max(l.Confirmed, receipt.Number), l.Sent), max(l.Since, receipt.Timestamp)
	if l.Confirmed == l.Sent {
		l.Since = 0
	}
}

func (p *Position) findLink(task int32) (index int, found bool) {
	return slices.BinarySearchFunc(p.Links, task, func(l Link, task int32) int { return int(l.Task - task) })
}

// Link returns the counts of messages to and from a task.
func (p *Position) Link(task int32) Link {
	if i, found := p.findLink(task); found {
		return p.Links[i]
	}
	return Link{Task: task}
}

// OpenLink is Link for changing the counts. The pointer is good until the next call.
func (p *Position) OpenLink(task int32) *Link {
	i, found := p.findLink(task)
	if !found {
		p.Links = slices.Insert(p.Links, i, Link{Task: task})
	}
	return &p.Links[i]
}

// InTransit counts the task's messages that have no receipt yet, and gives a time before which none of them was sent.
func (p *Position) InTransit() (messages, sinceMillis int64) {
	for _, l := range p.Links {
		if l.Confirmed < l.Sent && (messages == 0 || l.Since < sinceMillis) {
			sinceMillis = l.Since
		}
		messages += l.Sent - l.Confirmed
	}
	return messages, sinceMillis
}
