package testkit_test

import (
	"maps"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"bankbalance/internal/testkit"
)

func TestTableHoldsCommittedRecordsOnly(t *testing.T) {
	t.Parallel()
	broker := testkit.NewBroker(t)
	topic := broker.Topic(3)
	broker.Send(topic, testkit.Record("plain", "1"), testkit.Record("deleted", "1"), &kgo.Record{Key: []byte("deleted")})
	broker.Begin(topic, testkit.Record("committed", "2")).Commit()
	broker.Begin(topic, testkit.Record("plain", "3"), testkit.Record("aborted", "3")).Abort()

	if got, want := broker.Table(topic), map[string]string{"plain": "1", "committed": "2"}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestClientsDoNotGoAroundTheProxy(t *testing.T) {
	t.Parallel()
	broker := testkit.NewBroker(t)
	topic, proxy := broker.Topic(1), broker.Proxy()
	cut := proxy.Once(kmsg.Produce, true, func() testkit.Verdict { return testkit.Cut })

	broker.SendWith(broker.Client(kgo.SeedBrokers(proxy.Addr)), topic, testkit.Record("key", "value"))

	select {
	case <-cut:
	default:
		t.Error("the proxy saw no reply to the record")
	}
}
