package stream

import (
	"fmt"
	"log/slog"
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
)

// restore is the one way back to work, after a start, a rebalance, or any failed or unclear commit.
// The term has a new producer epoch, so this instance's last transaction is settled.
//
//  1. Once the task's offsets are stable, no earlier owner can commit any more: its offsets
//     were either in a transaction that has now ended, or will be refused for their generation.
//  2. So all committed state lies below the high watermarks. The stable ends would not do:
//     anyone's open transaction can hold them below committed records.
//  3. Reading up to them gives the position, and the state that goes with it.
func (t *term) restore(r *replica) (*worker, error) {
	for started := false; ; {
		mirror, err := t.awaitStableOffsets(t.sources(r.task))
		if err != nil {
			return nil, err
		}
		if err := t.catchUp(r); err != nil {
			return nil, err
		}
		if r.at.Position != nil && r.at.Position.Format < format {
			return nil, errUpgrade
		}
		if r.at.Position != nil {
			return t.resume(r, mirror)
		}
		if started {
			return nil, halt(startOver, "%s has no position, though the job has started: its state is lost", t.state.Partition(r.task))
		}
		if started, err = t.started(); err != nil {
			return nil, err
		}
		if !started {
			sleep(t.ctx, 20*time.Millisecond)
		}
	}
}

func (t *term) awaitStableOffsets(sources []kafka.Partition) (map[kafka.Partition]kafka.GroupOffset, error) {
	warnAt := time.Now().Add(t.client.Timeout)
	for pause := time.Millisecond; len(sources) > 0; pause = min(2*pause, 250*time.Millisecond) {
		offsets, pending, err := t.client.StableGroupOffsets(t.group, sources...)
		if err != nil || len(pending) == 0 {
			return offsets, err
		}
		if time.Now().After(warnAt) {
			warnAt = time.Now().Add(t.client.Timeout)
			slog.Warn("restoring waits for an open transaction that holds the task's offsets", "partition", pending[0], "group", t.group)
		}
		sleep(t.ctx, pause)
	}
	return map[kafka.Partition]kafka.GroupOffset{}, nil
}

func (t *term) catchUp(r *replica) error {
	p, err := t.beginReplay(r)
	if err != nil {
		return err
	}
	if err := p.read(p.stateSpan, p.applyState); err != nil || r.at.Position == nil {
		return err
	}
	if err := r.at.Position.check(t.layout); err != nil {
		return err
	}
	if len(r.at.StateWriters) > 0 {
		return halt("Stop whatever else writes to that topic. "+startOver, "another writer has put records in %s", t.state.Partition(r.task))
	}
	if p.rows != nil && r.at.Position.OutputEnd > p.rowSpan.To {
		return halt(startOver, "%s ends at offset %d, but task %d wrote up to %d: Kafka has lost committed records",
			t.output.Partition(r.task), p.rowSpan.To, r.task, r.at.Position.OutputEnd)
	}
	return p.read(p.rowSpan, p.applyRows)
}

// read replays a span, and keeps note of the open transaction that it waits behind, if any.
func (p *replay) read(span read.Span, apply func(*read.Chunk) error) error {
	defer p.update(func() { p.blockedAt = nil })
	return read.Each(p.term.client, p.term.replayOptions(), []read.Span{span}, func(chunk *read.Chunk) error {
		p.update(func() {
			if p.blockedAt = nil; chunk.Next >= chunk.StableEnd && chunk.Next < span.To {
				p.blockedAt = &Progress{Topic: span.Topic.Name, Partition: span.Index, Next: chunk.StableEnd}
			}
		})
		return apply(chunk)
	})
}

// replayOptions shares a fixed amount of memory among the tasks that may replay at once.
func (t *term) replayOptions() read.Options {
	const allBytes, leastBytes = 12 << 20, 256 << 10
	return read.Options{AheadBytes: max(allBytes/(len(t.generation.self.Active)+len(t.generation.self.Standby)), leastBytes)}
}

// resume checks that the task's sources still hold what comes after its position, and returns its worker.
func (t *term) resume(r *replica, mirror map[kafka.Partition]kafka.GroupOffset) (*worker, error) {
	sources := t.sources(r.task)
	starts, err := t.client.Offsets(kafka.LogStart, sources...)
	if err != nil {
		return nil, err
	}
	ends, err := t.client.Offsets(kafka.HighWatermark, sources...)
	if err != nil {
		return nil, err
	}
	position := r.at.Position.clone()
	position.noteSettings(t.job.Settings)
	stale, err := t.resumeMapping(position)
	if err != nil {
		return nil, err
	}
	for _, p := range sources {
		i := findProgress(position.Sources, p)
		if i < 0 { // the input has grown
			i, position.Sources = len(position.Sources), append(position.Sources, Progress{Topic: p.Topic, Partition: p.Index})
		}
		if err := t.checkSource(position, &position.Sources[i], starts[p], ends[p]); err != nil {
			return nil, err
		}
		stale = stale || mirror[p] != kafka.GroupOffset{Offset: position.Sources[i].Next, Metadata: offsetMetadata}
	}
	r.caughtUp(position)
	return newWorker(t.layout, r, position, stale), nil
}

func (t *term) checkSource(position *Position, s *Progress, start, end int64) error {
	if s.Next > end {
		return halt(startOver, "%s ends at offset %d, but was read up to %d: Kafka has lost committed records", s.partition(), end, s.Next)
	}
	if s.Next >= start {
		return nil
	}
	gap := Gap{s.Topic, s.Partition, s.Next, start - 1}
	if err := t.accept([]Gap{gap}, fmt.Sprintf("%s has lost %d offsets, %d to %d, which were deleted before they were read",
		s.partition(), start-s.Next, gap.First, gap.Last)); err != nil {
		return err
	}
	s.Next, position.Lost = start, append(position.Lost, gap)
	return nil
}
