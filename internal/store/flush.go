package store

import (
	"slices"
	"time"
)

const (
	// writeCost is about what one key costs to write, and replaysPerWrite how many records replay in that time.
	writeCost       = 4 * time.Microsecond
	replaysPerWrite = 10
	minFlushPeriod  = 3 * time.Second
	quietPeriod     = time.Second
)

// pressed reports whether the cache will soon have to evict, which it can do only with written entries.
// It lets many gather first, since Badger merges a long sorted run at less cost for each key.
func (t *Table) pressed() bool {
	share := max(t.store.evenShare(), t.size())
	return t.dirtyBytes > share/5 && (!t.cache.Load().whole || t.store.cacheFilled(0.875))
}

// due decides when the table is written. The disk only saves time after a crash, so under load
// it is written when that is cheap, or when the replay that it spares would cost as much.
func (t *Table) due() bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.checkpoint == nil {
		return false
	}
	const smallShareOfTime = 20
	age, keys := time.Since(t.flushed), len(t.dirty)
	worthIt := t.trailing >= keys*replaysPerWrite || age > time.Duration(keys)*writeCost*smallShareOfTime
	return t.pressed() || time.Since(t.applied) > quietPeriod || (age > minFlushPeriod && worthIt)
}

// Flush writes what the disk lacks.
func (t *Table) Flush() error {
	t.writing.Lock()
	defer t.writing.Unlock()
	return t.flush()
}

// flush writes the dirty values, then the checkpoint that was current when it began. A value
// may be newer than that checkpoint. That is safe: values are absolute, and a task replays from
// the checkpoint to the end before it uses any. The caller holds t.writing.
func (t *Table) flush() error {
	t.mu.Lock()
	if t.checkpoint == nil {
		t.mu.Unlock()
		return nil
	}
	c := t.cache.Load()
	refs, checkpoint, pages := t.dirty, t.checkpoint, slices.Clone(c.pages)
	for _, r := range refs {
		c.at(r)[dirtyAt] = 0
	}
	t.flushing, t.freshFlushing = len(refs), t.fresh
	t.unwritten, t.checkpoint, t.trailing = unwritten{}, nil, 0
	t.mu.Unlock()

	if err := t.writePages(); err != nil {
		return err
	}
	// Badger takes keys in order a quarter faster. Keys never change, so this needs no lock.
	sortByKey(pages, refs)
	for len(refs) > 0 {
		var writes []write
		writes, refs = t.copyOut(refs)
		if err := t.write(writes); err != nil {
			return err
		}
	}
	encoded, err := checkpoint.MarshalBinary()
	if err == nil {
		err = t.write([]write{{checkpointKey(t.task), encoded}})
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.flushing, t.freshFlushing, t.flushed = 0, nil, time.Now()
	return err
}

// write stores values together with the new sum of the task's checksums, which leaves out the unchecked ones.
func (t *Table) write(checked []write, unchecked ...write) error {
	disk := t.store.disk
	return disk.change(func() error {
		sum, err := t.checksums.note(checked...)
		if err != nil {
			return err
		}
		return disk.commit(append(append(checked, unchecked...), sumWrite(t.task, sum), formatWrite))
	})
}

// copyOut copies as many entries as one Badger transaction holds.
func (t *Table) copyOut(refs []ref) (writes []write, rest []ref) {
	const maxWrites, maxBytes = 6000, 512 << 10
	t.mu.RLock()
	defer t.mu.RUnlock()
	writes = make([]write, 0, min(len(refs), maxWrites)+3) // with the sum, the format and the serial
	buffer := make([]byte, 0, 40*cap(writes))
	for ; len(refs) > 0 && len(writes) < maxWrites && len(buffer) < maxBytes; refs = refs[1:] {
		e := t.cache.Load().at(refs[0])
		if e.is(moved) {
			continue // its successor is in this flush, or lies after the checkpoint
		}
		start := len(buffer)
		buffer = dataKey(buffer, t.task, e.key())
		w := write{key: buffer[start:]}
		if value := e.value(); value != nil {
			start = len(buffer)
			buffer = append(buffer, value...)
			w.value = buffer[start:]
		}
		writes = append(writes, w)
	}
	return writes, refs
}
