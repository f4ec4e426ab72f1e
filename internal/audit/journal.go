package audit

import (
	"bytes"
	"errors"

	"bankbalance/internal/job"
	"bankbalance/internal/journal"
	"bankbalance/internal/ledger"
	"bankbalance/internal/stream/jobapi"
	"bankbalance/internal/stream/restore"
)

// readJournal checks that each account's entries follow from one another and lead to its balance, and notes their ids for matchEntry.
func (a *audit) readJournal() error {
	a.progress.beginStep("journal", 0)
	var e ledger.Entry
	err := restore.ReadJournal(a.client, a.state, a.cut, func(task int32, _ journal.Page, stored *journal.Entry) error {
		if err := job.ReadEntry(stored, &e); err != nil {
			return err
		}
		if a.home(e.Account) == task && a.beforeBase(task, stored.Address) {
			a.noteOldEntry(a.cut[task], &e)
			return a.book.err
		}
		switch {
		case a.home(e.Account) != task:
			a.wrong(e.Account, "the journal of task %d has an entry for it, though that is not its home", task)
		case e.Outcome == ledger.Dead:
		case e.Outcome == ledger.Remembered:
			a.noteEntry(&e)
		default:
			a.follow(&e)
			a.noteEntry(&e)
		}
		if position := a.cut[task]; e.Outcome != ledger.Dead && (position.Marked || e.Command != ledger.Plain) {
			a.replay(position, stored.Address, &e)
		}
		return a.book.err
	})
	if halt, ok := errors.AsType[*jobapi.Halt](err); ok {
		return errors.New(halt.Cause) // it is no halt of this process
	}
	return err
}

// horizon is the time behind which the account's entries and ids may have expired.
func (a *audit) horizon(account []byte) ledger.Time {
	return ledger.Time(a.letters.covered[a.home(account)].Horizon)
}

// lastEntry returns the count, sum and time after the account's last entry.
func (a *audit) lastEntry(account []byte) (after ledger.Balance) {
	if packed := a.book.get(lastEntrySpace, account); packed != nil {
		a.book.fail(after.Unpack(packed))
	}
	return after
}

// follow compares an entry with the account's one before it.
func (a *audit) follow(e *ledger.Entry) {
	last, countBefore := a.lastEntry(e.Account), e.Count
	if e.Counts() {
		countBefore--
	}
	switch {
	case countBefore > last.Count && (e.MayFollowGap || a.horizon(e.Account) > 0):
	case countBefore != last.Count:
		a.wrong(e.Account, "its history goes from the count %d to %d", last.Count, e.Count)
	case e.Balance.Cmp(last.Sum.Add(e.Moved())) != 0:
		a.wrong(e.Account, "its history goes from %s to %s by the amount %s, at the count %d", last.Sum, e.Balance, e.Moved(), e.Count)
	}
	a.value = (&ledger.Balance{Count: e.Count, Sum: e.Balance}).Pack(a.value[:0])
	a.book.set(lastEntrySpace, e.Account, a.value)
}

// noteEntry keeps an entry's receipt under its id.
func (a *audit) noteEntry(e *ledger.Entry) {
	if len(e.ID) == 0 || len(e.From) > 0 {
		return
	}
	if a.book.get(entrySpace, a.idKey(&e.Transaction)) == nil {
		a.unmatched++
	} else if a.horizon(e.Account) == 0 {
		a.wrong(e.Account, "its history has the id %.100q twice", e.ID)
	}
	a.value = e.AppendReceipt(a.value[:0])
	a.book.set(entrySpace, a.idKey(&e.Transaction), a.value)
}

// matchEntry checks that the journal has the id of a transaction that has counted. Without it, a retry would count again.
func (a *audit) matchEntry(tx *ledger.Transaction, from origin) {
	receipt := bytes.Clone(a.book.get(entrySpace, a.idKey(tx)))
	if receipt != nil {
		a.unmatched--
	}
	mayHaveExpired := a.horizon(tx.Account) > 0 && (tx.Time != ledger.NoTime || receipt != nil)
	switch {
	case receipt == nil && (a.cut[a.home(tx.Account)].Migrating || (mayHaveExpired && tx.Time < a.horizon(tx.Account))):
	case receipt == nil:
		a.wrong(tx.Account, "the record at %s has counted, but the journal lacks its id", a.place(from))
	case tx.CheckRepeat(receipt) != nil && !mayHaveExpired && !a.letters.deleted && !a.inputLost:
		a.wrong(tx.Account, "the journal has the id of the record at %s with another amount or time", a.place(from))
	}
}

// checkEntries finds entries for which the input has no record.
func (a *audit) checkEntries() error {
	if a.unmatched > 0 && !a.inputLost {
		a.wrong(nil, "ids in the journal that no record of the input has counted under: %d", a.unmatched)
	}
	return nil
}

// checkLastEntry compares a published balance with the end of the account's history.
func (a *audit) checkLastEntry(account []byte, published *ledger.Balance) {
	last := a.lastEntry(account)
	if last.Count > published.Count || (last.Count == published.Count && last.Count > 0 && last.Sum.Cmp(published.Sum) != 0) {
		a.wrong(account, "its history ends at the count %d and %s, but its balance has %d and %s", last.Count, last.Sum, published.Count, published.Sum)
	}
}
