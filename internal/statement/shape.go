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
		if _, below, several := strings.Cut(cell, "\n"); several && r.hidesRow(below) {
			return r.cellError(row, i, errors.New("runs on into the next rows; close its quotation mark"))
		}
	}
	return nil
}

// hidesRow reports whether text holds a line that, under some separator, looks like a transaction.
func (r *reader) hidesRow(text string) bool {
	for line := range strings.Lines(text) {
		for _, separator := range separators {
			cells := strings.Split(line, string(separator))
			for i := range cells {
				cells[i] = strings.Trim(cells[i], "\" \n")
			}
			if len(cells) >= min(r.width, 3) && len(cells) > 1 &&
				(looksLikeData(cells) || !r.has(dateRole) && slices.ContainsFunc(cells, isFigure)) {
				return true
			}
		}
	}
	return false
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
	next := r.column[amountRole] + 1
	moved := r.has(amountRole) && isFigure(row.cell(next)) &&
		(len(row.cells) > r.width || r.separator == ',' && r.isFree(next) && !strings.ContainsAny(row.cell(next-1), ".,"))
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
