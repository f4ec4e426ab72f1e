package read

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/write"
	"bankbalance/internal/testkit"
)

func newTopicClient(t *testing.T, broker *testkit.Broker, settings ...string) (*kafka.Client, kafka.Topic) {
	client := kafka.Connect(t.Context(), kafka.Config{Brokers: strings.Split(broker.Addr, ",")})
	name := broker.Topic(1, settings...)
	topics, err := client.Topics(name)
	testkit.Must(t, err)
	return client, topics[name]
}

func readAll(t *testing.T, client *kafka.Client, span Span) (records []string) {
	testkit.Must(t, Each(client, Options{}, []Span{span}, func(chunk *Chunk) error {
		for r := range chunk.Records() {
			records = append(records, describeRecord(r))
		}
		return nil
	}))
	return records
}

func describeRecord(r *kafka.Record) string {
	return fmt.Sprintf("%q/%v %q/%v %q at %d", r.Key, r.Key == nil, r.Value, r.Value == nil, r.Headers, r.Timestamp)
}

func TestOnlyCommittedRecordsComeBackAsWritten(t *testing.T) {
	client, topic := newTopicClient(t, testkit.NewBroker(t), "max.message.bytes=2000", "retention.ms=-1")
	settings, err := client.Settings(topic.Name)
	testkit.Must(t, err)
	box := write.NewOutbox(topic.Partition(0), settings)
	var want []string
	for round := range 3 {
		writer, err := (&write.Identity{TransactionalID: topic.Name, Timeout: 30 * time.Second}).NewWriter(client) // this aborts the round before, if it is open
		testkit.Must(t, err)
		for i := range 200 {
			values := [][]byte{nil, {}, fmt.Append(nil, round, i)}
			r := kafka.Record{Key: values[i%3], Value: values[i/3%3], Timestamp: 1_600_000_000_000 + int64(i%7-3)*1e10}
			if i%50 == 1 {
				r.Headers = []kafka.Header{{Key: []byte("h"), Value: r.Value}, {Key: []byte{}}}
			}
			if i == 100 {
				r.Key, r.Value = nil, nil
				r.Value = make([]byte, settings.MaxRecordBytes()-r.Size())
			}
			if box.Add(&r); round != 1 {
				want = append(want, describeRecord(&r))
			}
		}
		box.Add(&kafka.Record{Value: []byte("undone")})
		box.Truncate(200)
		testkit.Must(t, writer.Send([]*write.Outbox{box}))
		if box.Reset(); round != 1 {
			testkit.Must(t, writer.Commit())
		}
	}
	if got := readAll(t, client, Span{Topic: topic, To: box.End}); !slices.Equal(got, want) {
		t.Errorf("got %d records, want %d, or others", len(got), len(want))
	}
	if got := readAll(t, client, Span{Topic: topic, From: box.End - 3, To: box.End}); !slices.Equal(got, want[len(want)-3:]) {
		t.Errorf("from within a batch: %q", got)
	}
}

// rawBatch is a batch with the offsets first to last, of which compaction has left the given records.
func rawBatch(first, last int64, values ...string) []byte {
	batch := kmsg.RecordBatch{FirstOffset: first, Magic: 2, LastOffsetDelta: int32(last - first), NumRecords: int32(len(values))}
	for i, value := range values {
		r := kmsg.Record{OffsetDelta: int32(i), Value: []byte(value)}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		batch.Records = r.AppendTo(batch.Records)
	}
	raw := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[8:], uint32(len(raw)-12))
	binary.BigEndian.PutUint32(raw[17:], crc32.Checksum(raw[21:], crc32.MakeTable(crc32.Castagnoli)))
	return raw
}

func TestEmptyBatchesArePassedAndCutOnesAreNot(t *testing.T) {
	broker, cluster := testkit.FakeBroker(t)
	client, topic := newTopicClient(t, broker)
	const end = math.MaxInt32
	kept := rawBatch(1_000_000, 1_000_000, "kept")
	answers := map[int64][]byte{
		0:         rawBatch(0, 499_999),
		500_000:   append(rawBatch(500_000, 999_999), kept[:len(kept)-2]...),
		1_000_000: kept,
		1_000_001: append(rawBatch(1_000_001, end-1), rawBatch(end, end)[:20]...),
	}
	cluster.ControlKey(int16(kmsg.Fetch), func(req kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		fetch := req.(*kmsg.FetchRequest)
		res := fetch.ResponseKind().(*kmsg.FetchResponse)
		res.Topics = []kmsg.FetchResponseTopic{{TopicID: fetch.Topics[0].TopicID, Partitions: []kmsg.FetchResponseTopicPartition{{
			HighWatermark: end, LastStableOffset: end, RecordBatches: answers[fetch.Topics[0].Partitions[0].FetchOffset],
		}}}}
		return res, nil, true
	})
	defer time.AfterFunc(20*time.Second, client.Close).Stop()
	if got := readAll(t, client, Span{Topic: topic, To: end}); len(got) != 1 || !strings.Contains(got[0], "kept") {
		t.Errorf("got %q", got)
	}
}
