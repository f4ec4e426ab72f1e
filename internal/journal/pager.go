package journal

// A Pager lays entries into the pages of a new journal, with no disk and no index. The zero value is ready.
type Pager struct {
	open   Page
	number uint32
}

// Append adds a copy of an entry, as Writer.Append does. If that begins a page, it returns the full one before.
func (p *Pager) Append(e *Entry, expires int64) (number uint32, full Page) {
	if len(p.open) > 0 && len(p.open)+e.Size() > pageBytes {
		number, full = p.number, p.open
		p.number, p.open = p.number+1, nil
	}
	if p.open == nil {
		p.open = make(Page, headerBytes, pageBytes)
	}
	p.open = p.open.add(e, expires)
	return number, full
}

// Last returns the page that Append has yet to return, or nil, and the address after its last entry.
func (p *Pager) Last() (number uint32, last Page, end Address) {
	return p.number, p.open, addressOf(p.number, len(p.open))
}
