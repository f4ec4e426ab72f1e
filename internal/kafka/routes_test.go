package kafka

import (
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"bankbalance/internal/testkit"
)

func TestRoutesNeverGoBackToAnOlderLeaderOfTheSameTopic(t *testing.T) {
	client := Connect(t.Context(), Config{})
	for i, step := range []struct {
		topicID     byte
		epoch, want int32
	}{{1, 5, 5}, {1, 4, 5}, {1, 6, 6}, {2, 1, 1}, {0, 3, 3}, {0, 0, 0}} {
		client.routes.learn(&sarama.MetadataResponse{Version: 10, Topics: []*sarama.TopicMetadata{
			{Name: "t", Uuid: sarama.Uuid{step.topicID}, Partitions: []*sarama.PartitionMetadata{{LeaderEpoch: step.epoch}}},
		}})
		client.routes.forget(Partition{"t", 0})
		if got := client.Leader(Partition{"t", 0}).Epoch.Number(); got != step.want {
			t.Errorf("after step %d the epoch is %d, want %d", i, got, step.want)
		}
	}
}

func TestOffsetsAreAskedOfTheLeaderOfTheLatestEpoch(t *testing.T) {
	b, cluster := testkit.FakeBroker(t)
	p, proxy := Partition{b.Topic(1), 0}, b.Proxy()
	client := Connect(t.Context(), Config{Brokers: []string{proxy.Addr}})
	_, err := client.Topics(p.Topic)
	testkit.Must(t, err)
	cluster.ShufflePartitionLeaders()
	asked := make(chan int32, 100)
	proxy.Set(func(m testkit.Message) testkit.Verdict {
		if req, ok := m.Request().(*kmsg.ListOffsetsRequest); ok {
			asked <- req.Topics[0].Partitions[0].CurrentLeaderEpoch
		}
		return testkit.Pass
	})
	_, err = client.Offsets(HighWatermark, p)
	if err != nil || len(asked) != 2 || <-asked != 0 || <-asked != 1 {
		t.Errorf("it did not name the old epoch and then the new one: %v", err)
	}
}

func TestAnAllZeroTopicIDIsUnknown(t *testing.T) {
	const stored = "AAAAAAAAAAAAAAAAAAAAAA" // as format 1 has it
	for ids, want := range map[[2]string]bool{{"a", "a"}: true, {"a", "b"}: false, {stored, "a"}: true, {"a", stored}: true, {stored, ""}: false, {"", ""}: true} {
		if SameID(ids[0], ids[1]) != want {
			t.Errorf("%q: want %v", ids, want)
		}
	}
}
