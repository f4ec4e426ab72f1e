package detect

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"bankbalance/internal/ledger"
	"bankbalance/internal/statement/format"
	"bankbalance/internal/statement/notation"
	"bankbalance/internal/statement/table"
	"bankbalance/internal/statement/words"
)

// mostNumbers bounds the columns that are tried as money: the work grows with its cube.
const mostNumbers = 8

// inferMoney finds the amounts and the running balance among the columns of numbers, if no header names them.
func (l *layout) inferMoney() error {
	numbers := l.free(func(i int) bool { return !slices.Contains(l.dates, i) && l.most(i, notation.IsFigure) })
	money := l.moneyColumns()
	if len(money) == 0 && l.most(l.At[format.SignRole], notation.IsFigure) { // amounts under "Debit/Credit"
		numbers, l.At[format.SignRole] = []int{l.At[format.SignRole]}, format.None
	}
	numbers = numbers[:min(len(numbers), mostNumbers)]
	best := l.bestChain(numbers, money)
	if best.moves > 0 && (len(money) == 0 || best.moves > 1 && best.moves == l.rowsWith()-1) {
		l.take(format.BalanceRole, []int{best.balance})
		numbers = best.money
	}
	if len(money) > 0 {
		return nil
	}
	if best.moves == 0 {
		numbers = l.withoutReferences(slices.DeleteFunc(numbers, func(i int) bool { return words.Sections["balance or payment"].Within(l.Name(i)) }))
	}
	return l.takeMoney(numbers, best.moves > 0)
}

// takeMoney takes one column of amounts, or a pair if something shows which half is the money out.
func (l *layout) takeMoney(numbers []int, proven bool) error {
	switch {
	case !proven && l.Encoding == "" && slices.ContainsFunc(l.Header, format.IsUndecoded):
		return fmt.Errorf("the header cannot be read: %w", format.ErrEncoding)
	case len(numbers) == 0 && l.Table.JSON:
		return errors.New("found no field of amounts; name it with --columns amount=FIELD or, " +
			"if the transactions are inside another object, save their array alone")
	case len(numbers) == 0:
		return errNoTable
	case len(numbers) == 1 && words.Sections["minor units"].Within(l.Name(numbers[0])):
		return fmt.Errorf("column %s is not in whole units; add one that is, and name it with --columns amount=COLUMN", l.Describe(numbers[0]))
	case len(numbers) == 1:
		l.At[format.AmountRole], l.guessed = numbers[0], l.Name(numbers[0]) != ""
		return nil
	}
	var answers []format.Answer
	for i, a := range numbers {
		for _, b := range numbers[i+1:] {
			if l.isPair(a, b) {
				answers = append(answers, pair(a, b), pair(b, a))
			}
		}
	}
	debit, credit := numbers[0], numbers[1]
	if !proven && l.any(credit, isNegative) {
		debit, credit = credit, debit
	}
	// A card's balance rises with its purchases, which then look like many credits to the left of the debits.
	mayBeCard := credit < debit && l.rowsWith(credit) > l.rowsWith(debit)
	if proven && !mayBeCard || len(numbers) == 2 && l.isSignedPair(debit, credit) {
		l.At[format.DebitRole], l.At[format.CreditRole] = debit, credit
		return nil
	}
	var names []string
	for _, column := range numbers {
		answers, names = append(answers, l.choose(format.AmountRole, column)), append(names, l.Describe(column))
	}
	return doubt(fmt.Errorf("cannot tell whether column %s is the amount", strings.Join(names, " or ")), answers...)
}

// isPair reports whether each row has a sum in just one of two columns.
func (l *layout) isPair(a, b int) bool {
	return l.rowsWith(a, b) == 0 && l.rowsWith(a) > 0 && l.rowsWith(b) > 0 && (l.rowsWith(a)+l.rowsWith(b))*10 >= l.rowsWith()*9
}

// isSignedPair reports whether the debits are all negative. A few negative sums among many are a card's repayments, though.
func (l *layout) isSignedPair(debit, credit int) bool {
	negatives, _ := l.share(debit, isNegative)
	thanks := func(r table.Row) bool {
		return isNegative(r.Cell(debit)) && slices.ContainsFunc(r.Cells, words.Sections["repayment stems"].Within)
	}
	return l.isPair(debit, credit) && negatives >= max(l.rowsWith(debit), l.rowsWith(credit)) &&
		!l.any(credit, isNegative) && !slices.ContainsFunc(l.sample, thanks)
}

// withoutReferences leaves out columns of bare digits, such as accounts and cheque numbers, beside sums that serve every row.
func (l *layout) withoutReferences(numbers []int) []int {
	isBare := func(i int) bool {
		return l.all(i, func(cell string) bool { return strings.Trim(cell, "0123456789") == "" || !notation.IsFigure(cell) })
	}
	sums := slices.DeleteFunc(slices.Clone(numbers), isBare)
	full := slices.DeleteFunc(slices.Clone(sums), func(i int) bool {
		_, filled := l.share(i, hasDigit)
		return filled < l.rowsWith()
	})
	// Bare digits in every row could be the amounts too, unless they are too long or never change.
	mayBeSums := func(i int) bool {
		return isBare(i) && l.rowsWith(i) == l.rowsWith() && len(l.values(i)) > 1 && l.all(i, func(cell string) bool { return len(cell) < 8 && cell[0] != '0' })
	}
	switch {
	case len(full) == 1 && l.any(full[0], isNegative) && !slices.ContainsFunc(numbers, func(i int) bool { return l.mayBeHalf(i, numbers) }):
		return full
	case len(sums) == 2 && l.isPair(sums[0], sums[1]):
	case len(full) == 0 || slices.ContainsFunc(numbers, func(i int) bool { return mayBeSums(i) || l.mayBeHalf(i, numbers) }):
		return numbers
	}
	return sums
}

// mayBeHalf reports whether a column with gaps could be the debits or the credits, beside a balance.
func (l *layout) mayBeHalf(column int, numbers []int) bool {
	return slices.ContainsFunc(numbers, func(other int) bool { return l.isPair(column, other) })
}

// A chain is a column that moves from row to row by the money of others.
type chain struct {
	balance int
	money   []int // the amounts; or the debits and the credits
	moves   int   // how often it does
}

// bestChain finds the running balance of the money. If that is empty, it tries each column and each pair as the money.
// Among those that fit as often, a pair beats its half, and amounts that fit with their signs beat those that fit only by size.
func (l *layout) bestChain(numbers, money []int) (best chain) {
	balances, choices := numbers, [][]int{money}
	if l.Has(format.BalanceRole) {
		balances = []int{l.At[format.BalanceRole]}
	}
	if len(money) == 0 {
		choices = nil
		for _, a := range numbers {
			choices = append(choices, []int{a})
			for _, b := range numbers {
				if l.isPair(a, b) {
					choices = slices.Insert(choices, 0, []int{a, b})
				}
			}
		}
	}
	for _, bySize := range []bool{false, true} {
		for _, balance := range balances {
			for _, choice := range choices {
				moves := l.moves(balance, choice, bySize)
				if moves > best.moves && moves*2 >= l.rowsWith()-1 && !slices.Contains(choice, balance) {
					best = chain{balance, choice, moves}
				}
			}
		}
	}
	return best
}

// moves counts the rows of the sample between which the balance moves by the money of the upper, or else by that of the lower.
func (l *layout) moves(balance int, money []int, bySize bool) (most int) {
	rows := slices.DeleteFunc(slices.Clone(l.sample), func(r table.Row) bool { return !l.isDated(r) })
	for _, mark := range []byte(".,") {
		var fits [4]int
		var lastBalance, lastAmount ledger.Amount
		for i, r := range rows {
			now, amount := valueOf(r.Cell(balance), mark), valueOf(r.Cell(money[len(money)-1]), mark)
			if len(money) > 1 {
				amount = amount.Add(valueOf(strings.Trim(r.Cell(money[0]), "-()"), mark).Neg())
			}
			move := now.Add(lastBalance.Neg())
			for way, by := range []ledger.Amount{amount, lastAmount.Neg(), lastAmount, amount.Neg()} {
				exact := move.Cmp(by) == 0 && (len(money) == 1 || way < 2)
				if i > 0 && move.Sign() != 0 && (exact || bySize && len(money) == 1 && move.Cmp(by.Neg()) == 0) {
					fits[way]++
				}
			}
			lastBalance, lastAmount = now, amount
		}
		most = max(most, slices.Max(fits[:]))
	}
	return most
}

// valueOf is a cell's value under a decimal mark, or 0 if it has none.
func valueOf(cell string, mark byte) (value ledger.Amount) {
	figure, isFigure := notation.SplitFigure(cell)
	if number, ok := figure.AppendNumber(nil, mark); ok && isFigure {
		value, _ = ledger.ParseAmount(number) // too many digits are no value
	}
	return value
}
