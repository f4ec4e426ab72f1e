package testkit

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// KafkaVariable names the environment variable that holds the address of a real broker for the
// tests. `make test-kafka` sets it. Without it they run on kfake, and those that need Kafka skip.
const KafkaVariable = "TEST_KAFKA"

// Broker is a Kafka cluster as one test sees it. Other tests may share it, so take names from Name.
type Broker struct {
	// Addr is the value for --bootstrap-server.
	Addr string
	// Admin serves whatever the helpers do not.
	Admin *kadm.Client

	t      testing.TB
	client *kgo.Client
}

// OnRealKafka reports whether this run is on Apache Kafka rather than kfake.
func OnRealKafka() bool { return os.Getenv(KafkaVariable) != "" }

// NeedRealKafka skips the test unless this run is on Apache Kafka.
func NeedRealKafka(t testing.TB) {
	t.Helper()
	if !OnRealKafka() {
		t.Skip("needs real Kafka: run `make test-kafka`")
	}
}

// NewBroker returns the run's real broker if there is one, and otherwise a new kfake.
func NewBroker(t testing.TB) *Broker {
	t.Helper()
	if OnRealKafka() {
		return connect(t, os.Getenv(KafkaVariable))
	}
	broker, _ := FakeBroker(t)
	return broker
}

// RealBroker returns the run's real broker, or skips the test.
func RealBroker(t testing.TB) *Broker {
	t.Helper()
	NeedRealKafka(t)
	return NewBroker(t)
}

// FakeBroker starts an in-memory kfake in any run. Unlike Kafka, it allows sessions as short as a second.
func FakeBroker(t testing.TB, options ...kfake.Opt) (*Broker, *kfake.Cluster) {
	t.Helper()
	defaults := []kfake.Opt{kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(time.Second)}
	cluster, err := kfake.NewCluster(append(defaults, options...)...)
	Must(t, err)
	t.Cleanup(cluster.Close)
	return connect(t, strings.Join(cluster.ListenAddrs(), ",")), cluster
}

func connect(t testing.TB, addr string) *Broker {
	t.Helper()
	b := &Broker{Addr: addr, t: t}
	b.client = b.Client()
	b.Admin = kadm.NewClient(b.client)
	return b
}

// Client returns a new franz-go client. It partitions as Java does, except for records from To.
func (b *Broker) Client(options ...kgo.Opt) *kgo.Client {
	b.t.Helper()
	client := b.newClient(options...)
	b.t.Cleanup(client.Close)
	return client
}

func (b *Broker) newClient(options ...kgo.Opt) *kgo.Client {
	b.t.Helper()
	defaults := []kgo.Opt{
		kgo.SeedBrokers(strings.Split(b.Addr, ",")...),
		kgo.MetadataMinAge(pollInterval),
		kgo.ProducerLinger(0),
		kgo.UnknownTopicRetries(-1),
		kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(func(string) func(*kgo.Record, int) int { return partition })),
	}
	client, err := kgo.NewClient(append(defaults, options...)...)
	Must(b.t, err)
	return client
}

// Context returns a context that ends after Patience.
func (b *Broker) Context() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	b.t.Cleanup(cancel)
	return ctx
}
