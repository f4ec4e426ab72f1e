package write

import (
	"sync"

	"github.com/IBM/sarama"

	"bankbalance/internal/kafka"
)

// maxBatchBytes keeps requests modest on topics that allow huge batches.
const maxBatchBytes = 1 << 20

// An Outbox collects records for one partition.
type Outbox struct {
	Partition kafka.Partition
	// End is the offset after its last record, once a Writer has sent it.
	End int64

	limit     int
	*contents // nil while the Outbox is empty
}

// Outboxes take their memory from a pool, since with many partitions most are empty at any time.
type contents struct {
	records []heldRecord
	bytes   []byte // each record's key, then its value
	headers [][]*sarama.RecordHeader
}

var spareContents = sync.Pool{New: func() any { return &contents{bytes: []byte{}} }}

// A heldRecord has no pointers, so the garbage collector has nothing to trace in it.
type heldRecord struct {
	timestamp        int64
	size             int32
	keyLen, valueLen int32 // or null
	headersAt        int32 // an index into headers, or null
}

const null = -1

// NewOutbox returns an empty Outbox for a partition of a topic with the given settings.
func NewOutbox(p kafka.Partition, settings kafka.Settings) *Outbox {
	return &Outbox{Partition: p, limit: min(settings.MaxRecordBytes(), maxBatchBytes)}
}

// Len is the count of records in the Outbox.
func (o *Outbox) Len() int {
	if o.contents == nil {
		return 0
	}
	return len(o.records)
}

// Add appends a record that the topic takes. Its key and value are copied; its headers are not.
func (o *Outbox) Add(r *kafka.Record) {
	if o.contents == nil {
		o.contents = spareContents.Get().(*contents)
	}
	c, headersAt := o.contents, null
	if len(r.Headers) > 0 {
		var headers []*sarama.RecordHeader
		for _, h := range r.Headers {
			headers = append(headers, &sarama.RecordHeader{Key: h.Key, Value: h.Value})
		}
		headersAt, c.headers = len(c.headers), append(c.headers, headers)
	}
	c.records = append(c.records, heldRecord{r.Timestamp, int32(r.Size()), c.keep(r.Key), c.keep(r.Value), int32(headersAt)})
}

func (c *contents) keep(b []byte) (length int32) {
	if b == nil {
		return null
	}
	c.bytes = append(c.bytes, b...)
	return int32(len(b))
}

// kept returns what keep was given, and where the next one starts.
func (c *contents) kept(start int, length int32) (b []byte, end int) {
	if length == null {
		return nil, start
	}
	return c.bytes[start : start+int(length)], start + int(length)
}

// Reset empties the Outbox.
func (o *Outbox) Reset() {
	if o.contents == nil {
		return
	}
	clear(o.headers)
	o.records, o.bytes, o.headers = o.records[:0], o.bytes[:0], o.headers[:0]
	spareContents.Put(o.contents)
	o.contents = nil
}
