package statement

import (
	"errors"
	"slices"

	"bankbalance/internal/ledger"
)

// A footer holds what a row is compared with to see whether it sums up those above it.
type footer struct {
	sum, subtotal, last   ledger.Amount
	entries               int
	balance               money     // beside the last entry
	hasOtherPayee         bool      // an entry of the subtotal is not named "Total"
	firstTotal, lastTotal suspect   // entries named "Total" that may sum up the file
	stated                []suspect // the skipped rows named "Final balance" or the like
	underPending          bool      // the last heading announced pending rows
	lastPending           int       // the line of the last row under such a heading
}

// A suspect is a row that only the rest of the file can show to be a payment or not.
type suspect struct {
	line, entries int // the entries above it
	amount, sum   ledger.Amount
}

func (f *footer) suspect(e *entry) suspect { return suspect{e.row.line, f.entries, e.amount, f.sum} }

func (f *footer) count(e *entry) {
	f.sum, f.subtotal = f.sum.Add(e.amount), f.subtotal.Add(e.amount)
	f.entries, f.last, f.balance = f.entries+1, e.amount, e.balance
}

func (f *footer) sumsUp(e *entry) bool {
	return f.entries > 0 && (e.amount.Cmp(f.sum) == 0 || e.amount.Cmp(f.subtotal) == 0)
}

// movesBalance reports whether the entry has a new running balance, which will then be held against its amount.
func (f *footer) movesBalance(e *entry) bool {
	return e.balance.present && f.balance.present && !isNear(e.balance.Amount, f.balance.Amount) &&
		(!isNear(magnitude(e.amount), magnitude(e.balance.Amount)) || f.balance.Sign() == 0)
}

// fitsBalance reports whether the balance moved by this entry or, as it does newest first, by the last.
func (f *footer) fitsBalance(e *entry) bool {
	move := magnitude(e.balance.Add(f.balance.Neg()))
	return isNear(move, magnitude(e.amount)) || isNear(move, magnitude(f.last))
}

// isTotal tells a dated row named "Total" from a purchase at the filling station by its amount.
func (r *reader) isTotal(e *entry, l label) bool {
	if !r.has(dateRole) && r.has(accountRole) {
		l = labelOf(e.row.cell(r.column[accountRole]))
	}
	switch {
	case l != totalOrPayeeLabel && l != totalLabel:
		r.hasOtherPayee = true
	case r.movesBalance(e) && r.fitsBalance(e):
	case r.entries == 0 && !e.balance.present:
		r.firstTotal = r.suspect(e)
	case !r.sumsUp(e):
	case r.hasOtherPayee || e.balance.present || r.subtotal.Sign() == 0:
		return true
	default:
		r.lastTotal = r.suspect(e)
	}
	return false
}

// mayBePayment reports whether a row that is named as a balance has a name and a sum that a payment could have.
func (r *reader) mayBePayment(row *row) bool {
	sums := slices.DeleteFunc(r.moneyCells(row), func(cell string) bool { return !isNonZero(cell) })
	return len(sums) == 1 && slices.ContainsFunc(r.descriptions(row), sections["closing or payment"].has)
}

// isBalance judges such a row by the running balance or, without one, leaves it to checkSuspects.
func (r *reader) isBalance(e *entry) bool {
	if e.balance.present {
		return !r.movesBalance(e) && (r.balance.present || isNear(magnitude(e.amount), magnitude(e.balance.Amount)))
	}
	if !r.balance.present || !isNear(e.amount, r.balance.Amount) {
		r.stated = append(r.stated, r.suspect(e))
	}
	return true
}

var (
	errTotalOrPayee     = errors.New("the row may be a total or a payment; delete it if it is a total, or else add a word to its description")
	errBalanceOrPayment = errors.New("the row may be a balance or a payment; delete it if it is a balance, or else add a word to its description")
)

// checkSuspects refuses what the whole file has left in doubt. A stated balance must follow from another,
// unless it is positive and stands above or below all entries.
func (r *reader) checkSuspects() error {
	if s := r.lastTotal; s.line > 0 && s.entries == r.entries-1 {
		return lineError(s.line, "%w", errTotalOrPayee)
	}
	if s := r.firstTotal; s.line > 0 && r.entries > 2 && r.sum.Cmp(s.amount.Add(s.amount)) == 0 {
		return lineError(s.line, "%w", errTotalOrPayee)
	}
	for i, s := range r.stated {
		follows := func(other suspect) bool {
			move, between := s.amount.Add(other.amount.Neg()), s.sum.Add(other.sum.Neg())
			return other.entries != s.entries && isNear(magnitude(move), magnitude(between))
		}
		opens := func(opening ledger.Amount) bool {
			return isNear(opening.Add(s.sum), s.amount) || isNear(opening.Add(r.sum), s.amount.Add(s.sum))
		}
		atEdge := s.amount.Sign() > 0 && (s.entries == 0 || s.entries == r.entries)
		if !atEdge && !slices.ContainsFunc(r.stated[max(i-1, 0):min(i+2, len(r.stated))], follows) &&
			!opens(ledger.Amount{}) && !slices.ContainsFunc(r.openings, opens) {
			return lineError(s.line, "%w", errBalanceOrPayment)
		}
	}
	return nil
}
