package kafka

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

const (
	// partitionsRefresh is how soon a Producer takes up partitions that were added to its topic.
	partitionsRefresh = 5 * time.Second
	// kafkaDefaultBatchBytes is assumed of a topic whose settings we may not read.
	kafkaDefaultBatchBytes = 1 << 20
)

// refusals are the answers to a batch that sending it again cannot change, beside the Permanent ones.
var refusals = []error{
	sarama.ErrMessageSizeTooLarge, sarama.ErrMessageSetSizeTooLarge, sarama.ErrInvalidRecord, sarama.ErrInvalidMessage,
	sarama.ErrInvalidTimestamp, sarama.ErrInvalidRequiredAcks, sarama.ErrUnsupportedForMessageFormat,
	sarama.ErrOutOfOrderSequenceNumber, sarama.ErrUnknownProducerID, sarama.ErrInvalidProducerEpoch,
}

// A courier delivers batches to one topic as an idempotent producer. Each partition has one batch on its way,
// which is sent again unchanged until it is answered; the broker knows a copy by its sequence number.
type courier struct {
	client    *Client
	topic     Topic
	described time.Time
	settings  Settings
	batcher   batcher
}

func newCourier(client *Client, spec TopicSpec) (*courier, error) {
	if err := client.WaitForBrokers(); err != nil {
		return nil, err
	}
	c := &courier{client: client, described: time.Now()}
	return c, client.Persist(func() (err error) {
		if c.topic, err = client.CreateTopic(spec); err != nil {
			return err
		}
		if c.settings, err = client.Settings(spec.Name); errors.Is(err, sarama.ErrTopicAuthorizationFailed) {
			c.settings.MaxBatchBytes = kafkaDefaultBatchBytes
		} else if err != nil {
			return err
		}
		return client.anyBroker(c.takeID)
	})
}

func (c *courier) takeID(conn *sarama.Broker) error {
	res, err := conn.InitProducerID(&sarama.InitProducerIDRequest{Version: 4, ProducerID: -1, ProducerEpoch: -1})
	if err != nil {
		return err
	}
	if errors.Is(res.Err, sarama.ErrClusterAuthorizationFailed) { // the answer to one who may write to no topic at all
		return fmt.Errorf("writing to topic %s: %w", c.topic.Name, sarama.ErrTopicAuthorizationFailed)
	}
	c.batcher = newBatcher(res, false)
	return check(res.Err)
}

// outboxes returns an empty Outbox for each partition, reusing the given ones.
func (c *courier) outboxes(used []*Outbox) []*Outbox {
	if time.Since(c.described) > partitionsRefresh {
		topics, _ := c.client.topicsOnce([]string{c.topic.Name}) // on failure, the known partitions serve
		c.topic.Partitions, c.described = max(c.topic.Partitions, topics[c.topic.Name].Partitions), time.Now()
	}
	for _, box := range used {
		box.Reset()
	}
	for index := int32(len(used)); index < c.topic.Partitions; index++ {
		used = append(used, NewOutbox(c.topic.Partition(index), c.settings))
	}
	return used
}

// deliver returns once every record is acknowledged, a batch is refused, or the Client has ended.
func (c *courier) deliver(boxes []*Outbox, acknowledge func(records int)) error {
	return c.batcher.each(boxes, func(unanswered map[Partition]cutBatch) error {
		return c.client.Persist(func() error { return c.attempt(unanswered, acknowledge) })
	})
}

// attempt sends each batch once, and removes those that are acknowledged.
func (c *courier) attempt(unanswered map[Partition]cutBatch, acknowledge func(records int)) error {
	var mu sync.Mutex // guards unanswered
	batches := maps.Clone(unanswered)
	return c.client.atLeaders(slices.Collect(maps.Keys(batches)), func(conn *sarama.Broker, led []Partition) error {
		res, failure := conn.Produce(c.client.produceRequest(led, batches))
		if failure != nil {
			return failure
		}
		mu.Lock()
		defer mu.Unlock()
		for _, p := range led {
			if err := answerTo(res, p); err != nil {
				failure = p.wrap(err)
				continue
			}
			acknowledge(len(batches[p].Records))
			delete(unanswered, p)
		}
		return failure
	})
}

func answerTo(res *sarama.ProduceResponse, p Partition) error {
	block := res.GetBlock(p.Topic, p.Index)
	switch {
	case block == nil:
		return errIncomplete
	case errors.Is(block.Err, sarama.ErrDuplicateSequenceNumber):
		return nil
	case errors.Is(block.Err, sarama.ErrOutOfOrderSequenceNumber):
		return fmt.Errorf("the broker no longer has records that it acknowledged: %w", block.Err)
	}
	return check(block.Err)
}
