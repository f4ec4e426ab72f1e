// Package store keeps each task's committed state: in a bounded cache, and behind that in Badger.
// Kafka holds the truth, so all of it can be rebuilt; the store must only never be silently wrong.
package store

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

var (
	// ErrDamaged means that the store's files cannot be trusted. Discard them and rebuild.
	ErrDamaged = errors.New("the store is damaged")
	// ErrDiskFull means that writing has stopped for lack of room.
	ErrDiskFull = errors.New("the state disk is full")
	// ErrNewerFormat means that a later release wrote the store.
	ErrNewerFormat = errors.New("the store was written by a newer release")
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
	shares     atomic.Int64
	diskReads  atomic.Int64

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
	if err := checkRoom(s.dir); err != nil {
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
	if full := s.disk.room(); full != nil {
		// Closing would write a table, and die of SIGBUS. Badger's log is synced, so this is no worse than a kill.
		return errors.Join(cmp.Or(err, full), s.lock.Close())
	}
	return errors.Join(err, s.disk.db.Close(), s.lock.Close())
}

// Discard closes the store and deletes its data.
func (s *Store) Discard() error {
	s.disk.refuseWrites()
	s.stop()
	s.stopped.Wait()
	_ = s.disk.db.Close()
	return errors.Join(s.removeData(), s.lock.Close())
}

// Err reports why writing to disk has stopped, if it has.
func (s *Store) Err() error { return s.disk.failure() }

// Expect says how many tables will share the cache.
func (s *Store) Expect(tables int) { s.shares.Store(int64(tables)) }

func (s *Store) share() int {
	const minShare = 8 * pageBytes
	return min(max(s.cacheBytes/int(max(s.shares.Load(), 1)), minShare), maxMapBytes)
}

// Table opens a task's table, and returns the checkpoint stored with it: nil if the table is empty.
func (s *Store) Table(task int32) (*Table, []byte, error) {
	t := &Table{store: s, task: task, flushed: time.Now()}
	checkpoint, err := t.load()
	if err != nil {
		return nil, nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tables[task] = t
	return t, checkpoint, nil
}

// Release gives up the table's share of the cache. What is on disk stays, with its checkpoint.
func (t *Table) Release() {
	t.store.mu.Lock()
	delete(t.store.tables, t.task)
	t.store.mu.Unlock()
	t.writing.Lock() // a flush must not overlap the task's next Table
	defer t.writing.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.checkpoint = nil
}

// Tasks lists the tasks that have a checkpoint on disk.
func (s *Store) Tasks() (tasks []int32, err error) {
	err = s.disk.scan([]byte{checkpointSpace}, nil, func(key, _ []byte) bool {
		tasks = append(tasks, int32(binary.BigEndian.Uint32(key[1:])))
		return true
	})
	return tasks, err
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
	look, collect := time.Tick(quietPeriod/2), time.Tick(time.Minute)
	for {
		select {
		case <-ctx.Done():
			return
		case <-collect:
			_ = s.disk.db.RunValueLogGC(0.5) // it fails when there is nothing to collect
		case <-look:
		case <-s.woken:
		}
		for _, t := range s.openTables() {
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
		stats.CacheBytes += int64(t.cache.size())
		stats.CacheEntries += int64(t.cache.count)
		stats.UnwrittenEntries += int64(len(t.dirty) + t.flushing)
		t.mu.RUnlock()
	}
	return stats
}
