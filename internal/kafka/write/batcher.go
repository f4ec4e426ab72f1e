package write

import (
	"math"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"bankbalance/internal/kafka"
)

// maxBatchSpanMillis keeps timestamp deltas within sarama's Duration.
const maxBatchSpanMillis = 100 * 365 * 24 * 60 * 60 * 1000

// A producerEpoch is what the broker knows a writer by.
type producerEpoch struct {
	id     int64
	number int16
}

// A batcher cuts outboxes into the numbered batches of one producer epoch.
type batcher struct {
	epoch         producerEpoch
	transactional bool
	sequences     map[kafka.Partition]int32 // the number of each partition's next record
}

func newBatcher(epoch producerEpoch, transactional bool) batcher {
	return batcher{epoch, transactional, map[kafka.Partition]int32{}}
}

// A cutBatch is a batch, with the outboxes whose last records it holds.
type cutBatch struct {
	*sarama.RecordBatch
	finished []*Outbox
}

// each calls send with the next batch of each partition that has one, until none has. The batches are good until send returns.
func (b *batcher) each(boxes []*Outbox, send func(map[kafka.Partition]cutBatch) error) error {
	space := spareSpace.Get().(*recordSpace)
	defer spareSpace.Put(space)
	for lanes := lanesOf(boxes); len(lanes) > 0; {
		space.used = 0
		batches := make(map[kafka.Partition]cutBatch, len(lanes))
		for p, l := range lanes {
			batch := l.cut(space)
			batch.ProducerID, batch.ProducerEpoch, batch.IsTransactional, batch.FirstSequence = b.epoch.id, b.epoch.number, b.transactional, b.sequences[p]
			b.sequences[p] = (batch.FirstSequence + int32(len(batch.Records))) & math.MaxInt32 // Kafka wraps to 0
			if batches[p] = batch; len(l.boxes) == 0 {
				delete(lanes, p)
			}
		}
		if err := send(batches); err != nil {
			return err
		}
	}
	return nil
}

// A recordSpace lends sarama's form of a record, which is larger than most records, to the batches that are on their way.
type recordSpace struct {
	records []*sarama.Record
	used    int
}

var spareSpace = sync.Pool{New: func() any { return new(recordSpace) }}

func (s *recordSpace) next() *sarama.Record {
	if s.used == len(s.records) {
		more := make([]sarama.Record, 256)
		for i := range more {
			s.records = append(s.records, &more[i])
		}
	}
	s.used++
	return s.records[s.used-1]
}

// A lane is what is left to send to one partition, from any number of outboxes.
type lane struct {
	boxes          []*Outbox
	records, bytes int // of boxes[0] that are sent
}

// lanesOf groups the outboxes that are not empty by partition.
func lanesOf(boxes []*Outbox) map[kafka.Partition]*lane {
	lanes := map[kafka.Partition]*lane{}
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

// cut takes the next batch that fits the topic's limit.
func (l *lane) cut(space *recordSpace) (batch cutBatch) {
	start, room := space.used, l.boxes[0].limit
	first := l.boxes[0].records[l.records].timestamp
	latest := first
	for len(l.boxes) > 0 {
		box, count := l.boxes[0], space.used-start
		held := &box.records[l.records]
		delta := held.timestamp - first
		if room -= int(held.size); count > 0 && (room < 0 || max(delta, -delta) > maxBatchSpanMillis) {
			break
		}
		r := space.next()
		r.OffsetDelta, r.TimestampDelta, r.Headers = int64(count), time.Duration(delta)*time.Millisecond, nil
		r.Key, l.bytes = box.kept(l.bytes, held.keyLen)
		r.Value, l.bytes = box.kept(l.bytes, held.valueLen)
		if held.headersAt != null {
			r.Headers = box.headers[held.headersAt]
		}
		latest = max(latest, held.timestamp)
		if l.records++; l.records == len(box.records) {
			batch.finished, *l = append(batch.finished, box), lane{boxes: l.boxes[1:]}
		}
	}
	records := space.records[start:space.used]
	batch.RecordBatch = &sarama.RecordBatch{
		Version: 2, Records: records, LastOffsetDelta: int32(len(records) - 1), FirstTimestamp: timeOf(first), MaxTimestamp: timeOf(latest),
	}
	return batch
}

// timeOf gives the zero time, which sarama writes as no timestamp, for a negative one.
func timeOf(millis int64) time.Time {
	if millis < 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}
