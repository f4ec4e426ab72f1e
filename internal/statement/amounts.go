package statement

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"bankbalance/internal/ledger"
)

// An amountReader reads a file's money cells under one decimal mark and one currency.
type amountReader struct {
	*layout
	mark     byte // 0 until a cell, or the user, has settled it
	markLine int  // the line that settled it; 0 if none did
	currency oneCurrency
	number   []byte
}

// A money is the value of a cell.
type money struct {
	ledger.Amount
	marked  direction // by CR, DR or the like
	present bool
}

var errNotAmount = errors.New("is not an amount")

func (a *amountReader) read(r *row, column int) (m money, err error) {
	cell := r.cell(column)
	switch kind := r.kind(column); {
	case isBlank(cell):
		return m, nil
	case kind == textCell:
		m.marked, err = a.readText(cell, r.line)
	case kind == floatCell || kind == dateCell:
		err = a.readFloat(cell, column == a.column[balanceRole])
	case kind == nestedCell:
		err = errNested
	default:
		a.number = append(a.number[:0], cell...)
	}
	if err == nil {
		if m.Amount, err = ledger.ParseAmount(a.number); err != nil {
			err = fmt.Errorf("cannot be sent: %w", err)
		}
	}
	if err != nil {
		return m, a.cellError(r, column, err)
	}
	m.present = true
	return m, nil
}

// readFloat takes the 15 digits that a spreadsheet vouches for, so that 0.1+0.7 is 0.8.
func (a *amountReader) readFloat(cell string, isBalance bool) error {
	const significantDigits = 15
	value, err := strconv.ParseFloat(cell, 64)
	if err != nil {
		return errNotAmount
	}
	if isBalance { // one that should be 0 may be 1.1368683772161603e-13, with more decimals than an amount can have
		a.number = strconv.AppendFloat(a.number[:0], value, 'f', 9, 64)
	} else {
		a.number = strconv.AppendFloat(a.number[:0], value, 'g', significantDigits, 64)
	}
	return nil
}

func (a *amountReader) readText(cell string, line int) (direction, error) {
	f, ok := splitFigure(cell)
	if !ok {
		return unstated, errNotAmount
	}
	if err := a.admitCurrency(f.currency); err != nil {
		return unstated, err
	}
	if a.mark == 0 && strings.ContainsAny(f.digits, ".,") {
		if err := a.settleMark(&f, line); err != nil {
			return unstated, err
		}
	}
	mark := a.mark
	if mark == 0 {
		mark = '.'
	}
	if a.number, ok = f.appendNumber(a.number[:0], mark); ok {
		return f.marked, nil
	}
	switch {
	case !isFigure(cell):
		return unstated, errNotAmount
	case a.markLine == 0:
		return unstated, fmt.Errorf("does not have %q as its decimal mark; see --decimal-mark", mark)
	}
	return unstated, fmt.Errorf("does not have %q as its decimal mark, as line %d has; correct one of them", mark, a.markLine)
}

func (a *amountReader) admitCurrency(word string) error {
	if isUndecoded(word) {
		return errEncoding
	}
	if !a.currency.admit(word) {
		return fmt.Errorf("is in %.20s, but the file also has %.20s; an account has one currency, so send each in a file of its own",
			word, a.currency.spelling)
	}
	return nil
}

// settleMark sets the decimal mark by this figure or, if that leaves a doubt, by the first in the file that does not.
func (a *amountReader) settleMark(f *figure, line int) error {
	if point, comma := f.marks(); !point && !comma {
		return errNotAmount
	} else if a.learnMark(f, line) {
		return nil
	}
	err := a.scanBody(func(r *row) error {
		for _, role := range []role{amountRole, debitRole, creditRole, balanceRole} {
			f, ok := splitFigure(r.cell(a.column[role]))
			if ok && r.kind(a.column[role]) == textCell && a.learnMark(&f, r.line) {
				return errEnough
			}
		}
		return nil
	})
	switch {
	case errors.Is(err, errEnough):
	case err != nil:
		return err
	case a.json && strings.Contains(f.digits, "."): // as in a record
		a.mark = '.'
	case (hasNoCents(a.currency.spelling) || a.isKorean()) && strings.Contains(f.digits, ","):
		a.mark = '.'
	default:
		return errors.New("could have thousands or decimals, and no other amount tells; pass --decimal-mark . or --decimal-mark ,")
	}
	return nil
}

func (a *amountReader) learnMark(f *figure, line int) bool {
	point, comma := f.marks()
	if point == comma {
		return false
	}
	if a.mark, a.markLine = ',', line; point {
		a.mark = '.'
	}
	return true
}
