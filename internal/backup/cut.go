package backup

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/snapshot"
	"bankbalance/internal/stream/layout"
	"bankbalance/internal/stream/restore"
)

// A cut is a committed position of each task, such that all that one task has taken, another has sent.
type cut struct {
	taken     time.Time
	positions []*layout.Position
	// ends are the offsets below which the state and output partitions hold the cut's state.
	ends map[kafka.Partition]int64
}

// source is how far a partition of the input or of the repartition topic has been read.
func (c *cut) source(p kafka.Partition) int64 {
	return c.positions[int(p.Index)%len(c.positions)].Source(p).Next
}

// hasDeleted is false if the job is known to have written no tombstone.
func (c *cut) hasDeleted(l *layout.Layout) bool {
	return (l.Job.Table() && l.Job.NewRows == nil) || slices.ContainsFunc(c.positions, func(p *layout.Position) bool { return p.Deletions > 0 })
}

// A missedCut is a reason to try again with newer positions.
type missedCut struct{ error }

// cutWithTransit finds a cut, and adds what is in transit there to the draft. Instances commit apart, and purge
// the repartition topic every few seconds, so a try can fail.
func (e *exporter) cutWithTransit() (*cut, error) {
	const tries, pause = 100, 50 * time.Millisecond
	e.progress.begin("finding a cut", 0)
	for try := 1; ; try++ {
		c, err := e.sample()
		if err == nil {
			err = c.check()
		}
		if err == nil && e.layout.Job.Keyed() {
			err = e.copyTransit(c)
		}
		if _, missed := errors.AsType[missedCut](err); !missed || try == tries {
			return c, err
		}
		e.client.Sleep(pause)
	}
}

// anyPosition returns the first task's latest position, if the job can be exported.
func (e *exporter) anyPosition(state kafka.Topic) (*layout.Position, error) {
	state.Partitions = 1
	positions, err := restore.LatestPositions(e.client, state)
	switch {
	case err != nil:
		return nil, err
	case positions[0] == nil:
		return nil, fmt.Errorf("no job to export: %s holds no position", state.Name)
	case positions[0].Import.Unfinished:
		return nil, errors.New("no job to export: its import has not finished")
	case positions[0].Format < layout.Format:
		return nil, errors.New("the job is stored as an earlier release left it: start it once with this release, which upgrades it")
	}
	return positions[0], nil
}

// sample returns each task's last position below the high watermarks of one moment. It looks further back only where it must.
func (e *exporter) sample() (_ *cut, err error) {
	l := e.layout
	c := &cut{taken: time.Now(), positions: make([]*layout.Position, l.Tasks()), ends: map[kafka.Partition]int64{}}
	if l.Job.Table() { // all that is committed by now has to be the job's own, and is covered by the positions
		if c.ends, err = e.client.Offsets(kafka.StableEnd, l.Output.All()...); err != nil {
			return nil, err
		}
	}
	left, err := read.Spans(e.client, l.State.Topic, kafka.HighWatermark, l.State.All()...)
	for reach := int64(4); err == nil && len(left) > 0; reach *= 8 {
		spans, ends := slices.Clone(left), map[int32]int64{}
		for i, s := range spans {
			spans[i].From, ends[s.Index] = max(s.From, s.To-reach), s.To
		}
		err = read.Each(e.client, read.Options{}, spans, func(chunk *read.Chunk) error { return c.takePositions(chunk, ends[chunk.Partition.Index]) })
		left = slices.DeleteFunc(left, func(s read.Span) bool { return c.positions[s.Index] != nil })
		if i := slices.IndexFunc(left, func(s read.Span) bool { return s.To-reach <= s.From }); i >= 0 && err == nil {
			err = missedCut{fmt.Errorf("%s holds no position: its state is lost", l.State.Partition(left[i].Index))}
		}
	}
	if errors.Is(err, read.ErrOutOfRange) {
		err = missedCut{err}
	}
	for task := int32(0); err == nil && task < l.Tasks(); task++ {
		output := l.Output.Partition(task)
		c.ends[output] = max(c.ends[output], c.positions[task].OutputEnd)
	}
	return c, err
}

// takePositions keeps the chunk's last position below end. A commit may correct its position by a second one, which then counts.
func (c *cut) takePositions(chunk *read.Chunk, end int64) error {
	p := chunk.Partition
	for r := range chunk.Records() {
		if r.Offset >= end && r.Offset != c.ends[p] {
			break
		}
		position, err := layout.ParsePosition(r.Key, r.Value)
		if err != nil {
			return err
		}
		if position != nil {
			c.positions[p.Index], c.ends[p] = position, r.Offset+1
		}
	}
	if chunk.Next >= end && chunk.Next == c.ends[p] {
		return missedCut{fmt.Errorf("the last commit in %s has not been read to its end", p)}
	}
	return nil
}

func (c *cut) check() error {
	for task, position := range c.positions {
		for _, taken := range position.Strays {
			if taken.Next > c.source(taken.ID()) {
				return missedCut{fmt.Errorf("task %d has taken more from %s than was forwarded", task, taken.ID())}
			}
		}
		for _, link := range position.Links {
			if link.Taken > c.positions[link.Task].Link(int32(task)).Sent {
				return missedCut{fmt.Errorf("task %d has taken more messages from task %d than were sent", task, link.Task)}
			}
		}
		if position.Migrating {
			return missedCut{errors.New("the ids of the release before are still moving into the journal: let the job finish that first")}
		}
		if !bytes.Equal(position.Rules(), c.positions[0].Rules()) {
			return missedCut{errors.New("the tasks read by different mappings: let a --remap reach all of them first")}
		}
	}
	return nil
}

// copyTransit adds to the draft what the cut's tasks have sent and not taken. If it fails halfway, what it has added is in transit or taken at any later cut.
func (e *exporter) copyTransit(c *cut) error {
	topic := e.layout.Repartition.Topic
	spans, err := read.Spans(e.client, topic, kafka.HighWatermark, topic.All()...)
	if err != nil {
		return err
	}
	for i, span := range spans {
		spans[i].From = c.source(topic.Partition(span.Index))
		if spans[i].From < span.From || spans[i].From > span.To {
			return missedCut{fmt.Errorf("%s has lost records that the job has yet to take", topic.Partition(span.Index))}
		}
	}
	writers := map[int64]bool{}
	for _, position := range c.positions {
		for _, writer := range position.Writers {
			writers[writer] = true
		}
	}
	err = read.Each(e.client, read.Options{}, spans, func(chunk *read.Chunk) error {
		item := snapshot.Item{Kind: snapshot.Transit, Task: chunk.Partition.Index}
		for _, batch := range chunk.Batches {
			for writers[batch.Writer] && batch.Next(&item.Record) { // any other writer is an outsider, or has come after the cut
				inTransit, err := c.inTransit(&item)
				if inTransit {
					err = e.draft.Add(&item)
				}
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
	if errors.Is(err, read.ErrOutOfRange) {
		return missedCut{err}
	}
	return err
}

// inTransit tells a record that was sent before the cut from one that was sent after it, and from a repeat.
func (c *cut) inTransit(item *snapshot.Item) (bool, error) {
	home := c.positions[item.Task]
	if item.Offset < home.Import.TransitEnd {
		return true, nil
	}
	if m, ok := layout.ReadMessage(&item.Record); ok { // a receipt has no key, and means nothing to other tasks
		return m.Key != nil && m.Number > home.Link(m.From).Taken && m.Number <= c.positions[m.From].Link(item.Task).Sent, nil
	}
	stray, ok := layout.ReadStray(&item.Record)
	if !ok || stray.Key == nil || stray.Record.Input < 0 || stray.Record.Input >= len(home.Inputs) {
		return false, missedCut{fmt.Errorf("another release has written offset %d of %s: let the job take that record first",
			item.Offset, kafka.Partition{Topic: home.Repartition.Name, Index: item.Task})}
	}
	from := kafka.Partition{Topic: home.Inputs[stray.Record.Input].Name, Index: stray.Record.Partition}
	repeat := slices.ContainsFunc(home.Strays, func(taken layout.Progress) bool { return taken.ID() == from && stray.Record.Offset < taken.Next })
	return stray.Record.Offset < c.source(from) && !repeat, nil
}
