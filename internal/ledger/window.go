package ledger

import (
	"bytes"
	"fmt"
	"iter"
)

// MaxOverlap bounds how many hopping windows hold one transaction.
const MaxOverlap = 10_000

// Windows have a Size, and start at every multiple of Hop since 1970 began. The zero value is none.
//
// They are kept as panes: the stretches between one window's start or end and the next. A transaction
// lies in one pane however many windows hold it, and a window is the sum of its panes.
type Windows struct{ Size, Hop Duration }

// UnmarshalText reads SIZE for tumbling windows, or SIZE/HOP for hopping ones.
func (w *Windows) UnmarshalText(text []byte) error {
	size, hop, hopping := bytes.Cut(text, []byte("/"))
	if !hopping {
		hop = size
	}
	if err := w.Size.UnmarshalText(size); err != nil {
		return err
	}
	if err := w.Hop.UnmarshalText(hop); err != nil {
		return err
	}
	switch {
	case w.Hop > w.Size:
		return fmt.Errorf("a hop of %s leaves gaps between windows of %s; the size comes first, as in 1h/15m", w.Hop, w.Size)
	case w.Overlap() > MaxOverlap:
		return fmt.Errorf("%s puts a transaction in %d windows; the limit is %d", w, w.Overlap(), MaxOverlap)
	}
	return nil
}

// String spells equal windows alike. None is "".
func (w Windows) String() string {
	if w.Hop == w.Size {
		return w.Size.String()
	}
	return w.Size.String() + "/" + w.Hop.String()
}

// Overlap is the most windows that hold one transaction.
func (w Windows) Overlap() int { return int((w.Size + w.Hop - 1) / w.Hop) }

// Pane returns the bounds of the pane that holds a time. There are at most two panes to a hop.
func (w Windows) Pane(at Time) (start, end Time) {
	start = at - at%Time(w.Hop)
	cut := start + Time(w.Size%w.Hop)
	if at < cut {
		return start, cut
	}
	return cut, start + Time(w.Hop)
}

// FirstStart returns the start of the first window that ends after a time.
func (w Windows) FirstStart(at Time) Time {
	if at < Time(w.Size) {
		return 0
	}
	return ((at-Time(w.Size))/Time(w.Hop) + 1) * Time(w.Hop)
}

// Sum yields, in order, the windows that end after from and have a transaction. The panes are in order.
func (w Windows) Sum(panes []Span, from Time) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		var sum Flow // of panes[first:next]
		first, next := 0, 0
		for start := w.FirstStart(from); ; start += Time(w.Hop) {
			for ; first < len(panes) && panes[first].Start < start; first++ {
				if first < next {
					sum.remove(&panes[first].Flow)
				}
			}
			if first == len(panes) {
				return
			}
			start = max(start, w.FirstStart(panes[first].Start))
			end := start + Time(w.Size)
			for next = max(next, first); next < len(panes) && panes[next].End <= end; next++ {
				sum.Add(&panes[next].Flow)
			}
			if !yield(Span{start, min(end, MaxTime), sum}) {
				return
			}
		}
	}
}
