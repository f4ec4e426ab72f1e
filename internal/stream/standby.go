package stream

import (
	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
)

// follow keeps a standby up to date until the term ends. It is a replay that never ends.
func (t *term) follow(r *replica) error {
	p, err := t.beginReplay(r)
	if err != nil {
		return err
	}
	states, rows := read.NewReader(t.client, t.replayOptions()), read.NewReader(t.client, t.replayOptions())
	defer states.Close()
	defer rows.Close()
	states.Add(t.state.Topic, r.task, p.stateSpan.From, kafka.UnknownEpoch)
	if p.rows != nil {
		rows.Add(t.output.Topic, r.task, p.rowSpan.From, kafka.UnknownEpoch)
	}
	var held []read.Chunk // rows whose position has not come yet
	for goal := (milestone{}); ; {
		rowsReady := rows.Ready()
		if len(held) > 0 {
			rowsReady = nil
		}
		select {
		case <-states.Ready():
			err = p.applyTaken(states)
		case <-rowsReady:
			held, err = rows.Take()
		}
		for ; err == nil && len(held) > 0 && p.vouchesFor(&held[0]); held = held[1:] {
			err = p.applyRows(&held[0])
		}
		if err != nil {
			return err
		}
		if err := p.pursue(&goal); err != nil {
			return err
		}
	}
}

// A milestone is a position whose rows a standby has yet to load. Under load there is
// always a newer one, so the standby counts as caught up each time that it passes one.
type milestone struct{ position *Position }

func (p *replay) pursue(goal *milestone) error {
	for {
		if goal.position == nil {
			if p.at.Position == nil || p.at.StateNext < p.stateSpan.To {
				return nil
			}
			goal.position = p.at.Position
		}
		if p.rows != nil && p.at.OutputNext < goal.position.OutputEnd {
			return nil
		}
		passed := goal.position
		if err := passed.check(p.term.layout); err != nil {
			return err
		}
		if passed.Format < format {
			return errUpgrade
		}
		p.caughtUp(passed)
		if goal.position = nil; passed == p.at.Position {
			return nil
		}
	}
}

func (p *replay) applyTaken(states *read.Reader) error {
	chunks, err := states.Take()
	for i := 0; err == nil && i < len(chunks); i++ {
		err = p.applyState(&chunks[i])
	}
	return err
}

// vouchesFor reports whether the position is new enough to judge the chunk's records.
func (p *replay) vouchesFor(chunk *read.Chunk) bool {
	n := len(chunk.Batches)
	return p.at.Position != nil && (n == 0 || chunk.Batches[n-1].LastOffset() < p.at.Position.OutputEnd)
}
