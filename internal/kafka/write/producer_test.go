package write

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"bankbalance/internal/kafka"
	"bankbalance/internal/testkit"
)

func openProducer(t *testing.T, addr, topic string) *Producer {
	t.Helper()
	p, err := NewProducer(t.Context(), kafka.Config{Brokers: strings.Split(addr, ",")}, topic, 5)
	testkit.Must(t, err)
	return p
}

// sendNumbered sends the values from..to-1, spread over seven keys.
func sendNumbered(t *testing.T, p *Producer, from, to int) {
	t.Helper()
	for n := from; n < to; n++ {
		testkit.Must(t, p.Send(t.Context(), fmt.Append(nil, "key-", n%7), fmt.Append(nil, n)))
	}
}

// wantNumbered closes p, and wants each of sendNumbered's records once, in order, where Java puts it.
func wantNumbered(t *testing.T, b *testkit.Broker, p *Producer, topic string, total int) {
	t.Helper()
	testkit.Must(t, p.Close(t.Context()))
	records, partitions := b.Read(topic), len(b.Ends(topic))
	if counts := p.Counts(); len(records) != total || counts != (ProducerCounts{Sent: int64(total), Acknowledged: int64(total)}) {
		t.Fatalf("the topic has %d records and the counts are %+v, want %d", len(records), counts, total)
	}
	seen := map[string]int{}
	for _, r := range records {
		key := string(r.Key)
		n, _ := strconv.Atoi(string(r.Value))
		if key != fmt.Sprint("key-", n%7) || n/7 != seen[key] || r.Partition != testkit.Home(key, partitions) {
			t.Fatalf("record %d of %s is %s, on partition %d", seen[key], key, r.Value, r.Partition)
		}
		seen[key]++
	}
}

func awaitAcknowledged(t *testing.T, p *Producer, want int64) {
	t.Helper()
	testkit.Eventually(t, func() error {
		if counts := p.Counts(); counts.Acknowledged < want {
			return fmt.Errorf("counts are %+v, want %d acknowledged", counts, want)
		}
		return nil
	})
}

func TestProducerCreatesATopicThatKeepsRecordsForEver(t *testing.T) {
	t.Parallel()
	b, topic := testkit.NewBroker(t), testkit.Name(t)
	p := openProducer(t, b.Addr, topic)
	sendNumbered(t, p, 0, 120_000) // several times what it holds at once
	wantNumbered(t, b, p, topic, 120_000)

	described, err := b.Admin.DescribeTopicConfigs(t.Context(), topic)
	testkit.Must(t, err)
	forEver := func(c kadm.Config) bool { return c.Key == "retention.ms" && c.MaybeValue() == "-1" }
	if !slices.ContainsFunc(described[0].Configs, forEver) || len(b.Ends(topic)) != 5 {
		t.Errorf("the topic has %d partitions and %+v", len(b.Ends(topic)), described)
	}
}

func TestProducerWritesOnceWhateverIsLostOnTheWay(t *testing.T) {
	t.Parallel()
	b := testkit.NewBroker(t)
	topic, proxy := b.Topic(3, "max.message.bytes=2000"), b.Proxy()
	var passed atomic.Int64
	proxy.Set(func(m testkit.Message) testkit.Verdict {
		if m.Key == kmsg.Produce && slices.Contains([]int64{3, 7}, passed.Add(1)%9) { // both requests and replies
			return testkit.Cut
		}
		return testkit.Pass
	})
	p := openProducer(t, proxy.Addr, topic)
	sendNumbered(t, p, 0, 3000)
	wantNumbered(t, b, p, topic, 3000)
	if passed.Load() < 20 {
		t.Errorf("only %d messages met the faults", passed.Load())
	}
}

func TestProducerDoesNotRepeatABatchWhoseReplyWasLost(t *testing.T) {
	t.Parallel()
	b := testkit.NewBroker(t)
	topic, proxy := b.Topic(3), b.Proxy()
	lost := proxy.Once(kmsg.Produce, true, func() testkit.Verdict { return testkit.Cut })
	p := openProducer(t, proxy.Addr, topic)
	sendNumbered(t, p, 0, 100)
	<-lost
	wantNumbered(t, b, p, topic, 100)
}

func TestProducerFollowsLeaders(t *testing.T) {
	t.Parallel()
	b, cluster := testkit.FakeBroker(t, kfake.NumBrokers(3))
	topic := b.Topic(6)
	p := openProducer(t, b.Addr, topic)
	for round := range 10 {
		sendNumbered(t, p, round*100, round*100+100)
		awaitAcknowledged(t, p, int64(round*100+1))
		cluster.ShufflePartitionLeaders()
	}
	wantNumbered(t, b, p, topic, 1000)
}

func TestProducerSequenceWrapsToZero(t *testing.T) {
	t.Parallel()
	p := kafka.Partition{Topic: "t"}
	b := batcher{sequences: map[kafka.Partition]int32{p: math.MaxInt32 - 1}}
	box := NewOutbox(p, kafka.Settings{MaxBatchBytes: 1000})
	for range 5 {
		box.Add(&kafka.Record{})
	}
	var firsts []int32
	err := b.each([]*Outbox{box}, func(batches map[kafka.Partition]batch) error {
		firsts = append(firsts, batches[p].FirstSequence)
		return nil
	})
	if err != nil || !slices.Equal(firsts, []int32{math.MaxInt32 - 1}) || b.sequences[p] != 3 {
		t.Errorf("the batches start at %d and the next at %d: %v", firsts, b.sequences[p], err)
	}
}

func TestProducerKeepsNullApartFromEmptyAndKeylessLinesTogether(t *testing.T) {
	t.Parallel()
	b := testkit.NewBroker(t)
	topic := b.Topic(4)
	p := openProducer(t, b.Addr, topic)
	for _, value := range [][]byte{nil, {}, []byte("x")} {
		testkit.Must(t, p.Send(t.Context(), nil, value))
	}
	testkit.Must(t, p.Close(t.Context()))
	r := b.Read(topic)
	if len(r) != 3 || r[0].Key != nil || r[0].Value != nil || r[1].Value == nil || string(r[2].Value) != "x" || r[2].Offset != 2 {
		t.Errorf("got %+v", r)
	}
}

func TestProducerRefusesOnlyTheRecordThatIsTooLarge(t *testing.T) {
	t.Parallel()
	b := testkit.NewBroker(t)
	topic := b.Topic(1, "max.message.bytes=5000")
	p := openProducer(t, b.Addr, topic)
	if err := p.Send(t.Context(), nil, make([]byte, p.MaxRecordBytes()+1)); err == nil || !strings.Contains(err.Error(), "more than the 4907") {
		t.Errorf("got %v", err)
	}
	testkit.Must(t, p.Send(t.Context(), nil, make([]byte, p.MaxRecordBytes())))
	testkit.Must(t, p.Close(t.Context()))
	if got := len(b.Read(topic)); got != 1 {
		t.Errorf("the topic has %d records", got)
	}
}

func TestProducerStopsAtABatchThatKafkaRefuses(t *testing.T) {
	t.Parallel()
	b := testkit.RealBroker(t) // kfake takes a keyless record on a compacted topic
	p := openProducer(t, b.Addr, b.Topic(1, "cleanup.policy=compact"))
	testkit.Must(t, p.Send(t.Context(), nil, []byte("x")))
	<-p.stopped
	if p.Send(t.Context(), []byte("key"), []byte("x")) == nil {
		t.Error("a record was taken after the refusal")
	}
	if err := p.Close(t.Context()); err == nil || !strings.Contains(err.Error(), "1 of 1 records were not acknowledged") {
		t.Errorf("got %v", err)
	}
}

func TestProducerTakesUpNewPartitions(t *testing.T) {
	t.Parallel()
	b := testkit.NewBroker(t)
	topic := b.Topic(1)
	p := openProducer(t, b.Addr, topic)
	b.GrowTopic(topic, 8)
	testkit.Eventually(t, func() error {
		testkit.Must(t, p.Send(t.Context(), []byte("kakao"), nil))
		if home := testkit.Home("kakao", 8); home == 0 || b.Ends(topic)[home] == 0 {
			return fmt.Errorf("nothing is on partition %d", home)
		}
		return nil
	})
	testkit.Must(t, p.Close(t.Context()))
}
