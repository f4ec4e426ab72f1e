package journal

import (
	"math/bits"
	"slices"
	"sort"
)

// A table is the index of some consecutive pages, in memory.
type table struct {
	first, last uint32 // pages
	ids         []item // a hash table with open addressing; 0 is a free slot
	idCount     int
	lists       []item // in the order of their pages

	probes []probe // of the page that is being added
	seen   uint64  // only so that the compiler keeps the loads of a prefetch
}

// slot is where the search for a probe begins.
func (t *table) slot(p probe) int { return int(p>>pageBits) & (len(t.ids) - 1) }

func (t *table) addID(p probe, page uint32) {
	const leastSlots = 64
	if t.idCount*3 >= len(t.ids)*2 {
		old := t.ids
		t.ids = make([]item, max(2*len(old), leastSlots))
		for _, i := range old {
			if i != 0 {
				t.insert(i)
			}
		}
	}
	t.insert(item(p) | item(page-t.first))
	t.idCount++
}

func (t *table) insert(i item) {
	slot := t.slot(probeOf(i))
	for t.ids[slot] != 0 && t.ids[slot] != i {
		slot = (slot + 1) & (len(t.ids) - 1)
	}
	t.ids[slot] = i
}

// index adds the entries from an offset on, of a page that is no older than the last.
func (t *table) index(number uint32, page Page, from int, hash hasher) {
	t.last, t.probes = number, t.probes[:0]
	for e := range page.entriesFrom(number, from) {
		keyHash := hash(e.Key)
		for _, id := range e.IDs {
			if len(id.Text) > 0 {
				t.probes = append(t.probes, hash.id(keyHash, id))
			}
		}
		for lists := e.Lists; lists != 0; lists &= lists - 1 {
			t.lists = append(t.lists, item(listProbe(keyHash, List(bits.TrailingZeros16(lists))))|item(number-t.first))
		}
	}
	t.prefetch(t.probes)
	for _, p := range t.probes {
		t.addID(p, number)
	}
}

// idPages appends the pages that may have the id.
func (t *table) idPages(pages []uint32, p probe) []uint32 {
	if t.idCount == 0 {
		return pages
	}
	for slot := t.slot(p); t.ids[slot] != 0; slot = (slot + 1) & (len(t.ids) - 1) {
		if probeOf(t.ids[slot]) == p {
			pages = append(pages, t.first+uint32(t.ids[slot]&pageMask))
		}
	}
	return pages
}

// A search asks for up to limit of the pages that may have a probe, beginning at a page and going one way.
type search struct {
	probe    probe
	from     uint32
	backward bool
	limit    int
}

// listPages appends the search's pages, as far as its limit allows.
func (t *table) listPages(pages []uint32, s search) []uint32 {
	page := func(at int) uint32 { return t.first + uint32(t.lists[at]&pageMask) }
	at, step := sort.Search(len(t.lists), func(at int) bool { return page(at) >= s.from }), 1
	if s.backward {
		at, step = sort.Search(len(t.lists), func(at int) bool { return page(at) > s.from })-1, -1
	}
	for ; at >= 0 && at < len(t.lists) && len(pages) < s.limit; at += step {
		if probeOf(t.lists[at]) == s.probe && (len(pages) == 0 || pages[len(pages)-1] != page(at)) {
			pages = append(pages, page(at))
		}
	}
	return pages
}

// items returns all that the table holds, in order.
func (t *table) items() []item {
	sorted := sortItems(t.ids, t.lists)
	if len(t.ids) > 0 && !slices.Contains(t.lists, 0) {
		return sorted[1:] // the free slots
	}
	return sorted
}
