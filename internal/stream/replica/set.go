package replica

import (
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"bankbalance/internal/store"
	"bankbalance/internal/stream/layout"
)

// A Set is an instance's store, with the replicas that its plan needs.
// One goroutine calls Keep, Rebuild and Close, while no replica that they drop has a writer. Any may call the rest.
type Set struct {
	// Instance names the process that works in the state folder.
	Instance string

	dir        string
	cacheBytes int

	storeMu sync.RWMutex // keeps the store open while another goroutine uses it
	store   *store.Store // nil once closed

	mu       sync.RWMutex
	replicas map[int32]*Replica
}

// Open opens the state folder.
func Open(dir string, cacheBytes int) (*Set, error) {
	s := &Set{dir: dir, cacheBytes: cacheBytes}
	if err := s.openStore(); err != nil {
		return nil, err
	}
	s.Instance = s.store.InstanceID
	return s, nil
}

func (s *Set) openStore() error {
	opened, err := store.Open(s.dir, s.cacheBytes)
	if errors.Is(err, store.ErrNewerFormat) {
		return layout.Halted(layout.UseNewRelease+", or delete the state folder", "%v", err)
	}
	s.storeMu.Lock()
	defer s.storeMu.Unlock()
	s.store = opened
	return err
}

// takeStore hides the store from other goroutines, and hands it to the caller to close.
func (s *Set) takeStore() *store.Store {
	s.storeMu.Lock()
	defer s.storeMu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.replicas {
		r.closeJournal()
	}
	taken := s.store
	s.store, s.replicas = nil, nil
	return taken
}

// Rebuild replaces a damaged store with an empty one.
func (s *Set) Rebuild() error {
	if err := s.takeStore().Discard(); err != nil {
		return err
	}
	return s.openStore()
}

// Close writes what the disk lacks, as far as a few seconds allow.
func (s *Set) Close() error {
	const patience = 15 * time.Second
	if taken := s.takeStore(); taken != nil {
		return taken.Close(patience)
	}
	return nil
}

// WithStore calls use, unless the store is closed.
func (s *Set) WithStore(use func(*store.Store)) {
	s.storeMu.RLock()
	defer s.storeMu.RUnlock()
	if s.store != nil {
		use(s.store)
	}
}

// Keep makes the set hold just these tasks. An owned one is Restoring unless it is Running already.
func (s *Set) Keep(owned, standbys []int32) {
	kept := map[int32]*Replica{}
	for state, tasks := range map[State][]int32{Restoring: owned, Standby: standbys} {
		for _, task := range tasks {
			r := s.Get(task)
			if r == nil {
				r = &Replica{Task: task, store: s.store}
			}
			if state == Standby || r.State() != Running {
				r.SetState(state)
			}
			kept[task] = r
		}
	}
	s.mu.Lock()
	before := s.replicas
	s.replicas = kept
	s.mu.Unlock()
	for task, r := range before {
		if kept[task] == nil && r.table != nil {
			r.closeJournal()
			r.table.Release()
		}
	}
}

// DropMoved deletes the tasks from the disk that have no replica.
func (s *Set) DropMoved() {
	s.WithStore(func(opened *store.Store) {
		stored, _ := opened.Tasks() // the store's Err reports what matters
		for _, task := range stored {
			if s.Get(task) == nil && opened.Drop(task) == nil {
				slog.Info("deleted the copy of a task that has moved elsewhere", "task", task)
			}
		}
	})
}

// Get returns a task's replica, or nil.
func (s *Set) Get(task int32) *Replica {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.replicas[task]
}

// All returns the replicas, in the order of their tasks.
func (s *Set) All() []*Replica {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.SortedFunc(maps.Values(s.replicas), func(a, b *Replica) int { return int(a.Task - b.Task) })
}
