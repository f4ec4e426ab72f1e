package store

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// A sortable is an entry with seven bytes of its key, and in an eighth how many of them there are.
type sortable struct {
	word uint64
	ref  ref
}

// sortByKey sorts by a word of the keys at a time. Comparing whole keys would wait for memory at each step.
func sortByKey(pages [][]byte, refs []ref) {
	items := make([]sortable, len(refs))
	for i, r := range refs {
		items[i].ref = r
	}
	sortFrom(pages, items, 0)
	for i, item := range items {
		refs[i] = item.ref
	}
}

// sortFrom sorts entries whose keys agree in their first depth bytes.
func sortFrom(pages [][]byte, items []sortable, depth int) {
	const step = 7
	for i, item := range items {
		var word [step + 1]byte
		word[step] = byte(copy(word[:step], entryAt(pages, item.ref).key()[depth:]))
		items[i].word = binary.BigEndian.Uint64(word[:])
	}
	slices.SortFunc(items, func(a, b sortable) int { return cmp.Compare(a.word, b.word) })
	for len(items) > 0 {
		equal := 1
		for equal < len(items) && items[equal].word == items[0].word {
			equal++
		}
		if equal > 1 && byte(items[0].word) == step {
			sortFrom(pages, items[:equal], depth+step)
		}
		items = items[equal:]
	}
}
