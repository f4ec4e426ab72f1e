package restore

import (
	"fmt"
	"slices"

	"bankbalance/internal/kafka"
	"bankbalance/internal/stream/layout"
	"bankbalance/internal/stream/replica"
)

// Restored is a task that is ready to run.
type Restored struct {
	Replica *replica.Replica
	// Position is where it goes on, and is the receiver's to change.
	Position *layout.Position
	// OutputTip is where its output partition ends.
	OutputTip int64
	// MustCommit is set if the task is to commit even without new input, as when the group's offsets do not mirror the position.
	MustCommit bool
}

// resume checks the replays that are done, and that their sources still hold what comes after their positions.
func resume(client *kafka.Client, replays []*replay, mirror map[kafka.Partition]kafka.GroupOffset) (all []Restored, _ error) {
	var sources []kafka.Partition
	for _, p := range replays {
		own, stateEnd := p.layout.Sources(p.replica.Task), int64(0)
		if len(own) > 0 {
			stateEnd, _ = layout.ReadOffsetMetadata(mirror[own[0]].Metadata)
		}
		if err := p.checkWhole(stateEnd); err != nil {
			return nil, err
		}
		sources = append(sources, own...)
	}
	if i := slices.IndexFunc(replays, func(p *replay) bool { return p.at.Position.Unclaimed }); i >= 0 {
		if err := checkClaim(client, replays[i].layout, replays[i].at.Position.Writers); err != nil {
			return nil, err
		}
	}
	starts, ends, err := edges(client, sources)
	if err != nil {
		return nil, err
	}
	for _, p := range replays {
		l, position := p.layout, p.at.Position.Clone()
		mustCommit, err := resumeMapping(l, position)
		if err != nil {
			return nil, err
		}
		l.Update(position, p.replica.Task)
		for i := range position.Sources {
			s := &position.Sources[i]
			if err := checkSource(l, position, s, stretch{starts[s.ID()], ends[s.ID()]}); err != nil {
				return nil, err
			}
			_, ours := layout.ReadOffsetMetadata(mirror[s.ID()].Metadata)
			mustCommit = mustCommit || !ours || mirror[s.ID()].Offset != s.Next
		}
		all = append(all, Restored{p.replica, position, p.output.next, mustCommit || position.Unclaimed})
		position.Unclaimed = false
	}
	return all, nil
}

func checkSource(l *layout.Layout, position *layout.Position, s *layout.Progress, held stretch) error {
	if s.Next > held.end {
		return layout.Lost("%s ends at offset %d, but was read up to %d: Kafka has lost committed records", s.ID(), held.end, s.Next)
	}
	if s.Next >= held.next {
		return nil
	}
	gap := layout.Gap{Topic: s.Topic, Partition: s.Partition, First: s.Next, Last: held.next - 1}
	cause := fmt.Sprintf("%s has lost %d offsets, %d to %d, which were deleted before they were read", s.ID(), held.next-s.Next, gap.First, gap.Last)
	if err := l.Accept([]layout.Gap{gap}, cause); err != nil {
		return err
	}
	s.Next, s.Epoch, position.Lost = held.next, kafka.UnknownEpoch, append(position.Lost, gap)
	return nil
}
