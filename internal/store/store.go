// Package store keeps each task's committed state: in a bounded cache, and behind that in Badger.
// Kafka holds the truth, so all of it can be rebuilt; the store must only never be silently wrong.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Store is one state folder, which one process has open.
type Store struct {
	// InstanceID names the process that works in this folder. It outlives the data.
	InstanceID string

	dir        string
	cacheBytes int
	lock       *os.File
	disk       *disk
	woken      chan struct{}
	stop       context.CancelFunc
	stopped    sync.WaitGroup
	diskReads  atomic.Int64

	queuedPageBytes         atomic.Int64
	cachedBytes, tableCount atomic.Int64
	evicting                sync.Mutex // one makeRoom at a time

	dropping sync.RWMutex // keeps a task from being opened while it is deleted

	mu     sync.Mutex
	tables map[int32]*Table
}

// Open opens or creates the store in dir. If it is damaged, Open starts with an empty one.
func Open(dir string, cacheBytes int) (_ *Store, err error) {
	s := &Store{dir: dir, cacheBytes: cacheBytes, woken: make(chan struct{}, 1), tables: map[int32]*Table{}}
	if s.lock, err = lockFolder(dir); err != nil {
		return nil, err
	}
	if err = s.open(); err != nil {
		_ = s.lock.Close()
		return nil, err
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.stopped.Go(func() { s.writeBehind(ctx) })
	return s, nil
}

func (s *Store) open() (err error) {
	// Badger may begin to compact as soon as it is open.
	if err := checkRoom(s.dir, min(usedBytes(s.badgerDir()), maxCompactionBytes)); err != nil {
		return err
	}
	if s.InstanceID, err = instanceID(s.dir); err != nil {
		return err
	}
	if s.disk, err = openDisk(s.badgerDir()); errors.Is(err, ErrDamaged) {
		slog.Warn("rebuilding the store from Kafka", "folder", s.dir, "cause", err)
		if err = s.removeData(); err == nil {
			s.disk, err = openDisk(s.badgerDir())
		}
	}
	return err
}

func (s *Store) badgerDir() string { return filepath.Join(s.dir, "badger") }

// removeData moves the database aside first, so that a crash cannot leave a part of it in use.
func (s *Store) removeData() error {
	aside := s.badgerDir() + ".discarded"
	return errors.Join(os.RemoveAll(aside), os.Rename(s.badgerDir(), aside), os.RemoveAll(aside))
}

// Close writes what the disk lacks, as far as patience allows, and releases the folder.
// No table may be in use.
func (s *Store) Close(patience time.Duration) error {
	giveUp := time.AfterFunc(patience, s.disk.refuseWrites)
	defer giveUp.Stop()
	s.stop()
	s.stopped.Wait()
	var err error
	for _, t := range s.openTables() {
		if err = t.Flush(); err != nil {
			break
		}
	}
	if errors.Is(err, errClosing) {
		err = nil
	}
	s.releaseTables()
	// Closing writes a table, which would end in SIGBUS or never. Badger's log is synced, so leaving it open is no worse than a kill.
	if refusal := cmp.Or(s.disk.room(), s.disk.failure()); errors.Is(refusal, ErrUnusable) {
		return errors.Join(cmp.Or(err, refusal), s.lock.Close())
	}
	return errors.Join(err, s.disk.db.Close(), s.lock.Close())
}

func (s *Store) releaseTables() {
	for _, t := range s.openTables() {
		t.Release()
	}
}

// Discard closes the store and deletes its data.
func (s *Store) Discard() error {
	s.disk.refuseWrites()
	s.stop()
	s.stopped.Wait()
	s.releaseTables()
	_ = s.disk.db.Close()
	return errors.Join(s.removeData(), s.lock.Close())
}

// Err reports why writing to disk has stopped, if it has. Damage that any read has met stops it too.
func (s *Store) Err() error { return s.disk.failure() }

// Table opens a task's table, and returns the checkpoint stored with it: nil if the table is empty.
// It reads and checks all that the disk has of the task. The task's last Table must have been released.
func (s *Store) Table(task int32) (*Table, []byte, error) {
	s.dropping.RLock()
	defer s.dropping.RUnlock()
	t := &Table{store: s, task: task, checksums: checksums{dir: s.dir}, flushed: time.Now()}
	t.cache.Store(&cache{whole: true})
	checkpoint, err := t.load()
	if err != nil {
		t.Release()
		return nil, nil, s.disk.fail(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tables[task] = t
	s.tableCount.Store(int64(len(s.tables)))
	return t, checkpoint, nil
}

func (s *Store) unlist(t *Table) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tables[t.task] == t {
		delete(s.tables, t.task)
	}
	s.tableCount.Store(int64(len(s.tables)))
}

// Drop deletes a task from the disk. It must have no open Table. Other tasks' writes wait meanwhile.
func (s *Store) Drop(task int32) error {
	s.dropping.Lock()
	defer s.dropping.Unlock()
	if slices.ContainsFunc(s.openTables(), func(t *Table) bool { return t.task == task }) {
		return fmt.Errorf("task %d cannot be deleted while it is open", task)
	}
	return s.disk.dropTask(task)
}

// Tasks lists the tasks that have a checkpoint on disk.
func (s *Store) Tasks() (tasks []int32, err error) {
	err = s.disk.scan([]byte{checkpointSpace}, nil, func(key, _ []byte) error {
		tasks = append(tasks, taskOf(key))
		return nil
	})
	return tasks, s.disk.fail(err)
}

func (s *Store) openTables() []*Table {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.tables))
}

func (s *Store) wake() {
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

// writeBehind ends at the first failure, which Err then reports.
func (s *Store) writeBehind(ctx context.Context) {
	look, age, collect := time.Tick(quietPeriod/2), time.Tick(useHalfLife), time.Tick(time.Minute)
	for {
		select {
		case <-ctx.Done():
			return
		case <-collect:
			s.disk.reclaim()
		case <-age:
			for _, t := range s.openTables() {
				t.use.Store(t.use.Load() / 2)
			}
		case <-look:
		case <-s.woken:
		}
		for _, t := range s.openTables() {
			if s.queuedPageBytes.Load() > ripePageBytes && t.writePages() != nil {
				return
			}
			if t.due() && t.Flush() != nil {
				return
			}
		}
	}
}

// Stats are a store's figures at one moment.
type Stats struct {
	CacheBytes, CacheLimitBytes, CacheEntries int64
	UnwrittenEntries                          int64
	DiskReads                                 int64 // cache misses that went to Badger
	DiskBytes, FreeBytes                      int64
}

// Stats measures the store.
func (s *Store) Stats() Stats {
	stats := Stats{CacheLimitBytes: int64(s.cacheBytes), DiskReads: s.diskReads.Load(), DiskBytes: usedBytes(s.dir)}
	stats.FreeBytes, _ = freeBytes(s.dir)
	for _, t := range s.openTables() {
		t.mu.RLock()
		stats.CacheBytes += int64(t.size())
		stats.CacheEntries += int64(t.cache.Load().count)
		stats.UnwrittenEntries += int64(len(t.dirty) + t.flushing)
		t.mu.RUnlock()
	}
	return stats
}
