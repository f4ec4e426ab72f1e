package detect

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"bankbalance/internal/statement/format"
	"bankbalance/internal/statement/notation"
	"bankbalance/internal/statement/words"
)

// A heading is a column's header, taken apart.
type heading struct {
	text     string
	bare     string // without its currency
	short    string // without anything in brackets
	currency string
}

func readHeading(cell string) heading {
	h := heading{text: cell}
	cell = notation.PlainText(cell[:min(len(cell), 256)])
	h.short, _, _ = strings.Cut(strings.ReplaceAll(cell, "[", "("), "(")
	parts := strings.FieldsFunc(cell, func(r rune) bool { return strings.ContainsRune(" ()[]_,/:", r) })
	for _, i := range []int{len(parts) - 1, 0} {
		if len(parts) < 2 || (!notation.IsCurrency(parts[i]) && parts[i] != "\ufffd") {
			continue
		}
		h.currency = strings.TrimPrefix(parts[i], "\ufffd")
		parts = slices.Delete(parts, i, i+1)
		if last := strings.ToLower(parts[len(parts)-1]); i > 0 && len(parts) > 1 && (last == "in" || last == "en") {
			h.short = strings.Join(parts, " ") // "Paid in GBP" is not "Betrag in EUR"
			parts = parts[:len(parts)-1]
		}
		h.bare = strings.Join(parts, " ")
		break
	}
	return h
}

func headersOf(r format.Role) words.List { return words.Sections["column "+r.String()] }

// rank says how well a column's header names a role: lower is better, and 0 is not at all.
// An amount's brackets may hold only a currency, since "Amount (cents)" is something else.
func (l *layout) rank(column int, r format.Role) int {
	if column < 0 || column >= len(l.headings) {
		return 0
	}
	h := &l.headings[column]
	for _, name := range []string{h.text, h.bare} {
		if rank := headersOf(r).Rank(name); rank > 0 {
			return rank
		}
	}
	if r == format.AmountRole && h.bare == "" || h.short == h.text || words.Sections["minor units"].Within(h.text) {
		return 0
	}
	return headersOf(r).Rank(h.short)
}

// nameColumns gives roles as stated, and then by the header's words.
func (l *layout) nameColumns() {
	for role, choice := range l.Columns {
		if column, found := l.Find(choice); found {
			l.At[role] = column
		}
	}
	if l.isOpen(format.DateRole) && l.Has(format.ClockRole) && !l.most(l.At[format.ClockRole], isClock) {
		l.At[format.DateRole], l.At[format.ClockRole] = l.At[format.ClockRole], format.None
	}
	for _, cell := range l.Header {
		l.headings = append(l.headings, readHeading(cell))
	}
	if hasValues(l.Header) && len(l.candidates(format.DateRole)) == 0 {
		l.headings = nil
	}
	l.nameDates()
	for role := format.AmountRole; role < format.ClockRole; role++ {
		if !role.IsMoney() || !l.Columns.HasMoney() {
			l.take(role, l.candidates(role))
		}
	}
	if !l.Columns.HasMoney() {
		l.chooseMoney()
	}
	l.known = l.namesMoney() && (l.Has(format.DateRole) || l.Has(format.AccountRole) || l.Has(format.IDRole) || l.column("name") != format.None)
}

// isOpen reports whether a role has no column yet, and may get one.
func (l *layout) isOpen(r format.Role) bool { return !l.Has(r) && !l.Columns.Has(r) }

// take gives an open role the first of the columns.
func (l *layout) take(r format.Role, columns []int) {
	if l.isOpen(r) && len(columns) > 0 {
		l.At[r] = columns[0]
	}
}

func (l *layout) column(name string) int {
	column, _ := l.Find(name)
	return column
}

func (l *layout) moneyColumns() []int {
	return slices.DeleteFunc(slices.Clone(l.At[format.AmountRole:format.CreditRole+1]), func(i int) bool { return i == format.None })
}

// namesMoney reports whether the money is found by a word of the header, and not just by its number.
func (l *layout) namesMoney() bool {
	for role := format.AmountRole; role <= format.CreditRole; role++ {
		i := l.At[role]
		if l.rank(i, role)+l.rank(i, format.AmountRole) > 0 || l.headings != nil && l.Name(i) != "" && strings.EqualFold(l.Name(i), l.Columns[role]) {
			return true
		}
	}
	return false
}

// candidates lists the free columns whose header names a role, best first.
func (l *layout) candidates(r format.Role) []int {
	found := l.free(func(i int) bool {
		switch {
		case l.rank(i, r) == 0:
			return false
		case r == format.CurrencyRole: // "Valuta" is a currency in Dutch and a date in German
			return !slices.Contains(l.dates, i)
		case r == format.StatusRole && strings.EqualFold(l.Name(i), "state"): // or that of an address, such as NY
			return !l.all(i, func(cell string) bool { return len(cell) == 2 && cell == strings.ToUpper(cell) })
		}
		return true
	})
	slices.SortStableFunc(found, func(a, b int) int { return l.rank(a, r) - l.rank(b, r) })
	return found
}

// nameDates takes the booking date over other dates, and a column of times of day with it.
func (l *layout) nameDates() {
	var empty []int
	for _, i := range l.candidates(format.DateRole) {
		switch digits, _ := l.share(i, hasDigit); {
		case digits == 0 && !l.most(i, notation.IsCurrency):
			empty = append(empty, i)
		case digits == 0:
		case l.most(i, isClock):
			l.take(format.ClockRole, []int{i})
		default:
			l.dates = append(l.dates, i)
		}
	}
	if len(l.dates)+len(empty) == 0 {
		return
	}
	// A column such as "Settlement date" gives way to dates under an unknown header if it has gaps.
	const lastResort = 5
	named := slices.Concat(l.dates, empty)[0]
	_, filled := l.share(named, hasDigit)
	fuller := l.free(func(i int) bool {
		dates, _ := l.share(i, notation.IsDate)
		return dates > filled && l.rank(i, format.DateRole) == 0 && (filled == 0 || l.rank(named, format.DateRole) == lastResort)
	})
	l.take(format.DateRole, append(fuller, named))
}

// chooseMoney keeps either a pair of debit and credit columns, or one column of amounts. Half a pair would leave out money.
func (l *layout) chooseMoney() {
	debit, credit := l.At[format.DebitRole], l.At[format.CreditRole]
	if debit != format.None && credit != format.None {
		hasSums := l.most(debit, notation.IsFigure) || l.most(credit, notation.IsFigure)
		repeatsTotals := l.rowsWith(debit, credit) > max(1, len(l.sample)/2)
		if !repeatsTotals && (hasSums || !l.Has(format.AmountRole)) {
			l.At[format.AmountRole] = format.None
			return
		}
	} else if l.Has(format.AmountRole) {
		l.half = max(debit, credit)
	}
	l.At[format.DebitRole], l.At[format.CreditRole] = format.None, format.None
}

// complete gives the roles that the header has left open, and refuses what stays in doubt.
func (l *layout) complete() error {
	for role := range format.Roles {
		if _, found := l.Find(l.Columns[role]); !found {
			return fmt.Errorf("the file has no column %q, which --columns or --format names as the %s", l.Columns[role], role)
		}
	}
	if l.Has(format.AmountRole) && len(l.moneyColumns()) > 1 {
		return errors.New("--columns: give either amount, or debit and credit")
	}
	for _, step := range []func() error{l.checkRecords, l.checkTwins, l.infer, l.findAccount} {
		if err := step(); err != nil {
			return err
		}
	}
	for _, i := range l.moneyColumns() {
		if i < len(l.headings) {
			l.Currencies = append(l.Currencies, l.headings[i].currency)
		}
	}
	l.findDescriptions()
	return nil
}

// checkTwins doubts two columns that have the same claim to the money or the account.
func (l *layout) checkTwins() error {
	for _, role := range []format.Role{format.AmountRole, format.DebitRole, format.CreditRole, format.AccountRole} {
		taken := l.At[role]
		for _, other := range l.candidates(role) {
			isTwin := l.rank(other, role) == l.rank(taken, role) && (role.IsMoney() || strings.EqualFold(l.Name(other), l.Name(taken)))
			// One is before the fee and one after it, and no balance shows which moved the account.
			isNet := role == format.AmountRole && l.Has(format.FeeRole) && !l.Has(format.BalanceRole) && words.Sections["net"].Within(l.Name(other))
			if taken != format.None && !l.Columns.Has(role) && (isTwin || isNet) {
				return doubt(fmt.Errorf("the columns %s and %s could both be the %s", l.Describe(taken), l.Describe(other), role),
					l.choose(role, taken), l.choose(role, other))
			}
		}
	}
	return nil
}

// choose is the answer that gives a role to a column. It keeps the other half of a pair.
func (l *layout) choose(role format.Role, column int) format.Answer {
	columns := format.Columns{}
	if role == format.DebitRole || role == format.CreditRole {
		columns = pair(l.At[format.DebitRole], l.At[format.CreditRole]).Columns
	}
	columns[role] = strconv.Itoa(column + 1)
	return answer(fmt.Sprintf("column %s is the %s", l.Describe(column), role), format.Format{Columns: columns})
}

func pair(debit, credit int) format.Answer {
	return answer(fmt.Sprintf("column %d is money out, and %d money in", debit+1, credit+1),
		format.Format{Columns: format.Columns{format.DebitRole: strconv.Itoa(debit + 1), format.CreditRole: strconv.Itoa(credit + 1)}})
}

// findAccount takes "name" for the account only beside the record's own fields. In a statement it is the other party.
func (l *layout) findAccount() error {
	if l.isRecords() {
		l.take(format.AccountRole, []int{l.column("name")})
	}
	if l.Header == nil && l.Width == 3 && l.At[format.AmountRole] == 1 && l.At[format.DateRole] == 2 && l.Account == "" {
		l.take(format.AccountRole, []int{0}) // the record's fields in their order
	}
	if l.Has(format.AccountRole) || l.Account != "" {
		return nil
	}
	example := "1"
	if l.column("name") != format.None {
		example = l.Name(l.column("name"))
	}
	return fmt.Errorf("no column is sure to be the account: for one account's statement, name it with --account; "+
		"for a batch, name the column, as in --columns account=%s", example)
}

// isRecords reports whether the columns are the record's own fields. JSON may have others, as a record may.
func (l *layout) isRecords() bool {
	for i, cell := range l.Header {
		own := slices.Contains([]string{"", "name", "amount", "time", "id"}, strings.ToLower(cell))
		if !own && (!l.Table.JSON || i == l.At[format.DateRole] || i == l.At[format.AmountRole]) {
			return false
		}
	}
	return l.Header != nil
}
