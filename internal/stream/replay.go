package stream

import (
	"slices"
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
)

// A replay brings a replica up to date from the task's state and output partitions.
type replay struct {
	*replica
	term      *term
	rows      Rows // nil if the output is no changelog
	key       spacedKey
	row       []byte
	stateSpan read.Span // from the checkpoint to the high watermark, when the replay began
	rowSpan   read.Span
}

// beginReplay drops what is uncommitted, and the whole table if it cannot catch up.
func (t *term) beginReplay(r *replica) (*replay, error) {
	if err := r.open(t.engine.store); err != nil {
		return nil, err
	}
	r.changes.Reset()
	p := &replay{replica: r, term: t}
	spans, err := read.Spans(t.client, t.state.Topic, kafka.HighWatermark, t.state.Partition(r.task))
	if err != nil {
		return nil, err
	}
	p.stateSpan = spans[0]
	if t.job.NewRows != nil {
		if spans, err = read.Spans(t.client, t.output.Topic, kafka.HighWatermark, t.output.Partition(r.task)); err != nil {
			return nil, err
		}
		p.rows, p.rowSpan = t.job.NewRows(), spans[0]
	}
	if why := p.cannotCatchUp(); why != "" {
		if err := r.reset(t.layout, why); err != nil {
			return nil, err
		}
	}
	if r.at.StateNext > p.stateSpan.To || (p.rows != nil && r.at.OutputNext > p.rowSpan.To) {
		return nil, halt("Keep a copy of the state folder, and find out how Kafka lost data. "+startOver,
			"the store of task %d is ahead of the end of %s or %s: Kafka has lost committed records", r.task, t.state.Name, t.output.Name)
	}
	if err := p.checkLastCommit(); err != nil {
		return nil, err
	}
	p.stateSpan.From, p.rowSpan.From = max(p.stateSpan.From, r.at.StateNext), max(p.rowSpan.From, r.at.OutputNext)
	p.measure()
	return p, nil
}

func (p *replay) cannotCatchUp() string {
	t := p.term
	const ownMarkers = 2 // that of its last commit, and the one with which a new term repeats it
	switch {
	case !kafka.SameID(p.at.StateID, t.state.ID) || !kafka.SameID(p.at.OutputID, t.output.ID):
		return "its store belongs to other topics"
	case p.holdsDeletable() && p.stateSpan.To > p.at.StateNext+ownMarkers && time.Since(time.UnixMilli(p.at.Millis)) > t.state.TombstoneLife/2:
		return "its store is so far behind that deletions may have expired"
	}
	return ""
}

// checkLastCommit rebuilds a table whose last commit Kafka has acknowledged and then aborted, as it
// does when it has lost the commit's markers. Compaction removes a position only for a later one.
func (p *replay) checkLastCommit() error {
	if p.at.Position == nil {
		return nil
	}
	since := p.stateSpan
	since.From = max(since.From, p.at.PositionAt)
	if found, err := spansHoldRecords(p.term.client, since); found || err != nil {
		return err
	}
	return p.reset(p.term.layout, "Kafka has aborted its last commit")
}

// holdsDeletable is true also while the optional setting that deletes is turned off here: another instance may have had it on.
func (p *replay) holdsDeletable() bool {
	job := p.term.job
	return job.Deletes || (p.at.Position != nil && slices.ContainsFunc(job.Settings, func(s Setting) bool {
		return s.Optional && p.at.Position.Settings[s.Name] != ""
	}))
}

func (p *replay) measure() {
	p.update(func() {
		p.remaining = max(p.stateSpan.To-max(p.at.StateNext, p.stateSpan.From), 0) + max(p.rowSpan.To-max(p.at.OutputNext, p.rowSpan.From), 0)
	})
}

// applyState loads a chunk of the state partition.
func (p *replay) applyState(chunk *read.Chunk) (err error) {
	at, records := p.at, 0
	var position []byte
	for _, batch := range chunk.Batches {
		if !slices.Contains(at.StateWriters, batch.Writer) {
			at.StateWriters = append(slices.Clip(at.StateWriters), batch.Writer)
		}
		for r := (kafka.Record{}); batch.Next(&r); records++ {
			switch {
			case batch.Writer == read.NoWriter || len(r.Key) == 0 || len(r.Key) > MaxKeyBytes+1:
				return outsider(chunk.Partition, r.Offset)
			case string(r.Key) == positionKey:
				position, at.PositionAt = r.Value, r.Offset
			case r.Key[0] == stateSpace:
				p.changes.Put(r.Key, r.Value)
			}
		}
	}
	if position != nil {
		if at.Position, err = ParsePosition([]byte(positionKey), position); err != nil {
			return err
		}
		at.StateWriters = slices.DeleteFunc(slices.Clone(at.StateWriters), func(w int64) bool { return slices.Contains(at.Position.Writers, w) })
		at.Millis = max(at.Millis, at.Position.Millis)
	}
	at.StateNext = chunk.Next
	return p.advance(at, records)
}

// applyRows loads a chunk of the output partition. It loads no record that the position does not vouch for.
func (p *replay) applyRows(chunk *read.Chunk) (err error) {
	at, records := p.at, 0
	for _, batch := range chunk.Batches {
		last := batch.LastOffset()
		if last >= at.Position.OutputEnd || (last >= at.Position.AdoptedEnd && !slices.Contains(at.Position.Writers, batch.Writer)) {
			return outsider(chunk.Partition, last)
		}
		for r := (kafka.Record{}); batch.Next(&r); records++ {
			key := p.key.in(rowSpace, r.Key)
			if r.Value == nil {
				p.changes.Put(key, nil)
				continue
			}
			if p.row, err = p.rows.Load(p.row[:0], r.Value); err != nil {
				return halt(startOver, "the record at offset %d of %s is unreadable: %v", r.Offset, chunk.Partition, err)
			}
			p.changes.Put(key, p.row)
		}
	}
	at.OutputNext = chunk.Next
	return p.advance(at, records)
}

func (p *replay) advance(at checkpoint, records int) error {
	p.term.engine.metrics.restored.Add(float64(records))
	defer p.measure()
	return p.apply(at, records)
}

func outsider(p kafka.Partition, offset int64) error {
	return halt("Stop whatever else writes to that topic. "+startOver, "another writer has put a record at offset %d of %s", offset, p)
}
