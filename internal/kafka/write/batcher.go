package write

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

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
	encoded         []byte                    // the batches that are on their way
}

func newBatcher(epoch producerEpoch, transactionalID *string) batcher {
	return batcher{epoch: epoch, transactionalID: transactionalID, sequences: map[kafka.Partition]int32{}}
}

type batch struct {
	encoded  []byte
	records  int
	finished []*Outbox // those whose last records it holds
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
	for len(backlogs) > 0 {
		b.encoded = b.encoded[:0]
		batches := make(map[kafka.Partition]batch, len(backlogs))
		for p, left := range backlogs {
			batches[p], backlogs[p] = b.cut(p, left)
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

// cut encodes the next batch that fits the topic's limit.
func (b *batcher) cut(p kafka.Partition, left backlog) (cut batch, _ backlog) {
	const transactionalBit, maxRecordOverhead = 0x10, 21
	start, limit, first := len(b.encoded), left.boxes[0].batchBytes, left.boxes[0].held.records[left.sent].timestamp
	b.encoded = append(b.encoded, make([]byte, kafka.BatchOverhead)...)
	out, latest := b.encoded, first
	for len(left.boxes) > 0 {
		held := left.boxes[0].held
		r := held.records[left.sent]
		if cut.records > 0 && len(out)-start+maxRecordOverhead+r.end-r.start > limit {
			break
		}
		var space [maxRecordOverhead]byte
		head := binary.AppendVarint(binary.AppendVarint(space[:1], r.timestamp-first), int64(cut.records)) // after zero attributes
		out = binary.AppendVarint(out, int64(len(head)+r.end-r.start))
		out = append(append(out, head...), held.fields[r.start:r.end]...)
		latest = max(latest, r.timestamp)
		cut.records++
		left.sent++
		if left.sent == len(held.records) {
			cut.finished, left = append(cut.finished, left.boxes[0]), backlog{boxes: left.boxes[1:]}
		}
	}
	b.encoded, cut.encoded = out, out[start:]
	header := kmsg.RecordBatch{
		Length: int32(len(cut.encoded) - 12), Magic: 2, PartitionLeaderEpoch: -1, // the length leaves out itself and the offset
		LastOffsetDelta: int32(cut.records - 1), NumRecords: int32(cut.records), FirstTimestamp: first, MaxTimestamp: latest,
		ProducerID: b.epoch.id, ProducerEpoch: b.epoch.number, FirstSequence: b.sequences[p],
	}
	if b.transactionalID != nil {
		header.Attributes = transactionalBit
	}
	header.AppendTo(cut.encoded[:0])
	checksum := crc32.Checksum(cut.encoded[kafka.BatchChecksumEnd:], kafka.BatchChecksum)
	binary.BigEndian.PutUint32(cut.encoded[kafka.BatchChecksumEnd-4:], checksum)
	b.sequences[p] = (header.FirstSequence + header.NumRecords) & math.MaxInt32 // Kafka wraps to 0
	return cut, left
}

// produce sends each batch once to its leader. It removes those that are acknowledged, and tells acknowledge of each.
func (b *batcher) produce(client *kafka.Client, batches map[kafka.Partition]batch, acknowledge func(batch)) error {
	const idempotentSince = 3
	var mu sync.Mutex // guards batches and acknowledge
	unanswered := maps.Clone(batches)
	err := client.AtLeaders(slices.Collect(maps.Keys(batches)), func(addr string, led []kafka.Partition) error {
		res, err := client.Request(addr, b.request(client, led, unanswered), idempotentSince)
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		for _, topic := range res.(*kmsg.ProduceResponse).Topics {
			for _, answer := range topic.Partitions {
				p := kafka.Partition{Topic: topic.Topic, Index: answer.Partition}
				if refusal := b.refusal(sarama.KError(answer.ErrorCode)); refusal != nil {
					err = p.Wrap(refusal)
					continue
				}
				for _, box := range batches[p].finished {
					box.End = answer.BaseOffset + int64(batches[p].records)
				}
				acknowledge(batches[p])
				delete(batches, p)
			}
		}
		return err
	})
	if len(batches) > 0 {
		return cmp.Or(err, sarama.ErrIncompleteResponse)
	}
	return nil
}

func (b *batcher) request(client *kafka.Client, led []kafka.Partition, batches map[kafka.Partition]batch) *kmsg.ProduceRequest {
	req := &kmsg.ProduceRequest{
		Version: 8, TransactionID: b.transactionalID, Acks: int16(sarama.WaitForAll), TimeoutMillis: int32(client.Timeout.Milliseconds()),
	}
	for topic, indexes := range kafka.ByTopic(led) {
		sent := kmsg.ProduceRequestTopic{Topic: topic}
		for _, index := range indexes {
			records := batches[kafka.Partition{Topic: topic, Index: index}].encoded
			sent.Partitions = append(sent.Partitions, kmsg.ProduceRequestTopicPartition{Partition: index, Records: records})
		}
		req.Topics = append(req.Topics, sent)
	}
	return req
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
