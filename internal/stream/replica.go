package stream

import (
	"log/slog"
	"sync"
	"time"

	"encoding/json/v2"

	"bankbalance/internal/kafka"
	"bankbalance/internal/store"
)

// A checkpoint says how far into a task's state and output partitions its table is complete.
// Once it is applied, neither it nor what it points to changes.
type checkpoint struct {
	Format     int       `json:"format"`
	StateID    string    `json:"state_id"`
	OutputID   string    `json:"output_id"`
	StateNext  int64     `json:"state_next"`
	OutputNext int64     `json:"output_next"`
	Position   *Position `json:"position,omitzero"`
	PositionAt int64     `json:"position_at,omitzero"` // its offset
	// StateWriters are the producer ids met in the state partition that no position has yet vouched for.
	StateWriters []int64 `json:"state_writers,omitempty"`
	// Millis is a time before which the table has missed no deletion.
	Millis int64 `json:"millis"`
}

func (c checkpoint) MarshalBinary() ([]byte, error) {
	return json.Marshal(&c, json.Deterministic(true))
}

// A State is what an instance is doing with a task.
type State string

// A task is Restoring at the start of each term, then Running, unless it is a Standby.
const (
	Restoring State = "restoring"
	Running   State = "running"
	Standby   State = "standby"
)

// A replica is an instance's copy of one task's committed state. It outlives terms.
// One goroutine at a time works on it, and that one reads its fields without the lock.
type replica struct {
	task    int32
	changes store.Changes // not committed, or not yet applied

	mu        sync.RWMutex
	table     *store.Table // nil until opened
	at        checkpoint
	role      State
	asOf      time.Time // of the last position that the table had caught up with; zero if it never has
	remaining int64     // offsets left to restore
	blockedAt *Progress // where an open transaction holds up the restore
	lags      []Lag
}

// open loads the table on first use.
func (r *replica) open(s *store.Store) error {
	if r.table != nil {
		return nil
	}
	table, stored, err := s.Table(r.task)
	if err != nil {
		return err
	}
	var at checkpoint
	if stored != nil {
		if err := json.Unmarshal(stored, &at); at.Format > format {
			return halt(useNewRelease, "the state folder has the newer format %d, and this program knows %d", at.Format, format)
		} else if err != nil {
			at = checkpoint{} // it matches no topic, so the task is rebuilt
		}
	}
	r.update(func() { r.table, r.at = table, at })
	return nil
}

// reset empties the replica, for these topics.
func (r *replica) reset(l *layout, why string) error {
	if r.at.Format != 0 {
		slog.Warn("rebuilding a task from Kafka", "task", r.task, "cause", why)
	}
	r.update(func() {
		r.asOf, r.at = time.Time{}, checkpoint{Format: format, StateID: l.state.ID, OutputID: l.output.ID, Millis: time.Now().UnixMilli()}
	})
	return r.table.Clear()
}

// apply makes the changes, which Kafka has committed, part of the table.
func (r *replica) apply(at checkpoint, records int) error {
	if at.Position != nil {
		at.Format = max(at.Format, at.Position.Format)
	}
	err := r.table.Apply(&r.changes, at, records)
	r.update(func() { r.at = at })
	return err
}

func (r *replica) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *replica) setState(state State) { r.update(func() { r.role, r.lags = state, nil }) }

// caughtUp notes that the table holds all that the position stands for.
func (r *replica) caughtUp(p *Position) {
	r.update(func() { r.asOf = time.UnixMilli(p.Millis) })
}

func (r *replica) warm() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return !r.asOf.IsZero()
}

func (r *replica) logRestore() {
	r.mu.RLock()
	defer r.mu.RUnlock()
	switch at := r.blockedAt; {
	case r.role != Restoring:
	case at != nil:
		slog.Warn("restoring waits for an open transaction", "task", r.task, "remaining_records", r.remaining,
			"topic", at.Topic, "partition", at.Partition, "offset", at.Next)
	default:
		slog.Info("restoring", "task", r.task, "remaining_records", r.remaining)
	}
}

// committed returns the task's committed offset on a source, or 0.
func (r *replica) committed(p kafka.Partition) int64 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.at.Position != nil {
		if i := findProgress(r.at.Position.Sources, p); i >= 0 {
			return r.at.Position.Sources[i].Next
		}
	}
	return 0
}
