package task

import (
	"bytes"
	"time"

	"bankbalance/internal/journal"
	"bankbalance/internal/kafka"
	"bankbalance/internal/stream/jobapi"
	"bankbalance/internal/stream/layout"
)

// An appended entry waits in a scope until its record has succeeded.
type appended struct {
	entry   journal.Entry
	expires int64
}

func (s *scope) Now() int64     { return s.now }
func (s *scope) Horizon() int64 { return max(s.task.position.Horizon, s.horizon) }

func (s *scope) MoveHorizon(millis int64) { s.horizon = max(s.horizon, millis) }

func (s *scope) Find(id journal.ID) []byte {
	entry, err := s.task.journal.Find(s.Key(), id)
	if err != nil {
		s.fail(err)
	}
	if entry != nil {
		return s.copy(entry.Data)
	}
	migration := s.task.layout.Job.Migration
	if !s.task.position.Migrating || id.Space != migration.IDSpace {
		return nil
	}
	value := s.Get(jobapi.Named(migration.CellSpace, id.Text))
	if value == nil {
		return nil
	}
	data, _, err := migration.Convert(value, s.now)
	if err != nil {
		s.fail(jobFailed(s.record, err))
	}
	return data
}

func (s *scope) Append(entry journal.Entry, expires int64) {
	entry.Key, entry.Data = s.Key(), s.copy(entry.Data)
	for i := range entry.IDs {
		entry.IDs[i].Text = s.copy(entry.IDs[i].Text)
	}
	if entry.Size() > journal.MaxEntryBytes {
		s.fail(jobapi.Reject(jobapi.TooLarge, "an entry of %d bytes is past the journal's limit of %d", entry.Size(), journal.MaxEntryBytes))
	}
	s.entries = append(s.entries, appended{entry, expires})
}

// keepEntries gives the task what the job has done to the journal.
func (s *scope) keepEntries() {
	t := s.task
	for i := range s.entries {
		t.journal.Append(&s.entries[i].entry, s.entries[i].expires)
	}
	t.position.Horizon = s.Horizon()
}

// writePages puts the journal's full pages in the outbox and, at a transaction's end, the rest of its changes.
func (t *Task) writePages(end bool) {
	for number, page := range t.journal.Unsent(end) {
		t.out.state.Add(&kafka.Record{Key: layout.PageKey(number), Value: page, Timestamp: time.Now().UnixMilli()})
		if page == nil {
			t.position.Deletions++
		}
	}
}

// sealJournal deletes the pages that have expired, and writes all that the transaction has done to the journal.
func (t *Task) sealJournal() (err error) {
	const maxPages = 2000 // a little more than the longest transaction adds
	if t.position.Horizon > 0 {
		t.position.Swept, err = t.journal.Sweep(t.position.Swept, t.position.Horizon, t.sweepable(maxPages))
	}
	t.position.JournalEnd = t.journal.End()
	t.writePages(true)
	return err
}

// A pageMark is where the journal ended at some time.
type pageMark struct {
	page   uint32
	millis int64
}

// sweepable returns how many pages the next sweep may go through, so that none goes whose messages are still in transit.
func (t *Task) sweepable(limit int) int {
	messages, since := t.position.InTransit()
	if messages == 0 {
		return limit
	}
	if since > t.lastMark.millis {
		t.arrivedBelow, t.lastMark = t.lastMark.page, pageMark{t.journal.End().Page(), time.Now().UnixMilli()}
	}
	return min(limit, int(t.arrivedBelow)-int(t.position.Swept))
}

// migrate moves the next few of format 1's cells into the journal. Each commit holds both a cell's entry and its deletion.
func (t *Task) migrate() error {
	const cellsAtOnce = 5000
	migration, now := t.layout.Job.Migration, time.Now().UnixMilli()
	prefix := []byte{layout.StateSpace, migration.CellSpace}
	cells, err := t.replica.Table().Scan(prefix, append(prefix, t.migrated...), cellsAtOnce)
	if err != nil {
		return err
	}
	for _, cell := range cells {
		key, name, ok := jobapi.SplitNamed(cell.Key[1:])
		data, expires, err := migration.Convert(cell.Value, now)
		if !ok || err != nil {
			return layout.Halted(layout.StartOver, "the state of task %d has an unreadable value under %.80q", t.ID, cell.Key)
		}
		t.journal.Append(&journal.Entry{Key: key, IDs: [2]journal.ID{{Space: migration.IDSpace, Text: name}}, Data: data}, expires)
		t.changes.Put(cell.Key, nil)
		t.migrated = append(bytes.Clone(cell.Key[len(prefix):]), 0)
	}
	t.position.Migrating = len(cells) == cellsAtOnce
	t.touched, t.stateChanged = true, true
	return nil
}
