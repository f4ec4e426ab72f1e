package kafka

import (
	"maps"
	"slices"
	"time"

	"github.com/IBM/sarama"
)

// A Writer writes Kafka transactions under one producer epoch, one call at a time:
// a broker refuses the second of two overlapping writes that it has yet to verify.
//
// It never repeats a request whose fate is unknown: a late copy of EndTxn could end the
// next transaction. After any error it is spent. Its Successor takes a new epoch, which
// settles the open transaction and makes the broker refuse whatever is still on its way.
type Writer struct {
	// ID is the producer id that the Writer's batches carry.
	ID int64

	client     *Client
	name       coordinated
	batcher    batcher
	added      map[Partition]bool // to the open transaction
	addedGroup bool
	begun      bool // the open transaction has been sent something
	last       verdict
}

// NewWriter takes a new epoch for the transactional id, which fences any other holder of it.
// The broker aborts a transaction that is open for longer than timeout.
func (c *Client) NewWriter(transactionalID string, timeout time.Duration) (*Writer, error) {
	w := &Writer{client: c, name: coordinated{sarama.CoordinatorTransaction, transactionalID}, added: map[Partition]bool{}}
	return w, c.retry(func() error {
		return c.atCoordinator(w.name, func(conn *sarama.Broker) error {
			res, err := conn.InitProducerID(&sarama.InitProducerIDRequest{
				Version: 4, TransactionalID: &transactionalID, TransactionTimeout: timeout, ProducerID: -1, ProducerEpoch: -1,
			})
			if err != nil {
				return err
			}
			w.ID, w.batcher = res.ProducerID, newBatcher(res, true)
			return check(res.Err)
		})
	})
}

// coordinate repeats a request only while the coordinator answers that it has done nothing yet.
func (w *Writer) coordinate(of coordinated, call func(*sarama.Broker) error) error {
	busy := func(err error) bool {
		return isAny(err, sarama.ErrConcurrentTransactions, sarama.ErrOffsetsLoadInProgress)
	}
	return w.client.retryIf(busy, func() error { return w.client.atCoordinator(of, call) })
}

// Offsets are a group's offsets, with the generation that entitles a member to commit them.
type Offsets struct {
	Generation Generation
	Next       map[Partition]int64
	Metadata   string
}

// Send writes the outboxes within the open transaction, which it begins if there is none,
// and returns when every record is acknowledged.
func (w *Writer) Send(boxes []*Outbox) error {
	return w.batcher.each(boxes, func(batches map[Partition]cutBatch) error {
		partitions := slices.Collect(maps.Keys(batches))
		if err := w.Begin(partitions); err != nil {
			return err
		}
		for _, p := range partitions {
			w.sending().partitions[p] = true
		}
		return w.client.atLeaders(partitions, func(conn *sarama.Broker, led []Partition) error { return w.produce(conn, led, batches) })
	})
}

// Begin adds partitions to the open transaction, which it begins if there is none. That waits for
// the markers of the last. Send does it too; doing it ahead, for several Sends, saves round trips.
func (w *Writer) Begin(partitions []Partition) error {
	var fresh []Partition
	for _, p := range partitions {
		if !w.added[p] {
			w.added[p], fresh = true, append(fresh, p)
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	return w.coordinate(w.name, func(conn *sarama.Broker) error {
		res, err := conn.AddPartitionsToTxn(&sarama.AddPartitionsToTxnRequest{
			Version: 2, TransactionalID: w.name.name, ProducerID: w.ID, ProducerEpoch: w.batcher.epoch, TopicPartitions: byTopic(fresh),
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
			if err := check(p.Err); err != nil && (failure == nil || isAny(failure, sarama.ErrOperationNotAttempted)) {
				failure = Partition{topic, p.Partition}.wrap(err)
			}
		}
	}
	return failure
}

// produce sends one broker the batches of the partitions that it leads.
func (w *Writer) produce(conn *sarama.Broker, led []Partition, batches map[Partition]cutBatch) error {
	req := w.client.produceRequest(led, batches)
	req.TransactionalID = &w.name.name
	res, err := conn.Produce(req)
	if err != nil {
		return err
	}
	for _, p := range led {
		block := res.GetBlock(p.Topic, p.Index)
		if block == nil {
			return errIncomplete
		}
		if err := check(block.Err); err != nil {
			return p.wrap(err)
		}
		for _, box := range batches[p].finished {
			box.End = block.Offset + int64(len(batches[p].Records))
		}
	}
	return nil
}

func (c *Client) produceRequest(led []Partition, batches map[Partition]cutBatch) *sarama.ProduceRequest {
	req := &sarama.ProduceRequest{Version: 8, RequiredAcks: sarama.WaitForAll, Timeout: int32(c.Timeout.Milliseconds())}
	for _, p := range led {
		req.AddBatch(p.Topic, p.Index, batches[p].RecordBatch)
	}
	return req
}

// SendOffsets adds a group's offsets to the open transaction. They are the fence: the broker refuses
// them unless the generation is the group's present one, and once it has taken them it tells no other
// member the offsets of those partitions until the transaction has ended.
func (w *Writer) SendOffsets(offsets *Offsets) error {
	g := offsets.Generation
	if err := w.BeginOffsets(g.Group); err != nil {
		return err
	}
	w.sending()
	topics := map[string][]*sarama.PartitionOffsetMetadata{}
	for p, offset := range offsets.Next {
		topics[p.Topic] = append(topics[p.Topic],
			&sarama.PartitionOffsetMetadata{Partition: p.Index, Offset: offset, LeaderEpoch: -1, Metadata: &offsets.Metadata})
	}
	return w.coordinate(groupNamed(g.Group), func(conn *sarama.Broker) error {
		res, err := conn.TxnOffsetCommit(&sarama.TxnOffsetCommitRequest{
			Version: 3, TransactionalID: w.name.name, ProducerID: w.ID, ProducerEpoch: w.batcher.epoch, Topics: topics,
			GroupID: g.Group, GenerationID: g.Number, MemberID: g.MemberID, GroupInstanceID: g.instanceID,
		})
		if err != nil {
			return err
		}
		return firstFailure(res.Topics)
	})
}

// BeginOffsets is Begin for the one group whose offsets the Writer commits.
func (w *Writer) BeginOffsets(group string) error {
	if w.addedGroup {
		return nil
	}
	w.addedGroup = true
	return w.coordinate(w.name, func(conn *sarama.Broker) error {
		res, err := conn.AddOffsetsToTxn(&sarama.AddOffsetsToTxnRequest{
			Version: 2, TransactionalID: w.name.name, ProducerID: w.ID, ProducerEpoch: w.batcher.epoch, GroupID: group,
		})
		if err != nil {
			return err
		}
		return check(res.Err)
	})
}

// Commit ends the open transaction. After an error it may or may not have committed.
func (w *Writer) Commit() error {
	w.sending().outcome = unclear
	if err := w.end(true); err != nil {
		return err
	}
	w.begun, w.last.outcome = false, committed
	return nil
}

func (w *Writer) end(commit bool) error {
	clear(w.added)
	w.addedGroup = false
	return w.coordinate(w.name, func(conn *sarama.Broker) error {
		res, err := conn.EndTxn(&sarama.EndTxnRequest{
			Version: 2, TransactionalID: w.name.name, ProducerID: w.ID, ProducerEpoch: w.batcher.epoch, TransactionResult: commit,
		})
		if err != nil {
			return err
		}
		return check(res.Err)
	})
}
