package kafka

import (
	"maps"
	"slices"
	"sync"

	"github.com/IBM/sarama"
)

// An Edge is a place in a partition's log.
type Edge int

const (
	// LogStart is the first offset that the partition still has.
	LogStart Edge = iota
	// StableEnd is the first offset of the oldest open transaction, or else the high watermark.
	StableEnd
	// HighWatermark is the offset after the last replicated record, committed or not.
	HighWatermark
)

// Offsets asks the partitions' leaders where the edge lies.
func (c *Client) Offsets(edge Edge, partitions ...Partition) (map[Partition]int64, error) {
	var mu sync.Mutex
	offsets := map[Partition]int64{}
	ask := func(conn *sarama.Broker, led []Partition) error {
		res, err := conn.GetAvailableOffsets(offsetRequest(edge, led))
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		for _, p := range led {
			block := res.GetBlock(p.Topic, p.Index)
			if block == nil {
				return errIncomplete
			}
			if err := Check(block.Err); err != nil {
				return p.Wrap(err)
			}
			offsets[p] = block.Offset
		}
		return nil
	}
	return offsets, c.Retry(func() error { return c.AtLeaders(partitions, ask) })
}

func offsetRequest(edge Edge, partitions []Partition) *sarama.OffsetRequest {
	// From version 5, a new leader whose watermark may trail the old one's refuses to answer.
	req, at := &sarama.OffsetRequest{Version: 5}, sarama.OffsetNewest
	if edge == LogStart {
		at = sarama.OffsetOldest
	}
	if edge == StableEnd {
		req.IsolationLevel = sarama.ReadCommitted
	}
	for _, p := range partitions {
		req.AddBlock(p.Topic, p.Index, at, 1)
	}
	return req
}

// A GroupOffset is what a group has committed for a partition.
type GroupOffset struct {
	Offset   int64
	Metadata string
}

// GroupOffsets returns the group's committed offsets on the partitions, or on all if none is named.
// A partition without one is left out.
func (c *Client) GroupOffsets(group string, partitions ...Partition) (map[Partition]GroupOffset, error) {
	return c.groupOffsets(group, false, partitions)
}

// StableGroupOffsets is GroupOffsets once no open transaction holds offsets of these partitions.
// It fails with ErrOffsetsPending if one outlasts the Client's patience.
func (c *Client) StableGroupOffsets(group string, partitions ...Partition) (map[Partition]GroupOffset, error) {
	return c.groupOffsets(group, true, partitions)
}

func (c *Client) groupOffsets(group string, stable bool, partitions []Partition) (map[Partition]GroupOffset, error) {
	offsets := map[Partition]GroupOffset{}
	ask := func(conn *sarama.Broker) error {
		req := &sarama.OffsetFetchRequest{Version: 7, ConsumerGroup: group, RequireStable: stable}
		for _, p := range partitions {
			req.AddPartition(p.Topic, p.Index)
		}
		res, err := conn.FetchOffset(req)
		if err != nil {
			return err
		}
		clear(offsets)
		for topic, blocks := range res.Blocks {
			for index, block := range blocks {
				p := Partition{topic, index}
				if err := Check(block.Err); err != nil {
					return p.Wrap(err)
				}
				if block.Offset >= 0 {
					offsets[p] = GroupOffset{block.Offset, block.Metadata}
				}
			}
		}
		if IsAny(res.Err, sarama.ErrGroupIDNotFound) {
			return nil
		}
		return Check(res.Err)
	}
	return offsets, c.Retry(func() error { return c.AtCoordinator(sarama.CoordinatorGroup, group, ask) })
}

// Purge deletes each partition's records below the given offset.
func (c *Client) Purge(below map[Partition]int64) error {
	return c.AtLeaders(slices.Collect(maps.Keys(below)), func(conn *sarama.Broker, led []Partition) error {
		req := &sarama.DeleteRecordsRequest{Version: 1, Timeout: c.Timeout / 2, Topics: map[string]*sarama.DeleteRecordsRequestTopic{}}
		for _, p := range led {
			if req.Topics[p.Topic] == nil {
				req.Topics[p.Topic] = &sarama.DeleteRecordsRequestTopic{PartitionOffsets: map[int32]int64{}}
			}
			req.Topics[p.Topic].PartitionOffsets[p.Index] = below[p]
		}
		res, err := conn.DeleteRecords(req)
		if err != nil {
			return err
		}
		for topic, results := range res.Topics {
			for index, result := range results.Partitions {
				if err := Check(result.Err); err != nil {
					return Partition{topic, index}.Wrap(err)
				}
			}
		}
		return nil
	})
}
