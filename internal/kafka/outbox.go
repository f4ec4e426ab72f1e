package kafka

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

const (
	batchOverhead = 61
	// maxBatchBytes keeps requests modest on topics that allow huge batches.
	maxBatchBytes = 1 << 20
	// maxBatchSpanMillis keeps timestamp deltas within sarama's Duration.
	maxBatchSpanMillis = 100 * 365 * 24 * 60 * 60 * 1000
)

// MaxRecordBytes is the largest Record.Size that the topic takes.
func (s Settings) MaxRecordBytes() int { return s.MaxBatchBytes - batchOverhead }

// An Outbox collects records for one partition.
type Outbox struct {
	Partition Partition
	// End is the offset after its last record, once a Writer has sent it.
	End int64

	limit     int
	*contents // nil while the Outbox is empty
}

// Outboxes take their memory from a pool, since with many partitions most are empty at any time.
type contents struct {
	records []sarama.Record
	facts   []recordFacts
	bytes   []byte
}

var spareContents = sync.Pool{New: func() any { return new(contents) }}

type recordFacts struct {
	timestamp int64
	size      int
}

// NewOutbox returns an empty Outbox for a partition of a topic with the given settings.
func NewOutbox(p Partition, settings Settings) *Outbox {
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
func (o *Outbox) Add(r *Record) {
	if o.contents == nil {
		o.contents = spareContents.Get().(*contents)
	}
	o.records = append(o.records, sarama.Record{Key: o.keep(r.Key), Value: o.keep(r.Value), Headers: r.Headers})
	o.facts = append(o.facts, recordFacts{r.Timestamp, r.Size()})
}

// keep copies b, and preserves the difference between null and empty.
func (o *Outbox) keep(b []byte) []byte {
	if len(b) == 0 {
		return b[:0:0]
	}
	start := len(o.bytes)
	o.bytes = append(o.bytes, b...)
	return o.bytes[start:]
}

// Reset empties the Outbox.
func (o *Outbox) Reset() {
	if o.contents == nil {
		return
	}
	clear(o.records)
	o.records, o.facts, o.bytes = o.records[:0], o.facts[:0], o.bytes[:0]
	spareContents.Put(o.contents)
	o.contents = nil
}

// A lane is what is left to send to one partition, from any number of outboxes.
type lane struct {
	boxes []*Outbox
	sent  int // records of boxes[0]
}

// lanesOf groups the outboxes that are not empty by partition.
func lanesOf(boxes []*Outbox) map[Partition]*lane {
	lanes := map[Partition]*lane{}
	for _, box := range boxes {
		if box.Len() == 0 {
			continue
		}
		if lanes[box.Partition] == nil {
			lanes[box.Partition] = &lane{}
		}
		lanes[box.Partition].boxes = append(lanes[box.Partition].boxes, box)
	}
	return lanes
}

// sequences holds, for one producer epoch, the number of each partition's next record.
type sequences map[Partition]int32

// take returns the first sequence number of a batch, and moves past its records.
func (s sequences) take(p Partition, batch *sarama.RecordBatch) int32 {
	first := s[p]
	s[p] = (first + int32(len(batch.Records))) & math.MaxInt32 // Kafka wraps to 0
	return first
}

// cut takes the next batch that fits the topic's limit, and names the outboxes that it finishes.
func (l *lane) cut() (batch *sarama.RecordBatch, finished []*Outbox) {
	first := l.boxes[0].facts[l.sent].timestamp
	latest, room := first, l.boxes[0].limit
	var records []*sarama.Record
	for len(l.boxes) > 0 {
		box := l.boxes[0]
		records = slices.Grow(records, box.Len()-l.sent)
		for ; l.sent < box.Len(); l.sent++ {
			facts, record := box.facts[l.sent], &box.records[l.sent]
			delta := facts.timestamp - first
			if room -= facts.size; len(records) > 0 && (room < 0 || max(delta, -delta) > maxBatchSpanMillis) {
				return newRecordBatch(records, first, latest), finished
			}
			record.OffsetDelta, record.TimestampDelta = int64(len(records)), time.Duration(delta)*time.Millisecond
			records, latest = append(records, record), max(latest, facts.timestamp)
		}
		finished, l.boxes, l.sent = append(finished, box), l.boxes[1:], 0
	}
	return newRecordBatch(records, first, latest), finished
}

func newRecordBatch(records []*sarama.Record, first, latest int64) *sarama.RecordBatch {
	at := func(millis int64) time.Time {
		if millis < 0 {
			return time.Time{}
		}
		return time.UnixMilli(millis)
	}
	return &sarama.RecordBatch{
		Version: 2, IsTransactional: true, Records: records, LastOffsetDelta: int32(len(records) - 1),
		FirstTimestamp: at(first), MaxTimestamp: at(latest),
	}
}
