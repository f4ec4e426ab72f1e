package job

import (
	"encoding/binary"

	"bankbalance/internal/ledger"
	"bankbalance/internal/stream/jobapi"
)

// A spansHead is what is kept of an account's windows, or of its sessions, beside the timeline.
type spansHead struct {
	seen       int64       // the balance's count after the last transaction that came here
	wholeSince ledger.Time // no transaction from this time on was counted while the spans were off
	horizon    ledger.Time // the account's clock less the retention; it never goes back
	oldest     ledger.Time // no stored span ends before this
	height     int
}

func (h *spansHead) pack(dst []byte) []byte {
	for _, field := range [...]int64{h.seen, int64(h.wholeSince), int64(h.horizon), int64(h.oldest), int64(h.height)} {
		dst = binary.AppendUvarint(dst, uint64(field))
	}
	return dst
}

// unpack reads what pack wrote; nil is the head of an account without spans.
func (h *spansHead) unpack(packed []byte) error {
	if packed == nil {
		*h = spansHead{oldest: endless}
		return nil
	}
	var f [5]int64
	for i := range f {
		field, n := binary.Uvarint(packed)
		if n <= 0 {
			return errUnreadable
		}
		f[i], packed = int64(field), packed[n:]
	}
	*h = spansHead{f[0], ledger.Time(f[1]), ledger.Time(f[2]), ledger.Time(f[3]), int(f[4])}
	return nil
}

// catchUp notes whether the balance has transactions that the spans have not seen.
func (h *spansHead) catchUp(balance *ledger.Balance) {
	if h.seen < balance.Count {
		h.seen, h.wholeSince = balance.Count, balance.Time+1
	}
}

// A spanKeeper keeps the accounts' windows or, if it has a gap, their sessions.
type spanKeeper struct {
	windows   ledger.Windows
	gap       ledger.Duration
	retention ledger.Duration

	line  timeline
	value []byte
}

func (k *spanKeeper) space() byte {
	if k.gap > 0 {
		return sessionSpace
	}
	return windowSpace
}

// keptFrom is the earliest end of a stored span that the horizon leaves.
func (k *spanKeeper) keptFrom(horizon ledger.Time) ledger.Time {
	if k.gap > 0 {
		return max(horizon-ledger.Time(k.gap), 0)
	}
	return k.windows.FirstStart(horizon) + 1
}

// A movement is a transaction as the spans see it.
type movement struct {
	flow  ledger.Flow
	at    ledger.Time
	clock ledger.Time // how far it may move the account's clock
}

// add files a transaction that is about to be added to the balance, unless it is late.
func (k *spanKeeper) add(s jobapi.Scope, m *movement, balance *ledger.Balance) (late bool, err error) {
	line := &k.line
	line.scope, line.space = s, k.space()
	var head spansHead
	if err := head.unpack(s.Get(k.headCell())); err != nil {
		return false, err
	}
	head.catchUp(balance)
	head.seen++
	head.horizon, line.height = max(head.horizon, m.clock-ledger.Time(k.retention)), head.height

	keptFrom, span := k.keptFrom(head.horizon), ledger.Span{Start: m.at, End: m.at, Flow: m.flow}
	if k.gap == 0 {
		span.Start, span.End = k.windows.Pane(m.at)
	} else if err = k.takeSessions(&span, keptFrom); err != nil {
		return false, err
	}
	if late = span.End < keptFrom; !late {
		head.oldest, err = min(head.oldest, span.End), k.file(&span)
	}
	// A transaction adds at most one span, so a page at a time keeps up.
	if err == nil && head.oldest < keptFrom {
		head.oldest, err = line.expire(keptFrom)
	}
	head.height = line.height
	k.value = head.pack(k.value[:0])
	s.Put(k.headCell(), k.value)
	return late, err
}

func (k *spanKeeper) headCell() jobapi.Cell { return jobapi.Named(k.space(), headName) }

// takeSessions merges one transaction's span with the sessions that it reaches, and takes those off the timeline.
// A session that ends no earlier keeps its place: the span gets its end, and file does the merging.
func (k *spanKeeper) takeSessions(span *ledger.Span, keptFrom ledger.Time) error {
	at := span.End
	for from := max(at-ledger.Time(k.gap), keptFrom); ; {
		p := k.line.first(0, from)
		if !p.atEntry() {
			return nil
		}
		var session ledger.Span
		if err := p.page.span(p.offset, &session); err != nil || !session.Reaches(at, k.gap) {
			return err
		}
		if session.End >= at {
			span.End = session.End
			return nil
		}
		span.Merge(&session)
		if err := k.line.remove(&p); err != nil {
			return err
		}
	}
}

// file stores a span, merged with the one that has the same end.
func (k *spanKeeper) file(span *ledger.Span) error {
	p := k.line.home(0, span.End)
	end := p.offset
	if p.time() == span.End {
		var stored ledger.Span
		if err := p.page.span(p.offset, &stored); err != nil {
			return err
		}
		span.Merge(&stored)
		end = p.page.after(p.offset)
	}
	k.value = appendEntry(k.value[:0], span)
	return k.line.splice(&p, end, k.value)
}
