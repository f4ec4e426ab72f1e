package ledger

import "bytes"

// The reasons for which an account declines a command.
const (
	InsufficientFunds Reason = "insufficient_funds"
	UnknownReference  Reason = "unknown_reference"
	AlreadySettled    Reason = "already_settled"
	ExceedsHold       Reason = "exceeds_hold"
	NotReversible     Reason = "not_reversible"
)

// A Reference is what an account knows of the earlier transaction that a command names in Of. The zero value knows none.
type Reference struct {
	Known    bool
	Command  Command
	Declined bool
	Settled  bool   // it has been captured, released or reversed
	Amount   Amount // what it holds, if it is a hold, and else what it added to the balance
}

// Available is the balance less what is held.
func (b *Balance) Available() Amount { return b.Sum.Sub(b.Held) }

// Decide is the rules of an account. It returns the balance after a transaction that counts at the given time,
// or else the balance as it was, and why. The transaction has passed CheckCommand, and does not repeat an id.
func Decide(before Balance, t *Transaction, at Time, of Reference) (after Balance, declined *Refusal) {
	if declined = before.refuseCurrency(t.Currency); declined != nil {
		return before, declined
	}

	after = before
	switch t.Command {
	case Plain, Credit, Return:
		after.Sum = before.Sum.Add(t.Amount)
	case Withdraw, Transfer:
		declined = before.checkFunds(t.Amount)
		after.Sum = before.Sum.Sub(t.Amount)
	case Hold:
		declined = before.checkFunds(t.Amount)
		after.Held = before.Held.Add(t.Amount)
	case Capture:
		taken := of.Amount
		if t.HasAmount() {
			taken = t.Amount
		}
		declined = of.checkHold(t.Of, taken)
		after.Sum, after.Held = before.Sum.Sub(taken), before.Held.Sub(of.Amount)
	case Release:
		declined = of.checkHold(t.Of, Amount{})
		after.Held = before.Held.Sub(of.Amount)
	case Reverse:
		declined = of.checkReversible(t.Of)
		after.Sum = before.Sum.Sub(of.Amount)
	case Floor:
		after.Floor = t.Amount
	}
	if declined != nil {
		return before, declined
	}

	if t.Command.Moves() {
		after.Count++
	}
	if len(before.Currency) == 0 {
		after.Currency = bytes.Clone(t.Currency)
	}
	after.Time = max(before.Time, at)
	return after, nil
}

func (b *Balance) checkFunds(amount Amount) *Refusal {
	if available := b.Available(); available.Sub(amount).Cmp(b.Floor) < 0 {
		return refuse(InsufficientFunds, "%s is available, and taking %s would go below the floor of %s", available, amount, b.Floor)
	}
	return nil
}

func (r *Reference) checkHold(id []byte, taken Amount) *Refusal {
	switch {
	case !r.Known || r.Command != Hold || r.Declined:
		return refuse(UnknownReference, "the account has accepted no hold with the id %.60q", id)
	case r.Settled:
		return refuse(AlreadySettled, "the hold %.60q has already been captured or released", id)
	case taken.Cmp(r.Amount) > 0:
		return refuse(ExceedsHold, "the hold %.60q is for %s, which is less than %s", id, r.Amount, taken)
	}
	return nil
}

func (r *Reference) checkReversible(id []byte) *Refusal {
	switch {
	case !r.Known:
		return refuse(UnknownReference, "the account has no record with the id %.60q", id)
	case r.Declined:
		return refuse(NotReversible, "%.60q was declined, so there is nothing to reverse", id)
	case r.Command != Plain && r.Command != Withdraw && r.Command != Capture:
		return refuse(NotReversible, "%.60q is a %s; only a plain transaction, a withdrawal or a capture can be reversed", id, r.Command)
	case r.Settled:
		return refuse(AlreadySettled, "%.60q has already been reversed", id)
	}
	return nil
}
