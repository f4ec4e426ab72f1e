package restore

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"log/slog"
	"sync"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/stream/layout"
)

// FirstPositions returns every task's first position, to be committed in one transaction. It returns none if the job has started.
// Only task 0's owner may call it.
func FirstPositions(client *kafka.Client, l *layout.Layout) (positions []*layout.Position, _ error) {
	if started, err := l.Started(client); started || err != nil {
		return nil, err
	}
	var sources []kafka.Partition
	for task := range l.Tasks() {
		positions, sources = append(positions, l.FirstPosition(task)), append(sources, l.Sources(task)...)
	}
	offsets, err := awaitStableOffsets(client, l.Group, sources)
	if err != nil {
		return nil, err
	}
	// An earlier owner's first start has now either committed or can no longer do so.
	if started, err := l.State.HoldsRecords(client, kafka.HighWatermark); started || err != nil {
		return nil, err
	}
	if err := placeAtStart(client, l, positions, sources); err != nil {
		return nil, err
	}
	if l.Adopt {
		err = adopt(client, l, positions, offsets)
	} else if l.Job.NewRows != nil {
		err = claimOutput(client, l, positions)
	}
	if err != nil {
		return nil, err
	}
	rules, err := firstMapping(client, l, positions, false)
	if rules != nil {
		for _, p := range positions {
			p.Mappings = []layout.Mapping{{Rules: rules}}
		}
	}
	return positions, err
}

func awaitStableOffsets(client *kafka.Client, group string, sources []kafka.Partition) (offsets map[kafka.Partition]kafka.GroupOffset, _ error) {
	return offsets, client.Persist(func() (err error) {
		var pending []kafka.Partition
		if offsets, pending, err = client.StableGroupOffsets(group, sources...); len(pending) > 0 {
			return errors.New("an open transaction holds the group's offsets")
		}
		return err
	})
}

// placeAtStart begins with all that the input still holds, and with none of an earlier job's strays.
func placeAtStart(client *kafka.Client, l *layout.Layout, positions []*layout.Position, sources []kafka.Partition) error {
	starts, err := client.Offsets(kafka.LogStart, sources...)
	if err != nil {
		return err
	}
	ends, err := client.Offsets(kafka.HighWatermark, l.Repartition.All()...)
	if err != nil {
		return err
	}
	var lost []layout.Gap
	for _, p := range positions {
		for i := range p.Sources {
			s := &p.Sources[i]
			s.Next = max(starts[s.ID()], ends[s.ID()])
			if s.Next > 0 && l.Input(s.Topic) >= 0 && l.Job.NeedsEveryRecord && !l.Adopt {
				p.Lost = append(p.Lost, layout.Gap{Topic: s.Topic, Partition: s.Partition, Last: s.Next - 1})
			} else {
				s.First = s.Next
			}
		}
		lost = append(lost, p.Lost...)
	}
	return l.Accept(lost, "Kafka has deleted the oldest input, so results that start here would lack it")
}

// ErrUpgrade means that the job is stored in format 1, and that the next term has to begin with UpgradedPositions.
var ErrUpgrade = errors.New("the job is stored in format 1")

// UpgradedPositions returns every task's position in the present format, to be committed in one transaction. It returns none if that has been done.
// Instances of the old release would make dead letters of the new strays, so none of them may commit afterwards. freeze sees to that:
//
//  1. It sends offsets for all sources. Until the transaction ends, no task's restore can begin.
//  2. It fences every other member, so whoever runs a task has to restore it.
//
// The positions can then no longer move, and are read again. The old release halts on the new format.
// Two instances that do this at once fence each other, so only one commits what it has read.
func UpgradedPositions(client *kafka.Client, l *layout.Layout, freeze func([]*layout.Position) error) ([]*layout.Position, error) {
	positions, err := checkedPositions(client, l)
	if err != nil || positions[0].Format == layout.Format {
		return nil, err
	}
	rules, err := firstMapping(client, l, positions, true)
	if err != nil {
		return nil, err
	}
	if err := freeze(positions); err != nil {
		return nil, err
	}
	positions, err = checkedPositions(client, l)
	for _, p := range positions {
		if p.Format == layout.Format {
			continue
		}
		if rules != nil {
			p.Remap(rules)
		}
		p.Migrating = l.Job.Migration != nil
	}
	return positions, err
}

func checkedPositions(client *kafka.Client, l *layout.Layout) ([]*layout.Position, error) {
	positions, err := LatestPositions(client, l.State.Topic)
	if err != nil {
		return nil, err
	}
	for task, p := range positions {
		if p == nil {
			return nil, stateLost(l, int32(task))
		}
		if err := l.Check(p); err != nil {
			return nil, err
		}
	}
	return positions, nil
}

func stateLost(l *layout.Layout, task int32) error {
	return layout.Lost("%s has no position, though the job has started: its state is lost", l.State.Partition(task))
}

// firstMapping returns the mapping of a job that has none yet, once it has passed the job's check. It is nil if the job needs none.
func firstMapping(client *kafka.Client, l *layout.Layout, positions []*layout.Position, upgrade bool) (jsontext.Value, error) {
	if l.Job.Mapper == nil {
		return nil, nil
	}
	chosen, notice, err := l.Job.Mapper.Choose(nil, upgrade)
	if err != nil {
		return nil, err
	}
	input := l.Inputs[0].Topic
	spans, err := read.Spans(client, input, kafka.StableEnd, input.All()...)
	if err != nil {
		return nil, err
	}
	for i, p := range input.All() {
		spans[i].From = max(spans[i].From, positions[l.Reader(p)].Source(p).Next)
	}
	sample, err := Sample(client, spans)
	if err != nil {
		return nil, err
	}
	if err := l.Job.Mapper.Check(chosen, sample, upgrade); err != nil {
		return nil, err
	}
	logOnce(notice)
	return chosen, nil
}

// resumeMapping lets the job choose a restored task's mapping, and reports whether that has changed.
func resumeMapping(l *layout.Layout, p *layout.Position) (changed bool, err error) {
	if l.Job.Mapper == nil {
		return false, nil
	}
	chosen, notice, err := l.Job.Mapper.Choose(p.Rules(), false)
	logOnce(notice)
	if err != nil || bytes.Equal(chosen, p.Rules()) {
		return false, err
	}
	p.Remap(chosen)
	return true, nil
}

// notices are those of the job's Mapper that have been logged. Each task of each term gives the same.
var notices sync.Map

func logOnce(notice string) {
	if _, logged := notices.LoadOrStore(notice, true); notice != "" && !logged {
		slog.Info(notice)
	}
}
