package journal

import (
	"iter"
	"slices"
)

// A Reader reads a Journal for one goroutine. An entry that it gives is good until its next call.
type Reader struct {
	journal *Journal
	block   block
	pages   []uint32
	entry   Entry

	// The page that Find read last, and the offset after the entry that it found there; 0 if it found none.
	page   Page
	number uint32
	next   int
}

// Reader returns a new reader.
func (j *Journal) Reader() *Reader { return &Reader{journal: j} }

// Find returns an entry with the id, or nil. If the key has several with that id, it is any of them for a reader
// that has found something before, and else the last.
func (r *Reader) Find(key []byte, id ID) (*Entry, error) {
	return r.find(key, id, r.journal.hash.id(r.journal.hash(key), id))
}

func (r *Reader) find(key []byte, id ID, p probe) (_ *Entry, err error) {
	// What is sent again mostly comes in its old order, so the entry after the last that was found is the likeliest.
	if r.next > 0 && r.next < len(r.page) {
		r.entry.Address = addressOf(r.number, r.next)
		if r.next = r.page.read(r.next, &r.entry); r.entry.has(key, id) {
			return &r.entry, nil
		}
	}
	r.next = 0
	if r.pages, err = r.journal.idPages(r.pages[:0], &r.block, p); err != nil {
		return nil, err
	}
	for _, number := range r.pages {
		if r.page, err = r.journal.read(r.page, number); err != nil {
			return nil, err
		}
		r.number, r.next = number, r.page.find(number, key, id, &r.entry)
		if r.next > 0 {
			return &r.entry, nil
		}
	}
	return nil, nil //nolint:nilnil // most ids are new
}

// Forward visits the entries of a key's list from an address on. An error ends it.
func (j *Journal) Forward(key []byte, list List, from Address) iter.Seq2[*Entry, error] {
	return j.walk(key, list, from, false)
}

// Backward visits the entries of a key's list that lie before an address, the last first. An error ends it.
func (j *Journal) Backward(key []byte, list List, before Address) iter.Seq2[*Entry, error] {
	return j.walk(key, list, before, true)
}

func (j *Journal) walk(key []byte, list List, edge Address, backward bool) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		var entries []Entry
		for page, err := range j.listed(search{listProbe(j.hash(key), list), edge.Page(), backward, 1}) {
			if err != nil {
				yield(nil, err)
				return
			}
			entries = entries[:0]
			for e := range page.Entries(page.number) {
				if e.Lists&list.Bit() != 0 && (e.Address < edge) == backward && string(e.Key) == string(key) {
					entries = append(entries, *e)
				}
			}
			if backward {
				slices.Reverse(entries)
			}
			for i := range entries {
				if !yield(&entries[i], nil) {
					return
				}
			}
		}
	}
}

type numberedPage struct {
	Page
	number uint32
}

// listed visits a search's pages. It asks the index for more and more at a time, and holds no lock in between.
func (j *Journal) listed(s search) iter.Seq2[numberedPage, error] {
	return func(yield func(numberedPage, error) bool) {
		const maxLimit = 1024
		var (
			buffer block
			page   Page
		)
		for ; ; s.limit = min(s.limit*8, maxLimit) {
			numbers, err := j.listPages(&buffer, s)
			for i := 0; i < len(numbers) && err == nil; i++ {
				if page, err = j.read(page, numbers[i]); err == nil && !yield(numberedPage{page, numbers[i]}, nil) {
					return
				}
			}
			if err != nil {
				yield(numberedPage{}, err)
			}
			if err != nil || len(numbers) < s.limit || (s.backward && numbers[len(numbers)-1] == 0) {
				return
			}
			s.from = numbers[len(numbers)-1] + 1
			if s.backward {
				s.from -= 2
			}
		}
	}
}

// Search returns the address of the first entry in a key's list that has reached something, or End.
// Once an entry has reached it, all later ones must have too.
func (j *Journal) Search(key []byte, list List, reached func(*Entry) (bool, error)) (Address, error) {
	// scan returns the first entry from a page on that has reached it or, with all set to false, just the first.
	scan := func(page uint32, all bool) (at Address, done bool, err error) {
		for e, err := range j.Forward(key, list, PageStart(page)) {
			if err == nil {
				done, err = reached(e)
			}
			if err != nil {
				return End, false, err
			}
			if done || !all {
				return e.Address, done, nil
			}
		}
		return End, true, nil
	}
	j.mu.RLock()
	low, high := uint32(0), j.tail+1
	j.mu.RUnlock()
	for high-low > 1 {
		middle := low + (high-low)/2
		at, done, err := scan(middle, false)
		switch {
		case err != nil:
			return End, err
		case done:
			high = middle
		default:
			low = min(at.Page(), high-1)
		}
	}
	at, _, err := scan(low, true)
	return at, err
}
