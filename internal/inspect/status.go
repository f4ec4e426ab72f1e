package inspect

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
)

// A Status is how far a group has read.
type Status struct {
	Group      string            `json:"group"`
	State      string            `json:"state"`
	Lag        *int64            `json:"lag"` // nil while it is not known
	Members    []Member          `json:"members"`
	Partitions []PartitionStatus `json:"partitions"`
}

// A Member is a consumer in a group.
type Member struct {
	ConsumerID string `json:"consumer_id"`
	Host       string `json:"host"`
	ClientID   string `json:"client_id"`
}

// A PartitionStatus is how far a group has read one partition. CurrentOffset and Lag are nil until it has committed there.
type PartitionStatus struct {
	Topic           string `json:"topic"`
	Partition       int32  `json:"partition"`
	CurrentOffset   *int64 `json:"current_offset"`
	LogStartOffset  int64  `json:"log_start_offset"`
	StableEndOffset int64  `json:"stable_end_offset"`
	LogEndOffset    int64  `json:"log_end_offset"`
	// Lag is the log's end less the current offset, as Kafka's tool has it, but 0 if only markers and aborted records lie between.
	Lag *int64 `json:"lag"`
	// Blocked means that an open transaction at StableEndOffset keeps every reader of committed records from going on.
	Blocked bool `json:"blocked"`
	Member
}

// Describe reports on the partitions that a group has offsets for or has assigned.
func Describe(ctx context.Context, client *kafka.Client, name string) (Status, error) {
	group, err := client.Group(name)
	if err != nil {
		return Status{}, err
	}
	offsets, err := client.GroupOffsets(name)
	if err != nil {
		return Status{}, err
	}
	if group.State == "" && len(offsets) == 0 {
		return Status{}, fmt.Errorf("group %s does not exist: --list shows those that do", name)
	}
	status := Status{Group: name, State: cmp.Or(group.State, "Unknown"), Members: []Member{}, Partitions: []PartitionStatus{}}
	owners := map[kafka.Partition]Member{}
	for p := range offsets {
		owners[p] = Member{}
	}
	for _, m := range group.Members {
		member := Member{m.ID, m.Host, m.ClientID}
		status.Members = append(status.Members, member)
		for _, p := range m.Partitions {
			owners[p] = member
		}
	}
	return status, status.measure(ctx, client, owners, offsets)
}

func (s *Status) measure(ctx context.Context, client *kafka.Client, owners map[kafka.Partition]Member, offsets map[kafka.Partition]kafka.GroupOffset) error {
	partitions, topics, err := existing(client, slices.Collect(maps.Keys(owners)))
	if err != nil {
		return err
	}
	log, err := readEdges(client, partitions)
	if err != nil {
		return err
	}
	blocked, err := log.blocked(client)
	if err != nil {
		return err
	}
	drained := drainedPartitions(ctx, client, topics, offsets, log)
	for _, p := range partitions {
		row := PartitionStatus{
			Topic: p.Topic, Partition: p.Index, Member: owners[p], Blocked: slices.Contains(blocked, p),
			LogStartOffset: log.start[p], StableEndOffset: log.stableEnd[p], LogEndOffset: log.highWatermark[p],
		}
		if current, committed := offsets[p]; committed {
			row.CurrentOffset, row.Lag = &current.Offset, new(int64)
			if !drained[p] {
				*row.Lag = row.LogEndOffset - current.Offset
			}
		}
		s.Partitions = append(s.Partitions, row)
	}
	s.Lag = totalLag(s.Partitions)
	return nil
}

// totalLag is nil for a group that has no partitions yet, or no offset on one that holds records: it may be far behind.
func totalLag(partitions []PartitionStatus) *int64 {
	if len(partitions) == 0 {
		return nil
	}
	var total int64
	for _, p := range partitions {
		if p.Lag != nil {
			total += max(*p.Lag, 0)
		} else if p.LogEndOffset > p.LogStartOffset {
			return nil
		}
	}
	return &total
}

// existing sorts partitions, and leaves out those of deleted topics.
func existing(client *kafka.Client, partitions []kafka.Partition) ([]kafka.Partition, map[string]kafka.Topic, error) {
	if len(partitions) == 0 {
		return nil, nil, nil
	}
	slices.SortFunc(partitions, func(a, b kafka.Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
	})
	var names []string
	for _, p := range partitions {
		names = append(names, p.Topic)
	}
	topics, err := client.Topics(slices.Compact(names)...)
	return slices.DeleteFunc(partitions, func(p kafka.Partition) bool { return p.Index >= topics[p.Topic].Partitions }), topics, err
}

// drainedPartitions finds where a group seems behind, yet has no committed record left to read. It reads each
// partition only up to the first such record. Where it may not read, or not in time, the lag stays as Kafka counts it.
func drainedPartitions(
	ctx context.Context, client *kafka.Client, topics map[string]kafka.Topic, offsets map[kafka.Partition]kafka.GroupOffset, log edges,
) map[kafka.Partition]bool {
	ctx, cancel := context.WithTimeout(ctx, kafka.DefaultTimeout)
	defer cancel()
	reader := read.NewReader(client.Fork(ctx), read.Options{})
	defer reader.Close()
	undecided, drained := map[kafka.Partition]bool{}, map[kafka.Partition]bool{}
	for p, end := range log.highWatermark {
		if at, committed := offsets[p]; committed && at.Offset >= log.start[p] && at.Offset < end && end == log.stableEnd[p] {
			undecided[p] = true
			reader.Add(topics[p.Topic], p.Index, at.Offset, kafka.UnknownEpoch)
		}
	}
	for len(undecided) > 0 {
		chunks, err := reader.Poll()
		if err != nil {
			slog.Debug("lag may include markers and aborted records", "error", err)
			break
		}
		for _, chunk := range chunks {
			if p := chunk.Partition; undecided[p] && (len(chunk.Batches) > 0 || chunk.Stuck != nil || chunk.Next >= log.highWatermark[p]) {
				drained[p] = len(chunk.Batches) == 0 && chunk.Stuck == nil
				delete(undecided, p)
				reader.Pause(p, true)
			}
		}
	}
	return drained
}
