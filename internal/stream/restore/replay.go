package restore

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/store"
	"bankbalance/internal/stream/jobapi"
	"bankbalance/internal/stream/layout"
	"bankbalance/internal/stream/replica"
)

// errAgain means that a replay has to begin again, from its replica's checkpoint.
var errAgain = errors.New("the replay has to begin again")

// A stretch is how far a replay has read a partition, and where that ended when it was last asked.
type stretch struct{ next, end int64 }

func (s stretch) left() int64 { return max(s.end-s.next, 0) }

// A replay loads chunks of one task's state and output partitions into its replica. It has no network.
type replay struct {
	layout  *layout.Layout
	replica *replica.Replica
	rows    jobapi.Rows // nil if the output is no changelog

	at            layout.Checkpoint
	state, output stretch
	// lastCommitFound is false until Kafka has shown the checkpoint's position, or a later record.
	lastCommitFound bool
	// final means that the ends were asked for when no earlier owner could commit any more.
	final   bool
	finalAt time.Time
	// tailOutsider is the offset after the last record that lies beyond the position's rows, or 0.
	tailOutsider int64
	// afterFirstStart means that the job's first start was committed by then.
	afterFirstStart bool
	// goal is a position whose rows are being loaded. Under load there is always
	// a newer one, so a standby counts as caught up each time that it reaches one.
	goal *layout.Position

	changes  store.Changes
	key, row []byte
	loaded   int // records of the last chunk
}

// newReplay empties the replica if it cannot catch up. state and output are what those partitions hold.
func newReplay(l *layout.Layout, r *replica.Replica, state, output stretch) (*replay, error) {
	if at := r.Checkpoint(); at.Format == 0 || !kafka.SameID(at.StateID, l.State.ID) || !kafka.SameID(at.OutputID, l.Output.ID) {
		if err := r.Reset(l, "its store belongs to other topics"); err != nil {
			return nil, err
		}
	}
	at := r.Checkpoint()
	at.Replayed = at.Replayed || at.Format == 1 // which did not say
	p := &replay{layout: l, replica: r, at: at, lastCommitFound: at.Position == nil}
	if at.StateNext > state.end || (l.Job.NewRows != nil && at.OutputNext > output.end) {
		return nil, layout.Lost("the store of task %d is ahead of the end of %s or %s: Kafka has lost committed records", r.Task, l.State.Name, l.Output.Name)
	}
	from := at.StateNext
	if !p.lastCommitFound {
		from = at.PositionAt
	}
	p.state, p.output = stretch{max(state.next, from), state.end}, stretch{max(output.next, at.OutputNext), output.end}
	if l.Job.NewRows != nil {
		p.rows = l.Job.NewRows()
	}
	p.report(nil)
	return p, p.advance()
}

func (p *replay) setFinalEnds(state, output int64) {
	p.final, p.finalAt, p.state.end, p.output.end = true, time.Now(), state, output
	p.report(nil)
}

// rowLimit is the offset up to which the output is to be read: as far as the position vouches for it.
// In the end the rest is read too, to see that it holds no one else's records.
func (p *replay) rowLimit() int64 {
	switch {
	case p.rows == nil || p.at.Position == nil || p.state.left() > 0:
		return 0
	case p.final:
		return p.output.end
	}
	return p.at.Position.OutputEnd
}

// done reports whether the replay has read all that the task has committed.
func (p *replay) done() bool { return p.final && p.state.left() == 0 && p.output.next >= p.rowLimit() }

// loadState loads a chunk of the state partition.
func (p *replay) loadState(chunk *read.Chunk) error {
	var (
		at       = p.at
		position []byte
		seen     int64 // the deletions before that position
	)
	p.loaded = 0
	if p.tailOutsider > 0 && len(chunk.Batches) > 0 { // a later position may vouch for what was passed over
		return errAgain
	}
	for _, batch := range chunk.Batches {
		p.lastCommitFound = true
		if batch.LastOffset() >= at.StateNext && !slices.Contains(at.StateWriters, batch.Writer) {
			at.StateWriters = append(slices.Clip(at.StateWriters), batch.Writer)
		}
		for r := (kafka.Record{}); batch.Next(&r); {
			switch {
			case r.Offset == at.PositionAt && r.Offset > 0 && r.Offset < at.StateNext && !isPosition(&r, at.Position):
				return p.rebuild("Kafka has replaced its last commit")
			case r.Offset < at.StateNext:
				continue
			case batch.Writer == read.NoWriter && at.Position == nil && position == nil:
				return layout.Halted(layout.IfCopied+". "+layout.StopOutsider,
					"%s begins with what another writer has put there, most likely a mirror that copied it from another cluster", chunk.Partition)
			case batch.Writer == read.NoWriter || len(r.Key) == 0 || len(r.Key) > store.MaxKeyBytes:
				return outsider(chunk.Partition, r.Offset)
			case string(r.Key) == layout.PositionKey:
				position, seen, at.PositionAt = r.Value, at.Deletions, r.Offset
			}
			if err := p.loadRecord(&at, &r); err != nil {
				return err
			}
		}
	}
	if err := p.takePosition(&at, position, seen); err != nil {
		return err
	}
	at.StateNext, p.state.next = max(at.StateNext, chunk.Next), chunk.Next
	return p.apply(at, chunk, p.state)
}

func (p *replay) loadRecord(at *layout.Checkpoint, r *kafka.Record) error {
	p.loaded++
	if r.Value == nil {
		at.Deletions++
	}
	switch r.Key[0] {
	case layout.StateSpace:
		p.changes.Put(r.Key, r.Value)
	case layout.PageSpace:
		return p.loadPage(r)
	}
	return nil
}

// takePosition moves a checkpoint to a chunk's last position, if it has one. seen counts the deletions before that.
func (p *replay) takePosition(at *layout.Checkpoint, position []byte, seen int64) error {
	if position == nil {
		return nil
	}
	parsed, err := layout.ParsePosition([]byte(layout.PositionKey), position)
	if err != nil {
		return err
	}
	if p.mayHaveMissedDeletions(parsed, seen) {
		return p.rebuild("its store is so far behind that deletions may have expired")
	}
	at.Position, at.Millis = parsed, max(at.Millis, parsed.Millis)
	at.Deletions += parsed.Deletions - seen
	at.StateWriters = slices.DeleteFunc(slices.Clone(at.StateWriters), func(w int64) bool { return slices.Contains(parsed.Writers, w) })
	return nil
}

func (p *replay) loadPage(r *kafka.Record) error {
	number, page, err := layout.ParsePage(r.Key, r.Value)
	if err != nil {
		return err
	}
	return p.replica.Journal().Apply(number, page)
}

func isPosition(r *kafka.Record, known *layout.Position) bool {
	found, _ := layout.ParsePosition(r.Key, r.Value)
	return found != nil && known != nil && found.Millis == known.Millis
}

// mayHaveMissedDeletions is true if the task has deleted more keys than the replay has seen, and so long
// ago that Kafka may have dropped the tombstones. Otherwise compaction drops one only for a later value.
func (p *replay) mayHaveMissedDeletions(next *layout.Position, seen int64) bool {
	uncounted := p.at.Position != nil && p.layout.MayHaveDeletedUncounted(p.at.Position, next)
	old := time.Since(time.UnixMilli(p.at.Millis)) > p.layout.State.Settings.TombstoneLife/2
	return (seen < next.Deletions || uncounted) && old && p.at.StateNext > 0
}

// loadRows loads a chunk of the output partition, up to the rowLimit. It loads no record that the position does not vouch for.
func (p *replay) loadRows(chunk *read.Chunk) (err error) {
	at, limit, end := p.at, p.rowLimit(), p.at.Position.OutputEnd
	at.Replayed = at.Replayed || p.output.next < end
	p.loaded = 0
	for _, batch := range chunk.Batches {
		last := batch.LastOffset()
		if last >= limit {
			break
		}
		switch {
		case last >= end && slices.Contains(at.Position.Writers, batch.Writer):
			return layout.Lost("%s has rows at offset %d, which no position accounts for: Kafka has lost committed records", chunk.Partition, last)
		case last >= end:
			p.tailOutsider = last + 1
			continue
		case !at.Position.Vouches(batch.Writer, last):
			at.OutsiderEnd = last + 1
			continue
		}
		for r := (kafka.Record{}); batch.Next(&r); p.loaded++ {
			if len(r.Key) > jobapi.MaxKeyBytes { // only a tombstone that answers an outside record has such a key
				continue
			}
			p.key = append(append(p.key[:0], layout.RowSpace), r.Key...)
			if r.Value == nil {
				p.changes.Put(p.key, nil)
				continue
			}
			if p.row, err = p.rows.Load(p.row[:0], r.Value); err != nil {
				return layout.Halted(layout.StartOver, "the record at offset %d of %s is unreadable: %v", r.Offset, chunk.Partition, err)
			}
			p.changes.Put(p.key, p.row)
		}
	}
	p.output.next = max(p.output.next, min(chunk.Next, limit))
	at.OutputNext = max(at.OutputNext, min(p.output.next, end))
	return p.apply(at, chunk, p.output)
}

func (p *replay) apply(at layout.Checkpoint, chunk *read.Chunk, of stretch) error {
	p.at = at
	obstacle := chunk.Stuck
	if obstacle == nil && chunk.Next >= chunk.StableEnd && of.left() > 0 {
		obstacle = fmt.Errorf("an open transaction at offset %d of %s", chunk.StableEnd, chunk.Partition)
	}
	p.report(obstacle)
	if err := p.replica.Apply(&p.changes, at, p.loaded); err != nil {
		return err
	}
	return p.advance()
}

// report tells the replica how much is left, and what holds the replay up, if anything does.
func (p *replay) report(obstacle error) {
	p.replica.SetRestore(replica.RestoreProgress{Remaining: p.state.left() + max(p.rowEnd()-p.output.next, 0), Obstacle: obstacle})
}

// rowEnd leaves out the markers at the end of the output, which a standby does not read.
func (p *replay) rowEnd() int64 {
	if p.state.left() > 0 {
		return p.output.end
	}
	return p.rowLimit()
}

// advance checks the position once the state is loaded, and notes each goal that is reached.
func (p *replay) advance() error {
	if p.state.left() > 0 {
		return nil
	}
	// Kafka aborts a commit that it has acknowledged if it loses the markers. Compaction removes a position only for a later one.
	if !p.lastCommitFound {
		return p.rebuild("Kafka has aborted its last commit")
	}
	for p.at.Position != nil {
		if p.goal == nil {
			p.goal = p.at.Position
			if err := p.layout.Check(p.goal); err != nil {
				return err
			}
			if p.goal.Format < layout.Format {
				return ErrUpgrade
			}
		}
		reached := p.goal
		if p.rows != nil && p.output.next < reached.OutputEnd {
			break
		}
		p.replica.CaughtUp(reached)
		p.goal = nil
		if reached == p.at.Position {
			break
		}
	}
	return nil
}

func (p *replay) rebuild(why string) error {
	if err := p.replica.Reset(p.layout, why); err != nil {
		return err
	}
	return errAgain
}

// checkWhole halts unless a replay that is done has loaded the task's own state, and all of it.
// stateEnd is where the group's offsets say that its last commit ended.
func (p *replay) checkWhole(stateEnd int64) error {
	l, task, outsiderEnd := p.layout, p.replica.Task, max(p.at.OutsiderEnd, p.tailOutsider)
	switch {
	case p.state.next < stateEnd:
		return layout.Lost("%s ends at offset %d, but the group's offsets were committed with %d: Kafka has lost committed records",
			l.State.Partition(task), p.state.next, stateEnd)
	case len(p.at.StateWriters) > 0:
		return layout.Halted(layout.StopOutsider, "another writer has put records in %s", l.State.Partition(task))
	case p.rows != nil && p.at.Position.OutputEnd > p.output.end:
		return layout.Lost("%s ends at offset %d, but task %d wrote up to %d: Kafka has lost committed records",
			l.Output.Partition(task), p.output.end, task, p.at.Position.OutputEnd)
	case p.at.Replayed && outsiderEnd > p.at.Position.OutputChecked:
		return layout.Halted("An instance whose state folder has the task up to date can publish the true row again: start that one alone. "+layout.StopOutsider,
			"another writer has put a record at offset %d of %s, and the true row may be gone", outsiderEnd-1, l.Output.Partition(task))
	}
	return nil
}

func outsider(p kafka.Partition, offset int64) error {
	return layout.Halted(layout.StopOutsider, "another writer has put a record at offset %d of %s", offset, p)
}
