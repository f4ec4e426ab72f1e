package restore

import (
	"slices"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/stream/layout"
)

// LatestPositions returns, by task, positions that cover every transaction that had committed when it was called; nil where there is none.
// A commit ends with its position, so it looks at the ends of the state partitions, and further back only if it must.
func LatestPositions(client *kafka.Client, state kafka.Topic) ([]*layout.Position, error) {
	return latestBelow(client, state, kafka.HighWatermark, state.All())
}

// CheckJob halts if the group has started as another job, or with other settings. It reports whether the group has started.
func CheckJob(client *kafka.Client, l *layout.Layout) (started bool, err error) {
	positions, err := latestBelow(client, l.State.Topic, kafka.StableEnd, l.State.All()[:1])
	if err != nil || positions[0] == nil {
		return false, err
	}
	return true, l.Check(positions[0])
}

// latestBelow takes the first few of the state topic's partitions, or all.
func latestBelow(client *kafka.Client, state kafka.Topic, edge kafka.Edge, partitions []kafka.Partition) ([]*layout.Position, error) {
	positions := make([]*layout.Position, len(partitions))
	for reach := int64(4); ; reach *= 8 {
		spans, err := read.Spans(client, state, edge, partitions...)
		if err != nil {
			return nil, err
		}
		spans = slices.DeleteFunc(spans, func(s read.Span) bool { return positions[s.Index] != nil })
		whole := true
		for i, s := range spans {
			spans[i].From, whole = max(s.From, s.To-reach), whole && s.To-reach <= s.From
		}
		err = read.Each(client, read.Options{}, spans, func(chunk *read.Chunk) error { return takePositions(chunk, positions) })
		if err != nil || whole || !slices.Contains(positions, nil) {
			return positions, err
		}
	}
}

func takePositions(chunk *read.Chunk, positions []*layout.Position) error {
	var r kafka.Record
	for _, batch := range chunk.Batches {
		for batch.Next(&r) {
			p, err := layout.ParsePosition(r.Key, r.Value)
			switch {
			case err != nil:
				return err
			case p == nil:
			case !slices.Contains(p.Writers, batch.Writer):
				return layout.Halted(layout.IfCopied+". "+layout.StopOutsider,
					"another writer has put a position at offset %d of %s, as a mirror does that copies from another cluster", r.Offset, chunk.Partition)
			default:
				positions[chunk.Partition.Index] = p
			}
		}
	}
	return nil
}
