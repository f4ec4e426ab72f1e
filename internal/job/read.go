package job

import (
	"errors"
	"iter"
	"slices"

	"bankbalance/internal/ledger"
	"bankbalance/internal/stream/jobapi"
)

// A View reads one task's committed state, as *stream.View does. Two calls may see different commits.
type View interface {
	Row(key []byte) ([]byte, error)
	Get(key []byte) ([]byte, error)
	Scan(prefix, from []byte, limit int) ([]jobapi.Entry, error)
}

// ErrNotFound means that the view has no such account.
var ErrNotFound = errors.New("there is no committed record of this account")

// A Range asks for the first Limit windows or sessions that overlap the time from From up to, but without, To.
type Range struct {
	From, To ledger.Time
	Limit    int // at least 1
}

// Spans are an account's windows or sessions, oldest first, as of one commit.
type Spans struct {
	List []Span
	// Next is the From that continues the list, or 0 if the limit left nothing out.
	Next ledger.Time
	// WholeSince is 0, unless transactions were counted while the spans were off. They all lie before this time.
	WholeSince ledger.Time
	// KeptSince is where the retention has come to, or 0: what closed before this time is gone.
	KeptSince ledger.Time
}

// A Span is a window or session. It is Partial if it may lack transactions from before WholeSince.
type Span struct {
	ledger.Span
	Partial bool
}

// ReadWindows returns an account's windows. It fails with ErrNotFound.
func ReadWindows(v View, windows ledger.Windows, account []byte, r Range) (Spans, error) {
	return (&spanKeeper{windows: windows}).read(v, account, r)
}

// ReadSessions returns an account's sessions. It fails with ErrNotFound.
func ReadSessions(v View, gap ledger.Duration, account []byte, r Range) (Spans, error) {
	return (&spanKeeper{gap: gap}).read(v, account, r)
}

// read takes the spans from one scan. The head is read before it, to skip what has expired,
// and again after it, since a commit in between may have removed a part of the oldest.
func (k *spanKeeper) read(v View, account []byte, r Range) (Spans, error) {
	head, err := k.readHead(v, account)
	if err != nil {
		return Spans{}, err
	}
	found, err := k.scan(v, account, max(min(r.From, ledger.MaxTime+ledger.Time(k.windows.Size)), k.shownFrom(head.horizon)), r.Limit+1)
	if err != nil {
		return Spans{}, err
	}
	if head, err = k.readHead(v, account); err != nil {
		return Spans{}, err
	}
	spans, taken := Spans{WholeSince: min(head.wholeSince, ledger.MaxTime), KeptSince: head.horizon}, 0
	for s := range found {
		if s.Start >= r.To {
			break
		}
		if taken++; taken > r.Limit {
			spans.Next = k.lastMoment(&s)
			break
		}
		if k.lastMoment(&s) >= k.shownFrom(head.horizon) {
			spans.List = append(spans.List, Span{s, head.wholeSince > 0 && s.Start-ledger.Time(k.gap) < head.wholeSince})
		}
	}
	return spans, nil
}

// shownFrom is the earliest last moment of a span that the horizon leaves.
func (k *spanKeeper) shownFrom(horizon ledger.Time) ledger.Time {
	return max(horizon-ledger.Time(k.gap), 0)
}

func (k *spanKeeper) lastMoment(s *ledger.Span) ledger.Time {
	if k.gap > 0 {
		return s.End
	}
	if s.End < ledger.MaxTime {
		return s.End - 1
	}
	return s.Start + ledger.Time(k.windows.Size) - 1 // its End has been cut short
}

// readHead reads the balance first, so that a commit in between cannot look like a missed transaction.
func (k *spanKeeper) readHead(v View, account []byte) (head spansHead, err error) {
	row, err := v.Row(account)
	if err != nil {
		return head, err
	}
	if row == nil {
		return head, ErrNotFound
	}
	packed, err := v.Get(k.headCell().AppendKey(nil, account))
	if err != nil {
		return head, err
	}
	var balance ledger.Balance
	err = errors.Join(balance.Unpack(row), head.unpack(packed))
	head.catchUp(&balance)
	return head, err
}

// scan yields the spans whose last moment is not before from. Only the first n are sure to be complete.
func (k *spanKeeper) scan(v View, account []byte, from ledger.Time, n int) (iter.Seq[ledger.Span], error) {
	prefix := jobapi.Named(k.space(), []byte{spanMark}).AppendKey(nil, account)
	if k.gap > 0 {
		sessions, err := scanStored(v, prefix, from, n)
		return slices.Values(sessions), err
	}
	panes, err := scanStored(v, prefix, k.windows.FirstStart(from)+1, 2*(n+k.windows.Overlap()))
	return k.windows.Sum(panes, from), err
}

// scanStored returns the first n spans of a timeline that do not end before from.
func scanStored(v View, prefix []byte, from ledger.Time, n int) (spans []ledger.Span, err error) {
	pages, err := v.Scan(prefix, appendTime(slices.Clip(prefix), from), n+1) // the first may have only earlier ones
	for _, row := range pages {
		p := page(row.Value)
		for i := p.seek(from); i < len(p) && len(spans) < n && err == nil; i = p.after(i) {
			spans = append(spans, ledger.Span{})
			err = p.span(i, &spans[len(spans)-1])
		}
	}
	return spans, err
}
