package kafka

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/IBM/sarama"
)

// A Topic is one incarnation of a topic: deleting it and creating it again gives another ID.
type Topic struct {
	Name       string
	ID         string // compare it with SameID
	Partitions int32
}

// UnknownID is the ID of every topic of a cluster that has no topic ids, or none yet.
var UnknownID = sarama.Uuid{}.String()

// IDBytes is a topic's ID as requests carry it.
func IDBytes(id string) (raw [16]byte) {
	decoded, _ := base64.RawURLEncoding.DecodeString(id) // a wrong one is no topic's
	copy(raw[:], decoded)
	return raw
}

// SameID reports whether two ids may be those of one topic. An empty id, that of no topic, is the same only as itself.
func SameID(a, b string) bool {
	return a == b || (a == UnknownID && b != "") || (b == UnknownID && a != "")
}

// Partition names the topic's partition with that index.
func (t Topic) Partition(index int32) Partition { return Partition{t.Name, index} }

// All names every partition of the topic.
func (t Topic) All() []Partition {
	all := make([]Partition, t.Partitions)
	for i := range all {
		all[i] = t.Partition(int32(i))
	}
	return all
}

// Topics describes those of the named topics that exist.
func (c *Client) Topics(names ...string) (topics map[string]Topic, err error) {
	err = c.Retry(func() (err error) {
		topics, err = c.TopicsOnce(names)
		return err
	})
	return topics, err
}

// TopicsOnce is Topics without retries.
func (c *Client) TopicsOnce(names []string) (map[string]Topic, error) {
	res, err := c.metadata(names...)
	if err != nil {
		return nil, err
	}
	topics := map[string]Topic{}
	for _, t := range res.Topics {
		if errors.Is(t.Err, sarama.ErrUnknownTopicOrPartition) {
			continue
		}
		if err := Check(t.Err); err != nil {
			return nil, fmt.Errorf("topic %s: %w", t.Name, err)
		}
		topics[t.Name] = Topic{t.Name, t.Uuid.String(), int32(len(t.Partitions))}
	}
	return topics, nil
}

// A TopicSpec says how to create a topic. Its replication is the broker's default.
type TopicSpec struct {
	Name       string
	Partitions int32
	// Compacted topics keep each key's last value. Others keep every record for ever.
	Compacted bool
	// MaxBatchBytes is the broker's default if zero.
	MaxBatchBytes int
}

// compactedSegmentBytes bounds what a restore reads uncompacted: Kafka never compacts the newest segment, of 1 GiB by default.
const compactedSegmentBytes = 128 << 20

func (s TopicSpec) detail() *sarama.TopicDetail {
	configs := map[string]*string{"cleanup.policy": new("delete"), "retention.ms": new("-1"), "retention.bytes": new("-1")}
	if s.Compacted {
		configs["cleanup.policy"] = new("compact")
		configs["segment.bytes"] = new(strconv.Itoa(compactedSegmentBytes))
	}
	if s.MaxBatchBytes > 0 {
		configs["max.message.bytes"] = new(strconv.Itoa(min(s.MaxBatchBytes, math.MaxInt32)))
	}
	return &sarama.TopicDetail{NumPartitions: s.Partitions, ReplicationFactor: -1, ConfigEntries: configs}
}

// UsualMaxBatchBytes is Kafka's default for max.message.bytes.
const UsualMaxBatchBytes = 1<<20 + 12

// AskForTopics adds how to make the topics by hand, if err is the cluster's refusal to create one.
func AskForTopics(err error, specs ...TopicSpec) error {
	refused := IsAny(err, sarama.ErrTopicAuthorizationFailed, sarama.ErrClusterAuthorizationFailed, sarama.ErrPolicyViolation, sarama.ErrInvalidConfig)
	if !refused || len(specs) == 0 {
		return err
	}
	var commands []string
	for _, spec := range specs {
		command, configs := fmt.Sprintf("--topic %s --partitions %d", spec.Name, spec.Partitions), spec.detail().ConfigEntries
		for _, name := range slices.Sorted(maps.Keys(configs)) {
			command += fmt.Sprintf(" --config %s=%s", name, *configs[name])
		}
		commands = append(commands, command)
	}
	return fmt.Errorf("%w. Have these topics made, as with kafka-topics.sh --create (segment.bytes and max.message.bytes may be left out): %s", err, strings.Join(commands, "; "))
}

// CreateTopic creates the topic unless it exists, and describes it.
func (c *Client) CreateTopic(spec TopicSpec) (topic Topic, err error) {
	err = c.Retry(func() error {
		topics, err := c.TopicsOnce([]string{spec.Name})
		if topic = topics[spec.Name]; err != nil || topic.Partitions > 0 {
			return err
		}
		if err := c.requestTopic(spec); err != nil && !errors.Is(err, sarama.ErrTopicAlreadyExists) {
			return fmt.Errorf("creating topic %s: %w", spec.Name, err)
		}
		return fmt.Errorf("topic %s: %w", spec.Name, sarama.ErrLeaderNotAvailable)
	})
	return topic, err
}

func (c *Client) requestTopic(spec TopicSpec) error {
	c.routes.mu.Lock()
	controller := c.routes.controller
	c.routes.mu.Unlock()
	return c.At(controller, func(conn *sarama.Broker) error {
		res, err := conn.CreateTopics(&sarama.CreateTopicsRequest{
			Version: 4, Timeout: c.Timeout, TopicDetails: map[string]*sarama.TopicDetail{spec.Name: spec.detail()},
		})
		if err != nil {
			return err
		}
		if failure := res.TopicErrors[spec.Name]; failure != nil && Check(failure.Err) != nil {
			return failure
		}
		return nil
	})
}

// Settings are those of a topic's settings that bear on what may be written to it, and on what it keeps.
type Settings struct {
	CleanupPolicy string
	MaxBatchBytes int
	// TombstoneLife is how long a deletion stays readable in a compacted topic.
	TombstoneLife time.Duration
	// A record's timestamp may lie at most so many milliseconds before and after the broker's clock.
	MaxBeforeMillis, MaxAfterMillis int64
}

// MaxRecordBytes is the largest Record.Size that the topic takes.
func (s Settings) MaxRecordBytes() int { return s.MaxBatchBytes - BatchOverhead }

// Settings reads a topic's settings.
func (c *Client) Settings(topic string) (Settings, error) {
	values := map[string]string{}
	err := c.Retry(func() error {
		return c.AnyBroker(func(conn *sarama.Broker) error {
			res, err := conn.DescribeConfigs(&sarama.DescribeConfigsRequest{
				Version: 2, Resources: []*sarama.ConfigResource{{Type: sarama.TopicResource, Name: topic}},
			})
			if err != nil {
				return err
			}
			if len(res.Resources) != 1 {
				return errIncomplete
			}
			for _, entry := range res.Resources[0].Configs {
				values[entry.Name] = entry.Value
			}
			return Check(sarama.KError(res.Resources[0].ErrorCode))
		})
	})
	if err != nil {
		return Settings{}, fmt.Errorf("reading the settings of topic %s: %w", topic, err)
	}
	return settingsFrom(values), nil
}

func settingsFrom(values map[string]string) Settings {
	number := func(name string, absent int64) int64 {
		if n, err := strconv.ParseInt(values[name], 10, 64); err == nil {
			return n
		}
		return absent
	}
	const dayMillis = 24 * 60 * 60 * 1000
	difference := number("message.timestamp.difference.max.ms", math.MaxInt64) // the one limit before Kafka 3.6
	s := Settings{
		CleanupPolicy:   values["cleanup.policy"],
		MaxBatchBytes:   int(min(number("max.message.bytes", 1<<20), MaxRecordBytes)),
		TombstoneLife:   time.Duration(min(number("delete.retention.ms", dayMillis), 3650*dayMillis)) * time.Millisecond,
		MaxBeforeMillis: min(number("message.timestamp.before.max.ms", difference), difference),
		MaxAfterMillis:  min(number("message.timestamp.after.max.ms", difference), difference),
	}
	if values["message.timestamp.type"] == "LogAppendTime" {
		s.MaxBeforeMillis, s.MaxAfterMillis = math.MaxInt64, math.MaxInt64
	}
	return s
}
