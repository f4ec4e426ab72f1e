// Package write writes records to Kafka: in transactions with a Writer, and outside them with a Producer.
package write

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"bankbalance/internal/kafka"
)

// A Writer writes Kafka transactions under one producer epoch, one call at a time:
// a broker refuses the second of two overlapping writes that it has yet to verify.
//
// It never repeats a request whose fate is unknown: a late copy of EndTxn could end the next transaction.
// After any error it is done, and every call returns that error. Its Identity then gives a new Writer, whose
// epoch settles the open transaction and makes the broker refuse whatever is still on its way.
type Writer struct {
	identity *Identity
	client   *kafka.Client
	batcher  batcher
	failure  error

	// The open transaction.
	added      map[kafka.Partition]bool
	addedGroup bool
	sent       bool  // it has been sent records or offsets
	refusal    error // of its offsets; the broker would commit without them
}

// ID is the producer id that the Writer's batches carry.
func (w *Writer) ID() int64 { return w.batcher.epoch.id }

// request makes one request unless the Writer is done. It repeats it only while the broker answers that it has done nothing yet.
func (w *Writer) request(call func() error) error {
	busy := func(err error) bool {
		return kafka.IsAny(err, sarama.ErrConcurrentTransactions, sarama.ErrOffsetsLoadInProgress)
	}
	if w.failure == nil {
		w.failure = w.client.RetryIf(busy, call)
	}
	return w.failure
}

func (w *Writer) coordinate(call func(*sarama.Broker) error) error {
	return w.request(func() error { return w.identity.atCoordinator(w.client, call) })
}

// sending notes that the open transaction is about to get records or offsets.
func (w *Writer) sending() *lastTransaction {
	if !w.sent {
		w.sent = true
		w.identity.last = lastTransaction{epoch: w.batcher.epoch, partitions: map[kafka.Partition]bool{}, outcome: uncommitted}
	}
	return &w.identity.last
}

// Room is how many bytes of records one transaction should hold, so that it ends in time under a quota.
func (w *Writer) Room() int { return w.identity.pace.bytesIn(w.identity.Timeout / 4) }

// ThrottledUntil is when brokers will take records again. A new transaction waits for that before it begins.
func (w *Writer) ThrottledUntil() time.Time { return w.client.WritesThrottledUntil() }

// Send writes the outboxes within the open transaction, which it begins if there is none,
// and returns when every record is acknowledged.
func (w *Writer) Send(boxes []*Outbox) error {
	return w.batcher.each(boxes, func(batches map[kafka.Partition]batch) error {
		partitions := slices.Collect(maps.Keys(batches))
		if err := w.Begin(partitions); err != nil {
			return err
		}
		for _, p := range partitions {
			w.sending().partitions[p] = true
		}
		w.failure = w.batcher.produce(w.client, batches, func(b batch) { w.identity.pace.add(b.bytes()) })
		return w.failure
	})
}

// Begin adds partitions to the open transaction, which it begins if there is none. That waits for
// the markers of the last. Send does it too; doing it ahead, for several Sends, saves round trips.
func (w *Writer) Begin(partitions []kafka.Partition) error {
	if len(w.added) == 0 && !w.addedGroup {
		w.client.Sleep(time.Until(w.ThrottledUntil()))
	}
	var fresh []kafka.Partition
	for _, p := range partitions {
		if !w.added[p] {
			w.added[p], fresh = true, append(fresh, p)
		}
	}
	if len(fresh) == 0 {
		return w.failure
	}
	return w.coordinate(func(conn *sarama.Broker) error {
		res, err := conn.AddPartitionsToTxn(&sarama.AddPartitionsToTxnRequest{
			Version: 2, TransactionalID: w.identity.TransactionalID, ProducerID: w.ID(), ProducerEpoch: w.batcher.epoch.number, TopicPartitions: kafka.ByTopic(fresh),
		})
		if err != nil {
			return err
		}
		return firstFailure(res.Errors)
	})
}

// firstFailure picks a partition's own error over that of one skipped because of it.
func firstFailure(results map[string][]*sarama.PartitionError) (failure error) {
	for topic, partitions := range results {
		for _, p := range partitions {
			if err := kafka.Check(p.Err); err != nil && (failure == nil || kafka.IsAny(failure, sarama.ErrOperationNotAttempted)) {
				failure = kafka.Partition{Topic: topic, Index: p.Partition}.Wrap(err)
			}
		}
	}
	return failure
}

// SendOffsets adds a group's offsets to the open transaction. They are the fence: the broker refuses
// them unless the generation is the group's present one, and once it has taken them it tells no other
// member the offsets of those partitions until the transaction has ended.
//
// An error for which kafka.GenerationEnded holds is the one that does not end the Writer. The transaction
// stays open, but cannot be committed until offsets of a later generation have been taken.
func (w *Writer) SendOffsets(g kafka.Generation, offsets map[kafka.Partition]kafka.GroupOffset) error {
	const generationSince = 3
	if err := w.BeginOffsets(); err != nil {
		return err
	}
	w.sending()
	req := &sarama.TxnOffsetCommitRequest{
		Version: generationSince, TransactionalID: w.identity.TransactionalID, ProducerID: w.ID(), ProducerEpoch: w.batcher.epoch.number,
		GroupID: g.Group, GenerationID: g.Number, MemberID: g.MemberID, GroupInstanceID: g.InstanceID,
		Topics: map[string][]*sarama.PartitionOffsetMetadata{},
	}
	for p, next := range offsets {
		req.Topics[p.Topic] = append(req.Topics[p.Topic],
			&sarama.PartitionOffsetMetadata{Partition: p.Index, Offset: next.Offset, LeaderEpoch: -1, Metadata: &next.Metadata})
	}
	commit := func(conn *sarama.Broker) error {
		res, err := conn.TxnOffsetCommit(req)
		if err != nil {
			return err
		}
		return cmp.Or(kafka.NeedVersion("TxnOffsetCommit", req.Version, generationSince), firstFailure(res.Topics))
	}
	w.refusal = w.request(func() error { return w.client.AtCoordinator(sarama.CoordinatorGroup, g.Group, commit) })
	if kafka.GenerationEnded(w.refusal) {
		w.failure = nil
	}
	return w.refusal
}

// BeginOffsets is Begin for the group's offsets.
func (w *Writer) BeginOffsets() error {
	if w.addedGroup {
		return w.failure
	}
	w.addedGroup = true
	return w.coordinate(func(conn *sarama.Broker) error {
		res, err := conn.AddOffsetsToTxn(&sarama.AddOffsetsToTxnRequest{
			Version: 2, TransactionalID: w.identity.TransactionalID, ProducerID: w.ID(), ProducerEpoch: w.batcher.epoch.number, GroupID: w.identity.Group,
		})
		if err != nil {
			return err
		}
		return kafka.Check(res.Err)
	})
}

// Commit ends the open transaction. After an error it may or may not have committed.
func (w *Writer) Commit() error {
	if err := cmp.Or(w.failure, w.refusal); err != nil {
		return err
	}
	w.sending().outcome = unclear
	if err := w.end(true); err != nil {
		return err
	}
	w.sent, w.identity.last.outcome = false, committed
	return nil
}

func (w *Writer) end(commit bool) error {
	clear(w.added)
	w.addedGroup = false
	return w.request(func() error { return w.identity.endTransaction(w.client, w.batcher.epoch, commit) })
}
