package reconcile

import (
	"errors"
	"slices"

	"bankbalance/internal/ledger"
	"bankbalance/internal/statement/format"
	"bankbalance/internal/statement/table"
)

// ErrGap says that an amount does not lead from one balance to the next.
var ErrGap = errors.New("is not what the running balance moves by, so a row may be wrong or missing; " +
	"correct the file, or pass --columns balance= to leave the balance unchecked")

// A walk follows the running balances through the entries, taken as oldest first or as newest first.
type walk struct {
	newestFirst bool
	givesSigns  bool
	accounts    map[string]*chain
	turned      []bool // by entry, if givesSigns
	gap         error
}

// A chain follows one account from one balance to the next.
type chain struct {
	first, last link
	started     bool
	time        ledger.Time
	above       ledger.Amount // the sum of the entries above first
	between     ledger.Amount // the sum of the entries since last, which have no balance
}

// A link is the nth entry, which has a balance.
type link struct {
	n, line         int
	amount, balance ledger.Amount
	unsigned        bool
}

func (l link) gap() error { return table.LineError(l.line, "the amount %s %w", l.amount, ErrGap) }

func (r *Result) followBalance(plan *format.Plan, stated []ledger.Amount) error {
	down := &walk{givesSigns: plan.Balance == format.Signs, accounts: map[string]*chain{}}
	up := &walk{givesSigns: down.givesSigns, accounts: map[string]*chain{}, newestFirst: true}
	rises, falls, n := false, false, 0
	for e := range r.Entries {
		step := down.add(n, e)
		if up.gap == nil {
			up.add(n, e)
		}
		rises, falls, n = rises || step > 0, falls || step < 0, n+1
	}
	walks := []*walk{down, up}
	if rises != falls { // the dates tell
		walks = slices.DeleteFunc(walks, func(w *walk) bool { return w.newestFirst == rises })
	}
	for _, w := range walks {
		if w.gap == nil {
			return r.open(w, plan, stated)
		}
	}
	if down.givesSigns || !r.chainsInSomeOrder() {
		return walks[0].gap
	}
	return nil
}

// add takes the nth entry, and returns how much later it is than the account's last.
func (w *walk) add(n int, e *format.Entry) (step ledger.Time) {
	c := w.accounts[string(e.Account)]
	if c == nil {
		c = &chain{time: e.Time}
		w.accounts[string(e.Account)] = c
	}
	step, c.time = e.Time-c.time, e.Time
	if w.givesSigns {
		w.turned = append(w.turned, false)
	}
	now := link{n, e.Line, e.Amount, e.Balance, e.Unsigned}
	switch {
	case w.gap != nil:
	case !e.HasBalance && e.Unsigned && w.givesSigns:
		w.gap = now.gap()
	case !e.HasBalance:
		c.between = c.between.Add(e.Amount)
	case !c.started:
		c.first, c.last, c.started, c.above, c.between = now, now, true, c.between, ledger.Amount{}
	case w.newestFirst:
		w.compare(c.last, now.balance.Add(c.between))
		c.last, c.between = now, ledger.Amount{}
	default:
		w.compare(now, c.last.balance.Add(c.between))
		c.last, c.between = now, ledger.Amount{}
	}
	return step
}

// compare checks an entry against the balance before it.
func (w *walk) compare(l link, before ledger.Amount) {
	switch {
	case isNear(before.Add(l.amount), l.balance):
	case w.givesSigns && l.unsigned && isNear(minus(before, l.amount), l.balance):
		w.turned[l.n] = true
	default:
		w.gap = l.gap()
	}
}

// open judges each account's oldest entry, which has no running balance before it, and finds the opening balance.
func (r *Result) open(w *walk, plan *format.Plan, stated []ledger.Amount) error {
	for _, c := range w.accounts {
		oldest, earlier := c.first, c.above
		if w.newestFirst {
			oldest, earlier = c.last, c.between
		}
		before, beforeIfTurned := minus(oldest.balance, oldest.amount), oldest.balance.Add(oldest.amount)
		switch {
		case !oldest.unsigned || isAmong(before, stated):
		case isAmong(beforeIfTurned, stated) && (w.givesSigns || c.first.n == c.last.n):
			before = beforeIfTurned
			w.compare(oldest, before)
		case w.givesSigns && plan.MoneyOut == "" && before.Sign() != 0:
			return &format.Doubt{
				Reason: table.LineError(oldest.line, "the amount %s has no sign, and no opening balance shows one", oldest.amount),
				Answers: []format.Answer{
					{If: "it is money out", MoneyOut: format.Positive},
					{If: "it is money in", MoneyOut: format.Negative},
				},
			}
		}
		r.Opening, r.HasOpening = minus(before, earlier), c.started && len(w.accounts) == 1
	}
	if isNear(r.Opening, ledger.Amount{}) {
		r.Opening = ledger.Amount{}
	}
	if w.givesSigns {
		r.Entries = withSigns(r.Entries, w.turned)
	}
	return w.gap
}

func withSigns(entries Entries, turned []bool) Entries {
	return func(yield func(*format.Entry) bool) {
		n := 0
		for e := range entries {
			if turned[n] {
				e.Amount = e.Amount.Neg()
			}
			if !yield(e) {
				return
			}
			n++
		}
	}
}

// chainsInSomeOrder checks balances in rows of any order, as when days run backward and each day's rows forward.
// Each balance after a row is the balance before another, so they cancel but for an account's first and last.
func (r *Result) chainsInSomeOrder() bool {
	const mostOpen = 1 << 18 // bounds the memory for a file in which nothing cancels
	type end struct {
		account string
		balance ledger.Amount
		time    ledger.Time
		count   int // above 0 for a balance after a row, and below for one before
	}
	open := map[string]end{}
	for e := range r.Entries {
		if !e.HasBalance || len(open) > mostOpen {
			return false
		}
		for i, balance := range [...]ledger.Amount{e.Balance, minus(e.Balance, e.Amount)} {
			key, count := balance.String()+" "+string(e.Account), 1-2*i
			open[key] = end{string(e.Account), balance, e.Time, open[key].count + count}
			if open[key].count == 0 {
				delete(open, key)
			}
		}
	}
	loose, span := map[string]int{}, map[string]ledger.Time{}
	for _, at := range open {
		loose[at.account] += max(at.count, -at.count)
		span[at.account] += at.time * ledger.Time(at.count)
		if at.count < 0 {
			r.Opening, r.HasOpening = at.balance, len(open) == 2
		}
	}
	for account := range loose {
		if loose[account] > 2 || span[account] < 0 { // with all signs turned, balances can chain against the dates
			return false
		}
	}
	return true
}
