package testkit

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Topic creates a topic with a new name, and settings given as "key=value".
func (b *Broker) Topic(partitions int32, settings ...string) string {
	b.t.Helper()
	name := Name(b.t)
	b.CreateTopic(name, partitions, settings...)
	return name
}

// CreateTopic creates a topic that keeps its records for ever, and waits until it can be used.
func (b *Broker) CreateTopic(name string, partitions int32, settings ...string) {
	b.t.Helper()
	configs := map[string]*string{"retention.ms": new("-1")}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	_, err := b.Admin.CreateTopic(b.Context(), partitions, -1, configs, name)
	Must(b.t, err)
	b.client.PurgeTopicsFromClient(name)
	b.Ends(name)
}

// DeleteTopics deletes topics, and waits until they are gone.
func (b *Broker) DeleteTopics(names ...string) {
	b.t.Helper()
	deleted, err := b.Admin.DeleteTopics(b.Context(), names...)
	Must(b.t, errors.Join(err, deleted.Error()))
	b.client.PurgeTopicsFromClient(names...)
	Eventually(b.t, func() error {
		topics, err := b.Admin.ListTopics(b.Context(), names...)
		for _, topic := range topics {
			if !errors.Is(topic.Err, kerr.UnknownTopicOrPartition) {
				return fmt.Errorf("topic %s is still there", topic.Topic)
			}
		}
		return err
	})
}

// GrowTopic raises a topic's partition count, and waits until the new partitions can be used.
func (b *Broker) GrowTopic(name string, partitions int) {
	b.t.Helper()
	grown, err := b.Admin.UpdatePartitions(b.Context(), partitions, name)
	Must(b.t, errors.Join(err, grown.Error()))
	Eventually(b.t, func() error {
		if got := len(b.Ends(name)); got != partitions {
			return fmt.Errorf("%s has %d partitions, want %d", name, got, partitions)
		}
		return nil
	})
	b.client.ForceMetadataRefresh()
}

// Ends returns the high watermark of each partition, once the topic exists.
func (b *Broker) Ends(topic string) map[int32]int64 {
	b.t.Helper()
	return b.offsets(topic, func() (kadm.ListedOffsets, error) { return b.Admin.ListEndOffsets(b.Context(), topic) })
}

func (b *Broker) offsets(topic string, list func() (kadm.ListedOffsets, error)) map[int32]int64 {
	b.t.Helper()
	offsets := map[int32]int64{}
	Eventually(b.t, func() error {
		listed, err := list()
		if err := errors.Join(err, listed.Error()); err != nil {
			return fmt.Errorf("offsets of %s: %w", topic, err)
		}
		listed.Each(func(o kadm.ListedOffset) { offsets[o.Partition] = o.Offset })
		return nil
	})
	return offsets
}

// CaughtUp returns nil if the group's committed offsets have reached the end of the topic.
func (b *Broker) CaughtUp(group, topic string) error {
	b.t.Helper()
	ends := b.Ends(topic)
	committed, err := b.Admin.FetchOffsets(b.Context(), group)
	if err != nil {
		return fmt.Errorf("offsets of group %s: %w", group, err)
	}
	for partition, end := range ends {
		if offset, _ := committed.Lookup(topic, partition); offset.At < end {
			return fmt.Errorf("group %s is at %d of %d on %s:%d", group, offset.At, end, topic, partition)
		}
	}
	return nil
}
