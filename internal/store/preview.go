package store

const previewKeys = 64

// A Preview is keys that are about to be looked up. One lookup after another waits for memory twice
// each; a tight loop over many keys lets the processor wait for all at once. It changes no result.
type Preview struct {
	hashes [previewKeys]uint32
	count  int
	seen   uint64 // only so that the compiler keeps the loads
}

// Add notes a key, unless the preview is full.
func (p *Preview) Add(key []byte) {
	if !p.Full() {
		p.hashes[p.count] = hashOf(key)
		p.count++
	}
}

// Full reports whether it is time to Warm.
func (p *Preview) Full() bool { return p.count == previewKeys }

// Warm brings what Get will read for the previewed keys into the processor's cache, and empties the preview.
func (t *Table) Warm(changes *Changes, p *Preview) {
	p.touch(&changes.entries)
	p.touch(&t.cache)
	p.count = 0
}

// touch reads the keys' slots, then their entries. It keeps the keys that the map lacks.
func (p *Preview) touch(m *hashmap) {
	if m.count == 0 {
		return
	}
	hashes, mask, seen := p.hashes[:p.count], len(m.slots)-1, p.seen
	for _, hash := range hashes {
		seen += m.slots[int(hash)&mask]
	}
	p.count = 0
	for _, hash := range hashes {
		i := int(hash) & mask
		for m.slots[i] != 0 && uint32(m.slots[i]>>32) != hash {
			i = (i + 1) & mask
		}
		if m.slots[i] == 0 {
			p.hashes[p.count] = hash
			p.count++
		} else {
			seen += uint64(m.at(ref(m.slots[i]))[flagsAt])
		}
	}
	p.seen = seen
}
