package write

import (
	"maps"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"bankbalance/internal/kafka"
)

// An Identity is a transactional id, with what is known of its last transaction. It outlives its Writers,
// of which only the latest may be used. One goroutine at a time may use an Identity or its Writer.
type Identity struct {
	TransactionalID string
	// Group is the consumer group whose offsets the transactions carry.
	Group string
	// Timeout is how long the broker lets a transaction stay open.
	Timeout time.Duration

	last lastTransaction
	pace pace
}

// A lastTransaction is the last one to which a Writer sent records or offsets.
type lastTransaction struct {
	epoch      producerEpoch
	partitions map[kafka.Partition]bool
	outcome    outcome
}

type outcome int

const (
	nothingSent outcome = iota
	uncommitted         // no commit was asked for, so it can only abort
	unclear
	committed
)

// NewWriter takes a new epoch, which fences every other holder of the id. It also makes sure that the last
// transaction has ended everywhere, by ending an empty one the same way on the same partitions and on the
// group's offsets: a marker ends whatever its producer id has open.
//
// Kafka 4.3 and 4.4 drop the markers of a partition that has no leader (KAFKA-20734). The transaction
// would stay open there, and block all readers, for ever.
func (id *Identity) NewWriter(client *kafka.Client) (*Writer, error) {
	partitions := slices.Collect(maps.Keys(id.last.partitions))
	if _, err := client.Offsets(kafka.HighWatermark, partitions...); err != nil { // it waits for leaders
		return nil, err
	}
	if err := id.settle(client); err != nil {
		return nil, err
	}
	epoch, err := id.takeEpoch(client)
	if err != nil {
		return nil, err
	}
	w := &Writer{identity: id, client: client, batcher: newBatcher(epoch, &id.TransactionalID), added: map[kafka.Partition]bool{}}
	if epoch.id != id.last.epoch.id || id.last.outcome == nothingSent {
		id.last = lastTransaction{}
		return w, nil
	}
	if id.last.outcome == unclear { // aborting only the offsets tears nothing: they mirror the positions
		id.last, partitions = lastTransaction{epoch: epoch, outcome: uncommitted}, nil
	}
	// The new markers can get lost too, so id.last stays. A Writer that has failed returns its first error.
	_ = w.Begin(partitions)
	_ = w.BeginOffsets()
	return w, w.end(id.last.outcome == committed)
}

// settle asks again for a commit whose answer was lost. That is safe here, since no transaction follows in its epoch.
func (id *Identity) settle(client *kafka.Client) error {
	if id.last.outcome != unclear {
		return nil
	}
	err := client.RetryIf(func(err error) bool { return !fenced(err) }, func() error { return id.endTransaction(client, id.last.epoch, true) })
	if err == nil {
		id.last.outcome = committed
	}
	if fenced(err) {
		return nil
	}
	return err
}

// fenced reports whether the coordinator has turned a producer epoch down for good.
func fenced(err error) bool {
	return kafka.Permanent(err) || kafka.IsAny(err, sarama.ErrProducerFenced, sarama.ErrInvalidProducerEpoch,
		sarama.ErrInvalidTxnState, sarama.ErrInvalidProducerIDMapping)
}

// Fence aborts the id's open transaction, whoever holds it.
func (id *Identity) Fence(client *kafka.Client) error {
	_, err := id.takeEpoch(client)
	return err
}

func (id *Identity) takeEpoch(client *kafka.Client) (epoch producerEpoch, err error) {
	err = client.Retry(func() error {
		return id.atCoordinator(client, func(conn *sarama.Broker) error {
			res, err := conn.InitProducerID(&sarama.InitProducerIDRequest{
				Version: 4, TransactionalID: &id.TransactionalID, TransactionTimeout: id.Timeout, ProducerID: -1, ProducerEpoch: -1,
			})
			if err != nil {
				return err
			}
			epoch = producerEpoch{res.ProducerID, res.ProducerEpoch}
			return kafka.Check(res.Err)
		})
	})
	return epoch, err
}

func (id *Identity) endTransaction(client *kafka.Client, epoch producerEpoch, commit bool) error {
	return id.atCoordinator(client, func(conn *sarama.Broker) error {
		res, err := conn.EndTxn(&sarama.EndTxnRequest{
			Version: 2, TransactionalID: id.TransactionalID, ProducerID: epoch.id, ProducerEpoch: epoch.number, TransactionResult: commit,
		})
		if err != nil {
			return err
		}
		return kafka.Check(res.Err)
	})
}

func (id *Identity) atCoordinator(client *kafka.Client, call func(*sarama.Broker) error) error {
	return client.AtCoordinator(sarama.CoordinatorTransaction, id.TransactionalID, call)
}
