package ledger

import (
	"bytes"
	"fmt"
	"iter"
)

// MaxOverlap bounds how many hopping windows hold one transaction.
const MaxOverlap = 10_000

// Windows have a Size, and start at every multiple of Hop since 1970 began, both as the clocks of the Zone show them.
// So a window of a day has 23 or 25 hours when the clocks change. The zero value is none.
//
// They are kept as panes: the stretches between one window's start or end and the next. A transaction
// lies in one pane however many windows hold it, and a window is the sum of its panes.
type Windows struct {
	Size, Hop Duration
	Zone      Zone
}

// UnmarshalText reads SIZE for tumbling windows, or SIZE/HOP for hopping ones. A zone in square brackets may follow.
func (w *Windows) UnmarshalText(text []byte) error {
	text, zone, _ := bytes.Cut(text, []byte("["))
	if err := w.Zone.UnmarshalText(bytes.TrimSuffix(zone, []byte("]"))); err != nil {
		return err
	}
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
	text := w.Size.String()
	if w.Hop != w.Size {
		text += "/" + w.Hop.String()
	}
	if w.Size > 0 && w.Zone.location != nil {
		text += "[" + w.Zone.String() + "]"
	}
	return text
}

// Overlap is the most windows that hold one transaction.
func (w Windows) Overlap() int { return int((w.Size + w.Hop - 1) / w.Hop) }

// steadyOffsetAt is the day whose offset places short hops for ever: the first of 2025.
const steadyOffsetAt Time = 1_735_689_600_000

// Windows that start every hour or more often take no notice when the clocks change, so that an hour is always an hour.
func (w Windows) steady() bool { return w.Hop <= hour || w.Zone.location == nil }

// reading is what the windows' clock shows at a time.
func (w Windows) reading(at Time) Time {
	if w.steady() {
		return at + w.Zone.offset(steadyOffsetAt)
	}
	return at + w.Zone.offset(at)
}

// edge is the time at which a window starts or ends that does so at this reading.
func (w Windows) edge(reading Time) Time {
	if w.steady() {
		return max(reading-w.Zone.offset(steadyOffsetAt), 0)
	}
	return max(w.Zone.reaches(reading), 0)
}

// lastStart is the last reading at which a window starts, up to the given one. Readings west of UTC begin below zero.
func (w Windows) lastStart(reading Time) Time {
	rest := reading % Time(w.Hop)
	if rest < 0 {
		rest += Time(w.Hop)
	}
	return reading - rest
}

// Pane returns the bounds of the pane that holds a time. There are at most two panes to a hop.
func (w Windows) Pane(at Time) (start, end Time) {
	// After the clocks have gone back, they show again what belongs to panes that have ended.
	for reading := w.reading(at); ; {
		from, to := w.paneOnClock(reading)
		end = w.edge(to)
		if end > at {
			return w.edge(from), end
		}
		reading = to
	}
}

func (w Windows) paneOnClock(reading Time) (from, to Time) {
	from = w.lastStart(reading)
	cut := from + Time(w.Size%w.Hop)
	if reading < cut {
		return from, cut
	}
	return cut, from + Time(w.Hop)
}

// FirstStart returns the start of the first window that ends after a time.
func (w Windows) FirstStart(at Time) Time { return w.edge(w.firstOnClock(at)) }

// firstOnClock is FirstStart as a reading.
func (w Windows) firstOnClock(at Time) Time {
	start := w.lastStart(w.reading(at)-Time(w.Size)) + Time(w.Hop)
	if at < Time(w.Size)+2*day {
		start = max(start, w.lastStart(w.reading(0)))
	}
	for !w.steady() && w.edge(start+Time(w.Size)) <= at { // as in Pane
		start += Time(w.Hop)
	}
	return start
}

// Sum yields, in order, the windows that end after from and have a transaction. The panes are in order.
// Where the clocks skip so far that several windows end at once, it yields only the longest.
func (w Windows) Sum(panes []Span, from Time) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		var sum Flow // of panes[first:next]
		first, next := 0, 0
		for after := from; ; {
			start := w.FirstStart(after)
			for ; first < len(panes) && panes[first].Start < start; first++ {
				if first < next {
					sum.remove(&panes[first].Flow)
				}
			}
			if first == len(panes) {
				return
			}
			reading := w.firstOnClock(max(after, panes[first].Start))
			end := w.edge(reading + Time(w.Size))
			for next = max(next, first); next < len(panes) && panes[next].End <= end; next++ {
				sum.Add(&panes[next].Flow)
			}
			if !yield(Span{w.edge(reading), min(end, MaxTime), sum}) {
				return
			}
			after = end
		}
	}
}
