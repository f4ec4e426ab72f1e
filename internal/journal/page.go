// Package journal keeps what one task has done, in the order in which it did it, and finds it again by key and by id. It knows no money.
//
// Entries lie in numbered pages. A page is one Kafka record and one value in the store, so an entry costs a hundredth of either.
// The index is derived from the pages, and stays out of Kafka. It knows only hashes, and each hit is confirmed against its page:
// an answer is exact, and only its cost depends on the hash.
package journal

import (
	"encoding/binary"
	"errors"
	"iter"
)

// An ID names an entry within its key. Ids of different spaces never meet.
type ID struct {
	Space byte
	Text  []byte // empty if there is no id
}

// A List is one of the 16 sequences in which an entry can stand among those of its key.
type List uint8

// Bit is the list's part of Entry.Lists.
func (l List) Bit() uint16 { return 1 << l }

// An Address is an entry's place. A later entry has a higher one.
type Address uint64

// End is above every entry's address.
const End Address = 1<<48 - 1

func addressOf(page uint32, offset int) Address { return Address(page)<<16 | Address(offset) }

// PageStart is below the addresses of a page's entries, and above those of earlier pages.
func PageStart(page uint32) Address { return addressOf(page, 0) }

// Page is the number of the entry's page.
func (a Address) Page() uint32 { return uint32(a >> 16) }

// An Entry is one thing that was done for a key. Its parts together have at most MaxEntryBytes.
type Entry struct {
	Key   []byte
	IDs   [2]ID
	Lists uint16
	Data  []byte
	// Address is set in an entry that was read.
	Address Address
}

// MaxEntryBytes bounds Entry.Size.
const MaxEntryBytes = pageBytes - headerBytes

// Size is an upper bound of the bytes that the entry takes in a page.
func (e *Entry) Size() int {
	const lengthsAndLists = 16
	return lengthsAndLists + len(e.Key) + len(e.IDs[0].Text) + len(e.IDs[1].Text) + len(e.Data)
}

func (e *Entry) has(key []byte, id ID) bool {
	for _, own := range e.IDs {
		if own.Space == id.Space && string(own.Text) == string(id.Text) {
			return string(e.Key) == string(key)
		}
	}
	return false
}

// Never is the expiry of an entry that is kept for good.
const Never int64 = -1

// A Page begins with a byte that is 1 if an entry never expires, and the latest expiry of the others in 8 bytes. Each entry is
// its key, its two ids, its lists as a varint, and its data. Bytes follow a varint of their length, and an id that has any, a byte of its space.
type Page []byte

const (
	pageBytes   = 8 << 10
	headerBytes = 1 + 8
	// A commit adds to the last page, and writes that again, while it is smaller than this. So a quiet task does not make a page for each entry.
	leastPageBytes = 1 << 10
)

// ErrUnreadable means that bytes are no page.
var ErrUnreadable = errors.New("a page of the journal is unreadable")

// Expiry returns the time after which all entries that ever expire have done so, and whether some never do.
func (p Page) Expiry() (millis int64, pinned bool) {
	return int64(binary.BigEndian.Uint64(p[1:])), p[0] == 1
}

func (p Page) add(e *Entry, expires int64) Page {
	if latest, _ := p.Expiry(); expires == Never {
		p[0] = 1
	} else if expires > latest {
		binary.BigEndian.PutUint64(p[1:], uint64(expires))
	}
	p = appendBytes(p, e.Key)
	for _, id := range e.IDs {
		p = appendBytes(p, id.Text)
		if len(id.Text) > 0 {
			p = append(p, id.Space)
		}
	}
	return appendBytes(binary.AppendUvarint(p, uint64(e.Lists)), e.Data)
}

func appendBytes(dst, text []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

// read sets e to the entry at an offset, and returns the offset after it, or 0 if there is no whole entry.
func (p Page) read(offset int, e *Entry) (next int) {
	e.Key, offset = p.bytesAt(offset)
	for i := range e.IDs {
		id := &e.IDs[i]
		id.Text, offset = p.bytesAt(offset)
		id.Space = 0
		if len(id.Text) > 0 && offset < len(p) {
			id.Space, offset = p[offset], offset+1
		}
	}
	lists, offset := p.numberAt(offset)
	e.Lists = uint16(lists)
	if e.Data, offset = p.bytesAt(offset); offset > len(p) {
		return 0
	}
	return offset
}

// numberAt and bytesAt return an offset past the page's end if they fail, and then fail on that too.
func (p Page) numberAt(offset int) (_ uint64, next int) {
	if offset < len(p) && p[offset] < 0x80 {
		return uint64(p[offset]), offset + 1
	}
	number, n := binary.Uvarint(p[min(offset, len(p)):])
	if n <= 0 {
		return 0, len(p) + 1
	}
	return number, offset + n
}

func (p Page) bytesAt(offset int) (_ []byte, next int) {
	length, offset := p.numberAt(offset)
	if offset > len(p) || length > uint64(len(p)-offset) {
		return nil, len(p) + 1
	}
	end := offset + int(length)
	return p[offset:end:end], end
}

// Check returns ErrUnreadable unless the bytes are a whole page. The other methods take that for granted.
func (p Page) Check() error {
	offset := headerBytes
	for e := (Entry{}); offset > 0 && offset < len(p); {
		offset = p.read(offset, &e)
	}
	if offset != len(p) || len(p) > pageBytes {
		return ErrUnreadable
	}
	return nil
}

// Entries visits the entries of the page with this number, through one reused Entry that shares the page's memory.
func (p Page) Entries(number uint32) iter.Seq[*Entry] { return p.entriesFrom(number, headerBytes) }

func (p Page) entriesFrom(number uint32, offset int) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		var e Entry
		for offset > 0 && offset < len(p) {
			e.Address = addressOf(number, offset)
			if offset = p.read(offset, &e); offset == 0 || !yield(&e) {
				return
			}
		}
	}
}

// find sets e to the page's last entry with the id, and returns the offset after it, or 0.
func (p Page) find(number uint32, key []byte, id ID, e *Entry) (next int) {
	var candidate Entry
	for offset := headerBytes; offset > 0 && offset < len(p); {
		candidate.Address = addressOf(number, offset)
		if offset = p.read(offset, &candidate); offset > 0 && candidate.has(key, id) {
			*e, next = candidate, offset
		}
	}
	return next
}
