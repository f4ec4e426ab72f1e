package format

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"bankbalance/internal/ledger"
	"bankbalance/internal/statement/notation"
	"bankbalance/internal/statement/table"
	"bankbalance/internal/statement/words"
)

// A money is the value of a cell.
type money struct {
	ledger.Amount
	marked  bool // by CR, DR or the like
	present bool
}

var errNotAmount = errors.New("is not an amount")

// readMoney sets the entry's amount and balance.
func (r *reader) readMoney(row *table.Row, e *Entry) error {
	var cells [FeeRole + 1]money
	for _, role := range [...]Role{AmountRole, DebitRole, CreditRole, BalanceRole, FeeRole} {
		if !r.Has(role) {
			continue
		}
		if err := r.readCell(row, role, &cells[role]); err != nil {
			return r.CellError(row, r.At[role], err)
		}
	}
	if err := r.admit(row.Cell(r.At[CurrencyRole])); err != nil {
		return r.CellError(row, r.At[CurrencyRole], fmt.Errorf("%w or, if the amounts are not in this column's currency, pass --columns currency=", err))
	}
	amount, debit, credit := &cells[AmountRole], &cells[DebitRole], &cells[CreditRole]
	switch way := r.ways[row.Cell(r.At[SignRole])]; {
	case debit.present || credit.present:
		e.Amount = debit.turned(r.MoneyOut != Negative).Add(credit.turned(r.MoneyIn == Negative))
	case !amount.present:
		return r.CellError(row, r.MoneyColumn(row), errNotAmount)
	case way != words.Unstated || amount.marked || amount.Sign() == 0:
		e.Amount = amount.turned(way == words.Out)
	case r.MoneyOut == Words:
		return r.CellError(row, r.At[SignRole], errors.New("says neither in nor out"))
	default:
		e.Amount, e.Unsigned = amount.turned(r.MoneyOut == Positive), amount.Sign() > 0
	}
	if fee := &cells[FeeRole]; fee.present {
		e.Amount = e.Amount.Add(fee.turned(fee.Sign() > 0))
	}
	e.Balance, e.HasBalance = cells[BalanceRole].turned(r.Balance == Owed), cells[BalanceRole].present
	if r.Balance == Before {
		e.Balance = e.Balance.Add(e.Amount)
	}
	return nil
}

// turned is the amount with the other sign if turn is set, unless a mark has given it one.
func (m *money) turned(turn bool) ledger.Amount {
	if turn && !m.marked {
		return m.Neg()
	}
	return m.Amount
}

func (r *reader) readCell(row *table.Row, role Role, m *money) (err error) {
	cell := row.Cell(r.At[role])
	switch kind := row.Kind(r.At[role]); {
	case notation.IsBlank(cell):
		return nil
	case kind == table.Text:
		m.marked, err = r.readText(cell)
	case kind == table.Exact:
		r.scratch = append(r.scratch[:0], cell...)
	case kind == table.Nested:
		err = errNested
	default:
		err = r.readFloat(cell, role == BalanceRole)
	}
	if err != nil {
		return err
	}
	m.present = true
	m.Amount, err = ledger.ParseAmount(r.scratch)
	if err != nil {
		return fmt.Errorf("cannot be sent: %w", err)
	}
	return nil
}

// readFloat takes the 15 digits that a spreadsheet vouches for, so that 0.1+0.7 is 0.8.
func (r *reader) readFloat(cell string, isBalance bool) error {
	value, err := strconv.ParseFloat(cell, 64)
	if err != nil {
		return errNotAmount
	}
	r.scratch = strconv.AppendFloat(r.scratch[:0], value, 'g', 15, 64)
	if isBalance { // one that should be 0 may be 1.1368683772161603e-13, with more decimals than an amount can have
		r.scratch = strconv.AppendFloat(r.scratch[:0], value, 'f', 9, 64)
	}
	return nil
}

func (r *reader) readText(cell string) (marked bool, err error) {
	figure, ok := notation.SplitFigure(cell)
	if !ok {
		return false, errNotAmount
	}
	mark := cmp.Or(r.DecimalMark, ".")
	r.scratch, ok = figure.AppendNumber(r.scratch[:0], mark[0])
	switch {
	case ok:
		return figure.Marked != words.Unstated, r.admit(figure.Currency)
	case notation.IsFigure(cell):
		return false, fmt.Errorf("does not have %q as its decimal mark, which the lines above or --decimal-mark give", mark)
	}
	return false, errNotAmount
}

func (r *reader) admit(currency string) error {
	if IsUndecoded(currency) {
		return ErrEncoding
	}
	if !r.currency.Admit(currency) {
		return fmt.Errorf("is in %.20s, but the file also has %.20s; an account has one currency, so send each in a file of its own",
			currency, r.currency.Spelling)
	}
	return nil
}
