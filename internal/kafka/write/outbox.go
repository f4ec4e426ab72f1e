package write

import (
	"sync"

	"bankbalance/internal/kafka"
)

// maxBatchBytes keeps requests modest on topics that allow huge batches.
const maxBatchBytes = 1 << 20

// An Outbox collects records for one partition.
type Outbox struct {
	Partition kafka.Partition
	// End is the offset after its last record, once a Writer has sent it.
	End int64

	batchBytes int       // for the records of one batch
	held       *contents // noContents while the Outbox is empty
}

// Outboxes take their memory from a pool, since with many partitions most are empty at any time.
// It has no pointers, so the garbage collector has nothing to trace in it.
type contents struct {
	records []heldRecord
	headers []heldPair
	bytes   []byte
}

type heldRecord struct {
	heldPair
	timestamp                  int64
	size, firstHeader, headers int32
}

// A heldPair is a key and a value that follow each other in the bytes.
type heldPair struct {
	start            int
	keyLen, valueLen int32 // or null
}

const null = -1

var (
	noContents    = new(contents)
	spareContents = sync.Pool{New: func() any { return &contents{bytes: []byte{}} }}
)

// NewOutbox returns an empty Outbox for a partition of a topic with the given settings.
func NewOutbox(p kafka.Partition, settings kafka.Settings) *Outbox {
	return &Outbox{Partition: p, batchBytes: min(settings.MaxRecordBytes(), maxBatchBytes), held: noContents}
}

// Len is the count of records in the Outbox.
func (o *Outbox) Len() int { return len(o.held.records) }

// Bytes is about what its records take in batches.
func (o *Outbox) Bytes() int {
	const recordOverhead, headerOverhead = 10, 2
	return len(o.held.bytes) + recordOverhead*o.Len() + headerOverhead*len(o.held.headers)
}

// Add appends a copy of a record that the topic takes.
func (o *Outbox) Add(r *kafka.Record) {
	if o.held == noContents {
		o.held = spareContents.Get().(*contents)
	}
	c := o.held
	c.records = append(c.records, heldRecord{
		heldPair: c.keep(r.Key, r.Value), timestamp: max(r.Timestamp, kafka.NoTimestamp),
		size: int32(r.Size()), firstHeader: int32(len(c.headers)), headers: int32(len(r.Headers)),
	})
	for _, h := range r.Headers {
		c.headers = append(c.headers, c.keep(h.Key, h.Value))
	}
}

func (c *contents) keep(key, value []byte) heldPair {
	pair := heldPair{len(c.bytes), lengthOf(key), lengthOf(value)}
	c.bytes = append(append(c.bytes, key...), value...)
	return pair
}

func lengthOf(field []byte) int32 {
	if field == nil {
		return null
	}
	return int32(len(field))
}

// kept returns what keep was given.
func (c *contents) kept(pair heldPair) (key, value []byte) {
	if pair.keyLen != null {
		key = c.bytes[pair.start:][:pair.keyLen]
	}
	if pair.valueLen != null {
		value = c.bytes[pair.start+len(key):][:pair.valueLen]
	}
	return key, value
}

// Truncate drops all but the first n records.
func (o *Outbox) Truncate(n int) {
	if n < o.Len() {
		c, first := o.held, o.held.records[n]
		c.records, c.headers, c.bytes = c.records[:n], c.headers[:first.firstHeader], c.bytes[:first.start]
	}
}

// Reset empties the Outbox, and gives its memory back.
func (o *Outbox) Reset() {
	if o.held != noContents {
		o.Truncate(0)
		spareContents.Put(o.held)
		o.held = noContents
	}
}
