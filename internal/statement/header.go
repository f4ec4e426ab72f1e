package statement

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// nameColumns gives roles by the user's choices and then by the header's words.
// It sets known if the header names the money and one thing more.
func (l *layout) nameColumns(choices Columns) {
	for _, cell := range l.header {
		l.headings = append(l.headings, readHeading(cell))
	}
	for r := range choices.choices {
		if column, found := choices.find(r, l.header); found {
			l.column[r] = column
		}
	}
	if !choices.has(dateRole) && l.has(clockRole) && !l.most(l.column[clockRole], isClock) {
		l.column[dateRole], l.column[clockRole] = l.column[clockRole], noColumn
	}
	if l.header == nil || hasValues(l.header) && len(l.candidates(dateRole)) == 0 {
		return
	}
	l.nameDates(choices)
	chosenMoney := l.hasMoney()
	for r := amountRole; r < clockRole; r++ {
		if found := l.candidates(r); len(found) > 0 && !choices.has(r) && (r > creditRole || !chosenMoney) {
			l.column[r] = found[0]
		}
	}
	if !chosenMoney {
		l.chooseMoney()
	}
	l.known = l.namesMoney(choices) && (l.has(dateRole) || l.has(accountRole) || l.has(idRole) || l.nameColumn() != noColumn)
}

// namesMoney reports whether the money is found by a word of this row, and not just by its number.
func (l *layout) namesMoney(choices Columns) bool {
	for r := amountRole; r <= creditRole; r++ {
		if i := l.column[r]; i != noColumn && i < len(l.header) &&
			(l.headings[i].rank(r)+l.headings[i].rank(amountRole) > 0 || strings.EqualFold(l.header[i], choices.choices[r])) {
			return true
		}
	}
	return false
}

// candidates lists the free columns whose header names a role, best first.
func (l *layout) candidates(r role) []int {
	found := l.freeColumns(func(i int) bool { return i < len(l.headings) && l.headings[i].rank(r) > 0 })
	slices.SortStableFunc(found, func(a, b int) int { return l.headings[a].rank(r) - l.headings[b].rank(r) })
	if r == currencyRole { // "Valuta" is a currency in Dutch and a date in German
		found = slices.DeleteFunc(found, func(i int) bool { return slices.Contains(l.dates, i) })
	}
	if r == statusRole {
		found = slices.DeleteFunc(found, l.holdsRegions)
	}
	return found
}

func isClock(cell string) bool {
	_, ok := splitClock(cell)
	return ok || cell == "0" || strings.HasPrefix(cell, "0.") || strings.Contains(cell, "E-") // or a workbook's fraction of a day
}

func hasDigit(cell string) bool { return firstDigit(cell) < len(cell) }

// nameDates takes the booking date over other dates, and a column of times of day with it.
func (l *layout) nameDates(choices Columns) {
	var empty []int
	for _, i := range l.candidates(dateRole) {
		switch digits, _ := l.share(i, hasDigit); {
		case digits == 0 && !l.most(i, isCurrency):
			empty = append(empty, i)
		case digits == 0:
		case !l.most(i, isClock):
			l.dates = append(l.dates, i)
		case !l.has(clockRole) && !choices.has(clockRole):
			l.column[clockRole] = i
		}
	}
	if found := slices.Concat(l.dates, empty); len(found) > 0 && !l.has(dateRole) && !choices.has(dateRole) {
		l.column[dateRole] = found[0]
	}
}

// chooseMoney keeps either a pair of debit and credit columns, or one column of amounts. Half a pair would leave out money.
func (l *layout) chooseMoney() {
	debit, credit := l.column[debitRole], l.column[creditRole]
	if l.has(debitRole) && l.has(creditRole) && (!l.has(amountRole) || l.most(debit, isFigure) || l.most(credit, isFigure)) {
		l.column[amountRole] = noColumn
		return
	}
	l.column[debitRole], l.column[creditRole] = noColumn, noColumn
	for _, h := range []half{{column: debit, way: moneyOut}, {column: credit, way: moneyIn}} {
		if h.column != noColumn && l.has(amountRole) {
			marked, _ := l.share(h.column, h.marks)
			h.used = marked > 0
			l.halves = append(l.halves, h)
		}
	}
}

func (l *layout) nameColumn() int {
	return slices.IndexFunc(l.header, func(cell string) bool { return strings.EqualFold(cell, "name") })
}

// complete gives the roles that the header has left open, and refuses what stays in doubt.
func (l *layout) complete(options *Options) error {
	choices := options.Columns
	l.width = usualWidth(l.sample)
	l.zones = slices.IndexFunc(l.header, sections["column zone"].has)
	for r := range roleCount {
		if _, found := choices.find(r, l.header); !found {
			return fmt.Errorf("--columns: the file has no column %q for %s", choices.choices[r], r)
		}
	}
	if l.has(amountRole) && (l.has(debitRole) || l.has(creditRole)) {
		return fmt.Errorf("--columns: give either %s, or %s and %s", amountRole, debitRole, creditRole)
	}
	if !l.known && options.Encoding == nil && slices.ContainsFunc(l.header, isUndecoded) {
		return fmt.Errorf("the header cannot be read: %w", errEncoding)
	}
	if !choices.has(amountRole) && l.holdsDeadLetters() {
		return errors.New(`these look like dead letters, whose "value" is a refused record; correct each into one with ` +
			`a name and an amount or, if the values are amounts, pass --columns amount=value`)
	}
	if err := l.refuseTwins(choices); err != nil {
		return err
	}
	if err := l.infer(choices); err != nil {
		return err
	}
	return l.findAccount(options)
}

// holdsDeadLetters knows both forms in which `balancer dead-letters` prints a value that is no record.
func (l *layout) holdsDeadLetters() bool {
	has := func(field string) bool { return slices.Contains(l.header, field) }
	wrapped := !slices.ContainsFunc(l.header, func(field string) bool {
		return !slices.Contains([]string{"name", "key", "value"}, strings.TrimSuffix(field, "_base64"))
	})
	return l.json && !has("amount") && (wrapped && has("value") || has("reason") && has("partition") && has("offset"))
}

// refuseTwins refuses two columns that have the same claim to the money or the account.
func (l *layout) refuseTwins(choices Columns) error {
	for _, r := range []role{amountRole, debitRole, creditRole, accountRole} {
		if !l.has(r) || choices.has(r) {
			continue
		}
		for _, other := range l.candidates(r) {
			if taken := l.column[r]; l.isTwin(r, other) {
				return fmt.Errorf("the columns %s and %s could both be the %s; choose with --columns %s=%d or --columns %[4]s=%[6]d",
					l.describe(taken), l.describe(other), r, r, taken+1, other+1)
			}
		}
	}
	return nil
}

func (l *layout) isTwin(r role, other int) bool {
	taken := l.column[r]
	switch {
	case r == accountRole:
		return strings.EqualFold(l.header[other], l.header[taken])
	case r == amountRole && l.has(feeRole) && !l.has(balanceRole) && sections["net"].within(l.header[other]):
		return true // one is before the fee and one after it, and no balance shows which moved the account
	}
	return l.headings[other].rank(r) == l.headings[taken].rank(r)
}

// findAccount takes "name" for the account only beside the record's own fields. In a statement it is the other party.
func (l *layout) findAccount(options *Options) error {
	if !l.has(accountRole) && !options.Columns.has(accountRole) {
		if l.isRecords() {
			l.column[accountRole] = l.nameColumn()
		} else if l.header == nil && l.width == 3 && l.column[amountRole] == 1 && l.column[dateRole] == 2 && options.Account == "" {
			l.column[accountRole] = 0 // the record's fields in their order
		}
	}
	if l.has(accountRole) || options.Account != "" {
		return nil
	}
	example := "1"
	if i := l.nameColumn(); i != noColumn {
		example = l.header[i]
	}
	return fmt.Errorf("no column is sure to be the account: for one account's statement, name it with --account; "+
		"for a batch, name the column, as in --columns account=%s", example)
}

// isRecords reports whether the columns are the record's own fields. JSON may have others, as a record may.
func (l *layout) isRecords() bool {
	for i, cell := range l.header {
		own := slices.Contains([]string{"", "name", "amount", "time", "id"}, strings.ToLower(cell))
		if !own && (!l.json || i == l.column[dateRole] || i == l.column[amountRole]) {
			return false
		}
	}
	return l.header != nil
}
