package audit

import (
	"bytes"
	"fmt"

	"bankbalance/internal/journal"
	"bankbalance/internal/ledger"
	"bankbalance/internal/stream/layout"
)

// A command may race a credit, so the input alone does not tell what an account had when it decided. The audit
// takes the order from the journal, decides again in that order, and finds each entry's record in the input.

// A decision is a command's entry, with the account's count, sum, held and floor before it.
type decision struct {
	before ledger.Balance
	entry  ledger.Entry
}

// replay takes the next entry of a task that has had a command or a credit.
func (a *audit) replay(position *layout.Position, address journal.Address, e *ledger.Entry) {
	before, known := a.standing(e.Account)
	if e.Command != ledger.Plain {
		// follow has compared the count and the sum with the entry before.
		before.Count, before.Sum = e.Count, e.Balance.Sub(e.Moved())
		if e.Counts() {
			before.Count--
		}
		if e.Command.Requested() {
			a.decideAgain(&decision{before, *e}, known || position.Swept == 0)
		}
		a.addCommand(e)
		a.noteTransit(e)
		// Where pages have been deleted, what is held is known only from an entry after them on.
		if address >= journal.PageStart(position.Swept) {
			a.value = (&ledger.Balance{Held: e.Held, Floor: e.Floor}).Pack(a.value[:0])
			a.book.set(standingSpace, e.Account, a.value)
		}
	}
	if len(e.ID) > 0 && e.Command != ledger.Credit && position.Marked {
		a.keepReference(e, false)
	}
}

// standing returns what the account held, and its floor, after its last command.
func (a *audit) standing(account []byte) (b ledger.Balance, known bool) {
	packed := a.book.get(standingSpace, account)
	if packed != nil {
		a.book.fail(b.Unpack(packed))
	}
	return b, packed != nil
}

func (a *audit) keepReference(e *ledger.Entry, settled bool) {
	a.value = append(a.value[:0], 0)
	if settled {
		a.value[0] = 1
	}
	a.value = e.Pack(a.value)
	a.book.set(referenceSpace, a.idKey(&e.Transaction), a.value)
}

// reference returns the entry with an id, if the journal has had it so far.
func (a *audit) reference(account, id []byte) (e ledger.Entry, of ledger.Reference) {
	e.Account, e.ID = account, id
	packed := bytes.Clone(a.book.get(referenceSpace, a.idKey(&e.Transaction)))
	if packed == nil {
		return e, of
	}
	a.book.fail(e.Unpack(packed[1:]))
	return e, e.Reference(packed[0] == 1)
}

// decideAgain compares a decision with the rules. It passes over one that may rest on entries which have expired.
func (a *audit) decideAgain(d *decision, standingKnown bool) {
	e := &d.entry
	var of ledger.Reference
	if e.Command.Settles() {
		var named ledger.Entry
		named, of = a.reference(e.Account, e.Of)
		if of.Known && e.Outcome == ledger.Counted {
			a.keepReference(&named, true)
		}
		if horizon := a.horizon(e.Account); horizon > 0 && (!of.Known || named.At < horizon || !standingKnown) {
			return
		}
	}
	if e.Command == ledger.Reverse && !of.Known && e.Reason != ledger.UnknownReference {
		// An id that format 1 kept can enter the journal after its reversal.
		e.Own(nil)
		e.Account = bytes.Clone(e.Account)
		a.earlyReversals = append(a.earlyReversals, *d)
	} else if standingKnown {
		a.compareDecision(d, of)
	}
}

func (a *audit) checkEarlyReversals() error {
	for i := range a.earlyReversals {
		e := &a.earlyReversals[i].entry
		named, of := a.reference(e.Account, e.Of)
		switch {
		case named.Outcome == ledger.Remembered:
			a.compareDecision(&a.earlyReversals[i], of)
			a.keepReference(&named, true)
		case a.cut[a.home(e.Account)].Migrating:
			a.unchecked(e.Account, "the reversal %.100q, since the ids of the release before are still moving into the journal", e.ID)
		default:
			a.compareDecision(&a.earlyReversals[i], ledger.Reference{})
		}
	}
	return a.book.err
}

func (a *audit) compareDecision(d *decision, of ledger.Reference) {
	e := &d.entry
	want, declined := ledger.Decide(d.before, &e.Transaction, e.At, of)
	var reason ledger.Reason
	if declined != nil {
		reason = declined.Reason
	}
	if reason != e.Reason || (declined != nil) != (e.Outcome == ledger.Declined) ||
		want.Sum.Cmp(e.Balance) != 0 || want.Held.Cmp(e.Held) != 0 || want.Floor.Cmp(e.Floor) != 0 {
		got := ledger.Balance{Sum: e.Balance, Held: e.Held, Floor: e.Floor}
		a.wrong(e.Account, "the %s %.100q was %s, but by the rules it is %s", e.Command, e.ID, describe(e.Reason, &got), describe(reason, &want))
	}
}

func describe(declined ledger.Reason, after *ledger.Balance) string {
	outcome := "accepted"
	if declined != "" {
		outcome = fmt.Sprintf("declined as %.40q", declined)
	}
	return fmt.Sprintf("%s and leaves %s, with %s held and a floor of %s", outcome, after.Sum, after.Held, after.Floor)
}

// addCommand adds what a command has done to its account.
func (a *audit) addCommand(e *ledger.Entry) {
	if e.Outcome == ledger.Declined {
		return
	}
	c := a.account(e.Account)
	if err := c.balance.TakeCurrency(e.Currency); err != nil {
		a.wrong(e.Account, "the %s %.100q has counted, though %v", e.Command, e.ID, err)
	}
	if e.Counts() {
		c.balance.Add(e.Moved(), e.At)
	}
	c.balance.Time, c.sureTime = max(c.balance.Time, e.At), max(c.sureTime, e.At)
	c.balance.Held, c.balance.Floor = e.Held, e.Floor
	a.keep(e.Account, &c)
}

// countCommand counts a command's record by the outcome that the journal has for it.
func (a *audit) countCommand(tx *ledger.Transaction, at ledger.Time) {
	_, of := a.reference(tx.Account, tx.ID)
	if of.Declined {
		a.Declined++
		return
	}
	a.Counted++
	if at < a.horizon(tx.Account) && (!of.Known || tx.Command == ledger.Transfer) {
		a.mark(tx.Account, commandsExpired)
		if tx.Command == ledger.Transfer {
			a.mark(tx.To, commandsExpired)
		}
	}
}
