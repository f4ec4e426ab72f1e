package statement

import (
	"fmt"
	"slices"
	"strings"

	"bankbalance/internal/ledger"
)

// infer gives roles by what the columns hold.
func (l *layout) infer(choices Columns) error {
	if !l.has(dateRole) && !choices.has(dateRole) {
		l.inferDates()
	}
	if !l.has(signRole) && !choices.has(signRole) {
		l.inferSign()
	}
	if !l.has(currencyRole) && !choices.has(currencyRole) {
		l.take(currencyRole, l.freeColumns(l.holdsCurrencies))
	}
	if !choices.has(currencyRole) && l.known {
		l.take(currencyRole, l.freeColumns(l.namesOwnCurrency))
	}
	if l.hasMoney() {
		return nil
	}
	return l.inferMoney(choices)
}

func (l *layout) take(r role, columns []int) {
	if len(columns) > 0 {
		l.column[r] = columns[0]
	}
}

// holdsCurrencies reports whether a column gives the amounts' currency. In a known header it must have no name
// and follow the amount, since one such as "Original currency" is about other sums.
func (l *layout) holdsCurrencies(column int) bool {
	unnamed := column >= len(l.header) || l.header[column] == ""
	return (!l.known || unnamed && column == l.column[amountRole]+1) &&
		l.all(column, func(cell string) bool { return isCurrency(cell) && cell == strings.ToUpper(cell) })
}

// namesOwnCurrency reports whether a header such as "Transaction Currency" is about the amounts that are read:
// they are named alike, or nothing shows that they were converted.
func (l *layout) namesOwnCurrency(column int) bool {
	of, named := l.qualifier(column, currencyRole)
	amountOf, _ := l.qualifier(l.column[amountRole], amountRole)
	if !named || of == "" || amountOf != "" {
		return named && of != "" && (of == amountOf || sections["transaction"].has(of) && sections["transaction"].has(amountOf))
	}
	otherSums := l.freeColumns(func(i int) bool {
		_, named := l.qualifier(i, amountRole)
		return named && l.most(i, isFigure) && !l.most(i, isDate)
	})
	money := max(l.column[amountRole], l.column[debitRole], l.column[creditRole])
	return sections["transaction"].has(of) && !l.has(currencyRole) && !l.has(balanceRole) && len(otherSums) == 0 &&
		money < len(l.headings) && l.headings[money].currency == ""
}

// qualifier is what a header has before or after one of the foremost words for a role, as "billing" in "Billing amount".
func (l *layout) qualifier(column int, r role) (rest string, found bool) {
	if column == noColumn || column >= len(l.header) {
		return "", false
	}
	name := string(fold(nil, l.headings[column].short))
	rest = name
	for word, rank := range r.headers() {
		for _, cut := range []string{strings.TrimSuffix(name, word), strings.TrimPrefix(name, word)} {
			if rank == 1 && len(cut) < len(rest) {
				rest = cut
			}
		}
	}
	return rest, rest != name
}

// inferDates takes the first column of dates: banks put the booking date there.
func (l *layout) inferDates() {
	l.dates = l.freeColumns(func(i int) bool { return l.most(i, isDate) })
	l.take(dateRole, l.dates)
	if l.has(dateRole) && !l.has(clockRole) {
		l.take(clockRole, l.freeColumns(func(i int) bool {
			return l.all(i, func(cell string) bool { return isClock(cell) && strings.Contains(cell, ":") })
		}))
	}
}

// inferSign looks for a column of words such as "debit", under any header or none.
func (l *layout) inferSign() {
	if l.has(debitRole) || l.has(creditRole) {
		return
	}
	isKind := func(i int) bool { return i < len(l.header) && sections["column kind"].has(l.header[i]) }
	found := l.freeColumns(func(i int) bool {
		if isKind(i) {
			return l.shows(i, moneyIn) || l.shows(i, moneyOut)
		}
		return l.holdsDirections(i)
	})
	if found = slices.Concat(found, l.freeColumns(l.mixesDirections), l.freeColumns(isKind)); len(found) > 0 {
		l.kind = found[0]
	}
}

// holdsDirections reports whether a column is all words for directions. A column of one letter, or of kinds of card, is not.
func (l *layout) holdsDirections(column int) bool {
	return !l.isMeansOfPayment(column) && l.all(column, func(cell string) bool { return directionOf(cell) != unstated }) &&
		(!l.known || l.all(column, func(cell string) bool { return len(cell) > 1 }) || l.shows(column, moneyIn) && l.shows(column, moneyOut))
}

// mixesDirections reports whether a column has both "Deposit" and "Withdrawal" among other words, beside amounts
// without signs. Those amounts are then not all money in.
func (l *layout) mixesDirections(column int) bool {
	negative, _ := l.share(l.column[amountRole], isNegative)
	words, _ := l.share(column, func(cell string) bool { return len(cell) > 2 && directionOf(cell) == moneyOut })
	return l.has(amountRole) && negative == 0 && words > 0 && l.shows(column, moneyIn) && !l.isMeansOfPayment(column)
}

func (l *layout) isMeansOfPayment(column int) bool {
	return column < len(l.header) && sections["means of payment"].within(l.header[column])
}

func (l *layout) shows(column int, way direction) bool {
	return slices.ContainsFunc(l.sample, func(r row) bool { return directionOf(r.cell(column)) == way })
}

// inferMoney takes the only column of numbers, or the one of which another is the running balance.
func (l *layout) inferMoney(choices Columns) error {
	numbers := l.freeColumns(func(i int) bool { return !slices.Contains(l.dates, i) && l.most(i, isFigure) })
	if l.has(signRole) && l.most(l.column[signRole], isFigure) { // amounts under "Debit/Credit"
		numbers, l.column[signRole] = []int{l.column[signRole]}, noColumn
	}
	if !l.has(balanceRole) && !choices.has(balanceRole) {
		l.inferBalance(numbers)
	}
	numbers = l.withoutChequeNumbers(numbers)
	if !l.hasMoney() && len(numbers) == 1 && l.isSurelyMoney(numbers[0]) {
		l.column[amountRole] = numbers[0]
	}
	switch {
	case l.hasMoney():
		return nil
	case len(numbers) == 0 && l.json:
		return errNoField
	case len(numbers) == 0:
		return errNoTable
	}
	names := make([]string, len(numbers))
	for i, column := range numbers {
		names[i] = l.describe(column)
	}
	return fmt.Errorf("cannot tell whether column %s is the amount; say which, as in --columns amount=%d or --columns debit=3,credit=4",
		strings.Join(names, " or "), numbers[0]+1)
}

// withoutChequeNumbers leaves out a column of bare digits that some rows lack, beside one with a sum in every row.
// Zeros there, or a second column with gaps, may mean a pair of debits and credits.
func (l *layout) withoutChequeNumbers(numbers []int) []int {
	if len(numbers) != 2 {
		return numbers
	}
	isDigits := func(cell string) bool { return strings.Trim(cell, "0123456789") == "" }
	_, rows := l.share(l.column[dateRole], hasDigit)
	for i, column := range numbers {
		sums, _ := l.share(column, isNonZero)
		digits, filled := l.share(numbers[1-i], isDigits)
		if sums == rows && !l.all(column, isDigits) && digits == filled && filled < rows {
			return []int{column}
		}
	}
	return numbers
}

func isNonZero(cell string) bool { return isFigure(cell) && strings.ContainsAny(cell, "123456789") }

// isSurelyMoney refuses a column under an unknown header unless signs show that it is no mere "Spent" or "Number".
func (l *layout) isSurelyMoney(column int) bool {
	if column >= len(l.headings) {
		return true
	}
	negative, _ := l.share(column, isNegative)
	return !l.headings[column].inMinorUnits() && (negative > 0 || l.has(balanceRole) || l.has(signRole))
}

// inferBalance looks for an amount, or a pair of columns, by which another column moves from row to row.
func (l *layout) inferBalance(numbers []int) {
	const tried = 8 // the work grows with its cube
	numbers = numbers[:min(len(numbers), tried)]
	for _, balance := range numbers {
		for _, a := range numbers {
			for _, b := range numbers {
				switch {
				case a == balance || b == balance || l.hasMoney():
				case a == b && l.movesBy(balance, a, noColumn):
					l.column[amountRole], l.column[balanceRole] = a, balance
				case a != b && l.movesBy(balance, a, b) && !l.movesBy(balance, b, a):
					l.column[creditRole], l.column[debitRole], l.column[balanceRole] = a, b, balance
				}
			}
		}
	}
}

// movesBy reports whether, through the sample and in one direction, the balance moves by plus less minus.
// Without minus, a move of the same size either way will do: the signs are judged later.
func (l *layout) movesBy(balance, plus, minus int) bool {
	for _, mark := range []byte(".,") {
		down, up, moved := true, true, false
		var lastBalance, lastAmount ledger.Amount
		fits := func(move, amount ledger.Amount) bool {
			return move.Cmp(amount) == 0 || (minus == noColumn && move.Cmp(amount.Neg()) == 0)
		}
		for i, r := range slices.DeleteFunc(slices.Clone(l.sample), func(r row) bool { return !l.isDated(&r) }) {
			now := roughValue(r.cell(balance), mark)
			amount := roughValue(r.cell(plus), mark).Add(magnitude(roughValue(r.cell(minus), mark)).Neg())
			if move := now.Add(lastBalance.Neg()); i > 0 {
				down, up = down && fits(move, amount), up && fits(move.Neg(), lastAmount)
				moved = moved || move.Sign() != 0
			}
			lastBalance, lastAmount = now, amount
		}
		if moved && (down || up) {
			return true
		}
	}
	return false
}

func magnitude(a ledger.Amount) ledger.Amount {
	if a.Sign() < 0 {
		return a.Neg()
	}
	return a
}
