package kafka

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/IBM/sarama"
	"golang.org/x/time/rate"
)

const producerRetryPause = 100 * time.Millisecond

// A patientClient waits for metadata and leaders where sarama's client would fail.
//
// AsyncProducer retries a failed request, but fails a batch for good as soon as it cannot look up the
// leader, which is so whenever a broker restarts. Whether such a batch was written is unknown, so it
// could not be sent again.
type patientClient struct {
	sarama.Client
	brokers   []string
	abandoned context.Context //nolint:containedctx // sarama's interface has no place for one
	warnings  rate.Sometimes
}

// persist repeats try until it succeeds, is denied, or the client is abandoned.
func (c *patientClient) persist(topic string, try func() error) error {
	for {
		err := try()
		if err == nil {
			return nil
		}
		if denied := denial(err); denied != nil {
			return denied
		}
		c.warnings.Do(func() {
			slog.Warn("waiting for Kafka", "brokers", strings.Join(c.brokers, ","), "topic", topic, "cause", err)
		})
		select {
		case <-c.abandoned.Done():
			return err
		case <-time.After(producerRetryPause):
		}
		_ = c.Client.RefreshMetadata(topic) // the next try tells
	}
}

// RefreshMetadata never fails: one partition without a leader must not fail another's records, and Leader waits.
func (c *patientClient) RefreshMetadata(topics ...string) error {
	_ = c.Client.RefreshMetadata(topics...)
	return nil
}

func (c *patientClient) Partitions(topic string) (partitions []int32, err error) {
	err = c.persist(topic, func() (err error) {
		partitions, err = c.Client.Partitions(topic)
		return err
	})
	return partitions, err
}

// Leader returns only a broker that answers, so an outage uses up none of a record's retries.
func (c *patientClient) Leader(topic string, partition int32) (*sarama.Broker, error) {
	var leader *sarama.Broker
	err := c.persist(topic, func() (err error) {
		if leader, err = c.Client.Leader(topic, partition); err == nil {
			_, err = leader.Connected()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return leader, nil
}
