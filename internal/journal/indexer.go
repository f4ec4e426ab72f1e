package journal

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// Runs of like size are merged four at a time, so a look-up asks a dozen filters at most, and an item is written again a few times only.
// Those of the top size, which holds 256 tables, stay as they are: one merge never takes long.
const mergeWidth, topSize = 4, 4

// startIndexing starts the journal's goroutine if there is work for it. The caller holds j.mu.
func (j *Journal) startIndexing() {
	if !j.indexing && j.nextWork() != nil {
		j.indexing = true
		go j.keepIndexing()
	}
}

func (j *Journal) keepIndexing() {
	j.mu.Lock()
	defer j.mu.Unlock()
	for work := j.nextWork(); work != nil; work = j.nextWork() {
		j.mu.Unlock()
		err := work()
		j.mu.Lock()
		if j.failure == nil {
			j.failure = err
		}
		j.progress.Broadcast()
	}
	j.indexing = false
	j.progress.Broadcast()
}

// nextWork returns what the index needs most, or nil. The caller holds j.mu.
func (j *Journal) nextWork() func() error {
	if j.failure != nil {
		return nil
	}
	runs := j.manifest.Runs
	for i, r := range runs {
		group := runs[i:min(i+mergeWidth, len(runs))]
		if j.mergeable(group) {
			return func() error { return j.merge(group) }
		}
		// Once half of a run's pages may be gone, it is written again without their items.
		if from := max(r.First, r.Cleaned); from <= r.Last && j.deleted > from+(r.Last-from)/2 {
			return func() error { return j.merge(group[:1]) }
		}
	}
	if len(j.full) > 0 {
		oldest := j.full[0]
		return func() error { return j.writeTable(oldest) }
	}
	return nil
}

func (j *Journal) mergeable(group []*run) bool {
	size := func(r *run) int { return max(bits.Len(uint(r.Items/j.tableIDs))-1, 0) / 2 }
	first, last := group[0], group[len(group)-1]
	return len(group) == mergeWidth && size(first) < topSize && last.Last-first.First <= pageMask &&
		!slices.ContainsFunc(group, func(r *run) bool { return size(r) != size(first) })
}

// newRun returns the writer of a run with up to so many ids.
func (j *Journal) newRun(first, last uint32, ids int) *runWriter {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.manifest.NextRun++
	return &runWriter{disk: j.disk, run: &run{ID: j.manifest.NextRun, First: first, Last: last, filter: newFilter(ids)}}
}

func (j *Journal) writeTable(t *table) error {
	w := j.newRun(t.first, t.last, t.idCount)
	for _, i := range t.items() {
		w.add(i)
	}
	if err := w.finish(); err != nil {
		return err
	}
	return j.change(func(m *manifest) { m.Runs, j.full = append(slices.Clip(m.Runs), w.run), slices.Delete(j.full, 0, 1) })
}

// merge puts one run in the place of consecutive ones, and leaves out the items of deleted pages.
func (j *Journal) merge(group []*run) error {
	first, last, ids := group[0].First, group[len(group)-1].Last, 0
	for _, r := range group {
		ids += r.IDs
	}
	j.mu.RLock()
	deleted := j.deleted
	j.mu.RUnlock()
	kept, err := j.keptPages(first, last, deleted)
	if err != nil {
		return err
	}
	w := j.newRun(first, last, ids)
	w.run.Cleaned = deleted
	if err := j.copyItems(w, group, kept); err != nil {
		return err
	}
	err = j.change(func(m *manifest) {
		at := slices.Index(m.Runs, group[0])
		var merged []*run
		if w.run.Items > 0 {
			merged = append(merged, w.run)
		}
		m.Runs = slices.Concat(m.Runs[:at], merged, m.Runs[at+len(group):])
	})
	if err != nil {
		return err
	}
	return j.deleteUnnamedRuns()
}

// keptPages says, for each page from first on that lies below deleted, whether it is still there.
func (j *Journal) keptPages(first, last, deleted uint32) ([]bool, error) {
	if deleted <= first {
		return nil, nil
	}
	kept := make([]bool, min(deleted-1, last)-first+1)
	numbers, err := j.pagesFrom(first, min(deleted-1, last))
	for _, number := range numbers {
		kept[number-first] = true
	}
	return kept, err
}

func (j *Journal) copyItems(w *runWriter, group []*run, kept []bool) error {
	var readers []*runReader
	for _, r := range group {
		reader := &runReader{disk: j.disk, run: r, shift: item(r.First - w.run.First)}
		if more, err := reader.advance(); err != nil {
			return err
		} else if more {
			readers = append(readers, reader)
		}
	}
	for copied := 1; len(readers) > 0 && w.err == nil; copied++ {
		lowest := 0
		for i, r := range readers {
			if r.current < readers[lowest].current {
				lowest = i
			}
		}
		i := readers[lowest].current
		if page := i & pageMask; page >= item(len(kept)) || kept[page] {
			w.add(i)
		}
		if more, err := readers[lowest].advance(); err != nil {
			return err
		} else if !more {
			readers = slices.Delete(readers, lowest, lowest+1)
		}
		if copied%(1<<16) == 0 && j.stopped() {
			return errClosed
		}
	}
	return w.finish()
}

func (j *Journal) stopped() bool {
	j.mu.RLock()
	defer j.mu.RUnlock()
	return j.failure != nil
}

// deleteUnnamedRuns deletes the runs that have been merged, and what a crash has left of one.
func (j *Journal) deleteUnnamedRuns() error {
	j.mu.RLock()
	named := j.manifest.Runs
	j.mu.RUnlock()
	for from := uint32(0); ; {
		var keys [][]byte
		found, id := false, from
		err := j.disk.PageKeys(storeKey(runSpace), storeKey(runSpace, from), func(key []byte) bool {
			if !found {
				found, id = true, binary.BigEndian.Uint32(key[1:])
			}
			unnamed := binary.BigEndian.Uint32(key[1:]) == id && !slices.ContainsFunc(named, func(r *run) bool { return r.ID == id })
			if unnamed {
				keys = append(keys, slices.Clone(key))
			}
			return unnamed
		})
		for i := 0; i < len(keys) && err == nil; i++ {
			err = j.disk.PutPage(keys[i], nil)
		}
		if err != nil || !found {
			return err
		}
		from = id + 1
	}
}
