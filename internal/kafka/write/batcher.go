package write

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"bankbalance/internal/kafka"
)

// A producerEpoch is what the broker knows a writer by.
type producerEpoch struct {
	id     int64
	number int16
}

// A batcher cuts outboxes into the numbered batches of one producer epoch, and sends them.
type batcher struct {
	epoch           producerEpoch
	transactionalID *string                   // nil outside transactions
	sequences       map[kafka.Partition]int32 // the number of each partition's next record
}

func newBatcher(epoch producerEpoch, transactionalID *string) batcher {
	return batcher{epoch: epoch, transactionalID: transactionalID, sequences: map[kafka.Partition]int32{}}
}

type batch struct {
	*sarama.RecordBatch
	finished []*Outbox // those whose last records it holds
}

// bytes is about what the outboxes that the batch finishes have taken.
func (b batch) bytes() (sum int) {
	for _, box := range b.finished {
		sum += box.Bytes()
	}
	return sum
}

// A backlog is what is left to send to one partition, from any number of outboxes.
type backlog struct {
	boxes []*Outbox
	sent  int // records of boxes[0]
}

// each calls send with the next batch of each partition that has one, until none has. The batches are good until send returns.
func (b *batcher) each(boxes []*Outbox, send func(map[kafka.Partition]batch) error) error {
	backlogs := map[kafka.Partition]backlog{}
	for _, box := range boxes {
		if box.Len() > 0 {
			backlogs[box.Partition] = backlog{boxes: append(backlogs[box.Partition].boxes, box)}
		}
	}
	space := spareSpace.Get().(*recordSpace)
	defer spareSpace.Put(space)
	for len(backlogs) > 0 {
		space.records.used, space.headers.used = 0, 0
		batches := make(map[kafka.Partition]batch, len(backlogs))
		for p, left := range backlogs {
			batches[p], backlogs[p] = b.cut(p, left, space)
			if len(backlogs[p].boxes) == 0 {
				delete(backlogs, p)
			}
		}
		if err := send(batches); err != nil {
			return err
		}
	}
	return nil
}

// A recordSpace lends sarama's forms of records and headers, which are larger than most records, to the batches that are on their way.
type recordSpace struct {
	records stock[sarama.Record]
	headers stock[sarama.RecordHeader]
}

var spareSpace = sync.Pool{New: func() any { return new(recordSpace) }}

type stock[T any] struct {
	all  []*T
	used int
}

func (s *stock[T]) take(n int) []*T {
	for s.used+n > len(s.all) {
		more := make([]T, 256)
		for i := range more {
			s.all = append(s.all, &more[i])
		}
	}
	s.used += n
	return s.all[s.used-n : s.used]
}

// cut takes the next batch that fits the topic's limit.
func (b *batcher) cut(p kafka.Partition, left backlog, space *recordSpace) (cut batch, _ backlog) {
	const maxSpanMillis = 100 * 365 * 24 * 60 * 60 * 1000 // sarama's Duration must hold each timestamp's delta
	start, room, first := space.records.used, left.boxes[0].batchBytes, left.boxes[0].held.records[left.sent].timestamp
	latest := first
	for count := int64(0); len(left.boxes) > 0; count++ {
		held := left.boxes[0].held
		from := &held.records[left.sent]
		delta := from.timestamp - first
		room -= int(from.size)
		if count > 0 && (room < 0 || max(delta, -delta) > maxSpanMillis) {
			break
		}
		r := space.records.take(1)[0]
		r.OffsetDelta, r.TimestampDelta, r.Headers = count, time.Duration(delta)*time.Millisecond, space.headers.take(int(from.headers))
		r.Key, r.Value = held.kept(from.heldPair)
		for i, h := range r.Headers {
			h.Key, h.Value = held.kept(held.headers[int(from.firstHeader)+i])
		}
		latest = max(latest, from.timestamp)
		left.sent++
		if left.sent == len(held.records) {
			cut.finished, left = append(cut.finished, left.boxes[0]), backlog{boxes: left.boxes[1:]}
		}
	}
	records := space.records.all[start:space.records.used]
	cut.RecordBatch = &sarama.RecordBatch{
		Version: 2, Records: records, LastOffsetDelta: int32(len(records) - 1), FirstTimestamp: timeOf(first), MaxTimestamp: timeOf(latest),
		ProducerID: b.epoch.id, ProducerEpoch: b.epoch.number, FirstSequence: b.sequences[p], IsTransactional: b.transactionalID != nil,
	}
	b.sequences[p] = (cut.FirstSequence + int32(len(records))) & math.MaxInt32 // Kafka wraps to 0
	return cut, left
}

// timeOf gives the zero time, which sarama writes as no timestamp, for a negative one.
func timeOf(millis int64) time.Time {
	if millis < 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}

// produce sends each batch once to its leader. It removes those that are acknowledged, and tells acknowledge of each.
func (b *batcher) produce(client *kafka.Client, batches map[kafka.Partition]batch, acknowledge func(batch)) error {
	var mu sync.Mutex // guards batches and acknowledge
	sent := maps.Clone(batches)
	return client.AtLeaders(slices.Collect(maps.Keys(sent)), func(addr string, led []kafka.Partition) error {
		req := &sarama.ProduceRequest{
			Version: 8, TransactionalID: b.transactionalID, RequiredAcks: sarama.WaitForAll, Timeout: int32(client.Timeout.Milliseconds()),
		}
		for _, p := range led {
			req.AddBatch(p.Topic, p.Index, sent[p].RecordBatch)
		}
		res, failure := client.Produce(addr, req)
		if failure != nil {
			return failure
		}
		mu.Lock()
		defer mu.Unlock()
		for _, p := range led {
			answer := cmp.Or(res.GetBlock(p.Topic, p.Index), &sarama.ProduceResponseBlock{Err: sarama.ErrUnknown})
			if err := b.refusal(answer.Err); err != nil {
				failure = p.Wrap(err)
				continue
			}
			for _, box := range sent[p].finished {
				box.End = answer.Offset + int64(len(sent[p].Records))
			}
			acknowledge(sent[p])
			delete(batches, p)
		}
		return failure
	})
}

func (b *batcher) refusal(code sarama.KError) error {
	switch {
	case code == sarama.ErrDuplicateSequenceNumber && b.transactionalID == nil: // only a Producer sends a batch again
		return nil
	case code == sarama.ErrOutOfOrderSequenceNumber:
		return fmt.Errorf("the broker no longer has records that it acknowledged: %w", code)
	}
	return kafka.Check(code)
}
