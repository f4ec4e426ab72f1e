package stream

import (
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
	// 1. Outputs and state. The positions need to know where the outputs landed.
	if err := each(touched, (*worker).writeChanges); err != nil {
		return err
	}
	if err := p.send(touched); err != nil {
		return err
	}
	if err := p.awaitSend(); err != nil {
		return err
	}
	// 2. Positions, then the fence, and 3. the decision.
	positions := map[int32]*Position{}
	for _, w := range touched {
		positions[w.task] = w.position
	}
	stateEnds, err := p.commitPositions(positions)
	if err != nil {
		return err
	}
	p.engine.metrics.committed(touched, time.Since(began))
	// 4. Only now do queries and the disk see the changes.
	p.opened = time.Time{}
	return each(touched, func(w *worker) error { return w.applyCommit(stateEnds[w.task]) })
}

// commitPositions writes the tasks' positions, mirrors them as group offsets, and commits.
// The offsets go last and must be accepted: the broker checks the generation only there,
// and would commit even after refusing them. It returns where each state partition now ends.
func (t *term) commitPositions(positions map[int32]*Position) (map[int32]int64, error) {
	var boxes []*kafka.Outbox
	offsets := map[kafka.Partition]int64{}
	for task, position := range positions {
		record, err := position.record(t.writer.ID)
		if err != nil {
			return nil, err
		}
		box := kafka.NewOutbox(t.state.Partition(task), t.state.Settings)
		box.Add(record)
		boxes = append(boxes, box)
		for _, s := range position.Sources {
			offsets[s.partition()] = s.Next
		}
	}
	if err := t.writer.Send(boxes); err != nil {
		return nil, err
	}
	if err := t.writer.SendOffsets(t.generation.Generation, offsets, offsetMetadata); err != nil {
		return nil, err
	}
	ends := map[int32]int64{}
	for _, box := range boxes {
		ends[box.Partition.Index] = box.End
	}
	return ends, t.writer.Commit()
}

// writeChanges puts each changed key's last value in the outboxes, unless it was published at once.
func (w *worker) writeChanges() error {
	if !w.stateChanged && !w.job.LatestOnly {
		return nil
	}
	for key, value := range w.changes.All() {
		if key[0] == stateSpace {
			w.out.state.Add(&kafka.Record{Key: key, Value: value, Timestamp: w.now})
		} else if w.job.LatestOnly {
			if err := w.publish(key[1:], value, w.now); err != nil {
				return halt("Raise that limit", "%v", err)
			}
		}
	}
	return nil
}

func (w *worker) applyCommit(stateEnd int64) error {
	at, records := w.at, w.changes.Len()
	if w.rows != nil {
		records = max(records, int(w.position.OutputEnd-at.OutputNext))
		at.OutputNext = max(at.OutputNext, w.position.OutputEnd)
	}
	at.StateNext, at.Position, at.Millis = stateEnd, w.position.clone(), w.position.Millis
	w.touched, w.stateChanged, w.tally = false, false, [outcomes]int{}
	defer w.caughtUp(at.Position)
	return w.apply(at, records)
}
