package store

import (
	"bytes"
	"iter"
)

// The largest key and value that a table holds. Callers refuse larger ones.
const (
	MaxKeyBytes   = 60_000
	MaxValueBytes = 32 << 20
)

// Changes are writes that a Table does not show yet; only the last to each key is kept.
// The zero value is empty.
type Changes struct {
	entries hashmap
	found   entry // by the last Get: its key is most often the next to be Put
}

// Put sets key's value, copying both. A nil value deletes the key.
func (c *Changes) Put(key, value []byte) {
	if e := c.found; e == nil || !bytes.Equal(e.key(), key) || !e.overwrite(value, e.size()) {
		c.found = nil
		c.entries.put(key, value)
	}
}

// Len is the count of changed keys.
func (c *Changes) Len() int { return c.entries.count }

// Bytes is about the memory that the changes fill.
func (c *Changes) Bytes() int { return c.entries.filling * pageBytes }

// Reset forgets the changes.
func (c *Changes) Reset() {
	c.found = nil
	c.entries.reset()
}

// All visits each changed key with its value, which is nil for a deletion.
func (c *Changes) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for e := range c.entries.all() {
			if !yield(e.key(), e.value()) {
				return
			}
		}
	}
}
