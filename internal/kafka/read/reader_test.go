package read

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"bankbalance/internal/kafka"
	"bankbalance/internal/testkit"
)

// open returns a Reader that fails the test rather than wait for ever.
func open(t *testing.T, addr, name string, options Options) (*Reader, kafka.Topic) {
	client := kafka.Connect(t.Context(), kafka.Config{Brokers: strings.Split(addr, ",")})
	topics, err := client.Topics(name)
	testkit.Must(t, err)
	reader, watchdog := NewReader(client, options), time.AfterFunc(testkit.Patience, client.Close)
	t.Cleanup(func() { watchdog.Stop(); reader.Close() })
	return reader, topics[name]
}

// until visits chunks up to the first one that done accepts, and returns that.
func until(t *testing.T, reader *Reader, done func(*Chunk) bool) (last Chunk) {
	t.Helper()
	for found := false; !found; {
		chunks, err := reader.Poll()
		testkit.Must(t, err)
		for i := range chunks {
			if done(&chunks[i]) && !found {
				last, found = chunks[i], true
			}
		}
	}
	return last
}

func sendTo(b *testkit.Broker, topic string, partition int32, values ...string) {
	for _, value := range values {
		b.Send(topic, testkit.To(partition, testkit.Record("", value)))
	}
}

func TestCompressedRecordsAreUnpackedWithinTheBudget(t *testing.T) {
	const records, valueBytes, ahead = 300, 40_000, 1 << 20
	for name, codec := range map[string]kgo.CompressionCodec{
		"gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	} {
		t.Run(name, func(t *testing.T) {
			b := testkit.NewBroker(t)
			name := b.Topic(1)
			value := func(n int64) string { return fmt.Sprint(n, strings.Repeat("x", valueBytes)) }
			var sent []*kgo.Record
			for n := range int64(records) {
				sent = append(sent, testkit.Record("", value(n)))
				sent[n].Headers = []kgo.RecordHeader{{Key: "n", Value: fmt.Append(nil, n)}}
			}
			b.SendWith(b.Client(kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(50<<20), kgo.ProducerLinger(time.Second)), name, sent...)

			reader, topic := open(t, b.Addr, name, Options{AheadBytes: ahead})
			reader.Add(topic, 0, 10, kafka.UnknownEpoch) // within the batch
			for next := int64(10); next < records; {
				time.Sleep(10 * time.Millisecond) // a slow user gives it time to run ahead
				taken := poll(t, reader)
				if len(taken)*valueBytes > 2*ahead {
					t.Fatalf("%d records were waiting", len(taken))
				}
				for _, r := range taken {
					if r.Offset != next || string(r.Value) != value(next) || string(r.Headers[0].Value) != fmt.Sprint(next) {
						t.Fatalf("got offset %d with %.10s, want %d", r.Offset, r.Value, next)
					}
					next++
				}
			}
		})
	}
}

func poll(t *testing.T, reader *Reader) (records []kafka.Record) {
	chunks, err := reader.Poll()
	testkit.Must(t, err)
	for i := range chunks {
		for r := range chunks[i].Records() {
			records = append(records, *r)
		}
	}
	return records
}

func TestOnlyTheStartOfAHugeCompressedRecordIsKept(t *testing.T) {
	b := testkit.NewBroker(t)
	name := b.Topic(1)
	packing := b.Client(kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(90<<20), kgo.ProducerLinger(time.Second))
	b.SendWith(packing, name, &kgo.Record{Key: []byte("huge"), Value: make([]byte, 2*kafka.MaxRecordBytes)}, testkit.Record("next", "value"))
	reader, topic := open(t, b.Addr, name, Options{})
	reader.Add(topic, 0, 0, kafka.UnknownEpoch)
	sizes := map[string]int{}
	until(t, reader, func(chunk *Chunk) bool {
		for r := range chunk.Records() {
			sizes[string(r.Key)] = len(r.Value)
		}
		return chunk.Next == 2
	})
	if sizes["huge"] <= kafka.MaxRecordBytes || sizes["huge"] > keptRecordBytes || sizes["next"] != len("value") {
		t.Errorf("the values have the sizes %v", sizes)
	}
}

func TestACorruptBatchStopsOnlyItsPartition(t *testing.T) {
	const valueAt = kafka.BatchOverhead + 6
	for part, at := range map[string]int{"offset": 5, "length": 9, "format": 16, "value": valueAt} {
		t.Run(part, func(t *testing.T) {
			t.Parallel()
			b := testkit.NewBroker(t)
			name, proxy := b.Topic(2), b.Proxy()
			sendTo(b, name, 0, "good", "poison", "good")
			proxy.Set(func(m testkit.Message) testkit.Verdict {
				if i := bytes.Index(m.Bytes, []byte("poison")); i >= 0 {
					m.Bytes[i-valueAt+at] ^= 4
				}
				return testkit.Pass
			})
			reader, topic := open(t, proxy.Addr, name, Options{})
			reader.Add(topic, 0, 0, kafka.UnknownEpoch)
			reader.Add(topic, 1, 0, kafka.UnknownEpoch)
			stuck := until(t, reader, func(c *Chunk) bool { return c.Stuck != nil })
			if stuck.Next != 1 || stuck.HighWatermark != 3 || !strings.Contains(stuck.Stuck.Error(), "partition 0, offset 1") {
				t.Errorf("got %+v", stuck)
			}
			sendTo(b, name, 1, "healthy")
			until(t, reader, func(c *Chunk) bool { return c.Partition.Index == 1 && c.Next == 1 })
			sendTo(b, name, 0, "more")
			until(t, reader, func(c *Chunk) bool { return c.Stuck != nil && c.Next == 1 && c.HighWatermark == 4 })
			proxy.Set(nil)
			until(t, reader, func(c *Chunk) bool { return c.Stuck == nil && c.Next == 4 })
		})
	}
}

func TestAPartitionThatTheBrokerCannotReadKeepsItsTrueEnd(t *testing.T) {
	b, cluster := testkit.FakeBroker(t)
	name := b.Topic(1)
	sendTo(b, name, 0, "a", "b")
	cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.CorruptMessage, Count: -1})
	reader, topic := open(t, b.Addr, name, Options{})
	reader.Add(topic, 0, 0, kafka.UnknownEpoch)
	if stuck := until(t, reader, func(c *Chunk) bool { return c.Stuck != nil }); stuck.HighWatermark != 2 {
		t.Errorf("got %+v", stuck)
	}
	if err := Each(reader.quick, Options{}, []Span{{Topic: topic, To: 2}}, func(*Chunk) error { return nil }); !errors.Is(err, ErrCorrupt) {
		t.Errorf("a tool gets %v", err)
	}
}

func TestALogThatHasLostWhatWasReadIsNoticed(t *testing.T) {
	b, cluster := testkit.FakeBroker(t)
	name := b.Topic(1)
	sendTo(b, name, 0, "0", "1", "2", "3", "4")
	reader, topic := open(t, b.Addr, name, Options{})
	reader.Add(topic, 0, 0, kafka.UnknownEpoch)
	old := until(t, reader, func(c *Chunk) bool { return c.Next == 5 })
	cluster.ShufflePartitionLeaders()
	sendTo(b, name, 0, "5", "6", "7")
	fresh := until(t, reader, func(c *Chunk) bool { return c.Next == 8 })
	if old.Epoch == kafka.UnknownEpoch || fresh.Epoch != old.Epoch+1 || fresh.Batches[0].Epoch != fresh.Epoch {
		t.Errorf("the epochs are %d and %d", old.Epoch, fresh.Epoch)
	}

	reader.Add(topic, 0, 5, old.Epoch)
	until(t, reader, func(c *Chunk) bool { return c.Next == 8 })
	reader.Add(topic, 0, 7, old.Epoch) // as after two records that only the old leader had
	if _, err := reader.Poll(); !errors.Is(err, ErrDiverged) || !strings.Contains(err.Error(), "from offset 5 on") {
		t.Errorf("got %v", err)
	}
}

func TestALeaderOlderThanWhatWasReadIsNotAsked(t *testing.T) {
	c := cursor{topic: kafka.Topic{ID: "id"}, at: Chunk{Next: 10, Epoch: 3}}
	if err := c.follow(c.topic, kafka.Leader{Addr: "deposed", Epoch: 2}); err == nil || c.leader.Addr != "" {
		t.Errorf("it follows %+v", c.leader)
	}
}

func TestManyPartitionsShareRequestsAndNoneWaitsOutALongPoll(t *testing.T) {
	const partitions = 500
	b, _ := testkit.FakeBroker(t)
	name, proxy := b.Topic(partitions), b.Proxy()
	sendTo(b, name, 0, "first")
	var requests atomic.Int32
	polling := make(chan struct{}, 1)
	proxy.Set(func(m testkit.Message) testkit.Verdict {
		fetch, isFetch := m.Request().(*kmsg.FetchRequest)
		if isFetch && fetch.MaxWaitMillis >= 500 && len(fetch.Topics[0].Partitions) == partitions-1 {
			kafka.Signal(polling)
			return testkit.Drop // so whatever waits for it, waits in vain
		}
		if !m.Reply {
			requests.Add(1)
			time.Sleep(10 * time.Millisecond)
		}
		return testkit.Pass
	})
	reader, topic := open(t, proxy.Addr, name, Options{})
	_, err := Spans(reader.quick, topic, kafka.HighWatermark, topic.All()...)
	testkit.Must(t, err)
	for index := int32(1); index < partitions; index++ {
		reader.Add(topic, index, 0, kafka.UnknownEpoch)
	}
	heard := 0
	until(t, reader, func(*Chunk) bool { heard++; return heard == partitions-1 })
	if requests.Load() > partitions/10 {
		t.Errorf("it took %d requests", requests.Load())
	}
	<-polling
	defer time.AfterFunc(kafka.DefaultTimeout, reader.client.Close).Stop() // before the long poll gives up
	for range 3 {
		reader.Add(topic, 0, 0, kafka.UnknownEpoch)
		until(t, reader, func(c *Chunk) bool { return c.Partition.Index == 0 && len(c.Batches) == 1 })
	}
}

func TestNothingOfARemovedPartitionIsTaken(t *testing.T) {
	b := testkit.NewBroker(t)
	name := b.Topic(1)
	sendTo(b, name, 0, "a")
	reader, topic := open(t, b.Addr, name, Options{})
	reader.Add(topic, 0, 0, kafka.UnknownEpoch)
	<-reader.Ready()
	reader.Remove(topic.Partition(0))
	sendTo(b, name, 0, "b")
	if chunks, err := reader.Take(); len(chunks) > 0 || err != nil {
		t.Errorf("got %+v, %v", chunks, err)
	}
}

func TestATopicThatTookADeletedOnesNameIsNotRead(t *testing.T) {
	b := testkit.NewBroker(t)
	name := b.Topic(1)
	reader, topic := open(t, b.Addr, name, Options{})
	reader.Add(topic, 0, 0, kafka.UnknownEpoch)
	reader.Pause(topic.Partition(0), true)
	time.Sleep(100 * time.Millisecond) // it confirms the topic's id, and then sees nothing of the deletion
	b.DeleteTopics(name)
	b.CreateTopic(name, 1)
	sendTo(b, name, 0, "new")
	reader.Pause(topic.Partition(0), false)
	for {
		chunks, err := reader.Poll()
		if errors.Is(err, ErrTopicReplaced) {
			return
		}
		if err != nil || chunks[len(chunks)-1].Next > 0 {
			t.Fatalf("got %+v, %v", chunks, err)
		}
	}
}
