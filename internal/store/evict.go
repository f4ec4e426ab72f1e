package store

import (
	"cmp"
	"slices"
	"time"
)

// All tables draw on one cache. When it is full, the table that makes the least use of its memory gives up half.

const (
	// smallTableBytes is a size that is not worth shrinking, unless the whole cache is smaller still.
	smallTableBytes = 8 * pageBytes
	// useHalfLife is how fast a table's past use is forgotten.
	useHalfLife = 10 * time.Second
)

// cacheFilled reports whether the tables fill more than this part of the cache.
func (s *Store) cacheFilled(part float64) bool {
	return float64(s.cachedBytes.Load()) > part*float64(s.cacheBytes)
}

// evenShare is the cache that a table would have if all were equally busy.
func (s *Store) evenShare() int {
	return max(s.cacheBytes/max(int(s.tableCount.Load()), 1), smallTableBytes)
}

// makeRoom shrinks tables until the cache is within its limit. It shrinks each at most once.
func (s *Store) makeRoom() error {
	if !s.cacheFilled(1) {
		return nil
	}
	s.evicting.Lock()
	defer s.evicting.Unlock()
	for _, t := range s.idlestFirst() {
		if !s.cacheFilled(1) {
			break
		}
		if size := t.size(); size > min(smallTableBytes, s.cacheBytes) {
			if err := t.shrink(size / 2); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) idlestFirst() []*Table {
	tables := s.openTables()
	usePerByte := map[*Table]float64{}
	for _, t := range tables {
		usePerByte[t] = float64(t.use.Load()+1) / float64(t.size()+1)
	}
	slices.SortFunc(tables, func(a, b *Table) int { return cmp.Compare(usePerByte[a], usePerByte[b]) })
	return tables
}

func (t *Table) size() int { return int(t.cachedBytes.Load()) }

// measure brings the store's count of cached bytes up to date. The caller has just changed the cache, and no one else can.
func (t *Table) measure() {
	size := int64(t.cache.Load().size())
	t.store.cachedBytes.Add(size - t.cachedBytes.Swap(size))
}

// shrink replaces the cache by a copy without its waste. If that is more than room, it keeps only what the disk
// lacks and, as far as room allows, the entries that have been in use. Any goroutine may call it.
func (t *Table) shrink(room int) error {
	t.writing.Lock()
	defer t.writing.Unlock()
	if err := t.store.Err(); err != nil {
		return err // entries of a failed flush look written, and must not be evicted
	}
	if t.released() {
		return nil
	}
	t.mu.RLock()
	mostlyDirty := t.dirtyBytes > room/2
	t.mu.RUnlock()
	if mostlyDirty {
		if err := t.flush(); err != nil {
			return err
		}
	}
	t.applying.RLock()
	defer t.applying.RUnlock()
	old := t.cache.Load()
	keepAll := old.size()-old.waste < room
	next, unwritten := &cache{whole: old.whole}, unwritten{}
	for e := range old.all() {
		switch {
		case e[dirtyAt] != 0:
			unwritten.put(next, e.key(), e.value())
		case e.is(deleted):
		case keepAll || (e.is(hot) && next.size()+t.dirtyBytes < room):
			next.put(e.key(), e.value())
		default:
			next.whole = false
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cache.Store(next)
	t.unwritten = unwritten
	t.measure()
	return nil
}
