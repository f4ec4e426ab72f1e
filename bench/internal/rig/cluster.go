// Package rig is what the benchmark and the fault run share: it feeds a book's input to Kafka,
// watches a program's progress, and brings its committed results to the book's audit. It talks to
// Kafka through franz-go, and so shares no client with the product.
package rig

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const pollInterval = 20 * time.Millisecond

// Until polls check until it returns nil. If ctx ends first, it returns the cause and check's last error.
func Until(ctx context.Context, check func() error) error {
	var last error
	for {
		err := check()
		if err == nil {
			return nil
		}
		if ctx.Err() == nil || last == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), last)
		case <-time.After(pollInterval):
		}
	}
}

// A Cluster is a connection to Kafka.
type Cluster struct {
	Brokers string
	admin   *kadm.Client
}

// Connect takes addresses separated by commas.
func Connect(brokers string) (*Cluster, error) {
	c := &Cluster{Brokers: brokers}
	client, err := c.Client()
	c.admin = kadm.NewClient(client)
	return c, err
}

// Close ends the connection.
func (c *Cluster) Close() { c.admin.Close() }

// Client returns a new client, which the caller closes. It reads committed records only, and writes
// each record to the partition that the record names.
func (c *Cluster) Client(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(strings.Split(c.Brokers, ",")...),
		kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.UnknownTopicRetries(-1),
		kgo.AlwaysRetryEOF(), // a broker that restarts hangs up early
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(256 << 10),
		kgo.ProducerLinger(time.Millisecond),
		kgo.MaxBufferedRecords(200_000),
	}, options...)...)
}

// CreateTopic creates a topic, and waits until it can be used.
func (c *Cluster) CreateTopic(ctx context.Context, name string, partitions int, settings map[string]*string) error {
	if _, err := c.admin.CreateTopic(ctx, int32(partitions), -1, settings, name); err != nil {
		return fmt.Errorf("creating %s: %w", name, err)
	}
	return Until(ctx, func() error {
		_, err := c.Written(ctx, name)
		return err
	})
}

// DeleteTopics deletes the topics whose names have the prefix. It does so even once ctx has ended.
func (c *Cluster) DeleteTopics(ctx context.Context, prefix string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	topics, err := c.admin.ListTopics(ctx)
	for _, name := range topics.Names() {
		if strings.HasPrefix(name, prefix) {
			_, failed := c.admin.DeleteTopic(ctx, name)
			err = errors.Join(err, failed)
		}
	}
	return err
}

// Written sums the topics' offsets up to their first open transactions. It counts markers as records.
func (c *Cluster) Written(ctx context.Context, topics ...string) (sum int64, err error) {
	offsets, err := c.admin.ListCommittedOffsets(ctx, topics...)
	offsets.Each(func(o kadm.ListedOffset) { sum += o.Offset })
	return sum, errors.Join(err, offsets.Error())
}

// WrittenAnywhere is Written for every topic, Kafka's own included.
func (c *Cluster) WrittenAnywhere(ctx context.Context) (int64, error) {
	topics, err := c.admin.ListTopicsWithInternal(ctx)
	if err != nil {
		return 0, err
	}
	return c.Written(ctx, topics.Names()...)
}
