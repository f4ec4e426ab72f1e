package store

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"iter"
)

// A hashmap maps bytes to bytes without a pointer per entry, so the garbage collector has nothing
// to trace in it. Entries lie end to end in pages, and slots finds them by linear probing.
// An entry is never removed: it is marked, and left behind when its map is copied.
type hashmap struct {
	slots   []uint64 // 32 bits of the key's hash, then the entry's ref; 0 is free
	pages   [][]byte
	filling int // the page that takes the next entry
	count   int
	bytes   int // of pages
	waste   int // in entries that have moved
}

// A ref is an entry's page, and its place there in words.
type ref uint32

const (
	pageBytes = 64 << 10
	wordBytes = 4
	placeBits = 14
	// maxMapBytes leaves room below the 16 GB that a ref can address.
	maxMapBytes = 8 << 30
	minSlots    = 16
)

// An entry is a header, the key, the value, and some room for the value to grow in.
type entry []byte

// The places of the header's fields.
const (
	dirtyAt     = 0 // a byte of its own: the disk's writer clears it while the table's owner reads flags
	flagsAt     = 1
	roomAt      = 2
	keyLenAt    = 3
	valueLenAt  = 5
	headerBytes = 9
)

const (
	deleted = 1 << iota
	moved   // a later entry has the key
	hot     // written again since it came into this map
)

func (e entry) is(flag byte) bool { return e[flagsAt]&flag != 0 }
func (e entry) keyEnd() int       { return headerBytes + int(binary.LittleEndian.Uint16(e[keyLenAt:])) }
func (e entry) valueEnd() int     { return e.keyEnd() + int(binary.LittleEndian.Uint32(e[valueLenAt:])) }
func (e entry) size() int         { return e.valueEnd() + int(e[roomAt]) }
func (e entry) key() []byte       { return e[headerBytes:e.keyEnd()] }

// value is nil for a deleted entry, and only for that.
func (e entry) value() []byte {
	if e.is(deleted) {
		return nil
	}
	end := e.valueEnd()
	return e[e.keyEnd():end:end]
}

// overwrite replaces the value if the entry's size suits the new one.
func (e entry) overwrite(value []byte, size int) bool {
	start := e.keyEnd()
	room := size - start - len(value)
	if room < 0 || room > 255 {
		return false
	}
	e[roomAt], e[flagsAt] = byte(room), e[flagsAt]&^deleted
	if value == nil {
		e[flagsAt] |= deleted
	}
	binary.LittleEndian.PutUint32(e[valueLenAt:], uint32(copy(e[start:], value)))
	return true
}

var seed = maphash.MakeSeed()

func hashOf(key []byte) uint32 { return uint32(maphash.Bytes(seed, key)) | 1<<31 }

func entryAt(pages [][]byte, r ref) entry {
	return pages[r>>placeBits][r%(1<<placeBits)*wordBytes:]
}

func (m *hashmap) at(r ref) entry { return entryAt(m.pages, r) }

func (m *hashmap) size() int { return m.bytes + 8*len(m.slots) }

// probe returns the slot that holds key, with its entry, or else the free slot where it belongs.
func (m *hashmap) probe(key []byte, hash uint32) (int, entry) {
	mask := len(m.slots) - 1
	for i := int(hash) & mask; ; i = (i + 1) & mask {
		slot := m.slots[i]
		if slot == 0 {
			return i, nil
		}
		if uint32(slot>>32) == hash {
			if e := m.at(ref(slot)); bytes.Equal(e.key(), key) {
				return i, e
			}
		}
	}
}

// find returns nil if the map has no entry for key.
func (m *hashmap) find(key []byte, hash uint32) entry {
	if m.count == 0 {
		return nil
	}
	_, e := m.probe(key, hash)
	return e
}

// put sets key's value; nil deletes it. The entry is fresh unless it already held a value.
func (m *hashmap) put(key, value []byte) (_ ref, _ entry, fresh bool) {
	if m.count >= len(m.slots)/4*3 {
		m.growSlots()
	}
	hash := hashOf(key)
	i, old := m.probe(key, hash)
	var flags byte
	if old == nil {
		m.count++
	} else if fresh = old.is(deleted); old.overwrite(value, old.size()) {
		old[flagsAt] |= hot
		return ref(m.slots[i]), old, fresh
	} else {
		old[flagsAt] |= moved
		m.waste, flags = m.waste+old.size(), hot
	}
	const spare = 2 // counts and sums gain a byte now and then
	size := (headerBytes + len(key) + len(value) + spare + wordBytes - 1) &^ (wordBytes - 1)
	r, e := m.allocate(size)
	e[dirtyAt], e[flagsAt] = 0, flags
	binary.LittleEndian.PutUint16(e[keyLenAt:], uint16(copy(e[headerBytes:], key)))
	e.overwrite(value, size)
	m.slots[i] = uint64(hash)<<32 | uint64(r)
	return r, e, true
}

func (m *hashmap) allocate(size int) (ref, entry) {
	for ; ; m.filling++ {
		if m.filling == len(m.pages) {
			m.pages = append(m.pages, make([]byte, 0, max(size, pageBytes)))
			m.bytes += max(size, pageBytes)
		}
		page := m.pages[m.filling]
		if start := len(page); start < pageBytes && start+size <= cap(page) {
			m.pages[m.filling] = page[:start+size]
			return ref(m.filling<<placeBits | start/wordBytes), page[start : start+size]
		}
	}
}

func (m *hashmap) growSlots() {
	old := m.slots
	m.slots = make([]uint64, max(2*len(old), minSlots))
	mask := len(m.slots) - 1
	for _, slot := range old {
		if slot != 0 {
			i := int(slot>>32) & mask
			for m.slots[i] != 0 {
				i = (i + 1) & mask
			}
			m.slots[i] = slot
		}
	}
}

// all visits each key's entry, deleted ones too.
func (m *hashmap) all() iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for _, page := range m.pages {
			for len(page) > 0 {
				e := entry(page)
				if page = page[e.size():]; !e.is(moved) && !yield(e) {
					return
				}
			}
		}
	}
}

// reset empties the map. It keeps its memory unless most of that was idle.
func (m *hashmap) reset() {
	const alwaysKeptSlots = 256
	if len(m.slots) > 8*m.count+alwaysKeptSlots || len(m.pages) > 4*(m.filling+1) {
		*m = hashmap{}
		return
	}
	clear(m.slots)
	for i := range m.pages {
		m.pages[i] = m.pages[i][:0]
	}
	m.filling, m.count, m.waste = 0, 0, 0
}
