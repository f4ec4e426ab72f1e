package journal

import (
	"encoding/binary"
	"encoding/json/v2"
	"errors"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"
)

// A Disk holds one task's pages and index, as a *store.Table does. Writes reach it in their order.
type Disk interface {
	PutPage(key, value []byte) error
	ReadPage(dst, key []byte) ([]byte, error)
	PageKeys(prefix, from []byte, visit func(key []byte) bool) error
}

// A Journal is one task's committed pages, with their index. One goroutine at a time owns it, and calls Apply and Close; any may read.
// A goroutine of its own moves the index to disk while there is such work.
type Journal struct {
	disk     Disk
	hash     hasher
	tableIDs int // the size at which a table is full

	mu       sync.RWMutex
	tail     uint32 // the last page
	tailPage Page   // nil while there is none
	table    *table
	full     []*table // on their way to disk, the oldest first
	manifest manifest
	deleted  uint32     // the page after the last that was deleted since Open
	failure  error      // why the index has stopped going to disk
	indexing bool       // the goroutine runs
	progress *sync.Cond // signals a change of full, failure or indexing

	saving sync.Mutex // keeps manifests in their order
}

// The manifest is what the disk has of the index. A run counts once a manifest names it.
type manifest struct {
	Runs    []*run `json:"runs"` // the oldest first
	NextRun uint32 `json:"next_run"`
	// Swept is a page from which on none has been deleted.
	Swept uint32 `json:"swept,omitzero"`
}

var errClosed = errors.New("the journal is closed")

// Open loads a task's journal. The tables of all the job's tasks together hold about a million ids.
func Open(disk Disk, tasks int) (*Journal, error) {
	const allIDs, leastIDs, mostIDs = 1_360_000, 10_000, 340_000 // the most fill 2^19 slots
	return open(disk, xxhash.Sum64, min(max(allIDs/tasks, leastIDs), mostIDs))
}

func open(disk Disk, hash hasher, tableIDs int) (*Journal, error) {
	j := &Journal{disk: disk, hash: hash, tableIDs: tableIDs, table: &table{}}
	j.progress = sync.NewCond(&j.mu)
	if err := j.load(); err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

func (j *Journal) load() error {
	text, err := j.disk.ReadPage(nil, storeKey(manifestSpace))
	if err != nil {
		return err
	}
	if len(text) > 0 && json.Unmarshal(text, &j.manifest) != nil {
		return missing("the manifest")
	}
	for _, r := range j.manifest.Runs {
		if err := r.load(j.disk); err != nil {
			return err
		}
		j.table.first = r.Last + 1
	}
	if err := j.deleteUnnamedRuns(); err != nil {
		return err
	}
	numbers, err := j.pagesFrom(j.table.first, End.Page())
	for i := 0; i < len(numbers) && err == nil; i++ {
		var page Page
		if page, err = j.read(nil, numbers[i]); len(page) > 0 {
			err = j.index(numbers[i], page)
		}
	}
	return err
}

// pagesFrom lists the pages that the disk has, from the first up to the last.
func (j *Journal) pagesFrom(first, last uint32) (numbers []uint32, err error) {
	err = j.disk.PageKeys(storeKey(pageSpace), storeKey(pageSpace, first), func(key []byte) bool {
		number := binary.BigEndian.Uint32(key[1:])
		if number <= last {
			numbers = append(numbers, number)
		}
		return number < last
	})
	return numbers, err
}

// Close waits for the journal's goroutine to stop. What that has not written, the next Open indexes again.
func (j *Journal) Close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.failure == nil {
		j.failure = errClosed
	}
	for j.indexing {
		j.progress.Wait()
	}
}

// Apply takes a committed page, whose memory it keeps, or deletes the page if it is nil. Pages come in their order, the last perhaps
// several times as it grows. What the disk has already, as in a replay after a crash, is passed over.
func (j *Journal) Apply(number uint32, page Page) error {
	if page == nil {
		return j.delete(number)
	}
	if j.tailPage != nil && (number < j.tail || (number == j.tail && len(page) <= len(j.tailPage))) {
		return nil
	}
	if err := j.disk.PutPage(storeKey(pageSpace, number), page); err != nil {
		return err
	}
	return j.index(number, page)
}

// index adds the entries of a page that the index lacks.
func (j *Journal) index(number uint32, page Page) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	from := headerBytes
	if t := j.table; number == j.tail && j.tailPage != nil {
		from = len(j.tailPage)
	} else if t.idCount == 0 && len(t.lists) == 0 {
		t.first = number
	} else if t.idCount >= j.tableIDs || len(t.lists) >= 2*j.tableIDs || number-t.first > pageMask {
		j.beginTable(number)
	}
	j.table.index(number, page, from, j.hash)
	j.tail, j.tailPage = number, page
	return j.failure
}

// beginTable hands the table to the journal's goroutine. When that has fallen behind, it waits. The caller holds j.mu.
func (j *Journal) beginTable(first uint32) {
	const maxFull = 3
	for len(j.full) >= maxFull && j.failure == nil {
		j.progress.Wait()
	}
	last := j.table
	j.full = append(j.full, last)
	j.table = &table{first: first, ids: make([]item, len(last.ids)), lists: make([]item, 0, len(last.lists)*9/8)}
	j.startIndexing()
}

// delete notes first how far pages are gone, so that a missing one is never taken for damage.
func (j *Journal) delete(number uint32) error {
	const pagesAhead = 64 // so that not every deletion writes the manifest
	if number >= j.swept() {
		if err := j.change(func(m *manifest) { m.Swept = number + pagesAhead }); err != nil {
			return err
		}
	}
	err := j.disk.PutPage(storeKey(pageSpace, number), nil)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.deleted = max(j.deleted, number+1)
	j.startIndexing()
	return err
}

func (j *Journal) swept() uint32 {
	j.mu.RLock()
	defer j.mu.RUnlock()
	return j.manifest.Swept
}

// change edits the manifest, and writes it.
func (j *Journal) change(edit func(*manifest)) error {
	j.saving.Lock()
	defer j.saving.Unlock()
	j.mu.Lock()
	edit(&j.manifest)
	text, err := json.Marshal(&j.manifest)
	j.mu.Unlock()
	if err != nil {
		return err
	}
	return j.disk.PutPage(storeKey(manifestSpace), text)
}

// read returns a page that the index names, in dst's memory. It is empty if the page has been deleted.
func (j *Journal) read(dst Page, number uint32) (Page, error) {
	page, err := j.disk.ReadPage(dst[:0], storeKey(pageSpace, number))
	if err == nil && len(page) == 0 && number >= j.swept() {
		err = missing("a page")
	}
	return page, err
}

// idPages appends the pages that may have an id, the newest first.
func (j *Journal) idPages(pages []uint32, buffer *block, p probe) (_ []uint32, err error) {
	j.mu.RLock()
	defer j.mu.RUnlock()
	// Asking all filters before acting on any lets their memory load at once.
	var maybe uint64
	for i, r := range j.manifest.Runs {
		if r.filter.missing(p) == 0 {
			maybe |= 1 << (i % 64)
		}
	}
	pages = j.table.idPages(pages, p)
	for _, t := range j.full {
		pages = t.idPages(pages, p)
	}
	for i := 0; maybe != 0 && i < len(j.manifest.Runs) && err == nil; i++ {
		if maybe&(1<<(i%64)) != 0 {
			pages, err = j.manifest.Runs[i].pages(j.disk, buffer, pages, search{probe: p, limit: -1})
		}
	}
	if len(pages) > 1 {
		slices.Sort(pages)
		slices.Reverse(pages)
	}
	return pages, err
}

// listPages returns the pages that may have entries of a list.
func (j *Journal) listPages(buffer *block, s search) (pages []uint32, err error) {
	j.mu.RLock()
	defer j.mu.RUnlock()
	runs, tables := j.manifest.Runs, append(slices.Clip(j.full), j.table)
	for step := 0; step < len(runs)+len(tables) && len(pages) < s.limit && err == nil; step++ {
		i := step
		if s.backward {
			i = len(runs) + len(tables) - 1 - step
		}
		if i < len(runs) {
			pages, err = runs[i].pages(j.disk, buffer, pages, s)
		} else {
			pages = tables[i-len(runs)].listPages(pages, s)
		}
	}
	return pages, err
}
