package journal

import (
	"math/bits"
	"slices"
)

// An item of the index says that a page has an entry for a probe: the probe in the high 40 bits, and in the
// low 24 how far the page lies after the first of its table or run.
type item = uint64

// A probe is the hash of an id with its key, or of a list with its key, in an item's high bits. An id's has the top bit set.
type probe uint64

const (
	pageBits = 24
	pageMask = 1<<pageBits - 1
	idBit    = 1 << 63
)

func probeOf(i item) probe { return probe(i &^ pageMask) }

// A hasher makes probes. Its function must give the same in every build, since the index is stored.
type hasher func([]byte) uint64

func (h hasher) id(keyHash uint64, id ID) probe {
	return probe(mix(keyHash^bits.RotateLeft64(h(id.Text), 32)+uint64(id.Space))&^pageMask | idBit)
}

func listProbe(keyHash uint64, list List) probe {
	return probe(mix(keyHash+uint64(list)) &^ (pageMask | idBit))
}

// mix spreads every bit over the high ones.
func mix(n uint64) uint64 {
	const golden = 0x9e3779b97f4a7c15
	n *= golden
	return (n ^ n>>32) * golden
}

// sortItems returns the items in order, each once. Their high bits are evenly spread, so it deals them into small piles first.
func sortItems(parts ...[]item) []item {
	const pileBits = 16
	ends := make([]int32, 1<<pileBits+1)
	for _, part := range parts {
		for _, i := range part {
			ends[i>>(64-pileBits)+1]++
		}
	}
	for pile := range 1 << pileBits {
		ends[pile+1] += ends[pile]
	}
	sorted := make([]item, ends[1<<pileBits])
	for _, part := range parts {
		for _, i := range part {
			end := &ends[i>>(64-pileBits)]
			sorted[*end] = i
			*end++
		}
	}
	var start int32
	for _, end := range ends[:1<<pileBits] {
		slices.Sort(sorted[start:end])
		start = end
	}
	return slices.Compact(sorted)
}

// A filter says of most ids that a run does not have them, without a look at the disk. It is a Bloom filter with
// 12 bits for each id, all of one id in one 32-byte block.
type filter []uint64

const blockWords = 4

func newFilter(ids int) filter { return make(filter, (ids*12/(blockWords*64)+1)*blockWords) }

func (f filter) place(p probe) (block *[blockWords]uint64, picks uint64) {
	at, _ := bits.Mul64(uint64(p)<<1, uint64(len(f)/blockWords))
	return (*[blockWords]uint64)(f[at*blockWords:]), mix(uint64(p) >> pageBits)
}

// twoBits is the part of a block's word that an id sets.
func twoBits(picks uint64, word int) uint64 {
	picks >>= 16 + 12*word
	return 1<<(picks&63) | 1<<(picks>>6&63)
}

func (f filter) add(p probe) {
	block, picks := f.place(p)
	for word := range block {
		block[word] |= twoBits(picks, word)
	}
}

// missing is 0 if the run may have the id.
func (f filter) missing(p probe) (lacking uint64) {
	block, picks := f.place(p)
	for word := range block {
		lacking |= twoBits(picks, word) &^ block[word]
	}
	return lacking
}
