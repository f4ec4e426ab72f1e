package store

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"
)

// fill commits new keys of about 128 bytes each, a thousand at a time.
func fill(t *testing.T, table *Table, keys int) {
	var changes Changes
	for i := range keys {
		changes.Put(fmt.Appendf(nil, "%08d", i), make([]byte, 100))
		if changes.Len() == 1000 {
			must(t, table.Apply(&changes, mark(i), 1000))
		}
	}
}

func openTables(t *testing.T, count, cacheBytes int) (*Store, []*Table) {
	s, err := Open(t.TempDir(), cacheBytes)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close(time.Minute)) })
	tables := make([]*Table, count)
	for task := range tables {
		tables[task], _, err = s.Table(int32(task))
		must(t, err)
	}
	return s, tables
}

func TestOneBusyTableGetsTheCacheThatOthersDoNotUse(t *testing.T) {
	const cacheBytes = 8 << 20
	s, tables := openTables(t, 32, cacheBytes)
	fill(t, tables[1], 40_000)
	if !tables[1].cache.Load().whole {
		t.Error("a table of 5 MB has evicted, in an empty cache of 8")
	}
	tables[1].use.Store(0) // as after some idle minutes
	fill(t, tables[2], 40_000)
	if !tables[2].cache.Load().whole || s.Stats().CacheBytes > cacheBytes {
		t.Errorf("the idle table has %d bytes, and the busy one %d", tables[1].size(), tables[2].size())
	}
}

func TestTablesThatShrinkEachOtherLoseNothing(t *testing.T) {
	_, tables := openTables(t, 3, 2*smallTableBytes)
	var owners sync.WaitGroup
	for task, table := range tables {
		owners.Go(func() {
			h := newHistory(uint64(task), 25, 4000)
			h.apply(t, table, 0, len(h))
			h.check(t, table, len(h))
		})
	}
	owners.Wait()
}

func TestDropDeletesOneTaskFromTheDisk(t *testing.T) {
	s, tables := openTables(t, 2, 1<<30)
	for _, table := range tables {
		fill(t, table, 20_000)
		must(t, table.Flush())
	}
	if s.Drop(0) == nil {
		t.Error("an open task was dropped")
	}
	tables[0].Release()
	must(t, s.Drop(0))
	if _, err := tables[0].Read([]byte("00000001")); !errors.Is(err, ErrReleased) {
		t.Errorf("the released table gave %v", err)
	}
	if tasks, err := s.Tasks(); !slices.Equal(tasks, []int32{1}) || roomToCompact(s.disk.db) > 4<<20 {
		t.Errorf("the disk has the tasks %v (%v), in %d bytes", tasks, err, roomToCompact(s.disk.db))
	}
	tables[1].Release()
	for task, want := range []int{0, 20_000} {
		table, _, err := s.Table(int32(task))
		must(t, err)
		if rows, err := table.Scan(nil, nil, 1<<20); len(rows) != want {
			t.Errorf("task %d has %d rows (%v), want %d", task, len(rows), err, want)
		}
	}
}
