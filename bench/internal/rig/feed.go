package rig

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"bankbalance/internal/testkit/book"
)

// A Feed sends a book's records to its topics. One goroutine at a time may send.
type Feed struct {
	Book  book.Book
	Topic string
	Sent  int

	cluster *Cluster
	client  *kgo.Client

	mutex  sync.Mutex
	ends   map[place]int64 // the offset after the last acknowledged record
	failed error
}

type place struct {
	topic     string
	partition int32
}

// NewFeed creates the input topics of a job. The options are the producer's.
func (c *Cluster) NewFeed(ctx context.Context, job Job, shape book.Shape, options ...kgo.Opt) (f *Feed, err error) {
	f = &Feed{Book: job.newBook(shape), Topic: shape.Topic, cluster: c, ends: map[place]int64{}}
	for topic, partitions := range f.Book.Topics() {
		if err := c.CreateTopic(ctx, topic, partitions, nil); err != nil {
			return nil, err
		}
	}
	f.client, err = c.Client(options...)
	return f, err
}

// Close deletes the input topics.
func (f *Feed) Close(ctx context.Context) error {
	f.client.Close()
	return f.cluster.DeleteTopics(ctx, f.Topic)
}

// Send starts to send a record of the book's. Flush reports a failure.
func (f *Feed) Send(ctx context.Context, record *kgo.Record) {
	f.Sent++
	f.client.Produce(ctx, record, f.acknowledge)
}

func (f *Feed) acknowledge(record *kgo.Record, err error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if err != nil {
		f.failed = fmt.Errorf("sending input: %w", err)
	}
	f.ends[place{record.Topic, record.Partition}] = record.Offset + 1
}

// Flush waits until Kafka has all that was sent.
func (f *Feed) Flush(ctx context.Context) error {
	err := f.client.Flush(ctx)
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return errors.Join(err, f.failed)
}

// Load sends the book's next records as fast as it can, and flushes.
func (f *Feed) Load(ctx context.Context, records int) error {
	for i := 0; i < records && ctx.Err() == nil; i++ {
		f.Send(ctx, f.Book.Next())
	}
	return errors.Join(ctx.Err(), f.Flush(ctx))
}

// LoadInTransactions is Load in committed Kafka transactions of the given size, with a producer per partition.
func (f *Feed) LoadInTransactions(ctx context.Context, records, size int) error {
	byPlace := map[place][]*kgo.Record{}
	for range records {
		record := f.Book.Next()
		at := place{record.Topic, record.Partition}
		byPlace[at] = append(byPlace[at], record)
	}
	f.Sent += records
	var producers errgroup.Group
	for at, queue := range byPlace {
		producers.Go(func() error { return f.commitAll(ctx, fmt.Sprint(at.topic, "-", at.partition), queue, size) })
	}
	return producers.Wait()
}

func (f *Feed) commitAll(ctx context.Context, id string, records []*kgo.Record, size int) error {
	client, err := f.cluster.Client(kgo.TransactionalID(id), kgo.ConcurrentTransactionsBackoff(time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	for batch := range slices.Chunk(records, size) {
		if err := transact(ctx, client, batch, kgo.TryCommit); err != nil {
			return err
		}
		f.acknowledge(batch[len(batch)-1], nil)
	}
	return nil
}

// SendAborted writes decoys in a Kafka transaction, and aborts it. After an error the transaction may
// stay open until it times out, but it never commits. Any goroutine may call it.
func (f *Feed) SendAborted(ctx context.Context, decoys []*kgo.Record) error {
	client, err := f.cluster.Client(kgo.TransactionalID(f.Topic+"-aborter"), kgo.TransactionTimeout(5*time.Second))
	if err != nil {
		return err
	}
	defer client.Close()
	return transact(ctx, client, decoys, kgo.TryAbort)
}

func transact(ctx context.Context, client *kgo.Client, records []*kgo.Record, end kgo.TransactionEndTry) error {
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return err
	}
	return client.EndTransaction(ctx, end)
}

// Pace calls send at a rate per second until ctx ends.
func Pace(ctx context.Context, rate int, send func()) {
	began := time.Now()
	for calls := 0; ctx.Err() == nil; time.Sleep(max(time.Millisecond, time.Second/time.Duration(rate))) {
		for due := int(time.Since(began).Seconds() * float64(rate)); calls < due; calls++ {
			send()
		}
	}
}
