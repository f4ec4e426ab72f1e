package kafka

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"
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

// OffsetsAt returns each partition's first offset with a timestamp of at least millis, or else its stable end.
func (c *Client) OffsetsAt(millis int64, partitions ...Partition) (offsets map[Partition]int64, err error) {
	ends, err := c.Offsets(StableEnd, partitions...) // first, so that no record that comes meanwhile is passed over
	if err != nil {
		return nil, err
	}
	err = c.Retry(func() (err error) {
		offsets, err = c.listOffsets(millis, sarama.ReadCommitted, partitions)
		return err
	})
	for p, offset := range offsets {
		if offset < 0 {
			offsets[p] = ends[p]
		}
	}
	return offsets, err
}

// Offsets asks the partitions' leaders where the edge lies, with one request to each broker.
// Beside an error, it returns the offsets that it has got.
func (c *Client) Offsets(edge Edge, partitions ...Partition) (offsets map[Partition]int64, err error) {
	err = c.Retry(func() (err error) {
		offsets, err = c.OffsetsOnce(edge, partitions...)
		return err
	})
	return offsets, err
}

// OffsetsOnce is Offsets without retries.
func (c *Client) OffsetsOnce(edge Edge, partitions ...Partition) (map[Partition]int64, error) {
	at, isolation := sarama.OffsetNewest, sarama.ReadUncommitted
	if edge == LogStart {
		at = sarama.OffsetOldest
	}
	if edge == StableEnd {
		isolation = sarama.ReadCommitted
	}
	return c.listOffsets(at, isolation, partitions)
}

func (c *Client) listOffsets(at int64, isolation sarama.IsolationLevel, partitions []Partition) (map[Partition]int64, error) {
	const isolationSince = 2
	var mu sync.Mutex
	offsets := map[Partition]int64{}
	err := c.AtLeaders(partitions, func(addr string, led []Partition) error {
		res, err := c.Request(addr, c.offsetRequest(at, isolation, led), isolationSince)
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		for _, topic := range res.(*kmsg.ListOffsetsResponse).Topics {
			for _, answer := range topic.Partitions {
				p := Partition{topic.Topic, answer.Partition}
				if answer.ErrorCode == 0 {
					offsets[p] = answer.Offset
				} else {
					err = p.Wrap(sarama.KError(answer.ErrorCode))
				}
			}
		}
		return err
	})
	for _, p := range partitions {
		if _, answered := offsets[p]; !answered {
			return offsets, cmp.Or(err, errIncomplete)
		}
	}
	return offsets, nil
}

func (c *Client) offsetRequest(at int64, isolation sarama.IsolationLevel, partitions []Partition) *kmsg.ListOffsetsRequest {
	// From version 5, a new leader whose watermark may trail the old one's refuses to answer.
	req := &kmsg.ListOffsetsRequest{Version: 5, ReplicaID: -1, IsolationLevel: int8(isolation)}
	for topic, indexes := range ByTopic(partitions) {
		asked := kmsg.ListOffsetsRequestTopic{Topic: topic}
		slices.Sort(indexes)
		for _, index := range slices.Compact(indexes) { // a broker refuses a partition that is named twice
			epoch := c.Leader(Partition{topic, index}).Epoch.Number()
			asked.Partitions = append(asked.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: index, CurrentLeaderEpoch: epoch, Timestamp: at})
		}
		req.Topics = append(req.Topics, asked)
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
	offsets, _, err := c.groupOffsets(group, false, partitions)
	return offsets, err
}

// StableGroupOffsets is GroupOffsets, but for the partitions whose offsets an open transaction holds. Those are pending.
func (c *Client) StableGroupOffsets(group string, partitions ...Partition) (_ map[Partition]GroupOffset, pending []Partition, _ error) {
	return c.groupOffsets(group, true, partitions)
}

func (c *Client) groupOffsets(group string, stable bool, partitions []Partition) (offsets map[Partition]GroupOffset, pending []Partition, err error) {
	const stableSince = 7
	ask := func(conn *sarama.Broker) error {
		req := &sarama.OffsetFetchRequest{Version: stableSince, ConsumerGroup: group, RequireStable: stable}
		for _, p := range partitions {
			req.AddPartition(p.Topic, p.Index)
		}
		res, err := conn.FetchOffset(req)
		if stable {
			err = cmp.Or(NeedVersion("OffsetFetch", req.Version, stableSince), err)
		}
		if err != nil {
			return err
		}
		offsets, pending = map[Partition]GroupOffset{}, nil
		for topic, blocks := range res.Blocks {
			for index, block := range blocks {
				switch p := (Partition{topic, index}); {
				case IsAny(block.Err, sarama.ErrUnstableOffsetCommit):
					pending = append(pending, p)
				case Check(block.Err) != nil:
					return p.Wrap(block.Err)
				case block.Offset >= 0:
					offsets[p] = GroupOffset{block.Offset, block.Metadata}
				}
			}
		}
		if IsAny(res.Err, sarama.ErrGroupIDNotFound) {
			return nil
		}
		return Check(res.Err)
	}
	err = c.Retry(func() error { return c.AtCoordinator(sarama.CoordinatorGroup, group, ask) })
	return offsets, pending, err
}

// Purge deletes each partition's records below the given offset.
func (c *Client) Purge(below map[Partition]int64) error {
	return c.AtLeaders(slices.Collect(maps.Keys(below)), func(addr string, led []Partition) error {
		req := &sarama.DeleteRecordsRequest{Version: 1, Timeout: c.Timeout / 2, Topics: map[string]*sarama.DeleteRecordsRequestTopic{}}
		for _, p := range led {
			if req.Topics[p.Topic] == nil {
				req.Topics[p.Topic] = &sarama.DeleteRecordsRequestTopic{PartitionOffsets: map[int32]int64{}}
			}
			req.Topics[p.Topic].PartitionOffsets[p.Index] = below[p]
		}
		var res *sarama.DeleteRecordsResponse
		err := c.At(addr, func(conn *sarama.Broker) (err error) {
			res, err = conn.DeleteRecords(req)
			return err
		})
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
