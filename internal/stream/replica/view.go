package replica

import (
	"errors"
	"time"

	"bankbalance/internal/journal"
	"bankbalance/internal/kafka"
	"bankbalance/internal/store"
	"bankbalance/internal/stream/layout"
)

// ErrUnavailable means that this instance has no copy of the task that is fit to answer from.
var ErrUnavailable = errors.New("the task is not available on this instance")

// A View reads one task's committed state. A scan sees some commit whole; two calls may see different ones.
type View struct {
	// Stale is false only on a running owner within its lease. A stale view may lack
	// the commits after AsOf, so a key that it does not have may yet exist.
	Stale bool
	AsOf  time.Time

	replica  *Replica
	table    *store.Table
	journal  *journal.Journal
	position *layout.Position // no newer than the table
}

// View calls read with a view of the task, which is good until read returns. It fails with ErrUnavailable.
// leased reports whether the instance is sure to own the tasks that it runs.
func (s *Set) View(task int32, leased func() bool, read func(*View) error) error {
	s.storeMu.RLock()
	defer s.storeMu.RUnlock()
	r := s.Get(task)
	if r == nil {
		return ErrUnavailable
	}
	r.mu.RLock()
	view := View{Stale: r.state != Running || !leased(), AsOf: r.asOf, replica: r, table: r.table, journal: r.journal, position: r.at.Position}
	r.mu.RUnlock()
	if view.AsOf.IsZero() {
		return ErrUnavailable
	}
	err := read(&view)
	if errors.Is(err, store.ErrReleased) { // the task has moved during the read
		return ErrUnavailable
	}
	return err
}

// Row returns key's row, or nil.
func (v *View) Row(key []byte) ([]byte, error) {
	return v.table.Read(append([]byte{layout.RowSpace}, key...))
}

// Get returns key's value in the state beside the rows, or nil. It is no older than any row read before.
func (v *View) Get(key []byte) ([]byte, error) {
	return v.table.ReadSettled(append([]byte{layout.StateSpace}, key...))
}

// Arrived reports whether a message that the task has sent to a key is known to have been applied. If so, the view has all that it sent back.
func (v *View) Arrived(key []byte, number int64) bool {
	return v.position != nil && number <= v.position.Link(new(kafka.Hasher).Home(key, v.position.Tasks)).Confirmed
}

// Journal returns the task's journal, which has the entries of every row that was read before. Entries behind the
// horizon have expired, and pages before the address whole may have been deleted.
func (v *View) Journal() (_ *journal.Journal, horizon int64, whole journal.Address) {
	v.Settle()
	if p := v.replica.Checkpoint().Position; p != nil {
		horizon, whole = p.Horizon, journal.PageStart(p.Swept)
	}
	return v.journal, horizon, whole
}

// Settle returns once the rows have all that has been read from the journal.
func (v *View) Settle() {
	v.replica.committing.RLock()
	defer v.replica.committing.RUnlock()
}

// Rows returns, in key order, the first limit rows whose keys begin with prefix and are not below from.
func (v *View) Rows(prefix, from []byte, limit int) ([]store.Row, error) {
	return v.scan(layout.RowSpace, prefix, from, limit)
}

// Scan is Rows for the state beside the rows.
func (v *View) Scan(prefix, from []byte, limit int) ([]store.Row, error) {
	return v.scan(layout.StateSpace, prefix, from, limit)
}

func (v *View) scan(space byte, prefix, from []byte, limit int) ([]store.Row, error) {
	rows, err := v.table.Scan(append([]byte{space}, prefix...), append([]byte{space}, from...), limit)
	for i := range rows {
		rows[i].Key = rows[i].Key[1:]
	}
	return rows, err
}
