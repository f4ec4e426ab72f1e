package store

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSortByKeyAgreesWithComparingWholeKeys(t *testing.T) {
	var (
		m    hashmap
		refs []ref
		want [][]byte
	)
	random := rand.New(rand.NewPCG(1, 0))
	for range 5000 { // with repeats, zero bytes, and keys that begin others
		key := make([]byte, random.IntN(30))
		for i := range key {
			key[i] = "\x00\x00\x00\x00\x00\x00\x07\xff"[random.IntN(8)]
		}
		r, _, _ := m.put(key, []byte{})
		refs, want = append(refs, r), append(want, key)
	}
	sortByKey(m.pages, refs)
	slices.SortFunc(want, bytes.Compare)
	for i, r := range refs {
		if got := m.at(r).key(); !bytes.Equal(got, want[i]) {
			t.Fatalf("key %d is %q, want %q", i, got, want[i])
		}
	}
}
