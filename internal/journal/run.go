package journal

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sort"

	"bankbalance/internal/store"
)

// A run is the index of some consecutive pages, on disk: its items in order, cut into blocks. It never changes.
type run struct {
	ID    uint32 `json:"id"`
	First uint32 `json:"first"` // pages
	Last  uint32 `json:"last"`
	Items int    `json:"items"`
	IDs   int    `json:"ids"`
	// Cleaned is a page below which the run has no items of deleted pages.
	Cleaned uint32 `json:"cleaned,omitzero"`

	fences []item // each block's first item
	filter filter
}

const blockItems = 512

// The first byte of a key in the store says what it holds. Numbers follow in four bytes each.
const (
	manifestSpace = 'm'
	pageSpace     = 'p' // the page
	runSpace      = 'r' // the run, then the block
)

// A run's fences and filter are stored as further blocks, from this number on.
const summaryBlocks = 1 << 31

func storeKey(space byte, numbers ...uint32) []byte {
	key := append(make([]byte, 0, 9), space)
	for _, n := range numbers {
		key = binary.BigEndian.AppendUint32(key, n)
	}
	return key
}

func missing(what string) error {
	return fmt.Errorf("%w: %s of the journal is missing", store.ErrDamaged, what)
}

// A block is items, or words of a summary, in eight bytes each.
type block []byte

func (b block) len() int      { return len(b) / 8 }
func (b block) at(i int) item { return binary.LittleEndian.Uint64(b[8*i:]) }

func (r *run) readBlock(disk Disk, buffer block, n int) (block, error) {
	b, err := disk.ReadPage(buffer[:0], storeKey(runSpace, r.ID, uint32(n)))
	if err == nil && len(b) == 0 {
		err = missing("a part of the index")
	}
	return b, err
}

// pages appends the search's pages, as far as its limit allows. buffer is scratch memory.
func (r *run) pages(disk Disk, buffer *block, pages []uint32, s search) (_ []uint32, err error) {
	if (s.backward && s.from < r.First) || (!s.backward && s.from > r.Last) {
		return pages, nil
	}
	// The search begins at the last item below its edge if it goes backward, and else at the one after that.
	edge, step := item(s.probe)|item(min(max(s.from, r.First), r.Last)-r.First), 1
	below := func(i item) bool { return i < edge }
	if s.backward {
		below, step = func(i item) bool { return i <= edge }, -1
	}
	n := max(sort.Search(len(r.fences), func(n int) bool { return !below(r.fences[n]) })-1, 0)
	for ; n >= 0 && n < len(r.fences) && probeOf(r.fences[n]) <= s.probe; n += step {
		if *buffer, err = r.readBlock(disk, *buffer, n); err != nil {
			return nil, err
		}
		b := *buffer
		at := sort.Search(b.len(), func(at int) bool { return !below(b.at(at)) }) + min(step, 0)
		for ; at >= 0 && at < b.len(); at += step {
			if probeOf(b.at(at)) != s.probe || len(pages) == s.limit {
				return pages, nil
			}
			pages = append(pages, r.First+uint32(b.at(at)&pageMask))
		}
	}
	return pages, nil
}

// A runWriter takes a run's items in order.
type runWriter struct {
	disk  Disk
	run   *run
	block block
	err   error // the first failure
}

func (w *runWriter) add(i item) {
	r := w.run
	if len(w.block) == 0 {
		r.fences, w.block = append(r.fences, i), make(block, 0, blockItems*8)
	}
	if i&idBit != 0 {
		r.filter.add(probeOf(i))
		r.IDs++
	}
	r.Items++
	w.block = binary.LittleEndian.AppendUint64(w.block, i)
	if w.block.len() == blockItems {
		w.put(len(r.fences) - 1)
	}
}

func (w *runWriter) put(n int) {
	if w.err == nil {
		w.err = w.disk.PutPage(storeKey(runSpace, w.run.ID, uint32(n)), w.block)
	}
	w.block = nil
}

// finish writes the last block, and the summary: the filter's length, the filter and the fences.
func (w *runWriter) finish() error {
	r := w.run
	if len(w.block) > 0 {
		w.put(len(r.fences) - 1)
	}
	n := summaryBlocks
	for _, words := range [][]uint64{{uint64(len(r.filter))}, r.filter, r.fences} {
		for part := range slices.Chunk(words, summaryBlockWords) {
			w.block, _ = binary.Append(nil, binary.LittleEndian, part) // it fails only on other types
			w.put(n)
			n++
		}
	}
	return w.err
}

const summaryBlockWords = 8 << 10

// load reads the summary.
func (r *run) load(disk Disk) error {
	var b block
	n := summaryBlocks
	fill := func(words []uint64) (err error) {
		for part := range slices.Chunk(words, summaryBlockWords) {
			if b, err = r.readBlock(disk, b, n); err != nil {
				return err
			}
			if _, err := binary.Decode(b, binary.LittleEndian, part); err != nil {
				return missing("a part of the index")
			}
			n++
		}
		return nil
	}
	var filterWords [1]uint64
	if err := fill(filterWords[:]); err != nil {
		return err
	}
	r.filter, r.fences = make(filter, filterWords[0]), make([]item, (r.Items+blockItems-1)/blockItems)
	if err := fill(r.filter); err != nil {
		return err
	}
	return fill(r.fences)
}

// A runReader gives a run's items in order, with their pages counted from another first one.
type runReader struct {
	disk    Disk
	run     *run
	shift   item
	block   block
	n, at   int // the next block, and the next item in this one
	current item
}

// advance moves to the next item, and reports whether there is one.
func (r *runReader) advance() (more bool, err error) {
	if r.at == r.block.len() {
		if r.n == len(r.run.fences) {
			return false, nil
		}
		if r.block, err = r.run.readBlock(r.disk, r.block, r.n); err != nil {
			return false, err
		}
		r.n, r.at = r.n+1, 0
	}
	r.current = r.block.at(r.at) + r.shift
	r.at++
	return true, nil
}
