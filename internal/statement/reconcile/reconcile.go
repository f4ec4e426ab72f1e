// Package reconcile checks entries against the sums and balances that their file states. It knows arithmetic, and no words.
package reconcile

import (
	"iter"
	"slices"

	"bankbalance/internal/ledger"
	"bankbalance/internal/statement/format"
)

// Entries can be read any number of times. An entry is valid until the next.
type Entries = iter.Seq[*format.Entry]

// Claims are what a file says of itself, besides its running balance.
type Claims struct {
	Balances []ledger.Amount // those stated outside the entries, as in a title
	Suspects map[int]Suspect // by line
}

// A Result is a file that adds up.
type Result struct {
	Entries    Entries          // without the totals and balances, and with the signs that the running balance gives
	Dropped    []format.Skipped // those totals and balances
	Opening    ledger.Amount
	HasOpening bool // the file is one account's, and shows what that held before the oldest entry
}

// Check fails with ErrGap if the balances refute the plan's reading, and with a *format.Doubt if they leave one.
func Check(entries Entries, plan *format.Plan, claims Claims) (*Result, error) {
	r := &Result{Entries: entries}
	if len(claims.Suspects) > 0 {
		if err := r.dropSummaries(&claims); err != nil {
			return nil, err
		}
	}
	if plan.Has(format.BalanceRole) {
		return r, r.followBalance(plan, claims.Balances)
	}
	if len(claims.Balances) > 1 {
		var sum ledger.Amount
		for e := range r.Entries {
			sum = sum.Add(e.Amount)
		}
		i := slices.IndexFunc(claims.Balances, func(opening ledger.Amount) bool { return isAmong(opening.Add(sum), claims.Balances) })
		r.Opening, r.HasOpening = claims.Balances[max(i, 0)], i >= 0 && sum.Sign() != 0
	}
	return r, nil
}

// slack is how far a balance may be off, since spreadsheets add up in binary. The amounts are never rounded.
var slack, _ = ledger.ParseAmount([]byte("0.000001"))

func isNear(a, b ledger.Amount) bool { return a.Cmp(b) == 0 || size(minus(a, b)).Cmp(slack) < 0 }

func isAmong(a ledger.Amount, others []ledger.Amount) bool {
	return slices.ContainsFunc(others, func(b ledger.Amount) bool { return isNear(a, b) })
}

func minus(a, b ledger.Amount) ledger.Amount { return a.Add(b.Neg()) }

func size(a ledger.Amount) ledger.Amount {
	if a.Sign() < 0 {
		return a.Neg()
	}
	return a
}
