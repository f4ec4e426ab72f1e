package statement

import (
	"errors"
	"slices"
	"strings"

	"bankbalance/internal/ledger"
)

// A proof is what the running balance shows of an entry's sign.
type proof uint8

const (
	unproven proof = iota
	agrees
	differs
)

const balanceRemedy = "correct the file, or pass --columns balance= to leave the balance unchecked"

var errBalanceGap = errors.New("is not what the running balance moves by, so a row may be wrong or missing; " + balanceRemedy)

// A runningBalance holds entries against the balances beside them. Files come oldest first
// or newest first, so it follows both readings.
type runningBalance struct {
	oldestFirst, newestFirst reading
	accounts                 map[string]*chain
	order                    order
	rises, falls             bool // the dates do, somewhere
}

// An order is how the rows turned out to be sorted.
type order struct {
	newestFirst, mixed bool
	opening            ledger.Amount // if mixed
}

// A reading is the outcome of taking the rows in one order.
type reading struct {
	proofs []proof
	gap    *entryError // the first entry that does not fit with either sign
}

// A chain follows one account from one stated balance to the next.
type chain struct {
	first, last link
	started     bool
	time        ledger.Time
	before      ledger.Amount // the sum of the entries above first
	between     ledger.Amount // the sum of the entries since last, which state no balance
	skipped     []int         // those entries
}

// A link is an entry that states a balance.
type link struct {
	n               int
	amount, balance ledger.Amount
}

func (b *runningBalance) add(e *entry) {
	n := len(b.oldestFirst.proofs)
	b.oldestFirst.proofs, b.newestFirst.proofs = append(b.oldestFirst.proofs, unproven), append(b.newestFirst.proofs, unproven)
	c := b.accounts[e.account]
	if c == nil {
		c = &chain{time: e.time}
		b.accounts[strings.Clone(e.account)] = c
	}
	b.rises, b.falls, c.time = b.rises || e.time > c.time, b.falls || e.time < c.time, e.time
	if !e.balance.present {
		c.between, c.skipped = c.between.Add(e.amount), append(c.skipped, n)
		return
	}
	now := link{n, e.amount, e.balance.Amount}
	if c.started {
		move := now.balance.Add(c.last.balance.Neg())
		b.oldestFirst.compare(move, now, c)
		b.newestFirst.compare(move.Neg(), c.last, c)
	} else {
		c.first, c.started, c.before = now, true, c.between
	}
	c.last, c.between, c.skipped = now, ledger.Amount{}, c.skipped[:0]
}

// compare holds a move of the balance against the entry that ends it, and those that state no balance.
func (r *reading) compare(move ledger.Amount, end link, c *chain) {
	sum := end.amount.Add(c.between)
	shown := agrees
	switch {
	case move.Sign() != 0 && move.Cmp(sum) == 0:
	case isNear(move, sum) && isNear(move, sum.Neg()):
		return
	case isNear(move, sum):
	case isNear(move, sum.Neg()):
		shown = differs
	default:
		if r.gap == nil {
			r.gap = &entryError{end.n, errBalanceGap}
		}
		return
	}
	r.proofs[end.n] = shown
	for _, n := range c.skipped {
		r.proofs[n] = shown
	}
}

// slack is how far a balance may be off, since spreadsheets add up in binary. The amounts are never rounded.
var slack, _ = ledger.ParseAmount([]byte("0.000001"))

func isNear(a, b ledger.Amount) bool { return magnitude(a.Add(b.Neg())).Cmp(slack) < 0 }

// proveOldest judges an entry that has no balance before it by a stated opening balance or,
// with fromZero, by one of zero.
func (r *reading) proveOldest(oldest link, openings []ledger.Amount, fromZero bool) {
	opensWith := func(amount ledger.Amount) bool {
		return slices.ContainsFunc(openings, func(o ledger.Amount) bool { return isNear(o.Add(amount), oldest.balance) })
	}
	switch same, opposite := opensWith(oldest.amount), opensWith(oldest.amount.Neg()); {
	case opposite && !same:
		r.proofs[oldest.n] = differs
	case same && !opposite, oldest.amount.Cmp(oldest.balance) == 0 && fromZero:
		r.proofs[oldest.n] = agrees
	}
}

func (r *reading) count(p proof) (n int) {
	for _, shown := range r.proofs {
		if shown == p {
			n++
		}
	}
	return n
}

// proofs returns what the balances show under the reading that fits them.
func (b *runningBalance) proofs(openings []ledger.Amount, unsigned bool, inSomeOrder func(opening *ledger.Amount) bool) ([]proof, error) {
	best, other := &b.oldestFirst, &b.newestFirst
	if b.prefersNewestFirst() {
		best, other = other, best
	}
	if best.gap != nil || best.count(differs) > 0 {
		switch {
		case (best.gap != nil || b.rises == b.falls) && inSomeOrder(&b.order.opening):
			b.order.mixed = true
			return slices.Repeat([]proof{agrees}, len(best.proofs)), nil
		case best.gap != nil && other.gap == nil && other.count(differs) == 0:
			best = other
		case best.gap != nil:
			return nil, best.gap
		}
	}
	b.order.newestFirst = best == &b.newestFirst
	fromZero := unsigned && slices.Contains(best.proofs, differs)
	for _, c := range b.accounts {
		if c.started && best == &b.oldestFirst {
			best.proveOldest(c.first, openings, fromZero)
		} else if c.started {
			best.proveOldest(c.last, openings, fromZero)
		}
	}
	return best.proofs, nil
}

// opening is the balance before the oldest entry; zero unless there is one account, and it states a balance.
func (b *runningBalance) opening() (opening ledger.Amount) {
	for _, c := range b.accounts {
		switch {
		case len(b.accounts) > 1 || !c.started:
			return ledger.Amount{}
		case b.order.mixed:
			opening = b.order.opening
		case b.order.newestFirst:
			opening = c.last.balance.Add(c.last.amount.Add(c.between).Neg())
		default:
			opening = c.first.balance.Add(c.first.amount.Add(c.before).Neg())
		}
	}
	if isNear(opening, ledger.Amount{}) {
		return ledger.Amount{}
	}
	return opening
}

// prefersNewestFirst goes by the dates or, where they do not tell, by which reading fits better.
func (b *runningBalance) prefersNewestFirst() bool {
	if b.rises != b.falls {
		return b.falls
	}
	older, newer := &b.oldestFirst, &b.newestFirst
	if (older.gap == nil) != (newer.gap == nil) {
		return newer.gap == nil
	}
	return newer.count(agrees) > older.count(agrees)
}

// chainsInSomeOrder checks balances in rows of any order, as when days run backward and each day's rows forward.
// Each balance after a row is the balance before another, so they cancel but for an account's first and last.
// It sets opening to the first.
func chainsInSomeOrder(r *reader, opening *ledger.Amount) bool {
	const mostOpen = 1 << 18 // bounds the memory for a file in which nothing cancels
	type end struct{ account, balance string }
	open := map[end]int{}
	mark := func(at end, by int) {
		if open[at] += by; open[at] == 0 {
			delete(open, at)
		}
	}
	err := r.each(func(e *entry) error {
		if !e.balance.present || len(open) > mostOpen {
			return errBalanceGap
		}
		mark(end{e.account, e.balance.String()}, 1)
		mark(end{e.account, e.balance.Add(e.amount.Neg()).String()}, -1)
		return nil
	})
	loose := map[string]int{}
	for at, n := range open {
		if loose[at.account] += max(n, -n); loose[at.account] > 2 {
			return false
		}
		if n < 0 {
			*opening, _ = ledger.ParseAmount([]byte(at.balance)) // one with too many digits is not shown
		}
	}
	return err == nil
}
