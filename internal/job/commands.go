package job

import (
	"encoding/binary"

	"bankbalance/internal/journal"
	"bankbalance/internal/ledger"
	"bankbalance/internal/stream/jobapi"
)

// commandCounters has two counters for each command, in the order of counterOf.
func commandCounters() (counters []jobapi.Counter) {
	for c := ledger.Withdraw; c <= ledger.Return; c++ {
		for _, outcome := range []string{"counted", "declined"} {
			counters = append(counters, jobapi.Counter{
				Name: "balancer_commands_total", Help: "Committed commands, credits and returns, by outcome.",
				Labels: map[string]string{"command": c.String(), "outcome": outcome},
			})
		}
	}
	return counters
}

func counterOf(e *ledger.Entry) int {
	counter := 2 * int(e.Command-ledger.Withdraw)
	if e.Outcome == ledger.Declined {
		counter++
	}
	return counter
}

// decide has the ledger accept or decline a command, a credit or a return, and carries that out. b.balance is the account's.
func (b *balancer) decide(s jobapi.Scope, tx *ledger.Transaction) (outcome jobapi.Outcome, err error) {
	var of ledger.Reference
	if tx.Command.Settles() {
		if of, err = b.findSettled(s, tx.Of); err != nil {
			return 0, err
		}
	}
	before, at := &b.balance, CountsAt(tx, s.Record())
	after, declined := ledger.Decide(*before, tx, at, of)
	e := &b.entry
	*e = ledger.Entry{
		Transaction: *tx, At: at, Latest: before.Time, MayFollowGap: before.Count > 0 && !before.Journaled,
		Count: after.Count, Balance: after.Sum, Held: after.Held, Floor: after.Floor, Change: after.Sum.Sub(before.Sum),
	}
	if tx.Command.Requested() {
		e.Currency = after.Currency
		s.Mark()
	} else {
		e.Number = s.Record().Offset
	}

	switch {
	case declined == nil:
		if outcome, err = b.accept(s, &after); err != nil {
			return 0, err
		}
	case tx.Command == ledger.Credit:
		e.Outcome, e.Reason = ledger.Declined, declined.Reason
		b.send(s, ledger.ReturnOf(tx))
	default:
		e.Outcome, e.Reason = ledger.Declined, declined.Reason
		s.Decline(&jobapi.Rejection{Reason: string(declined.Reason), Detail: declined.Detail})
	}
	s.Count(counterOf(e))
	b.appendDecision(s, of.Known)
	return outcome, nil
}

// accept makes the changes that b.entry stands for.
func (b *balancer) accept(s jobapi.Scope, after *ledger.Balance) (outcome jobapi.Outcome, err error) {
	e := &b.entry
	if e.Command.Moves() {
		if outcome, err = b.addToSpans(s, e.Change, e.At); err != nil {
			return 0, err
		}
	}
	// A credit comes from a task that may be far ahead in its backlog, and must not make this one's records too old.
	if e.Command.Requested() {
		b.moveHorizon(s, e.At)
	}
	switch e.Command {
	case ledger.Transfer:
		e.Number = b.send(s, ledger.CreditOf(&e.Transaction, after, e.At))
	case ledger.Hold:
		b.packed = e.Pack(b.packed[:0])
		s.Put(holdCell(e.ID), b.packed)
	case ledger.Capture, ledger.Release:
		s.Put(holdCell(e.Of), nil)
	default:
	}
	b.balance = *after
	b.balance.Journaled = true
	s.SetRow(&b.balance)
	return outcome, nil
}

func (b *balancer) send(s jobapi.Scope, tx ledger.Transaction) (number int64) {
	b.outgoing.Transaction = tx
	return s.Send(tx.Account, &b.outgoing)
}

// holdCell has the entry of an open hold, which so outlasts its page of the journal.
func holdCell(id []byte) jobapi.Cell { return jobapi.Named(holdSpace, id) }

// findSettled sets b.settled to the entry that a command names, and returns what the ledger needs to know of it.
func (b *balancer) findSettled(s jobapi.Scope, id []byte) (ledger.Reference, error) {
	e := &b.settled
	e.ID = id
	if hold := s.Get(holdCell(id)); hold != nil {
		err := e.Unpack(hold)
		return e.Reference(false), err
	}
	packed := s.Find(journal.ID{Space: usedID, Text: id})
	if packed == nil {
		return ledger.Reference{}, nil
	}
	if err := e.Unpack(packed); err != nil || (expired(e, s.Horizon()) && e.Command != ledger.Transfer) {
		return ledger.Reference{}, err
	}
	b.id = appendUndoneID(b.id[:0], e)
	return e.Reference(e.Command == ledger.Hold || s.Find(journal.ID{Space: undoneID, Text: b.id}) != nil), nil
}

// appendDecision adds b.entry to the journal. found says that b.settled is the entry that it names.
func (b *balancer) appendDecision(s jobapi.Scope, found bool) {
	e := &b.entry
	ids, expires := [2]journal.ID{{Space: usedID, Text: e.ID}}, expiryOf(e, s.Now())
	switch {
	case e.Command == ledger.Credit:
		b.id = appendCreditID(b.id[:0], &e.Transaction)
		ids[0] = journal.ID{Space: creditID, Text: b.id}
	case found && e.Outcome == ledger.Counted && (e.Command == ledger.Reverse || e.Command == ledger.Return):
		b.id = appendUndoneID(b.id[:0], &b.settled)
		ids[1] = journal.ID{Space: undoneID, Text: b.id}
		// If it expired before what it undoes, that could be undone again.
		if undone := expiryOf(&b.settled, s.Now()); expires != journal.Never && (undone == journal.Never || undone > expires) {
			expires = undone
		}
	}
	b.packed = e.Pack(b.packed[:0])
	s.Append(journal.Entry{IDs: ids, Lists: listsOf(e), Data: b.packed}, expires)
}

// arrivedBefore reports whether a credit or a return has been applied, as it can have been if a broker has torn a transaction.
func (b *balancer) arrivedBefore(s jobapi.Scope, tx *ledger.Transaction) (bool, error) {
	if tx.Command == ledger.Return {
		of, err := b.findSettled(s, tx.Of)
		return of.Settled && b.settled.At == tx.Time, err
	}
	b.id = appendCreditID(b.id[:0], tx)
	first := s.Find(journal.ID{Space: creditID, Text: b.id})
	if first == nil {
		return false, nil
	}
	err := b.entry.Unpack(first)
	return b.entry.At == tx.Time, err // else the sender has used an expired id again
}

// appendCreditID appends the transfer's id, its sender, and the sender's length in two bytes.
func appendCreditID(dst []byte, credit *ledger.Transaction) []byte {
	return binary.BigEndian.AppendUint16(append(append(dst, credit.ID...), credit.From...), uint16(len(credit.From)))
}

// appendUndoneID appends the entry's id and its time, which tells it from an expired one that had the same id.
func appendUndoneID(dst []byte, e *ledger.Entry) []byte {
	return binary.BigEndian.AppendUint64(append(dst, e.ID...), uint64(e.At))
}

// followTransfer gives an accepted transfer that has not been credited the outcome InTransit or Returned. It leaves other entries alone.
func followTransfer(v JournalView, j *journal.Journal, account []byte, e *ledger.Entry) error {
	if e.Command != ledger.Transfer || e.Outcome != ledger.Counted {
		return nil
	}
	if !v.Arrived(e.To, e.Number) {
		e.Outcome = ledger.InTransit
	}
	back, err := j.Reader().Find(account, journal.ID{Space: undoneID, Text: appendUndoneID(nil, e)})
	if back != nil {
		e.Outcome, e.Reason = ledger.Returned, ledger.OtherCurrency
	}
	return err
}

// findOpenHold returns the entry of a hold that is neither captured nor released, or nil.
func findOpenHold(v JournalView, account, id []byte) (*ledger.Entry, error) {
	packed, err := v.Get(holdCell(id).AppendKey(nil, account))
	if packed == nil {
		return nil, err
	}
	e := &ledger.Entry{Account: account, ID: id}
	return e, e.Unpack(packed)
}
