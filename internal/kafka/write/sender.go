package write

import (
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"

	"bankbalance/internal/kafka"
)

const (
	// partitionsRefresh is how soon a Producer takes up partitions that were added to its topic.
	partitionsRefresh = 5 * time.Second
	// kafkaDefaultBatchBytes is assumed of a topic whose settings we may not read.
	kafkaDefaultBatchBytes = 1 << 20
)

// An idempotentSender delivers batches to one topic as an idempotent producer. Each partition has one batch on its way,
// which is sent again unchanged until it is answered; the broker knows a copy by its sequence number.
type idempotentSender struct {
	client    *kafka.Client
	topic     kafka.Topic
	described time.Time
	settings  kafka.Settings
	batcher   batcher
}

func newSender(client *kafka.Client, spec kafka.TopicSpec) (*idempotentSender, error) {
	if err := client.WaitForBrokers(); err != nil {
		return nil, err
	}
	s := &idempotentSender{client: client, described: time.Now()}
	return s, client.Persist(func() (err error) {
		if s.topic, err = client.CreateTopic(spec); err != nil {
			return kafka.AskForTopics(err, spec)
		}
		if s.settings, err = client.Settings(spec.Name); errors.Is(err, sarama.ErrTopicAuthorizationFailed) {
			s.settings.MaxBatchBytes = kafkaDefaultBatchBytes
		} else if err != nil {
			return err
		}
		return client.AnyBroker(s.takeID)
	})
}

func (s *idempotentSender) takeID(conn *sarama.Broker) error {
	res, err := conn.InitProducerID(&sarama.InitProducerIDRequest{Version: 4, ProducerID: -1, ProducerEpoch: -1})
	if err != nil {
		return err
	}
	if errors.Is(res.Err, sarama.ErrClusterAuthorizationFailed) { // the answer to one who may write to no topic at all
		return fmt.Errorf("writing to topic %s: %w", s.topic.Name, sarama.ErrTopicAuthorizationFailed)
	}
	s.batcher = newBatcher(producerEpoch{res.ProducerID, res.ProducerEpoch}, nil)
	return kafka.Check(res.Err)
}

// outboxes returns an empty Outbox for each partition, reusing the given ones.
func (s *idempotentSender) outboxes(used []*Outbox) []*Outbox {
	if time.Since(s.described) > partitionsRefresh {
		topics, _ := s.client.TopicsOnce([]string{s.topic.Name}) // on failure, the known partitions serve
		s.topic.Partitions, s.described = max(s.topic.Partitions, topics[s.topic.Name].Partitions), time.Now()
	}
	for _, box := range used {
		box.Reset()
	}
	for index := int32(len(used)); index < s.topic.Partitions; index++ {
		used = append(used, NewOutbox(s.topic.Partition(index), s.settings))
	}
	return used
}

// deliver returns once every record is acknowledged, a batch is refused, or the Client has ended.
func (s *idempotentSender) deliver(boxes []*Outbox, acknowledge func(batch)) error {
	return s.batcher.each(boxes, func(unanswered map[kafka.Partition]batch) error {
		return s.client.Persist(func() error { return s.batcher.produce(s.client, unanswered, acknowledge) })
	})
}
