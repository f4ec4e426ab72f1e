package testkit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Record makes a record. An empty key is null.
func Record(key, value string) *kgo.Record {
	record := &kgo.Record{Value: []byte(value)}
	if key != "" {
		record.Key = []byte(key)
	}
	return record
}

type chosenPartition struct{}

// To pins a record to a partition, whatever its key.
func To(partition int32, record *kgo.Record) *kgo.Record {
	record.Context = context.WithValue(context.Background(), chosenPartition{}, int(partition))
	return record
}

// Home returns the partition, of n, to which a Java client sends a key.
func Home(key string, n int) int32 {
	return int32(partition(&kgo.Record{Key: []byte(key)}, n))
}

func partition(record *kgo.Record, n int) int {
	if record.Context != nil {
		if chosen, ok := record.Context.Value(chosenPartition{}).(int); ok {
			return chosen
		}
	}
	return kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(record, n)
}

// Header returns the value of a record's header, or "" if it has none.
func Header(record *kgo.Record, key string) string {
	for _, header := range record.Headers {
		if header.Key == key {
			return string(header.Value)
		}
	}
	return ""
}

// Send writes records and waits for their acknowledgement, which fills in their partitions and offsets.
func (b *Broker) Send(topic string, records ...*kgo.Record) {
	b.t.Helper()
	b.SendWith(b.client, topic, records...)
}

// SendWith is Send through a client from Client.
func (b *Broker) SendWith(client *kgo.Client, topic string, records ...*kgo.Record) {
	b.t.Helper()
	for _, record := range records {
		record.Topic = topic
	}
	Must(b.t, client.ProduceSync(b.Context(), records...).FirstErr())
}

// Transaction is an open Kafka transaction.
type Transaction struct {
	broker *Broker
	client *kgo.Client
}

// Begin writes records in a Kafka transaction of a new producer, and leaves it open.
func (b *Broker) Begin(topic string, records ...*kgo.Record) Transaction {
	b.t.Helper()
	client := b.Client(kgo.TransactionalID(Name(b.t)), kgo.TransactionTimeout(5*time.Minute))
	Must(b.t, client.BeginTransaction())
	b.SendWith(client, topic, records...)
	return Transaction{b, client}
}

// Commit commits the transaction. Kafka writes the markers a moment later.
func (x Transaction) Commit() {
	x.broker.t.Helper()
	Must(x.broker.t, x.client.EndTransaction(x.broker.Context(), kgo.TryCommit))
}

// Abort aborts the transaction.
func (x Transaction) Abort() {
	x.broker.t.Helper()
	Must(x.broker.t, x.client.EndTransaction(x.broker.Context(), kgo.TryAbort))
}

// Read returns the committed records of a topic, each partition's in order, up to the present high
// watermarks. It waits for the topic to exist, and for transactions that are open now to end.
func (b *Broker) Read(topic string) []*kgo.Record {
	b.t.Helper()
	ends := b.Ends(topic)
	starts := b.offsets(topic, func() (kadm.ListedOffsets, error) { return b.Admin.ListStartOffsets(b.Context(), topic) })
	maps.DeleteFunc(ends, func(partition int32, end int64) bool { return starts[partition] >= end })

	// Markers are kept because they are often the only sign that a partition's end has been reached.
	client := b.newClient(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), kgo.FetchMaxWait(100*time.Millisecond))
	defer client.Close()
	var records []*kgo.Record
	for ctx := b.Context(); len(ends) > 0; {
		fetches := client.PollFetches(ctx)
		if ctx.Err() != nil {
			b.t.Fatalf("reading %s: still short of %v: %v", topic, ends, errors.Join(ctx.Err(), fetches.Err()))
		}
		for record := range fetches.RecordsAll() {
			end, unfinished := ends[record.Partition]
			if unfinished && record.Offset < end && !record.Attrs.IsControl() {
				records = append(records, record)
			}
			if record.Offset+1 >= end {
				delete(ends, record.Partition)
			}
		}
	}
	return records
}

// Await is Read, once the topic has at least n committed records.
func (b *Broker) Await(topic string, n int) []*kgo.Record {
	b.t.Helper()
	var records []*kgo.Record
	Eventually(b.t, func() error {
		if records = b.Read(topic); len(records) < n {
			return fmt.Errorf("%s has %d committed records, want %d", topic, len(records), n)
		}
		return nil
	})
	return records
}

// Table returns the last committed value of each key of a topic, without the keys that were deleted.
func (b *Broker) Table(topic string) map[string]string {
	b.t.Helper()
	table := map[string]string{}
	for _, record := range b.Read(topic) {
		if record.Value == nil {
			delete(table, string(record.Key))
		} else {
			table[string(record.Key)] = string(record.Value)
		}
	}
	return table
}
