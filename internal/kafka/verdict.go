package kafka

import (
	"maps"
	"slices"
	"time"
)

// A verdict is how the last transaction to which a Writer sent anything has to end.
type verdict struct {
	partitions map[Partition]bool
	outcome    outcome
}

type outcome int

const (
	nothingSent outcome = iota
	uncommitted         // no commit was asked for, so it can only abort
	unclear
	committed
)

// sending notes that the open transaction is about to get records or offsets.
func (w *Writer) sending() *verdict {
	if !w.begun {
		w.begun, w.last = true, verdict{partitions: map[Partition]bool{}, outcome: uncommitted}
	}
	return &w.last
}

// Successor is NewWriter for a spent Writer's transactional id. It also makes sure that the spent one's
// last transaction has ended everywhere, by ending an empty one the same way on the same partitions and
// on the group's offsets: a marker ends whatever its producer id has open.
//
// Kafka 4.4 drops the markers of a partition that has no leader (KAFKA-20734), as each has while a lone
// broker restarts. The transaction would stay open there, and block all readers, for ever.
func (c *Client) Successor(spent *Writer, group string, timeout time.Duration) (*Writer, error) {
	partitions := slices.Collect(maps.Keys(spent.last.partitions))
	if _, err := c.Offsets(HighWatermark, partitions...); err != nil { // it waits for leaders
		return spent, err
	}
	// Asking again is safe here, since no transaction follows in this epoch.
	if spent.client = c; spent.last.outcome == unclear {
		if err := c.retryIf(func(err error) bool { return !fenced(err) }, spent.Commit); err != nil && !fenced(err) {
			return spent, err
		}
	}
	w, err := c.NewWriter(spent.name.name, timeout)
	if err != nil {
		return spent, err
	}
	if w.ID != spent.ID || spent.last.outcome == nothingSent {
		return w, nil
	}
	if w.last = spent.last; w.last.outcome == unclear { // the new markers can get lost too, so the verdict stays
		w.last = verdict{outcome: uncommitted}
		partitions = nil // aborting only the offsets tears nothing: they mirror the positions
	}
	if err = w.Begin(partitions); err == nil {
		err = w.BeginOffsets(group)
	}
	if err == nil {
		err = w.end(w.last.outcome == committed)
	}
	return w, err
}
