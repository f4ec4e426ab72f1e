package kafka

import (
	"bytes"
)

const (
	// MaxRecordBytes bounds a record on any topic. Readers get only the start of a compressed one that is larger.
	MaxRecordBytes = 32 << 20
	// BatchOverhead is the size of a batch without its records.
	BatchOverhead = 61
)

// NoTimestamp is the timestamp of a record that has none.
const NoTimestamp = -1

// A Header is a record's header.
type Header struct{ Key, Value []byte }

// A Record is one record. Its bytes belong to the batch that it was read from.
type Record struct {
	Key, Value []byte
	Headers    []Header
	Timestamp  int64 // epoch milliseconds
	Offset     int64
}

// Clone returns a copy that shares no memory with the record's batch.
func (r *Record) Clone() Record {
	c := Record{Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value), Timestamp: r.Timestamp, Offset: r.Offset}
	for _, h := range r.Headers {
		c.Headers = append(c.Headers, Header{bytes.Clone(h.Key), bytes.Clone(h.Value)})
	}
	return c
}

// Size is an upper bound of the bytes that the record takes in a batch.
func (r *Record) Size() int {
	const recordOverhead, headerOverhead = 32, 10
	size := recordOverhead + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += headerOverhead + len(h.Key) + len(h.Value)
	}
	return size
}
