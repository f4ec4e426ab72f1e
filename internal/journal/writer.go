package journal

import "iter"

// A Writer holds the entries and deletions of an open Kafka transaction. It serves the journal's owner, and is thrown away if the transaction fails.
type Writer struct {
	journal  *Journal
	reader   *Reader
	pages    []Page // the last is open
	ids      table  // its first is the number of pages[0]
	unsent   int    // the first of pages that has changed since it was last sent
	changed  bool   // the last page has
	deleted  []uint32
	entry    Entry
	found    []uint32
	expected []probe
}

// Writer returns a writer that goes on after the journal's last page.
func (j *Journal) Writer() *Writer {
	w := &Writer{journal: j, reader: j.Reader()}
	w.begin(nil)
	return w
}

// begin readies the writer for a transaction, with the given memory for its ids. It goes on with the last page if that is small.
func (w *Writer) begin(ids []item) {
	j := w.journal
	w.pages, w.ids, w.unsent, w.changed = nil, table{first: j.tail, ids: ids}, 0, false
	if len(j.tailPage) >= leastPageBytes {
		w.ids.first++
	} else if j.tailPage != nil {
		w.pages = []Page{append(make(Page, 0, 2*leastPageBytes), j.tailPage...)}
	}
}

// Find is Reader.Find, with the uncommitted entries too. The entry is good until the writer's next call.
func (w *Writer) Find(key []byte, id ID) (*Entry, error) {
	hash := w.journal.hash
	p := hash.id(hash(key), id)
	w.found = w.ids.idPages(w.found[:0], p)
	for _, number := range w.found {
		if w.pages[number-w.ids.first].find(number, key, id, &w.entry) > 0 {
			return &w.entry, nil
		}
	}
	return w.reader.find(key, id, p)
}

// Append adds a copy of an entry, whose Size is at most MaxEntryBytes. It may be deleted once the given time has passed, or Never.
func (w *Writer) Append(e *Entry, expires int64) {
	if len(w.pages) == 0 || len(w.pages[len(w.pages)-1])+e.Size() > pageBytes {
		room := leastPageBytes // most transactions of a quiet task hold an entry or two
		if len(w.pages) > 0 {
			room = pageBytes
		}
		w.pages = append(w.pages, make(Page, headerBytes, room))
	}
	last := len(w.pages) - 1
	w.pages[last], w.changed = w.pages[last].add(e, expires), true
	hash := w.journal.hash
	for _, id := range e.IDs {
		if len(id.Text) > 0 {
			w.ids.addID(hash.id(hash(e.Key), id), w.ids.first+uint32(last))
		}
	}
}

// Sweep deletes up to limit pages, from a number on, whose entries have all expired before the horizon. It passes over a page with
// an entry that never expires, and stops at one with an entry that is yet to. It returns the number from which to go on.
func (w *Writer) Sweep(from uint32, horizon int64, limit int) (next uint32, err error) {
	var page Page
	for next = from; next < w.journal.tail && limit > 0; next, limit = next+1, limit-1 {
		if page, err = w.journal.disk.ReadPage(page[:0], storeKey(pageSpace, next)); err != nil {
			return from, err
		}
		if len(page) == 0 {
			continue
		}
		expiry, pinned := page.Expiry()
		if expiry >= horizon {
			break
		}
		if !pinned {
			w.deleted = append(w.deleted, next)
		}
	}
	return next, nil
}

// End is the address after the last entry, or 0 if there has been none.
func (w *Writer) End() Address {
	if len(w.pages) == 0 {
		return addressOf(w.journal.tail, len(w.journal.tailPage))
	}
	return addressOf(w.ids.first+uint32(len(w.pages)-1), len(w.pages[len(w.pages)-1]))
}

// Bytes is about the memory that the uncommitted pages take.
func (w *Writer) Bytes() int { return max(len(w.pages)-1, 0) * pageBytes }

// Unsent visits, once, the pages that Kafka has yet to get: those that are full and, at the transaction's end, the open one and the deletions.
func (w *Writer) Unsent(end bool) iter.Seq2[uint32, Page] {
	return func(yield func(uint32, Page) bool) {
		for ; w.changed && w.unsent < len(w.pages) && (end || w.unsent < len(w.pages)-1); w.unsent++ {
			if !yield(w.ids.first+uint32(w.unsent), w.pages[w.unsent]) {
				return
			}
		}
		for i := 0; end && i < len(w.deleted); i++ {
			if !yield(w.deleted[i], nil) {
				return
			}
		}
	}
}

// Commit applies all that Unsent has given to the journal, once Kafka has committed it. The writer then serves the next transaction.
func (w *Writer) Commit() error {
	for _, number := range w.deleted {
		if err := w.journal.Apply(number, nil); err != nil {
			return err
		}
	}
	w.deleted = w.deleted[:0]
	if !w.changed {
		return nil
	}
	for i, page := range w.pages {
		if err := w.journal.Apply(w.ids.first+uint32(i), page); err != nil {
			return err
		}
	}
	ids := w.ids.ids
	const sparse = 64
	if len(ids) > sparse*w.ids.idCount {
		ids = nil // a backlog is over, and clearing its table at each commit would be waste
	}
	clear(ids)
	w.begin(ids)
	return nil
}
