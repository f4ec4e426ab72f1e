package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"sync"
)

// A page is a large value that passes the cache by. A task's pages have keys of their own, beside its other keys.
//
// On disk a page is two entries: its bytes, which Badger keeps in its value log, and a label with their
// checksum. Only the label is among the task's checksums, so opening a table reads no page.

const (
	// The store starts to write at the first size, and makes PutPage wait at the second.
	ripePageBytes = 2 << 20
	maxPageBytes  = 8 << 20
	// pagesAtOnce is how many pages go in one Badger transaction, at most.
	pagesAtOnce = 500
)

// pageQueue holds the pages that the disk lacks.
type pageQueue struct {
	writing sync.Mutex // held while pages go to disk

	mu     sync.RWMutex // held through a read of the disk too, so that no write of that page begins meanwhile
	queue  []*write     // in the order of the calls
	latest map[string]*write
}

// weight is about the memory that a queued page takes.
func (w *write) weight() int64 { return int64(len(w.key) + len(w.value) + 100) }

// labelOf returns a page's label, or nil for no page.
func labelOf(page []byte) []byte {
	if page == nil {
		return nil
	}
	return binary.BigEndian.AppendUint32(nil, checksumOf(nil, page))
}

// PutPage sets a page, or deletes it if value is nil. The caller must not change the value afterwards.
// Reads see it at once. Pages reach the disk in the order of the calls, and before any checkpoint that is given later.
// When the disk has fallen behind, PutPage waits for it. Any goroutine may call it.
func (t *Table) PutPage(key, value []byte) error {
	page := &write{bytes.Clone(key), value}
	t.pages.mu.Lock()
	if t.released() {
		t.pages.mu.Unlock()
		return ErrReleased
	}
	if t.pages.latest == nil {
		t.pages.latest = map[string]*write{}
	}
	t.pages.queue, t.pages.latest[string(key)] = append(t.pages.queue, page), page
	unwritten := t.store.queuedPageBytes.Add(page.weight())
	t.pages.mu.Unlock()
	if unwritten > ripePageBytes {
		t.store.wake()
	}
	if unwritten > maxPageBytes {
		return t.writePages()
	}
	return nil
}

// ReadPage appends a page to dst. It returns nil if there is none. Any goroutine may call it.
func (t *Table) ReadPage(dst, key []byte) ([]byte, error) {
	t.pages.mu.RLock()
	defer t.pages.mu.RUnlock()
	if t.released() {
		return nil, ErrReleased
	}
	var page []byte
	var err error
	if queued := t.pages.latest[string(key)]; queued != nil {
		page = queued.value
	} else {
		page, err = t.readPageFromDisk(dst[len(dst):], key) // in place, if dst has room
	}
	if page == nil || err != nil {
		return nil, t.store.disk.fail(err)
	}
	if dst == nil {
		dst = []byte{} // an empty page is not a missing one
	}
	return append(dst, page...), nil
}

func (t *Table) readPageFromDisk(buffer, key []byte) ([]byte, error) {
	labelKey := taskKey(nil, labelSpace, t.task, key)
	want, err := t.checksums.get(labelKey)
	if want == absent || err != nil {
		return nil, err
	}
	page, err := t.store.disk.getInto(buffer, taskKey(nil, pageSpace, t.task, key))
	if err == nil && checksumOf(labelKey, labelOf(page)) != want {
		return nil, errNotAsWritten
	}
	return page, err
}

// PageKeys visits, in order, the keys of the pages that begin with prefix and are not below from, while visit
// returns true. It reads no page. visit may keep the key, and may put pages. Any goroutine may call it.
func (t *Table) PageKeys(prefix, from []byte, visit func(key []byte) bool) error {
	const keysAtOnce = 1000
	for next := max(string(prefix), string(from)); ; {
		keys, err := t.firstPageKeys(prefix, []byte(next), keysAtOnce)
		if err != nil {
			return err
		}
		for _, key := range keys {
			next = string(key) + "\x00"
			if !visit(key) {
				return nil
			}
		}
		if len(keys) < keysAtOnce {
			return nil
		}
	}
}

func (t *Table) firstPageKeys(prefix, from []byte, limit int) (keys [][]byte, err error) {
	t.pages.mu.RLock()
	defer t.pages.mu.RUnlock()
	if t.released() {
		return nil, ErrReleased
	}
	err = t.store.disk.scan(taskKey(nil, labelSpace, t.task, prefix), taskKey(nil, labelSpace, t.task, from), func(labelKey, label []byte) error {
		key := labelKey[dataKeyOverhead:]
		if t.pages.latest[string(key)] != nil {
			return nil
		}
		if want, err := t.checksums.get(labelKey); err != nil || want != checksumOf(labelKey, label) {
			return cmp.Or(err, errNotAsWritten)
		}
		keys = append(keys, bytes.Clone(key))
		if len(keys) == limit {
			return errEnough
		}
		return nil
	})
	for _, page := range t.pages.latest {
		if page.value != nil && bytes.HasPrefix(page.key, prefix) && bytes.Compare(page.key, from) >= 0 {
			keys = append(keys, bytes.Clone(page.key))
		}
	}
	slices.SortFunc(keys, bytes.Compare)
	return keys[:min(len(keys), limit)], t.store.disk.fail(err)
}

// writePages writes the pages that are queued now.
func (t *Table) writePages() error {
	t.pages.writing.Lock()
	defer t.pages.writing.Unlock()
	t.pages.mu.RLock()
	queued := t.pages.queue
	t.pages.mu.RUnlock()
	for batch := range slices.Chunk(queued, pagesAtOnce) {
		labels, pages := make([]write, len(batch)), make([]write, len(batch))
		for i, page := range batch {
			labels[i] = write{taskKey(nil, labelSpace, t.task, page.key), labelOf(page.value)}
			pages[i] = write{taskKey(nil, pageSpace, t.task, page.key), page.value}
		}
		if err := t.write(labels, pages...); err != nil {
			return err
		}
		t.pages.mu.Lock()
		t.dequeuePages(len(batch))
		t.pages.mu.Unlock()
	}
	return nil
}

// dequeuePages forgets the first pages of the queue. The caller holds both of the queue's locks.
func (t *Table) dequeuePages(count int) {
	for _, page := range t.pages.queue[:count] {
		t.store.queuedPageBytes.Add(-page.weight())
		if t.pages.latest[string(page.key)] == page {
			delete(t.pages.latest, string(page.key))
		}
	}
	t.pages.queue = slices.Clone(t.pages.queue[count:]) // so that the written ones can be collected
}
