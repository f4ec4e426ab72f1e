package store

const prefetchKeys = 64

// A Prefetch is keys that are about to be looked up. One lookup after another waits for memory twice
// each; a tight loop over many keys lets the processor wait for all at once. It changes no result.
type Prefetch struct {
	hashes [prefetchKeys]uint32
	count  int
	seen   uint64 // only so that the compiler keeps the loads
}

// Add notes a key, unless the prefetch is full.
func (p *Prefetch) Add(key []byte) {
	if !p.Full() {
		p.hashes[p.count] = hashOf(key)
		p.count++
	}
}

// Full reports whether it is time to call Table.Prefetch.
func (p *Prefetch) Full() bool { return p.count == prefetchKeys }

// Prefetch brings what Get will read for the keys into the processor's cache, and empties the prefetch.
func (t *Table) Prefetch(changes *Changes, p *Prefetch) {
	p.touch(&changes.entries)
	p.touch(&t.cache.Load().hashmap)
	p.count = 0
}

// touch reads the keys' slots, then their entries. It keeps the keys that the map lacks.
func (p *Prefetch) touch(m *hashmap) {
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
