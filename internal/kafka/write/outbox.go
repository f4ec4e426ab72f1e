package write

import (
	"encoding/binary"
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

	batchBytes int
	held       *contents // noContents while the Outbox is empty
}

// Outboxes take their memory from a pool, since with many partitions most are empty at any time.
type contents struct {
	records []heldRecord
	fields  []byte // each record's key, value and headers, in Kafka's encoding
}

type heldRecord struct {
	timestamp  int64
	start, end int // in fields
}

var (
	noContents    = new(contents)
	spareContents = sync.Pool{New: func() any { return new(contents) }}
)

// NewOutbox returns an empty Outbox for a partition of a topic with the given settings.
func NewOutbox(p kafka.Partition, settings kafka.Settings) *Outbox {
	return &Outbox{Partition: p, batchBytes: min(settings.MaxBatchBytes, maxBatchBytes), held: noContents}
}

// Len is the count of records in the Outbox.
func (o *Outbox) Len() int { return len(o.held.records) }

// Bytes is about what its records take in batches.
func (o *Outbox) Bytes() int {
	const recordOverhead = 6
	return len(o.held.fields) + recordOverhead*o.Len()
}

// Add appends a copy of a record that the topic takes.
func (o *Outbox) Add(r *kafka.Record) {
	if o.held == noContents {
		o.held = spareContents.Get().(*contents)
	}
	fields := appendField(appendField(o.held.fields, r.Key), r.Value)
	fields = binary.AppendVarint(fields, int64(len(r.Headers)))
	for _, h := range r.Headers {
		fields = appendField(appendField(fields, h.Key), h.Value)
	}
	o.held.records = append(o.held.records, heldRecord{max(r.Timestamp, kafka.NoTimestamp), len(o.held.fields), len(fields)})
	o.held.fields = fields
}

func appendField(dst, field []byte) []byte {
	const null = -1
	if field == nil {
		return binary.AppendVarint(dst, null)
	}
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}

// Truncate drops all but the first n records.
func (o *Outbox) Truncate(n int) {
	if n < o.Len() {
		o.held.fields, o.held.records = o.held.fields[:o.held.records[n].start], o.held.records[:n]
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
