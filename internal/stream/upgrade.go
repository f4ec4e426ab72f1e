package stream

import (
	"errors"
	"log/slog"
	"slices"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
)

var errUpgrade = errors.New("the job is stored in format 1")

// upgrade moves every task from format 1 to the present one in one transaction, beside any instances of the old release.
// Those would make dead letters of the new strays, so none of them may commit after it:
//
//  1. It sends offsets for all sources. Until the transaction ends, no task's restore can begin.
//  2. It fences every other member, so whoever runs a task has to restore it.
//  3. The positions can no longer move. It reads them again, and commits them in the new format, on which the old release halts.
//
// Two instances that do this at once fence each other, so only one commits what it has read.
func (t *term) upgrade() error {
	positions, err := t.positionsToUpgrade()
	if err != nil || positions[0].Format == format {
		return err
	}
	rules, err := t.firstMapping(positions, true)
	if err != nil {
		return err
	}
	if err := t.writer.SendOffsets(t.generation.Generation, t.offsets(positions)); err != nil {
		return err
	}
	for _, m := range t.generation.Members {
		if m.Instance == t.generation.self.Instance {
			continue
		}
		if err := t.engine.identityOf(m.Instance).Fence(t.client); err != nil {
			return err
		}
	}
	if positions, err = t.positionsToUpgrade(); err != nil {
		return err
	}
	for _, p := range positions {
		if rules != nil && p.Format < format {
			p.remap(rules)
		}
	}
	if err := t.commitFirst(positions); err != nil {
		return err
	}
	slog.Info("upgraded the job's stored format; instances of the old release now halt", "group", t.group, "format", format)
	return nil
}

func (t *term) positionsToUpgrade() ([]*Position, error) {
	positions, err := LatestPositions(t.client, t.state.Topic)
	if err != nil {
		return nil, err
	}
	for task, p := range positions {
		if p == nil {
			return nil, halt(startOver, "%s has no position, though the job has started: its state is lost", t.state.Partition(int32(task)))
		}
		if err := p.check(t.layout); err != nil {
			return nil, err
		}
	}
	return positions, nil
}

// LatestPositions returns, by task, positions that cover every transaction that had committed when it was called; nil where there is none.
// A commit ends with its position, so it looks at the ends of the state partitions, and further back only if it must.
func LatestPositions(client *kafka.Client, state kafka.Topic) ([]*Position, error) {
	positions := make([]*Position, state.Partitions)
	for reach := int64(4); ; reach *= 8 {
		spans, err := read.Spans(client, state, kafka.HighWatermark, state.All()...)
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

func takePositions(chunk *read.Chunk, positions []*Position) error {
	var r kafka.Record
	for _, batch := range chunk.Batches {
		for batch.Next(&r) {
			p, err := ParsePosition(r.Key, r.Value)
			switch {
			case err != nil:
				return err
			case p == nil:
			case !slices.Contains(p.Writers, batch.Writer):
				return halt("Stop whatever else writes to that topic. "+startOver, "another writer has put a position at offset %d of %s", r.Offset, chunk.Partition)
			default:
				positions[chunk.Partition.Index] = p
			}
		}
	}
	return nil
}
