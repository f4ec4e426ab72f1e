package stream

import (
	"cmp"
	"slices"
	"time"

	"bankbalance/internal/kafka"
)

// offsetMetadata marks the group offsets that this engine has committed.
const offsetMetadata = "bank-balance"

// commit ends the open Kafka transaction, which holds the outputs, state, positions and
// group offsets of every task touched. Any error ends the term. A crash leaves:
//
//	before step 3 is decided  an open transaction, which the next epoch or its time-out aborts
//	after it                  a store that is behind Kafka, and catches up from its checkpoint
//
// At no point does the store hold anything that Kafka has not committed.
func (p *pump) commit() error {
	touched := p.touched()
	if len(touched) == 0 {
		return nil
	}
	began := time.Now()
	if err := cmp.Or(each(touched, (*worker).writeChanges), p.awaitSend()); err != nil {
		return err
	}
	// 1. The last outputs, the state and the positions. A position foretells where the output will
	// end; where someone else's record or marker has moved that, a second one corrects it.
	for unsure := touched; len(unsure) > 0; unsure = slices.DeleteFunc(slices.Clone(unsure), (*worker).foretoldRight) {
		if err := p.sendPositions(unsure); err != nil {
			return err
		}
	}
	// 2. The fence. The broker checks the generation only here, and would commit even after refusing.
	if err := p.writer.SendOffsets(p.generation.Generation, p.offsets(positionsOf(touched))); err != nil {
		return err
	}
	// 3. The decision.
	if err := p.writer.Commit(); err != nil {
		return err
	}
	p.engine.metrics.committed(touched, time.Since(began))
	// 4. Only now do queries and the disk see the changes.
	p.opened = time.Time{}
	return each(touched, (*worker).applyCommit)
}

// sendPositions sends all that the workers have written, each one's position last, and waits for it.
func (p *pump) sendPositions(workers []*worker) error {
	for _, w := range workers {
		if w.position.OutputEnd = w.outputEnd; w.rows != nil && w.out.output.Len() > 0 {
			w.position.OutputEnd = w.outputTip + int64(w.out.output.Len())
		}
		if err := w.position.write(w.out.state, p.writer.ID()); err != nil {
			return err
		}
	}
	if err := p.send(workers); err != nil {
		return err
	}
	return p.awaitSend()
}

func (w *worker) foretoldRight() bool { return w.position.OutputEnd == w.outputEnd }

func positionsOf(workers []*worker) (positions []*Position) {
	for _, w := range workers {
		positions = append(positions, w.position)
	}
	return positions
}

// offsets mirrors positions as the group's offsets.
func (t *term) offsets(positions []*Position) map[kafka.Partition]kafka.GroupOffset {
	offsets := map[kafka.Partition]kafka.GroupOffset{}
	for _, position := range positions {
		for _, s := range position.Sources {
			offsets[s.partition()] = kafka.GroupOffset{Offset: s.Next, Metadata: offsetMetadata}
		}
	}
	return offsets
}

// writeChanges puts each changed key's last value in the outboxes, unless it was published at once.
func (w *worker) writeChanges() (err error) {
	if !w.stateChanged && !w.job.LatestOnly {
		return nil
	}
	for key, value := range w.changes.All() {
		if key[0] == stateSpace {
			w.out.state.Add(&kafka.Record{Key: key, Value: value, Timestamp: w.now})
		} else if w.job.LatestOnly {
			if w.value, err = w.rows.Render(w.value[:0], value); err != nil {
				return err
			}
			if err := w.publish(key[1:], w.value, w.now); err != nil {
				return halt("Raise that limit", "%v", err)
			}
		}
	}
	return nil
}

func (w *worker) applyCommit() error {
	at, records := w.at, w.changes.Len()
	if w.rows != nil {
		records = max(records, int(w.position.OutputEnd-at.OutputNext))
		at.OutputNext = max(at.OutputNext, w.position.OutputEnd)
	}
	at.StateNext, at.PositionAt, at.Position, at.Millis = w.stateEnd, w.stateEnd-1, w.position.clone(), w.position.Millis
	w.outputTip++ // the marker
	w.touched, w.stateChanged, w.tally = false, false, [outcomes]int{}
	defer w.caughtUp(at.Position)
	return w.apply(at, records)
}
