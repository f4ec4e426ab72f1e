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
	buckets [1 << bucketBits][][]tallied
	count   uint32
}

const bucketBits = 10

type tallied struct {
	high uint64
	low  uint32
	n    uint32
}

var seed, secondSeed = maphash.MakeSeed(), maphash.MakeSeed()

func hash(key []byte) uint64 { return maphash.Bytes(seed, key) }

// add returns the key's hash.
func (t *tally) add(key []byte) uint64 {
	const leastChunk, mostChunk = 4, 512
	high, low := hash(key), maphash.Bytes(secondSeed, key)
	bucket := &t.buckets[low>>(64-bucketBits)]
	last := len(*bucket) - 1
	if last < 0 || len((*bucket)[last]) == cap((*bucket)[last]) {
		last++
		*bucket = append(*bucket, make([]tallied, 0, min(leastChunk<<min(last, 10), mostChunk)))
	}
	(*bucket)[last] = append((*bucket)[last], tallied{high, uint32(low), t.count})
	t.count++
	return high
}

// turns returns, for each key in the order added, 0 if it has no equal and otherwise its turn among its equals, from 1.
// mirrored is nil, or has a value for each key. The values of equal keys are put in reverse order.
func (t *tally) turns(mirrored []uint32) []uint32 {
	turns := make([]uint32, t.count)
	var keys []tallied
	firsts, equals := map[tallied]uint32{}, map[tallied][]uint32{}
	for i, bucket := range t.buckets {
		clear(firsts)
		clear(equals)
		keys = keys[:0]
		for _, chunk := range bucket {
			keys = append(keys, chunk...)
		}
		for _, key := range keys {
			n := key.n
			key.n = 0
			if first, repeated := firsts[key]; !repeated {
				firsts[key] = n
			} else if equals[key] == nil {
				equals[key] = []uint32{first, n}
			} else {
				equals[key] = append(equals[key], n)
			}
		}
		for _, group := range equals {
			for turn, n := range group {
				turns[n] = uint32(turn + 1)
				if other := group[len(group)-1-turn]; mirrored != nil && n < other {
					mirrored[n], mirrored[other] = mirrored[other], mirrored[n]
				}
			}
		}
		t.buckets[i] = nil
	}
	return turns
}

// A census counts different names by their hashes: the first in a set, and past that in 8 bytes a name added.
type census struct {
	first map[uint64]bool
	rest  [256][]uint64 // in parts, so that growing never copies much
}

func newCensus() *census { return &census{first: map[uint64]bool{}} }

func (c *census) add(name []byte) {
	const cached = 1 << 16 // a larger set would be slower than sorting
	switch hash := hash(name); {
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
