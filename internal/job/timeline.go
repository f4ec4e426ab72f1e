package job

import (
	"encoding/binary"
	"errors"

	"bankbalance/internal/ledger"
	"bankbalance/internal/stream/jobapi"
)

// A timeline is one account's spans in the order of their ends, in a state that has only point lookups.
//
// It is a tree of small pages. Those of level 0 hold the spans. Each page is stored under its bound, the latest
// end that it may hold, and the bounds of one level's pages are the entries of the level above. The last page
// of each level has the bound endless, which is not listed. No page is empty. So a change costs a few pages
// in whatever order times come, and one scan of level 0 reads the spans in order.
type timeline struct {
	scope  jobapi.Scope
	space  byte
	name   []byte // of the page in hand
	height int    // the top level, whose only page is its last
	buffer page
}

const (
	maxPageBytes             = 192
	timeBytes                = 6
	endless      ledger.Time = 1<<(8*timeBytes) - 1
)

var errUnreadable = errors.New("a stored value is unreadable")

// A page is entries in order of time. An entry is a time, a length of one byte, and that many bytes.
type page []byte

func appendTime(dst []byte, at ledger.Time) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(dst, uint16(at>>32)), uint32(at))
}

func (p page) time(i int) ledger.Time {
	return ledger.Time(binary.BigEndian.Uint16(p[i:]))<<32 | ledger.Time(binary.BigEndian.Uint32(p[i+2:]))
}

func (p page) after(i int) int { return i + timeBytes + 1 + int(p[i+timeBytes]) }

// seek returns the place of the first entry that is not before a time, or the page's length.
func (p page) seek(at ledger.Time) (i int) {
	for i < len(p) && p.time(i) < at {
		i = p.after(i)
	}
	return i
}

func (p page) span(i int, into *ledger.Span) error {
	return into.Unpack(p.time(i), p[i+timeBytes+1:p.after(i)])
}

// appendEntry appends a span's entry. A sum of 2^63 amounts has under 60 digits, so its length fits a byte.
func appendEntry(dst []byte, s *ledger.Span) []byte {
	dst = append(appendTime(dst, s.End), 0)
	start := len(dst)
	dst = s.Pack(dst)
	dst[start-1] = byte(len(dst) - start)
	return dst
}

// The first byte of a cell's name says what it holds: the head, or a page of that level less one.
const headMark, spanMark = 0, 1

var headName = []byte{headMark}

func appendPageName(dst []byte, level int, bound ledger.Time) []byte {
	return appendTime(append(dst, spanMark+byte(level)), bound)
}

func (t *timeline) pageCell(level int, bound ledger.Time) jobapi.Cell {
	t.name = appendPageName(t.name[:0], level, bound)
	return jobapi.Named(t.space, t.name)
}

// A place is an offset in a page. It is good until the next change.
type place struct {
	level  int
	bound  ledger.Time
	page   page
	offset int
}

func (p *place) atEntry() bool { return p.offset < len(p.page) }

// time is that of the entry at the place, or endless.
func (p *place) time() ledger.Time {
	if p.atEntry() {
		return p.page.time(p.offset)
	}
	return endless
}

// home returns where the entry of a time is, or would go.
func (t *timeline) home(level int, at ledger.Time) place {
	p := place{level: level, bound: endless, page: t.scope.Get(t.pageCell(level, endless))}
	// Most times are recent, and need no other page than the last.
	if level < t.height && at < p.time() {
		above := t.first(level+1, at)
		p.bound = above.time()
		if p.bound != endless {
			p.page = t.scope.Get(t.pageCell(level, p.bound))
		}
	}
	p.offset = p.page.seek(at)
	return p
}

// first returns the place of the first entry that is not before a time, or the end of the last page.
func (t *timeline) first(level int, at ledger.Time) place {
	p := t.home(level, at)
	if p.atEntry() || p.bound == endless {
		return p
	}
	return t.home(level, p.bound+1)
}

// splice puts an entry, or nothing, where a page has the bytes from the place up to end.
func (t *timeline) splice(p *place, end int, entry []byte) error {
	t.buffer = append(append(append(t.buffer[:0], p.page[:p.offset]...), entry...), p.page[end:]...)
	switch {
	case len(t.buffer) == 0:
		return t.drop(p.level, p.bound)
	case len(t.buffer) > maxPageBytes:
		return t.split(p.level, p.bound)
	}
	t.scope.Put(t.pageCell(p.level, p.bound), t.buffer)
	return nil
}

func (t *timeline) drop(level int, bound ledger.Time) error {
	t.scope.Put(t.pageCell(level, bound), nil)
	if bound == endless {
		return nil
	}
	above := t.home(level+1, bound)
	if above.time() != bound {
		return errUnreadable
	}
	return t.remove(&above)
}

func (t *timeline) remove(p *place) error { return t.splice(p, p.page.after(p.offset), nil) }

// split stores the buffer as two pages, of which the later keeps the bound.
func (t *timeline) split(level int, bound ledger.Time) error {
	whole, last := t.buffer, 0
	for whole.after(last) < len(whole)/2 && whole.after(whole.after(last)) < len(whole) {
		last = whole.after(last)
	}
	middle, cut := whole.time(last), whole.after(last)
	t.scope.Put(t.pageCell(level, middle), whole[:cut])
	t.scope.Put(t.pageCell(level, bound), whole[cut:])
	t.height = max(t.height, level+1)
	above := t.home(level+1, middle)
	return t.splice(&above, above.offset, append(appendTime(nil, middle), 0))
}

// expire removes the first page's spans that end before a time. It returns a time before which no span ends.
func (t *timeline) expire(before ledger.Time) (ledger.Time, error) {
	p := t.first(0, 0)
	if p.time() >= before {
		return p.time(), nil
	}
	end := p.page.seek(before)
	oldest := p.page.time(0)
	if end < len(p.page) {
		oldest = p.page.time(end)
	}
	return oldest, t.splice(&p, end, nil)
}
