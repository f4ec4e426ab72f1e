package detect

import (
	"fmt"
	"slices"
	"strings"

	"bankbalance/internal/statement/format"
	"bankbalance/internal/statement/notation"
	"bankbalance/internal/statement/reconcile"
	"bankbalance/internal/statement/table"
	"bankbalance/internal/statement/words"
)

var (
	bookedWords  = words.Sections["booked"]
	pendingWords = words.Sections["pending"]
	voidWords    = words.Sections["void"]
	summaryStems = words.Sections["summary stems"]
)

// A survey sorts every row into transactions and others, and gathers what the transactions show.
type survey struct {
	*layout
	notations
	signs
	statuses
	seen, entries int
	texts         []int // the columns in which a row may call itself something
	suspects      map[int]reconcile.Suspect
	figures       []string // of the rows that only state a balance
	foot          [2]int   // the lines of the last two transactions
	lastBalance   string
	pendingUntil  int     // the last line of the rows under a heading such as "Pending"; 0 outside them
	marked        []int   // the lines whose description says that they are pending
	fields        []field // by column
	hasNewFields  bool    // some are not in the header yet
	moneyless     []int
	undatedSum    error // the first row below a transaction that has a sum, and neither a date nor the words of a summary
}

func newSurvey(l *layout) *survey {
	s := &survey{layout: l, suspects: map[int]reconcile.Suspect{}, statuses: statuses{known: map[string]string{}}, words: map[string]*tally{}}
	s.Undated, s.fields = map[int]bool{}, make([]field, len(l.Header))
	s.texts = l.free(func(int) bool { return l.Table.Bank == "" && !l.Table.JSON })
	if !l.Has(format.DateRole) && l.Has(format.AccountRole) {
		s.texts = append(s.texts, l.At[format.AccountRole])
	}
	return s
}

func (s *survey) add(row *table.Row) error {
	s.seen++
	if s.seen == s.Top {
		return nil
	}
	s.hasNewFields = s.hasNewFields || s.Table.JSON && len(row.Cells) > len(s.Header)
	reason, err := s.skip(row)
	switch {
	case err != nil:
		return err
	case reason != "":
		s.Skipped = append(s.Skipped, format.Skipped{Line: row.Line, Row: s.seen, Reason: reason})
		return nil
	case s.undatedSum != nil:
		return s.undatedSum
	}
	s.entries, s.foot, s.lastBalance = s.entries+1, [2]int{s.foot[1], row.Line}, row.Cell(s.At[format.BalanceRole])
	s.suspect(row)
	s.addMoney(row)
	if s.Table.JSON {
		s.addFields(row)
	}
	return nil
}

// skip says why a row is no transaction, if it is none.
func (s *survey) skip(row *table.Row) (reason string, err error) {
	dated := s.addDate(row)
	if s.isStatedToSkip(row) {
		return "as stated", nil
	}
	if row.Breaks > 0 && s.swallowsRows(row) {
		return "", table.LineError(row.Line, "a cell runs on into the next rows; close its quotation mark")
	}
	switch {
	case s.seen < s.Top && dated && s.Has(format.DateRole) && s.hasMoney(row) && len(row.Cells) == len(s.Header) && s.labelIn(row) == noLabel:
		return "", table.LineError(row.Line, "a transaction stands above the header; move the header to the top, or pass --skip-lines %d", row.Line)
	case s.seen < s.Top:
		s.noteHeading(row)
		return "title", nil
	case (!dated || !s.Has(format.DateRole)) && s.isHeader(row):
		s.pendingUntil = 0
		return "header", nil
	case s.isPending(row, dated):
		return pending, nil
	}
	if reason := s.statusOf(row, dated); reason != "" {
		return reason, nil
	}
	if !dated {
		return s.skipUndated(row), nil
	}
	return s.skipMoneyless(row), nil
}

// isStatedToSkip also keeps the text of a row that is skipped by its line, which is how a saved format knows it.
func (s *survey) isStatedToSkip(row *table.Row) bool {
	if slices.Contains(s.SkipLines, row.Line) {
		s.SkipRows = append(s.SkipRows, textOf(row))
		return true
	}
	return slices.ContainsFunc(s.stated.SkipRows, func(part string) bool { return part != "" && strings.Contains(textOf(row), part) })
}

func textOf(row *table.Row) string {
	return strings.ToValidUTF8(strings.Join(row.Cells, ","), "\ufffd")
}

// swallowsRows reports whether two lines of one row each look like a transaction, as after a stray quotation mark.
func (s *survey) swallowsRows(row *table.Row) bool {
	return count(strings.Split(strings.Join(row.Cells, s.Table.Separator), "\n"), func(line string) bool {
		r := table.Row{Cells: strings.Split(strings.ReplaceAll(line, `"`, ""), s.Table.Separator)}
		return looksLikeData(r.Cells) && notation.IsDate(r.Cell(s.At[format.DateRole])) || !s.Has(format.DateRole) && s.hasMoney(&r)
	}) > 1
}

func (s *survey) hasMoney(row *table.Row) bool {
	return slices.ContainsFunc(s.At[format.AmountRole:format.CreditRole+1], func(i int) bool { return hasDigit(row.Cell(i)) })
}

func (s *survey) isHeader(row *table.Row) bool {
	return s.Header != nil && len(row.Cells) >= len(s.Header) && slices.EqualFunc(s.Header, row.Cells[:len(s.Header)], strings.EqualFold)
}

// noteHeading looks at a row that is no transaction, for a balance or for the start or end of the pending ones.
func (s *survey) noteHeading(row *table.Row) {
	if row.Filled() == 1 {
		s.pendingUntil = 0
		if slices.ContainsFunc(row.Cells, pendingWords.Has) {
			s.pendingUntil = -1
		}
	}
	isBalance := func(cell string) bool { return labelOf(cell) == balanceLabel || labelOf(cell) == balanceOrPayment }
	for _, cell := range row.Cells {
		if len(s.figures) < reconcile.MaxBalances && notation.IsFigure(cell) && !notation.IsDate(cell) && slices.ContainsFunc(row.Cells, isBalance) {
			s.figures = append(s.figures, cell)
		}
	}
}

// isPending goes by a heading, whose rows an empty line ends, and by a word in place of a date, a kind or a balance.
func (s *survey) isPending(row *table.Row, dated bool) bool {
	if dated && s.pendingUntil != 0 {
		if s.pendingUntil < 0 || row.Line == s.pendingUntil+1 {
			s.pendingUntil = row.Line + row.Breaks
			return true
		}
		s.pendingUntil = 0
	}
	for _, column := range [...]int{s.At[format.DateRole], s.kind, s.At[format.BalanceRole]} {
		if cell := row.Cell(column); cell != "" && !hasDigit(cell) && s.words[cell] == nil && pendingWords.Has(cell) && row.Filled() > 1 {
			return true
		}
	}
	return false
}

// skipUndated skips a row without a date, unless it may be a transaction that has lost its own. Then it returns "".
func (s *survey) skipUndated(row *table.Row) (reason string) {
	s.noteHeading(row)
	date, account := row.Cell(s.At[format.DateRole]), row.Cell(s.At[format.AccountRole])
	isSummary := slices.ContainsFunc(row.Cells, func(cell string) bool { return labelOf(cell) != noLabel || summaryStems.Within(cell) })
	hasPayee := slices.ContainsFunc(s.texts, func(i int) bool { return isText(row.Cell(i)) })
	hasOtherDate := slices.ContainsFunc(row.Cells, notation.IsDate)
	switch {
	case s.undatedSum == nil && s.isBroken(row, isSummary):
		return ""
	case isSummary && (s.labelIn(row) != noLabel || !hasPayee):
		return "total or balance"
	case !slices.ContainsFunc(s.moneyColumns(), func(i int) bool { return hasDigit(row.Cell(i)) || isText(row.Cell(i)) }):
		if s.Account == "" && isText(account) && !strings.Contains(account, " ") || looksLikeData(row.Cells) && s.entries > 0 {
			return "" // a row that is cut short, or whose cells have moved
		}
		return "note"
	case date == "" && s.hasMoney(row) && !isSummary && !hasOtherDate:
		if slices.Contains(s.CountLines, row.Line) {
			return ""
		}
		s.Undated[row.Line], s.suspects[row.Line] = true, reconcile.Undated
		return ""
	case s.entries > 0 && s.undatedSum == nil: // it is skipped only if no transaction follows
		s.undatedSum = s.CellError(row, s.At[format.DateRole], fmt.Errorf("is not a date; if the row is no transaction, pass --skip-lines %d", row.Line))
	}
	return "no date"
}

// isBroken knows a date gone wrong, a row with another separator, and the header of a second table.
func (s *survey) isBroken(row *table.Row, isSummary bool) bool {
	date, text := row.Cell(s.At[format.DateRole]), strings.Join(row.Cells, " ")
	hasSum := slices.ContainsFunc(s.moneyColumns(), func(i int) bool { return notation.IsFigure(row.Cell(i)) })
	mayBeDate := hasDigit(date) && !isSummary && (hasSum || !strings.Contains(date, " ") && (row.Filled() > 1 || s.entries > 0))
	return mayBeDate || strings.HasPrefix(date, "#") && hasSum ||
		slices.ContainsFunc(table.Separators, func(separator string) bool { return looksLikeData(strings.Split(text, separator)) }) ||
		slices.ContainsFunc(row.Cells, headersOf(format.DateRole).Has) && slices.ContainsFunc(row.Cells, headersOf(format.AmountRole).Has)
}

// skipMoneyless tells a row that only states a balance from a transaction that has lost its amount.
func (s *survey) skipMoneyless(row *table.Row) (reason string) {
	if s.hasMoney(row) || slices.ContainsFunc(s.moneyColumns(), func(i int) bool { return !notation.IsBlank(row.Cell(i)) }) {
		return ""
	}
	balance := row.Cell(s.At[format.BalanceRole])
	texts := count(s.texts, func(i int) bool { return isText(row.Cell(i)) })
	if s.labelIn(row) == balanceLabel || hasDigit(balance) && (balance == s.lastBalance || texts == 0 || slices.ContainsFunc(row.Cells, summaryStems.Within)) {
		s.figures = append(s.figures[:min(len(s.figures), reconcile.MaxBalances)], balance)
		return "balance"
	}
	s.moneyless = append(s.moneyless, row.Line)
	return ""
}

func (s *survey) labelIn(row *table.Row) (found label) {
	for _, i := range s.texts {
		found = max(found, labelOf(row.Cell(i)))
	}
	return found
}

// suspect notes a transaction whose words say that it may be none.
func (s *survey) suspect(row *table.Row) {
	found := s.labelIn(row)
	if found == noLabel || s.Undated[row.Line] || slices.Contains(s.CountLines, row.Line) {
		return
	}
	// Beside a payee, most such words are a payment's reference.
	isPayee := func(i int) bool {
		return slices.Contains(s.Described, i) && isText(row.Cell(i)) && labelOf(row.Cell(i)) == noLabel
	}
	hasPayee := slices.ContainsFunc(s.texts, isPayee)
	switch {
	case found == pendingLabel:
		s.marked = append(s.marked, row.Line)
	case found == balanceLabel || found == balanceOrPayment && !hasPayee:
		s.suspects[row.Line] = reconcile.Balance
	case found == totalLabel && !hasPayee:
		s.suspects[row.Line] = reconcile.Total
	case found != balanceOrPayment:
		s.suspects[row.Line] = reconcile.MaybeTotal
	}
}

// settleRows doubts the rows that may or may not be transactions.
func (s *survey) settleRows() error {
	switch {
	case len(s.moneyless) > reconcile.MaxLines:
		return table.LineError(s.moneyless[0], "the row has no amount, like %d more; to skip them, name them by skip_rows in a --format file", len(s.moneyless)-1)
	case len(s.moneyless) > 0:
		return doubt(table.LineError(s.moneyless[0], "the row has no amount"),
			answer("such rows moved no money", format.Format{SkipLines: s.moneyless}))
	case len(s.marked) > 0:
		return reconcile.LinesInDoubt(s.marked, "pending")
	}
	return s.settleStatuses()
}

func (s *survey) claims() reconcile.Claims {
	claims := reconcile.Claims{Suspects: s.suspects}
	for _, cell := range s.figures {
		for _, mark := range []byte(".,") {
			if value := valueOf(cell, mark); hasDigit(cell) && (value.Sign() != 0 || !isNonZero(cell)) && s.DecimalMark != otherMark[mark] {
				claims.Balances = append(claims.Balances, value)
			}
		}
	}
	mayHaveFoot := s.Account != "" && len(s.Described) > 0 && len(s.texts) > 0 && s.balances < s.entries
	for _, line := range s.foot {
		if mayHaveFoot && s.suspects[line] == 0 && !slices.Contains(s.CountLines, line) {
			s.suspects[line] = reconcile.AtFoot
		}
	}
	return claims
}
