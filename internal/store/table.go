package store

import (
	"bytes"
	"encoding"
	"sync"
	"time"
)

// A Table is one task's committed keys and values: a cache, and behind it the disk.
// One goroutine at a time owns it and calls Get, Apply and Clear; any may call Read and Scan.
type Table struct {
	store *Store
	task  int32

	// writing is held while entries go to disk, and by whatever moves entries.
	writing sync.Mutex

	// applying is held through a whole Apply, so that a Scan sees no part of one.
	applying sync.RWMutex

	mu         sync.RWMutex // the owner reads the cache without it, since no one else changes values
	cache      hashmap
	whole      bool  // the cache has every key, so a miss asks nothing of the disk
	dirty      []ref // entries that the disk lacks
	dirtyBytes int
	flushing   int // entries on their way to disk
	// fresh are the dirty entries whose keys the disk may lack too, and freshFlushing those on their way.
	fresh, freshFlushing []ref
	checkpoint           encoding.BinaryMarshaler
	trailing             int // the records that a crash now would have to replay
	applied              time.Time
	flushed              time.Time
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
	if e := t.cache.find(key, hash); e != nil {
		return e.value(), nil
	}
	if t.whole || len(key) > MaxKeyBytes {
		return nil, nil
	}
	t.store.diskReads.Add(1)
	return t.store.disk.get(dataKey(nil, t.task, key))
}

// Apply makes committed changes visible, and empties them. The checkpoint says how far into
// Kafka the table is complete with them; it must not change afterwards. It reaches the disk
// only after they have. records is how many Kafka records the changes stand for.
//
// When the disk has fallen too far behind, Apply waits for it.
func (t *Table) Apply(changes *Changes, checkpoint encoding.BinaryMarshaler, records int) error {
	t.applying.Lock()
	t.takeOver(changes)
	t.mu.Lock()
	t.checkpoint, t.trailing, t.applied = checkpoint, t.trailing+records, time.Now()
	pressed := t.pressed()
	t.mu.Unlock()
	t.applying.Unlock()
	changes.Reset()
	if pressed {
		t.store.wake()
	}
	const toleratedWaste = 4 << 20
	if t.cache.size() > t.store.share() || t.cache.waste > t.cache.bytes/2+toleratedWaste {
		return t.shrink()
	}
	return nil
}

// takeOver puts the changes in the cache, a few at a time, so that a Read waits for microseconds.
func (t *Table) takeOver(changes *Changes) {
	var preview Preview
	next := make([]entry, 0, previewKeys)
	put := func() {
		preview.touch(&t.cache)
		t.mu.Lock()
		defer t.mu.Unlock()
		for _, e := range next {
			t.putDirty(e.key(), e.value())
		}
		next, preview.count = next[:0], 0
	}
	for e := range changes.entries.all() {
		next = append(next, e)
		if preview.Add(e.key()); preview.Full() {
			put()
		}
	}
	put()
}

func (t *Table) putDirty(key, value []byte) {
	r, e, fresh := t.cache.put(key, value)
	if e[dirtyAt] == 0 {
		e[dirtyAt] = 1
		t.dirty, t.dirtyBytes = append(t.dirty, r), t.dirtyBytes+e.size()
	}
	if fresh {
		t.fresh = append(t.fresh, r)
	}
}

// shrink copies the cache without its waste. If that frees too little, it keeps only what
// the disk lacks and, as far as half its share allows, the entries that have been in use.
func (t *Table) shrink() error {
	t.writing.Lock()
	defer t.writing.Unlock()
	if err := t.store.Err(); err != nil {
		return err // entries of a failed flush look written, and must not be evicted
	}
	room := t.store.share() / 2
	if t.dirtyBytes > room/2 {
		if err := t.flush(); err != nil {
			return err
		}
	}
	keepAll := t.cache.size()-t.cache.waste < room
	next := Table{whole: t.whole}
	for e := range t.cache.all() {
		switch {
		case e[dirtyAt] != 0:
			next.putDirty(e.key(), e.value())
		case e.is(deleted):
		case keepAll || (e.is(hot) && next.cache.size()+t.dirtyBytes < room):
			next.cache.put(e.key(), e.value())
		default:
			next.whole = false
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cache, t.whole, t.dirty, t.dirtyBytes, t.fresh = next.cache, next.whole, next.dirty, next.dirtyBytes, next.fresh
	return nil
}

// Clear empties the table, on disk too.
func (t *Table) Clear() error {
	t.writing.Lock()
	defer t.writing.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cache, t.whole, t.dirty, t.dirtyBytes, t.fresh, t.checkpoint, t.trailing = hashmap{}, true, nil, 0, nil, nil, 0
	return t.store.disk.dropTask(t.task)
}

// load fills the cache from disk, as far as it has room, and returns the stored checkpoint.
// Reading in order costs a twentieth of a lookup.
func (t *Table) load() ([]byte, error) {
	checkpoint, err := t.store.disk.get(checkpointKey(t.task))
	if err != nil || checkpoint == nil {
		t.whole = true
		if err == nil {
			err = t.store.disk.dropTask(t.task) // the values of a first flush that was cut off
		}
		return nil, err
	}
	prefix, room := dataKey(nil, t.task, nil), t.store.share()*3/4
	t.whole = true
	return checkpoint, t.store.disk.scan(prefix, prefix, func(key, value []byte) bool {
		if t.whole = t.cache.size() < room; t.whole {
			t.cache.put(key[len(prefix):], value)
		}
		return t.whole
	})
}
