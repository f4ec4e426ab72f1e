package statement

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	"bankbalance/internal/ledger"
)

// The reasons for which a row is skipped.
const (
	skippedTitle   = "title"
	skippedHeader  = "header"
	skippedNote    = "note"
	skippedPending = "pending"
	skippedVoid    = "declined or cancelled"
	skippedOpening = "opening balance"
	skippedBalance = "balance"
	skippedTotal   = "total"
)

// Skipped lists the rows that were not taken for transactions.
type Skipped struct {
	Count int
	Rows  []SkippedRow // the first thousand
}

// A SkippedRow is the line of a row, and why it was skipped.
type SkippedRow struct {
	Line   int
	Reason string
}

func (s *Skipped) add(line int, reason string) {
	const listed = 1000
	if s.Count++; s.Count <= listed {
		s.Rows = append(s.Rows, SkippedRow{line, reason})
	}
}

// onlyStatesBalance tells a row with a balance and no amount from a transaction that has lost its amount:
// the balance has not moved, or the row speaks of a balance, or of nothing.
func (r *reader) onlyStatesBalance(e *entry) bool {
	if r.balance.present && r.balance.Cmp(e.balance.Amount) == 0 {
		return true
	}
	descriptions := r.descriptions(e.row)
	return len(descriptions) == 0 || slices.ContainsFunc(descriptions, balanceStems.within)
}

func (r *reader) readTitle(row *row) error {
	if r.has(dateRole) && len(row.cells) == len(r.header) && r.labelIn(row) == noLabel && r.isDated(row) &&
		isDate(row.cell(r.column[dateRole])) && slices.ContainsFunc(r.moneyCells(row), isFigure) {
		return lineError(row.line, "a transaction stands above the header; move the header to the top")
	}
	if slices.ContainsFunc(row.cells, func(cell string) bool { return labelOf(cell) == openingLabel }) {
		r.noteOpening(row)
	}
	r.underPending = announcesPending(row)
	r.skipped.add(row.line, skippedTitle)
	return nil
}

func announcesPending(r *row) bool {
	return r.filled() == 1 && slices.ContainsFunc(r.cells, pendingWords.has)
}

// unbooked says why a row's money has not moved, if its status or its heading says so.
func (r *reader) unbooked(row *row) string {
	if r.underPending && r.lastPending > 0 && row.line > r.lastPending+1 {
		r.underPending = false // an empty row has ended them
	}
	if r.lastPending = 0; r.underPending && r.isDated(row) {
		r.lastPending = row.line + strings.Count(strings.Join(row.cells, ""), "\n")
		return skippedPending
	}
	for _, column := range [...]int{r.kind, r.column[balanceRole]} {
		if cell := row.cell(column); cell != "" && !isDigit(cell[0]) && pendingWords.has(cell) {
			return skippedPending
		}
	}
	return r.statusOf(row).skip
}

// descriptions lists the cells that have no role and hold words.
func (l *layout) descriptions(r *row) (cells []string) {
	for i := range r.cells {
		if l.isFree(i) && strings.ContainsFunc(r.cells[i], unicode.IsLetter) {
			cells = append(cells, r.cells[i])
		}
	}
	return cells
}

func (r *reader) skipLabelled(row *row, l label) string {
	switch l {
	case openingLabel:
		r.noteOpening(row)
		return skippedOpening
	case pendingLabel:
		return skippedPending
	case closingLabel:
		return skippedBalance
	default:
		r.subtotal, r.hasOtherPayee = ledger.Amount{}, false
		return skippedTotal
	}
}

// noteOpening keeps the row's sums, under either decimal mark. One of them may show the sign of the oldest transaction.
func (r *reader) noteOpening(row *row) {
	for i := range row.cells {
		f, ok := splitFigure(row.cell(i))
		if !ok || len(r.openings) >= sampleRows || isDate(row.cell(i)) {
			continue
		}
		for _, mark := range []byte(".,") {
			if value, ok := f.value(mark); ok {
				r.openings = append(r.openings, value)
			}
		}
	}
}

func (r *reader) moneyCells(row *row) []string {
	return []string{row.cell(r.column[amountRole]), row.cell(r.column[debitRole]), row.cell(r.column[creditRole])}
}

func (r *reader) isHeader(row *row) bool {
	for i, name := range r.header {
		if !strings.EqualFold(row.cell(i), name) {
			return false
		}
	}
	return r.header != nil
}

// readUndated judges a row whose date could not be read, for the reason given. Unless the row is plainly
// something else, it is a fault.
func (r *reader) readUndated(e *entry, reason error) (skip string, err error) {
	row, date := e.row, e.row.cell(r.column[dateRole])
	switch {
	case r.json && date == "":
		e.time = ledger.NoTime // as in a record
		return "", nil
	case r.json, !errors.Is(reason, errNotDate):
		return "", reason
	case r.isHeader(row):
		r.underPending = false
		return skippedHeader, nil
	}
	if strings.Trim(strings.Join(row.cells, ""), "*=_- ") == "" {
		return skippedNote, nil // a ruled line
	}
	if skip := r.skipByWords(row, date); skip != "" {
		return skip, nil
	}
	if !slices.ContainsFunc(r.moneyCells(row), func(cell string) bool { return !isBlank(cell) && !isCurrency(cell) }) {
		if r.isBrokenEntry(row, date) {
			return "", reason
		}
		r.underPending = r.underPending && row.filled() > 1
		return skippedNote, nil
	}
	if r.isBareTotal(e) {
		return r.skipLabelled(row, totalLabel), nil
	}
	return "", reason
}

// isBrokenEntry tells what is left of a transaction from a note, in a row without date or money.
func (r *reader) isBrokenEntry(row *row, date string) bool {
	account := row.cell(r.column[accountRole])
	return (date != "" && isDigit(date[0]) && (row.filled() > 1 || !looksLikeCount(date) || !strings.Contains(date, " "))) ||
		(r.options.Account == "" && len(fold(nil, account)) > 0 && !strings.Contains(account, " ")) ||
		slices.ContainsFunc(row.cells, r.hidesRow) || looksLikeData(row.cells)
}

// skipByWords finds what an undated row calls itself.
func (r *reader) skipByWords(row *row, date string) string {
	if strings.HasPrefix(row.cell(0), "#") && !slices.ContainsFunc(r.moneyCells(row), isFigure) && !looksLikeData(row.cells) {
		return skippedNote
	}
	if date != "" && (date[0] == '#' || isDigit(date[0]) && row.filled() > 2 && !looksLikeCount(date)) {
		return "" // a date gone wrong, or a spreadsheet's #VALUE!
	}
	var found label
	for i := range row.cells {
		cell := row.cell(i)
		firstWord, _, _ := strings.Cut(cell, " ")
		if pendingWords.has(cell) || labelOf(firstWord) == pendingLabel {
			r.underPending = r.underPending || announcesPending(row)
			return skippedPending
		}
		if l := labelOf(firstWord); l == totalLabel || l == totalOrPayeeLabel {
			found = max(found, totalLabel)
		}
		found = max(found, labelOf(cell))
	}
	if found == noLabel {
		return ""
	}
	return r.skipLabelled(row, found)
}

func looksLikeCount(cell string) bool {
	digits, rest := cutDigits(cell)
	return len(digits) < 5 && !hasDigit(rest)
}

// isBareTotal reports whether a row holds only money, and that is the sum of the rows above.
func (r *reader) isBareTotal(e *entry) bool {
	filled := slices.DeleteFunc(r.moneyCells(e.row), func(cell string) bool { return cell == "" })
	if e.row.filled() > len(filled) || r.entries < 2 {
		return false
	}
	_, err := r.readMoney(e)
	return err == nil && r.sumsUp(e)
}
