package stream

import (
	"errors"
	"slices"
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/store"
)

// ErrUnavailable means that this instance has no copy of the task that is fit to answer from.
var ErrUnavailable = errors.New("the task is not available on this instance")

// A Row is a key with its stored value.
type Row = store.Row

// A View reads one task's committed state. A scan sees some commit whole; two calls may see different ones.
type View struct {
	// Stale is false only on a running owner within its lease. A stale view may lack
	// the commits after AsOf, so a key that it does not have may yet exist.
	Stale bool
	AsOf  time.Time

	table *store.Table
}

// Row returns key's row, or nil.
func (v *View) Row(key []byte) ([]byte, error) { return v.table.Read(append([]byte{rowSpace}, key...)) }

// Get returns key's value in the state beside the rows, or nil. It is no older than any row read before.
func (v *View) Get(key []byte) ([]byte, error) {
	return v.table.ReadSettled(append([]byte{stateSpace}, key...))
}

// Rows returns, in key order, the first limit rows whose keys begin with prefix and are not below from.
func (v *View) Rows(prefix, from []byte, limit int) ([]Row, error) {
	return v.scan(rowSpace, prefix, from, limit)
}

// Scan is Rows for the state beside the rows.
func (v *View) Scan(prefix, from []byte, limit int) ([]Row, error) {
	return v.scan(stateSpace, prefix, from, limit)
}

func (v *View) scan(space byte, prefix, from []byte, limit int) ([]Row, error) {
	rows, err := v.table.Scan(append([]byte{space}, prefix...), append([]byte{space}, from...), limit)
	for i := range rows {
		rows[i].Key = rows[i].Key[1:]
	}
	return rows, err
}

// View calls read with a view of the task, which is good until read returns. It fails with ErrUnavailable.
func (e *Engine) View(task int32, read func(*View) error) error {
	e.storeMu.RLock()
	defer e.storeMu.RUnlock()
	g, r := e.generation.Load(), e.replica(task)
	if r == nil {
		return ErrUnavailable
	}
	r.mu.RLock()
	view := View{Stale: r.role != Running || !g.leased(), AsOf: r.asOf, table: r.table}
	r.mu.RUnlock()
	if view.AsOf.IsZero() {
		return ErrUnavailable
	}
	return read(&view)
}

// A Placement says where a task is, by the latest plan that this instance knows.
type Placement struct {
	Task     int32
	Owner    Member
	Standbys []Member
}

// Tasks is the job's task count, or 0 until the instance has joined its group.
func (e *Engine) Tasks() int32 {
	if g := e.generation.Load(); g != nil {
		return g.Tasks
	}
	return 0
}

// Home returns the task that is key's home. It fails with ErrUnavailable until the instance has joined its group.
func (e *Engine) Home(key []byte) (int32, error) {
	tasks := e.Tasks()
	if tasks == 0 {
		return 0, ErrUnavailable
	}
	return new(kafka.Hasher).Home(key, tasks), nil
}

// Placement says who has the task.
func (e *Engine) Placement(task int32) Placement {
	p := Placement{Task: task}
	for _, m := range e.Members() {
		if slices.Contains(m.Active, task) {
			p.Owner = m
		} else if slices.Contains(m.Standby, task) {
			p.Standbys = append(p.Standbys, m)
		}
	}
	return p
}

// Members lists the group's instances. The caller must not change them.
func (e *Engine) Members() []Member {
	if g := e.generation.Load(); g != nil {
		return g.Members
	}
	return nil
}

// Instance is this instance's id, once it has joined its group.
func (e *Engine) Instance() string {
	if g := e.generation.Load(); g != nil {
		return g.self.Instance
	}
	return ""
}
