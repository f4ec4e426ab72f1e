package statement

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// The header is looked for, and the columns' contents are judged, in this much of a table's start.
const (
	sampleRows  = 200
	sampleBytes = 4 * MaxLineBytes
)

// A layout says where in a table the transactions are.
type layout struct {
	*table
	header   []string // nil if there is none
	headings []heading
	top      int // the rows up to and with the header, empty ones aside
	width    int // the cells in a usual row
	column   [roleCount]int
	dates    []int // every column of dates: all show the file's date order
	kind     int   // a column that may tell directions, if there is none for signs
	zones    int   // the column of time zones
	halves   []half
	known    bool  // the header named the money column
	sample   []row // the first rows below the header
}

var errNoTable = errors.New("found no columns of dates and amounts; name them, as in --columns date=1,amount=3")

// findLayout picks the table that holds transactions, and gives its columns their roles.
func findLayout(tables []*table, options *Options) (*layout, error) {
	var found []*layout
	failure := errNoTable
	for _, t := range tables {
		sample, err := takeSample(t)
		if l := proposeLayout(t, sample, options.Columns); l != nil {
			found = append(found, l)
		} else if err != nil {
			failure = err
		} else if options.Encoding == nil && slices.ContainsFunc(sample, hasUndecoded) {
			failure = fmt.Errorf("found no header, and %w", errEncoding)
		}
	}
	if len(found) == 0 {
		return nil, failure
	}
	slices.SortStableFunc(found, func(a, b *layout) int { return b.merit() - a.merit() })
	best := found[0]
	for _, other := range found[1:] {
		if best.sheet != "" && other.dataRows() > 0 {
			return nil, fmt.Errorf("the sheets %q and %q both hold transactions; send each with --sheet", best.sheet, other.sheet)
		}
	}
	return best, best.complete(options)
}

var errEncoding = errors.New("the file is not in the encoding assumed; name its own, as in --encoding windows-1252 or --encoding euc-kr")

func isUndecoded(cell string) bool { return !isASCII(cell) && strings.Contains(cell, "\ufffd") }
func hasUndecoded(r row) bool      { return slices.ContainsFunc(r.cells, isUndecoded) }

// takeSample copies the first rows that are not empty. With an error, it returns those before it.
func takeSample(t *table) (sample []row, err error) {
	size := 0
	err = t.scan(func(r *row) error {
		if r.filled() == 0 {
			return nil
		}
		cells := make([]string, len(r.cells))
		for i := range cells {
			cells[i] = r.cell(i)
			if s, ok := splitStamp(cells[i], t.dayZero); ok && r.kind(i) == dateCell {
				cells[i] = fmt.Sprintf("%d-%d-%d", s.parts[0], s.parts[1], s.parts[2]) // so that it looks like no amount
			}
			size += len(cells[i])
		}
		if sample = append(sample, row{r.line, cells, slices.Clone(r.kinds)}); len(sample) == sampleRows || size > sampleBytes {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return sample, err
}

// proposeLayout finds the header by its words or, failing that, the first row that looks like a transaction.
func proposeLayout(t *table, sample []row, choices Columns) (best *layout) {
	for i := range sample {
		if t.json && i > 0 {
			break
		}
		l := newLayout(t, sample, i+1, sample[i].cells)
		if l.nameColumns(choices); l.known && (best == nil || (!best.has(dateRole) && l.has(dateRole))) {
			best = l
		}
	}
	first := slices.IndexFunc(sample, func(r row) bool { return startsData(r, sample) })
	switch {
	case best != nil && (best.has(dateRole) || first < 0 || first >= best.top):
		return best
	case t.json:
		return newLayout(t, sample, min(1, len(sample)), headerAbove(sample, 1))
	case first < 0 && choices.choices[amountRole] != "":
		first = slices.IndexFunc(sample, func(r row) bool { return len(r.cells) > 1 && slices.ContainsFunc(r.cells, isFigure) })
	}
	if first < 0 {
		return nil
	}
	header := headerAbove(sample, first)
	if header == nil {
		first = 0 // every row has to account for itself
	}
	l := newLayout(t, sample, first, header)
	l.nameColumns(choices)
	return l
}

// startsData reports whether a row has a date and a sum, and is not much narrower than the table.
func startsData(r row, sample []row) bool {
	return looksLikeData(r.cells) && len(r.cells)*2 > usualWidth(sample)
}

func looksLikeData(cells []string) bool {
	date := slices.IndexFunc(cells, isDate)
	return date >= 0 && (slices.ContainsFunc(cells[:date], isFigure) || slices.ContainsFunc(cells[date+1:], isFigure))
}

// headerAbove returns the row above the first transaction if it is as full as that, and all words.
func headerAbove(sample []row, first int) []string {
	if first == 0 || first >= len(sample) {
		return nil
	}
	if above := &sample[first-1]; above.filled() >= sample[first].filled() && !hasValues(above.cells) {
		return above.cells
	}
	return nil
}

func hasValues(cells []string) bool {
	return slices.ContainsFunc(cells, isFigure) || slices.ContainsFunc(cells, isDate)
}

func newLayout(t *table, sample []row, top int, header []string) *layout {
	l := &layout{table: t, header: header, top: top, sample: sample[top:], kind: noColumn, zones: noColumn}
	for r := range l.column {
		l.column[r] = noColumn
	}
	return l
}

func (l *layout) has(r role) bool   { return l.column[r] != noColumn }
func (l *layout) isFree(i int) bool { return !slices.Contains(l.column[:], i) }
func (l *layout) hasMoney() bool    { return l.has(amountRole) || l.has(debitRole) || l.has(creditRole) }
func (l *layout) dataRows() (n int) {
	for _, r := range l.sample {
		if l.known || (looksLikeData(r.cells) && !slices.ContainsFunc(r.cells, isLabel)) {
			n++
		}
	}
	return n
}

// merit orders the layouts that different separators or sheets give.
func (l *layout) merit() int {
	merit := l.dataRows()
	if l.known && (merit > 0 || l.sheet == "") {
		merit += sampleRows
		if l.has(dateRole) {
			merit += sampleRows
		}
	}
	return merit
}

func usualWidth(rows []row) (usual int) {
	counts := map[int]int{}
	for _, r := range rows {
		width := len(r.cells)
		if counts[width]++; counts[width] > counts[usual] || (counts[width] == counts[usual] && width > usual) {
			usual = width
		}
	}
	return usual
}

// describe names a column as --columns would.
func (l *layout) describe(column int) string {
	if column < len(l.header) && l.header[column] != "" {
		return fmt.Sprintf("%.60q", l.header[column])
	}
	return strconv.Itoa(column + 1)
}

// share counts the sample's filled cells in a column, and those of them that pass a test.
// Rows that are plainly no transactions are left out.
func (l *layout) share(column int, test func(string) bool) (passed, filled int) {
	for _, r := range l.sample {
		if cell := r.cell(column); !isBlank(cell) && (!l.has(dateRole) || l.isDated(&r)) {
			if filled++; test(cell) {
				passed++
			}
		}
	}
	return passed, filled
}

func (l *layout) isDated(r *row) bool {
	cell := r.cell(l.column[dateRole])
	return firstDigit(cell) < len(cell) && labelOf(cell) == noLabel
}

func (l *layout) all(column int, test func(string) bool) bool {
	passed, filled := l.share(column, test)
	return passed > 0 && passed == filled
}

func (l *layout) most(column int, test func(string) bool) bool {
	passed, filled := l.share(column, test)
	return passed > 0 && passed*2 >= filled
}

// freeColumns lists the columns without a role that pass a test.
func (l *layout) freeColumns(test func(column int) bool) (columns []int) {
	for i := range max(l.width, len(l.header)) {
		if l.isFree(i) && test(i) {
			columns = append(columns, i)
		}
	}
	return columns
}

// isKorean reports whether the header is Korean: such files put the year first, and group thousands with commas.
func (l *layout) isKorean() bool {
	return slices.ContainsFunc(l.header, func(cell string) bool {
		return strings.ContainsFunc(cell, func(r rune) bool { return unicode.Is(unicode.Hangul, r) })
	})
}

// cellError names the line, the cell and its column before a reason that goes on as "is not an amount" does.
func (l *layout) cellError(r *row, column int, reason error) error {
	if isUndecoded(r.cell(column)) {
		reason = fmt.Errorf("cannot be read: %w", errEncoding)
	}
	return lineError(r.line, "%.60q in column %s %w", r.cell(column), l.describe(column), reason)
}
