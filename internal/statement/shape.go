package statement

import (
	"errors"
	"slices"
	"strings"
)

// checkQuotes refuses a cell that holds whole rows, as happens after a stray quotation mark.
func (r *reader) checkQuotes(row *row) error {
	if r.separator == 0 {
		return nil
	}
	for i, cell := range row.cells {
		if _, below, several := strings.Cut(cell, "\n"); several && (r.hidesRow(below) || r.joinsRows(row, i)) {
			return r.cellError(row, i, errors.New("runs on into the next rows; close its quotation mark"))
		}
	}
	return nil
}

// joinsRows reports whether a cell holds the end of one transaction and the start of the next, so that
// the two pass for one. Each half, with the cells on its side, is then as wide as the whole.
func (r *reader) joinsRows(row *row, column int) bool {
	cell := row.cells[column]
	end, _, _ := strings.Cut(cell, "\n")
	start := cell[strings.LastIndexByte(cell, '\n')+1:]
	upper := slices.Concat(row.cells[:column], splitLine(end, r.separator))
	lower := slices.Concat(splitLine(start, r.separator), row.cells[column+1:])
	width := min(len(row.cells), r.width)
	return min(len(upper), len(lower)) >= width && r.looksLikeEntry(upper) && r.looksLikeEntry(lower)
}

// hidesRow reports whether text holds a line that, under some separator, looks like a transaction.
func (r *reader) hidesRow(text string) bool {
	for line := range strings.Lines(text) {
		for _, separator := range separators {
			if cells := splitLine(line, separator); len(cells) >= min(r.width, 3) && r.looksLikeEntry(cells) {
				return true
			}
		}
	}
	return false
}

// splitLine splits at every separator, whatever the quotation marks say.
func splitLine(line string, separator rune) []string {
	cells := strings.Split(line, string(separator))
	for i := range cells {
		cells[i] = strings.Trim(cells[i], "\" \n")
	}
	return cells
}

func (l *layout) looksLikeEntry(cells []string) bool {
	return len(cells) > 1 && (looksLikeData(cells) || !l.has(dateRole) && slices.ContainsFunc(cells, isFigure))
}

// checkWidth refuses a row with too many cells: an unquoted separator, as in 1,234.50, has moved them.
func (r *reader) checkWidth(row *row) error {
	named := len(r.header)
	if r.header == nil {
		named = r.width
	}
	if r.separator == 0 || len(row.cells) <= named {
		return nil
	}
	moved := r.moneyHasMoved(row)
	for named > 0 && r.header != nil && r.header[named-1] == "" {
		named--
	}
	for i := named; i < len(row.cells); i++ {
		moved = moved || row.cell(i) != ""
	}
	if moved {
		return lineError(row.line, "%.80q has %d cells where the table has %d; put quotation marks around a cell that holds %q",
			strings.Join(row.cells, string(r.separator)), len(row.cells), named, r.separator)
	}
	return nil
}

// moneyHasMoved tells, in a row wider than its header, a cell that was split from a mere separator at the end.
func (l *layout) moneyHasMoved(r *row) bool {
	wider := len(r.cells) > l.width
	mayBeSplit := func(column int) bool { return l.separator == ',' && !strings.ContainsAny(r.cell(column), ".,") }
	if !l.has(debitRole) || !l.has(creditRole) {
		column := l.moneyColumn(r)
		return isFigure(r.cell(column+1)) && (wider || l.isFree(column+1) && mayBeSplit(column))
	}
	left, right := min(l.column[debitRole], l.column[creditRole]), max(l.column[debitRole], l.column[creditRole])
	switch {
	case isFigure(r.cell(right + 1)):
		return wider
	case !isFigure(r.cell(right)):
		return false
	case isFigure(r.cell(left)):
		thousands, _ := cutDigits(r.cell(right))
		return wider || mayBeSplit(left) && r.cell(left) != "0" && len(thousands) == 3
	}
	return wider && left > l.column[dateRole]+2 // there is room for a split description and then an empty cell
}
