package kafka

import (
	"fmt"

	"github.com/IBM/sarama"
)

// A Partition names one partition of a topic.
type Partition struct {
	Topic string
	Index int32
}

func (p Partition) String() string { return fmt.Sprintf("%s partition %d", p.Topic, p.Index) }

// Wrap names the partition in an error, if there is one.
func (p Partition) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", p, err)
}

// ByTopic lists the indexes of each topic.
func ByTopic(partitions []Partition) map[string][]int32 {
	topics := map[string][]int32{}
	for _, p := range partitions {
		topics[p.Topic] = append(topics[p.Topic], p.Index)
	}
	return topics
}

// An Epoch numbers a partition's leaders. Each batch carries that of the leader which took it, so an offset
// with the Epoch of the record before it shows whether the log is still the one that was read (KIP-320).
// It is Kafka's number plus one, so that the zero value is UnknownEpoch.
type Epoch int32

// UnknownEpoch turns that check off.
const UnknownEpoch Epoch = 0

// EpochOf takes Kafka's number, which is -1 if it is unknown.
func EpochOf(number int32) Epoch { return max(Epoch(number+1), UnknownEpoch) }

// Number is Kafka's number.
func (e Epoch) Number() int32 { return int32(e) - 1 }

// A Hasher places keys as the Java client does. It serves one goroutine, and the zero value is ready.
type Hasher struct {
	key     sarama.ByteEncoder
	message sarama.ProducerMessage
}

var murmur2 = sarama.NewMurmur2Partitioner("")

// Home returns the partition, of n, to which key belongs.
func (h *Hasher) Home(key []byte, n int32) int32 {
	h.key, h.message.Key = key, &h.key
	home, _ := murmur2.Partition(&h.message, n) // bytes always encode
	return home
}
