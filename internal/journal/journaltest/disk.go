// Package journaltest serves tests of what uses a journal.
package journaltest

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// A Disk is a journal.Disk in memory. It remembers the order of its writes, so that a crash can lose the last of them.
type Disk struct {
	mu     sync.Mutex
	Values map[string][]byte
	Writes [][2][]byte
}

// NewDisk returns an empty one.
func NewDisk() *Disk { return &Disk{Values: map[string][]byte{}} }

// PutPage implements journal.Disk.
func (d *Disk) PutPage(key, value []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.Writes = append(d.Writes, [2][]byte{key, value})
	d.Values[string(key)] = value
	if value == nil {
		delete(d.Values, string(key))
	}
	return nil
}

// ReadPage implements journal.Disk.
func (d *Disk) ReadPage(dst, key []byte) ([]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return append(dst, d.Values[string(key)]...), nil
}

// PageKeys implements journal.Disk.
func (d *Disk) PageKeys(prefix, from []byte, visit func([]byte) bool) error {
	d.mu.Lock()
	keys := slices.Sorted(maps.Keys(d.Values))
	d.mu.Unlock()
	for _, key := range keys {
		if strings.HasPrefix(key, string(prefix)) && key >= string(from) && !visit([]byte(key)) {
			break
		}
	}
	return nil
}

// FirstWrites returns a disk that has got only so many of the writes.
func (d *Disk) FirstWrites(n int) *Disk {
	left := NewDisk()
	for _, w := range d.Writes[:n] {
		_ = left.PutPage(w[0], w[1])
	}
	return left
}
