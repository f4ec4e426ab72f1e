package statement

import (
	"hash/maphash"
	"slices"
)

// A tally finds the equal ones among millions of keys, in 16 bytes a key. It compares 106 bits of hash:
// among a billion keys, two that differ are taken for equal less than once in 10^14 files.
//
// Keys are only filed by hash as they come, and compared at the end a bucket at a time.
// One table of them all would miss the processor's cache at every key, and double as it grew.
type tally struct {
	seeds   [2]maphash.Seed
	buckets [1 << bucketBits][][]tallied
	count   uint32
}

const bucketBits = 10

type tallied struct {
	high uint64
	low  uint32
	n    uint32
}

func newTally() *tally { return &tally{seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}} }

func (t *tally) add(key []byte) {
	const leastChunk, mostChunk = 4, 512
	high, low := maphash.Bytes(t.seeds[0], key), maphash.Bytes(t.seeds[1], key)
	bucket := &t.buckets[low>>(64-bucketBits)]
	last := len(*bucket) - 1
	if last < 0 || len((*bucket)[last]) == cap((*bucket)[last]) {
		last++
		*bucket = append(*bucket, make([]tallied, 0, min(leastChunk<<min(last, 10), mostChunk)))
	}
	(*bucket)[last] = append((*bucket)[last], tallied{high, uint32(low), t.count})
	t.count++
}

// turns returns, for each key in the order added, 0 if it has no equal and otherwise its turn among its equals, from 1.
func (t *tally) turns() []uint32 {
	turns := make([]uint32, t.count)
	latest := map[tallied]uint32{}
	for i, bucket := range t.buckets {
		clear(latest)
		for _, chunk := range bucket {
			for _, key := range chunk {
				n := key.n
				key.n = 0
				if before, repeated := latest[key]; repeated {
					turns[before] = max(turns[before], 1)
					turns[n] = turns[before] + 1
				}
				latest[key] = n
			}
		}
		t.buckets[i] = nil
	}
	return turns
}

// A census counts different names by their hashes: the first in a set, and past that in 8 bytes a name added.
type census struct {
	seed  maphash.Seed
	first map[uint64]bool
	rest  [256][]uint64 // in parts, so that growing never copies much
}

func newCensus() *census { return &census{seed: maphash.MakeSeed(), first: map[uint64]bool{}} }

func (c *census) add(name string) {
	const cached = 1 << 16 // a larger set would be slower than sorting
	switch hash := maphash.String(c.seed, name); {
	case c.first[hash]:
	case len(c.first) < cached:
		c.first[hash] = true
	default:
		c.rest[byte(hash)] = append(c.rest[byte(hash)], hash)
	}
}

func (c *census) count() int {
	n := len(c.first)
	for _, part := range c.rest {
		slices.Sort(part)
		n += len(slices.Compact(part))
	}
	return n
}
