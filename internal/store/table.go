package store

import (
	"bytes"
	"encoding"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// A Table is one task's committed keys and values: a cache, and behind it the disk.
// One goroutine at a time owns it and calls Get, Apply and Clear; any may call Read and Scan.
// Its locks are taken in the order in which they stand here, but pages.writing comes right after writing.
type Table struct {
	store     *Store
	task      int32
	checksums checksums // of what the disk has

	// cache is read by the owner without a lock: no one else changes its values, and shrink leaves the old one as it is.
	cache       atomic.Pointer[cache]
	cachedBytes atomic.Int64
	use         atomic.Int64 // recent records and disk reads

	// writing is held while entries go to disk, and by whatever moves entries.
	writing sync.Mutex

	// applying is held through a whole Apply, so that a Scan sees no part of one.
	applying sync.RWMutex

	mu sync.RWMutex
	unwritten
	flushing      int   // entries on their way to disk
	freshFlushing []ref // the fresh ones among them
	checkpoint    encoding.BinaryMarshaler
	trailing      int // the records that a crash now would have to replay
	applied       time.Time
	flushed       time.Time

	pages pageQueue
}

// A cache holds some or all of a table's keys.
type cache struct {
	hashmap
	whole bool // it has every key, so a miss asks nothing of the disk
}

// noCache is that of every released table.
var noCache = &cache{}

func (t *Table) released() bool { return t.cache.Load() == noCache }

// unwritten lists the entries of a cache that the disk lacks.
type unwritten struct {
	dirty      []ref
	dirtyBytes int
	fresh      []ref // those whose keys the disk may lack too
}

func (u *unwritten) put(c *cache, key, value []byte) {
	r, e, fresh := c.put(key, value)
	if e[dirtyAt] == 0 {
		e[dirtyAt] = 1
		u.dirty, u.dirtyBytes = append(u.dirty, r), u.dirtyBytes+e.size()
	}
	if fresh {
		u.fresh = append(u.fresh, r)
	}
}

// Get returns key's value as it will be with the changes, or nil if there is none.
// The value is good until the next write to either.
func (t *Table) Get(changes *Changes, key []byte) ([]byte, error) {
	hash := hashOf(key)
	if e := changes.entries.find(key, hash); e != nil {
		changes.found = e
		return e.value(), nil
	}
	return t.committed(key, hash)
}

// ReadSettled is Read, once the commit that is being applied is whole.
func (t *Table) ReadSettled(key []byte) ([]byte, error) {
	t.applying.RLock()
	defer t.applying.RUnlock()
	return t.Read(key)
}

// Read returns a copy of key's committed value, or nil if there is none. It does not wait out a large Apply.
func (t *Table) Read(key []byte) ([]byte, error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	value, err := t.committed(key, hashOf(key))
	return bytes.Clone(value), err
}

func (t *Table) committed(key []byte, hash uint32) ([]byte, error) {
	c := t.cache.Load()
	if e := c.find(key, hash); e != nil {
		return e.value(), nil
	}
	if c.whole || len(key) > MaxKeyBytes {
		return nil, nil
	}
	if c == noCache {
		return nil, ErrReleased
	}
	value, err := t.readDisk(dataKey(nil, t.task, key))
	return value, t.store.disk.fail(err)
}

var errNotAsWritten = errors.New("a value is not as it was written")

func (t *Table) readDisk(key []byte) ([]byte, error) {
	want, err := t.checksums.get(key)
	if want == absent || err != nil {
		return nil, err
	}
	t.use.Add(1)
	t.store.diskReads.Add(1)
	value, err := t.store.disk.get(key)
	if err == nil && checksumOf(key, value) != want {
		return nil, errNotAsWritten
	}
	return value, err
}

// Apply makes committed changes visible, and empties them. The checkpoint says how far into
// Kafka the table is complete with them; it must not change afterwards. It reaches the disk
// only after they have. records is how many Kafka records the changes stand for.
//
// When the disk has fallen too far behind, Apply waits for it.
func (t *Table) Apply(changes *Changes, checkpoint encoding.BinaryMarshaler, records int) error {
	if t.released() {
		return ErrReleased
	}
	t.use.Add(int64(max(records, changes.Len())))
	t.applying.Lock()
	t.takeOver(changes)
	t.mu.Lock()
	t.checkpoint, t.trailing, t.applied = checkpoint, t.trailing+records, time.Now()
	t.measure()
	pressed, c := t.pressed(), t.cache.Load()
	t.mu.Unlock()
	t.applying.Unlock()
	changes.Reset()
	if pressed {
		t.store.wake()
	}
	const toleratedWaste = 4 << 20
	if c.size() > maxMapBytes || c.waste > c.bytes/2+toleratedWaste {
		if err := t.shrink(maxMapBytes / 2); err != nil {
			return err
		}
	}
	return t.store.makeRoom()
}

// takeOver puts the changes in the cache, a few at a time, so that a Read waits for microseconds.
func (t *Table) takeOver(changes *Changes) {
	var prefetch Prefetch
	c := t.cache.Load()
	next := make([]entry, 0, prefetchKeys)
	put := func() {
		prefetch.touch(&c.hashmap)
		t.mu.Lock()
		defer t.mu.Unlock()
		for _, e := range next {
			t.put(c, e.key(), e.value())
		}
		next, prefetch.count = next[:0], 0
	}
	for e := range changes.entries.all() {
		next = append(next, e)
		prefetch.Add(e.key())
		if prefetch.Full() {
			put()
		}
	}
	put()
}

// Clear empties the table, on disk too.
func (t *Table) Clear() error {
	defer t.lockAll()()
	t.forget(&cache{whole: true})
	return t.store.disk.dropTask(t.task)
}

// Release gives up the table's memory. What is on disk stays, with its checkpoint, until Store.Drop.
func (t *Table) Release() {
	defer t.lockAll()() // a flush must not overlap the task's next Table
	t.forget(noCache)
	t.store.unlist(t)
}

// lockAll keeps out all readers and writers but the owner.
func (t *Table) lockAll() (unlock func()) {
	t.writing.Lock()
	t.pages.writing.Lock()
	t.mu.Lock()
	t.pages.mu.Lock()
	return func() {
		t.pages.mu.Unlock()
		t.mu.Unlock()
		t.pages.writing.Unlock()
		t.writing.Unlock()
	}
}

// forget empties all that is in memory, under lockAll.
func (t *Table) forget(empty *cache) {
	t.cache.Store(empty)
	t.unwritten, t.checkpoint, t.trailing = unwritten{}, nil, 0
	t.dequeuePages(len(t.pages.queue))
	t.checksums.reset()
	t.measure()
}

// load reads all that the disk has of the task, checks it, and returns the stored checkpoint.
// It fills the cache as far as that has room: reading in order costs a twentieth of a lookup.
func (t *Table) load() ([]byte, error) {
	disk, c := t.store.disk, t.cache.Load()
	checkpoint, err := disk.get(checkpointKey(t.task))
	if err != nil {
		return nil, err
	}
	if checkpoint == nil {
		return nil, disk.dropTask(t.task) // the values of a first flush that was cut off
	}
	stored, err := disk.get(sumKey(t.task))
	if err != nil {
		return nil, err
	}
	prefix := dataKey(nil, t.task, nil)
	err = disk.scan(prefix, prefix, func(key, value []byte) error {
		c.whole = c.whole && !t.store.cacheFilled(0.75) && c.size() < maxMapBytes/2
		if c.whole {
			c.put(key[len(prefix):], value)
		}
		if c.size() != t.size() {
			t.measure()
		}
		_, err := t.checksums.note(write{key, value})
		return err
	})
	if err != nil {
		return nil, err
	}
	labels := taskKey(nil, labelSpace, t.task, nil)
	err = disk.scan(labels, labels, func(key, label []byte) error {
		_, err := t.checksums.note(write{key, label})
		return err
	})
	if err != nil {
		return nil, err
	}
	sum, err := t.checksums.note(write{checkpointKey(t.task), checkpoint})
	if err == nil && !bytes.Equal(stored, sumWrite(t.task, sum).value) {
		err = errors.New("a task's values are not as they were written")
	}
	return checkpoint, err
}
