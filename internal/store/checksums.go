package store

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"hash/maphash"
	"math/bits"
	"os"
	"sync"
	"syscall"
)

// checksums says what the disk holds of one task: for each key, a checksum of the key and its value.
//
// Badger cannot be trusted with that. It passes over a damaged block without a word, and so returns an
// older value or none. A checksum beside each value would show neither, so they are kept apart, here.
// They are computed when a table is opened, and their sum must then equal the one stored with the last write.
//
// It is a hash table of buckets, by a 64-bit hash of the key. A large one lies in a mapped file, which the
// kernel can page out; so each bucket has a checksum of its own. The zero value is empty.
type checksums struct {
	dir string // where the file goes

	mu      sync.RWMutex
	buckets []byte
	used    int // slots
	sum     uint64
}

// A bucket is one cache line: five hashes, five checksums, and its seal. Its slots fill from the first.
type bucket [bucketBytes]byte

const (
	bucketBytes    = 64
	slotsPerBucket = 5
	checksumsAt    = 8 * slotsPerBucket
	sealAt         = checksumsAt + 4*slotsPerBucket

	minBuckets = 16
	// maxHeapBytes is the size above which the buckets go in a file.
	maxHeapBytes = 256 << 10
	// absent is the checksum of a key that has no value.
	absent = 0
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errBadSeal = damaged(errors.New("its table of checksums has changed on disk"))
)

// checksumOf is part of the stored format. A nil value is absent.
func checksumOf(key, value []byte) uint32 {
	if value == nil {
		return absent
	}
	return max(crc32.Update(crc32.Update(uint32(len(key)), castagnoli, key), castagnoli, value), 1)
}

// slotHash is never 0, which marks a free slot. Its seed is random, so no one can choose keys that collide.
func slotHash(key []byte) uint64 { return maphash.Bytes(seed, key) | 1 }

func (b *bucket) hash(slot int) uint64 { return binary.LittleEndian.Uint64(b[8*slot:]) }
func (b *bucket) checksum(slot int) uint32 {
	return binary.LittleEndian.Uint32(b[checksumsAt+4*slot:])
}

func (b *bucket) set(slot int, hash uint64, checksum uint32) {
	binary.LittleEndian.PutUint64(b[8*slot:], hash)
	binary.LittleEndian.PutUint32(b[checksumsAt+4*slot:], checksum)
	b.seal()
}

func (b *bucket) seal() {
	binary.LittleEndian.PutUint32(b[sealAt:], crc32.Checksum(b[:sealAt], castagnoli))
}

func (b *bucket) intact() bool {
	return binary.LittleEndian.Uint32(b[sealAt:]) == crc32.Checksum(b[:sealAt], castagnoli)
}

func bucketAt(buckets []byte, i int) *bucket { return (*bucket)(buckets[i*bucketBytes:]) }

// findSlot returns the slot that has the hash, or else the free one where it belongs.
func findSlot(buckets []byte, hash uint64) (*bucket, int, error) {
	count := len(buckets) / bucketBytes
	home, _ := bits.Mul64(hash, uint64(count))
	for i := int(home); ; i = (i + 1) % count {
		b := bucketAt(buckets, i)
		if !b.intact() {
			return nil, 0, errBadSeal
		}
		for slot := range slotsPerBucket {
			if b.hash(slot) == hash || b.hash(slot) == 0 {
				return b, slot, nil
			}
		}
	}
}

// get returns the checksum of what the disk holds for a key.
func (c *checksums) get(key []byte) (uint32, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.used == 0 {
		return absent, nil
	}
	b, slot, err := findSlot(c.buckets, slotHash(key))
	if err != nil {
		return 0, err
	}
	return b.checksum(slot), nil
}

// note takes in what is written to the disk, and returns the sum of all checksums after it.
func (c *checksums) note(writes ...write) (uint64, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range writes {
		if c.used >= len(c.buckets)/bucketBytes*(slotsPerBucket-1) {
			if err := c.grow(); err != nil {
				return 0, err
			}
		}
		hash, checksum := slotHash(w.key), checksumOf(w.key, w.value)
		b, slot, err := findSlot(c.buckets, hash)
		if err != nil {
			return 0, err
		}
		if b.hash(slot) == 0 {
			c.used++
		}
		c.sum += uint64(checksum) - uint64(b.checksum(slot))
		b.set(slot, hash, checksum)
	}
	return c.sum, nil
}

// grow moves the keys to buckets that they fill by two fifths. Deleted keys stay behind.
func (c *checksums) grow() error {
	live := 0
	if err := c.each(func(uint64, uint32) { live++ }); err != nil {
		return err
	}
	next, err := newBuckets(c.dir, max(live/2, minBuckets))
	if err != nil {
		return err
	}
	var failure error
	err = c.each(func(hash uint64, checksum uint32) {
		b, slot, err := findSlot(next, hash)
		if err != nil {
			failure = err
			return
		}
		b.set(slot, hash, checksum)
	})
	freeBuckets(c.buckets)
	c.buckets, c.used = next, live
	return errors.Join(err, failure)
}

func (c *checksums) each(visit func(hash uint64, checksum uint32)) error {
	for i := range len(c.buckets) / bucketBytes {
		b := bucketAt(c.buckets, i)
		if !b.intact() {
			return errBadSeal
		}
		for slot := range slotsPerBucket {
			if b.checksum(slot) != absent {
				visit(b.hash(slot), b.checksum(slot))
			}
		}
	}
	return nil
}

// reset empties the table, and frees its file.
func (c *checksums) reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	freeBuckets(c.buckets)
	c.buckets, c.used, c.sum = nil, 0, 0
}

func newBuckets(dir string, count int) ([]byte, error) {
	buckets, err := allocate(dir, count*bucketBytes)
	if err != nil {
		return nil, err
	}
	var empty bucket
	empty.seal()
	for i := range count {
		*bucketAt(buckets, i) = empty
	}
	return buckets, nil
}

// allocate returns memory on the heap, or in a file without a name, which ends with the process.
func allocate(dir string, size int) ([]byte, error) {
	if size <= maxHeapBytes {
		return make([]byte, size), nil
	}
	if err := checkRoom(dir, int64(size)); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, "checksums-")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := errors.Join(os.Remove(file.Name()), file.Truncate(int64(size))); err != nil {
		return nil, err
	}
	return syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
}

func freeBuckets(buckets []byte) {
	if len(buckets) > maxHeapBytes {
		_ = syscall.Munmap(buckets) // it fails only on memory that is not mapped
	}
}
