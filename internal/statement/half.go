package statement

import "fmt"

// A half is a debit or a credit column beside the amounts. It is not read, so it may only repeat them.
type half struct {
	column int
	way    direction
	used   bool // in the sample
}

func (h half) marks(cell string) bool {
	return isNonZero(cell) || sections["yes"].has(cell) || directionOf(cell) == h.way
}

// checkHalves refuses a row where such a column has other money, or another direction, than the amount.
func (r *reader) checkHalves(row *row, amount money) error {
	for _, h := range r.halves {
		cell := row.cell(h.column)
		marked, agrees := h.marks(cell), true
		if isNonZero(cell) && !sections["yes"].has(cell) {
			m, err := r.amounts.read(row, h.column)
			agrees = err == nil && magnitude(m.Amount).Cmp(magnitude(amount.Amount)) == 0
		}
		signed, _ := r.signAmount(row, amount)
		goesThatWay := h.way == moneyIn && signed.Sign() > 0 || h.way == moneyOut && signed.Sign() < 0
		if agrees && (marked == goesThatWay || r.has(balanceRole) || !marked && !h.used) {
			continue
		}
		debit, credit := r.column[amountRole]+1, h.column+1
		if h.way == moneyOut {
			debit, credit = credit, debit
		}
		return r.cellError(row, h.column, fmt.Errorf("does not agree with column %s; give the amounts signs, pass --columns "+
			"debit=%d,credit=%d if the two are a pair, or --columns amount=%d to read that one alone",
			r.describe(r.column[amountRole]), debit, credit, r.column[amountRole]+1))
	}
	return nil
}
