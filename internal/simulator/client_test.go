package simulator

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A producer is the identity under which the simulator writes.
type producer struct {
	transactionalID *string
	id              int64
	epoch           int16
}

var plainProducer = producer{id: -1, epoch: -1}

// send writes records, and sets their offsets. Like all of this file, it takes no simulated time and meets no faults.
func (c *cluster) send(by producer, records []*kgo.Record) error {
	for at, batch := range byPlace(records) {
		answer := c.askFake(c.fake.LeaderFor(at.topic, at.partition), &kmsg.ProduceRequest{
			Version: 8, Acks: -1, TransactionID: by.transactionalID,
			Topics: []kmsg.ProduceRequestTopic{{
				Topic: at.topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: at.partition, Records: encodeBatch(by, batch)}},
			}},
		}).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
		if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
			return fmt.Errorf("writing to %v: %w", at, err)
		}
		for i, record := range batch {
			record.Offset = answer.BaseOffset + int64(i)
		}
	}
	return nil
}

// sendUncommitted writes records in a transaction of their own, which the broker aborts after the timeout.
func (c *cluster) sendUncommitted(transactionalID string, timeout time.Duration, records []*kgo.Record) (producer, error) {
	node := c.fake.CoordinatorFor(transactionalID)
	granted := c.serve(node, &kmsg.InitProducerIDRequest{
		Version: 4, TransactionalID: &transactionalID, TransactionTimeoutMillis: int32(timeout.Milliseconds()), ProducerID: -1, ProducerEpoch: -1,
	}).(*kmsg.InitProducerIDResponse)
	by := producer{&transactionalID, granted.ProducerID, granted.ProducerEpoch}
	add := &kmsg.AddPartitionsToTxnRequest{Version: 2, TransactionalID: transactionalID, ProducerID: by.id, ProducerEpoch: by.epoch}
	for at := range byPlace(records) {
		add.Topics = append(add.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: at.topic, Partitions: []int32{at.partition}})
	}
	c.serve(node, add)
	return by, c.send(by, records) // it fails if a step before it has
}

func (c *cluster) commit(by producer) error {
	answer := c.serve(c.fake.CoordinatorFor(*by.transactionalID), &kmsg.EndTxnRequest{
		Version: 2, TransactionalID: *by.transactionalID, ProducerID: by.id, ProducerEpoch: by.epoch, Commit: true,
	})
	return kerr.ErrorForCode(answer.(*kmsg.EndTxnResponse).ErrorCode)
}

func byPlace(records []*kgo.Record) map[place][]*kgo.Record {
	batches := map[place][]*kgo.Record{}
	for _, record := range records {
		at := place{record.Topic, record.Partition}
		batches[at] = append(batches[at], record)
	}
	return batches
}

func encodeBatch(by producer, records []*kgo.Record) []byte {
	const transactional, lengthEnd, checksumAt, checksumEnd = 0x10, 12, 17, 21
	now := time.Now()
	batch := kmsg.RecordBatch{
		Magic: 2, NumRecords: int32(len(records)), LastOffsetDelta: int32(len(records) - 1),
		FirstTimestamp: now.UnixMilli(), MaxTimestamp: now.UnixMilli(), ProducerID: by.id, ProducerEpoch: by.epoch,
	}
	if by.transactionalID != nil {
		batch.Attributes = transactional
	}
	for i, record := range records {
		r := kmsg.Record{OffsetDelta: int32(i), Key: record.Key, Value: record.Value}
		if !record.Timestamp.IsZero() {
			r.TimestampDelta64 = record.Timestamp.UnixMilli() - now.UnixMilli()
		}
		for _, header := range record.Headers {
			r.Headers = append(r.Headers, kmsg.Header{Key: header.Key, Value: header.Value})
		}
		r.Length = int32(len(r.AppendTo(nil)) - 1) // a length of zero takes one byte
		batch.Records = r.AppendTo(batch.Records)
	}
	encoded := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[lengthEnd-4:], uint32(len(encoded)-lengthEnd))
	binary.BigEndian.PutUint32(encoded[checksumAt:], crc32.Checksum(encoded[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return encoded
}

// A reader collects a topic's committed records, each partition's in order.
type reader struct {
	topic   string
	next    map[int32]int64
	records []*kgo.Record
}

func newReader(topic string) *reader { return &reader{topic: topic, next: map[int32]int64{}} }

// catchUp reads all that is committed and stable. A topic that does not exist yet is empty.
func (r *reader) catchUp(c *cluster) error {
	const readCommitted, everything = 1, 1 << 30
	for _, p := range c.fake.PartitionInfos(r.topic) {
		if r.next[p.Partition] >= p.LastStableOffset {
			continue
		}
		wanted := kmsg.NewFetchRequestTopicPartition()
		wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = p.Partition, r.next[p.Partition], everything
		answer := c.askFake(p.Leader, &kmsg.FetchRequest{
			Version: 6, ReplicaID: -1, MaxBytes: everything, IsolationLevel: readCommitted,
			Topics: []kmsg.FetchRequestTopic{{Topic: r.topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}},
		}).(*kmsg.FetchResponse)
		fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
			Topic: r.topic, Partition: p.Partition, Offset: wanted.FetchOffset, IsolationLevel: kgo.ReadCommitted(),
		}, &answer.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
		if fetched.Err != nil {
			return fmt.Errorf("reading %s-%d: %w", r.topic, p.Partition, fetched.Err)
		}
		r.records, r.next[p.Partition] = append(r.records, fetched.Records...), next
	}
	return nil
}
