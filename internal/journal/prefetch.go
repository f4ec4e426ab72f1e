package journal

// An id's slot in a table is far from the last one's, so each look-up waits for memory. A tight loop
// over many lets the processor wait for all at once. Prefetching changes no result.

// Expect notes an id that Find is about to be asked for.
func (w *Writer) Expect(key []byte, id ID) {
	w.expected = append(w.expected, w.journal.hash.id(w.journal.hash(key), id))
}

// Prefetch brings what Find will read for the expected ids into the processor's cache.
func (w *Writer) Prefetch() {
	if len(w.expected) == 0 {
		return
	}
	j := w.journal
	j.mu.RLock()
	defer j.mu.RUnlock()
	w.ids.prefetch(w.expected)
	j.table.prefetch(w.expected)
	for _, r := range j.manifest.Runs {
		for _, p := range w.expected {
			block, _ := r.filter.place(p)
			w.ids.seen += block[0]
		}
	}
	w.expected = w.expected[:0]
}

func (t *table) prefetch(probes []probe) {
	if len(t.ids) == 0 {
		return
	}
	for _, p := range probes {
		t.seen += t.ids[t.slot(p)]
	}
}
