// Package detect completes a format from what a table shows. Where the table leaves two readings, it fails with a
// *format.Doubt. It judges the columns by the table's first rows, and then surveys every row.
package detect

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"bankbalance/internal/statement/format"
	"bankbalance/internal/statement/notation"
	"bankbalance/internal/statement/reconcile"
	"bankbalance/internal/statement/table"
)

// A Proposal is a way to read a table, which its balances have yet to bear out.
type Proposal struct {
	*format.Plan
	Claims reconcile.Claims
	// Repairs are other readings, the likeliest first. One counts only if the running balance refutes the plan, and proves it.
	Repairs []*format.Plan
	Records bool // the columns are a record's own fields
}

// Propose picks the table that holds transactions, and fills in what stated leaves open. account may be empty.
func Propose(tables []*table.Table, stated format.Format, account string) (*Proposal, error) {
	l, err := findLayout(tables, stated)
	if err != nil {
		return nil, err
	}
	l.Account = account
	if err := l.complete(); err != nil {
		return nil, err
	}
	s := newSurvey(l)
	if err := l.Table.Scan(s.add); err != nil {
		return nil, err
	}
	if s.hasNewFields { // the header has them now
		return Propose(tables, stated, account)
	}
	for _, settle := range []func() error{s.settleRows, s.settleDates, s.settleMark, s.settleSigns, s.settleFields, s.settleFees} {
		if err := settle(); err != nil {
			return nil, err
		}
	}
	return &Proposal{Plan: l.Plan, Claims: s.claims(), Repairs: s.repairs(), Records: l.isRecords()}, nil
}

// The header is looked for, and the columns' contents are judged, in this much of a table's start.
const (
	sampleRows  = 200
	sampleBytes = 4 * table.MaxLineBytes
)

// A layout is a plan in the making.
type layout struct {
	*format.Plan
	stated   format.Format
	headings []heading
	titles   []table.Row // the rows above the header
	sample   []table.Row // the first rows below it
	known    bool        // the header names the money and one thing more
	dates    []int       // every column of dates: all show the order of day and month
	kind     int         // a column that may tell directions, if there is none for signs
	half     int         // a lone column of debits or credits beside the amounts
	guessed  bool        // the amounts are under a header that is not known
}

var (
	errNoTable = errors.New("found no columns of dates and amounts; name them, as in --columns date=1,amount=3")
	errEnough  = errors.New("enough rows were read")
)

func findLayout(tables []*table.Table, stated format.Format) (*layout, error) {
	var found []*layout
	failure := errNoTable
	for _, t := range tables {
		sample, err := takeSample(t)
		if l := findHeader(t, sample, stated); l != nil {
			found = append(found, l)
		} else if err != nil {
			failure = err
		} else if slices.ContainsFunc(sample, func(r table.Row) bool { return slices.ContainsFunc(r.Cells, format.IsUndecoded) }) {
			failure = fmt.Errorf("found no header, and %w", format.ErrEncoding)
		}
	}
	if len(found) == 0 {
		return nil, failure
	}
	slices.SortStableFunc(found, func(a, b *layout) int { return b.merit() - a.merit() })
	for _, other := range found[1:] {
		if other.Table.Sheet != "" && other.dataRows() > 0 {
			return nil, fmt.Errorf("the sheets %q and %q both hold transactions; send each with --sheet", found[0].Table.Sheet, other.Table.Sheet)
		}
	}
	return found[0], nil
}

// takeSample copies the first rows. With an error, it returns those before it.
func takeSample(t *table.Table) (sample []table.Row, err error) {
	size := 0
	err = t.Scan(func(r *table.Row) error {
		cells := slices.Clone(r.Cells)
		for i, cell := range cells {
			if s, ok := notation.SplitStamp(cell, t.DayZero); ok && r.Kind(i) == table.Date {
				cells[i] = fmt.Sprintf("%d-%d-%d", s.Parts[0], s.Parts[1], s.Parts[2]) // so that it looks like no amount
			}
			size += len(cell)
		}
		sample = append(sample, table.Row{Line: r.Line, Cells: cells})
		if len(sample) == sampleRows || size > sampleBytes {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return sample, err
}

// findHeader goes by the header's words or, failing that, by the first row that looks like a transaction.
func findHeader(t *table.Table, sample []table.Row, stated format.Format) *layout {
	if t.JSON || t.Bank != "" {
		return newLayout(t, sample, min(1, len(sample)), stated)
	}
	width := usualWidth(sample)
	first := slices.IndexFunc(sample, func(r table.Row) bool { return looksLikeData(r.Cells) && len(r.Cells)*2 > width })
	var best *layout
	for i := range sample {
		l := newLayout(t, sample, i+1, stated)
		if l.known && l.Has(format.DateRole) {
			return l
		}
		if (first < 0 || i < first) && (l.known && (best == nil || !best.known) || best == nil && first > 0 && l.namesMoney() && len(l.Header)*2 > len(sample[first].Cells)) {
			best = l
		}
	}
	if first < 0 && stated.Columns.HasMoney() {
		first = slices.IndexFunc(sample, func(r table.Row) bool { return len(r.Cells) > 1 && slices.ContainsFunc(r.Cells, notation.IsFigure) })
	}
	switch {
	case best != nil || first < 0:
		return best
	case first == 0 || sample[first-1].Filled() < sample[first].Filled() || hasValues(sample[first-1].Cells):
		first = 0 // without a header, every row has to account for itself
	}
	return newLayout(t, sample, first, stated)
}

func looksLikeData(cells []string) bool {
	date := slices.IndexFunc(cells, notation.IsDate)
	return date >= 0 && (slices.ContainsFunc(cells[:date], notation.IsFigure) || slices.ContainsFunc(cells[date+1:], notation.IsFigure))
}

func hasValues(cells []string) bool {
	return slices.ContainsFunc(cells, notation.IsFigure) || slices.ContainsFunc(cells, notation.IsDate)
}

// newLayout takes the last of the top rows for the header.
func newLayout(t *table.Table, sample []table.Row, top int, stated format.Format) *layout {
	plan := &format.Plan{Format: stated.With(format.Format{}), Table: t, Top: top, Width: usualWidth(sample[top:])}
	l := &layout{Plan: plan, stated: stated, sample: sample[top:], kind: format.None, half: format.None}
	if top > 0 {
		l.Header, l.titles = sample[top-1].Cells, sample[:top-1]
	}
	for role := range l.At {
		l.At[role] = format.None
	}
	l.nameColumns()
	return l
}

func (l *layout) dataRows() int {
	return count(l.sample, func(r table.Row) bool {
		return l.known || looksLikeData(r.Cells) && !slices.ContainsFunc(r.Cells, func(cell string) bool { return labelOf(cell) != noLabel })
	})
}

// merit orders the layouts that different separators or sheets give.
func (l *layout) merit() int {
	merit := l.dataRows()
	if l.known && (merit > 0 || l.Table.Sheet == "") {
		merit += sampleRows
		if l.Has(format.DateRole) {
			merit += sampleRows
		}
	}
	return merit
}

func usualWidth(rows []table.Row) (usual int) {
	counts := map[int]int{}
	for _, r := range rows {
		width := len(r.Cells)
		counts[width]++
		if counts[width] > counts[usual] || (counts[width] == counts[usual] && width > usual) {
			usual = width
		}
	}
	return usual
}

func count[T any](all []T, test func(T) bool) (n int) {
	for _, one := range all {
		if test(one) {
			n++
		}
	}
	return n
}

func doubt(reason error, answers ...format.Answer) error {
	return &format.Doubt{Reason: reason, Answers: answers}
}

func answer(condition string, part format.Format) format.Answer {
	return format.Answer{If: condition, Format: part}
}

// quoted lists the first few words.
func quoted(words []string) string {
	return strings.Trim(fmt.Sprintf("%.30q", words[:min(len(words), 10)]), "[]")
}
