// Package replica owns the committed state that an instance has: the store, a copy of each of its tasks, and the queries on them.
// It has no network. What it holds outlives terms.
package replica

import (
	"encoding/json/v2"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"bankbalance/internal/journal"
	"bankbalance/internal/store"
	"bankbalance/internal/stream/layout"
)

// A State is what an instance is doing with a task.
type State string

// A task that the instance owns is Restoring, and then Running. Any other is a Standby.
const (
	Restoring State = "restoring"
	Running   State = "running"
	Standby   State = "standby"
)

// A Replica is an instance's copy of one task's committed state. It has one writer at a time: a restore, or the running task.
// Only that one may call Open, Reset, Apply, Commit, Journal and Table. Any goroutine may call the rest.
type Replica struct {
	Task int32

	store       *store.Store
	secondsLeft atomic.Int64 // for the writer's present call; 0 if there is none

	committing sync.RWMutex // held while a commit has reached the journal, and not yet the table

	mu            sync.RWMutex
	journal       *journal.Journal // nil until opened
	table         *store.Table     // nil until opened
	at            layout.Checkpoint
	state         State
	asOf          time.Time // of the last position that the table had caught up with; zero if it never has
	restore       RestoreProgress
	run           RunProgress
	outputChecked int64 // as the running task has it, committed or not
	// Since when the running task has had trouble, and work that it has not committed. The latter outlasts terms.
	troubleSince, uncommittedSince time.Time
}

// Open loads the table and the journal of one of so many tasks, unless that has been done.
func (r *Replica) Open(tasks int32) error {
	if r.journal != nil {
		return nil
	}
	r.secondsLeft.Store(openSeconds)
	defer r.EndDiskWork()
	table, stored, err := r.store.Table(r.Task)
	if err != nil {
		return err
	}
	var at layout.Checkpoint
	err = json.Unmarshal(stored, &at)
	if at.Format > layout.Format {
		return layout.Halted(layout.UseNewRelease, "the state folder has the newer format %d, and this program knows %d", at.Format, layout.Format)
	}
	if err != nil {
		at = layout.Checkpoint{} // it matches no topic, so the task is rebuilt
	}
	r.update(func() { r.table, r.at = table, at })
	return r.openJournal(tasks)
}

func (r *Replica) openJournal(tasks int32) error {
	opened, err := journal.Open(r.table, int(tasks))
	r.update(func() { r.journal = opened })
	return err
}

// closeJournal stops the journal's goroutine.
func (r *Replica) closeJournal() {
	if r.journal != nil {
		r.journal.Close()
	}
}

// Reset empties the replica, for a rebuild from these topics.
func (r *Replica) Reset(l *layout.Layout, why string) error {
	if r.at.Format != 0 {
		slog.Warn("rebuilding a task from Kafka", "task", r.Task, "cause", why)
	}
	empty := layout.Checkpoint{Format: layout.Format, StateID: l.State.ID, OutputID: l.Output.ID, Replayed: true, Millis: time.Now().UnixMilli()}
	r.update(func() { r.asOf, r.at = time.Time{}, empty })
	r.secondsLeft.Store(openSeconds)
	defer r.EndDiskWork()
	r.closeJournal()
	if err := r.table.Clear(); err != nil {
		return err
	}
	return r.openJournal(l.Tasks())
}

// Apply makes changes that Kafka has committed part of the table, and empties them. They stand for so many Kafka records.
func (r *Replica) Apply(changes *store.Changes, at layout.Checkpoint, records int) error {
	if at.Position != nil {
		at.Format = max(at.Format, at.Position.Format)
	}
	r.BeginDiskWork()
	defer r.EndDiskWork()
	err := r.table.Apply(changes, at, records)
	r.update(func() {
		if at.Position != r.at.Position {
			r.uncommittedSince = time.Time{}
		}
		r.at = at
	})
	return err
}

// Commit is Apply for a running task, whose journal's changes go first: the checkpoint must not reach the disk before them.
func (r *Replica) Commit(entries *journal.Writer, changes *store.Changes, at layout.Checkpoint, records int) error {
	r.committing.Lock()
	defer r.committing.Unlock()
	if err := entries.Commit(); err != nil {
		return err
	}
	return r.Apply(changes, at, records)
}

// Journal is for the writer.
func (r *Replica) Journal() *journal.Journal { return r.journal }

// Table is for the writer's own lookups.
func (r *Replica) Table() *store.Table { return r.table }

// Checkpoint says how far into Kafka the table is complete.
func (r *Replica) Checkpoint() layout.Checkpoint {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.at
}

// State says what the instance is doing with the task.
func (r *Replica) State() State {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.state
}

// SetState changes that. Only a Running replica gives answers that count as current.
func (r *Replica) SetState(state State) { r.update(func() { r.state, r.run = state, RunProgress{} }) }

// CaughtUp notes that the table holds all that the position stands for.
func (r *Replica) CaughtUp(p *layout.Position) {
	r.update(func() { r.asOf = time.UnixMilli(p.Millis) })
}

// SetOutputChecked notes how far the running task's output is known to hold no outside record that it has yet to answer.
func (r *Replica) SetOutputChecked(offset int64) { r.update(func() { r.outputChecked = offset }) }

// OutputChecked returns that.
func (r *Replica) OutputChecked() int64 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.outputChecked
}

// Warm reports whether the replica has caught up at some time, and so can answer queries.
func (r *Replica) Warm() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return !r.asOf.IsZero()
}

func (r *Replica) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}
