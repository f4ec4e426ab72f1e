package job

import (
	"math/bits"

	"bankbalance/internal/journal"
	"bankbalance/internal/ledger"
	"bankbalance/internal/stream/jobapi"
)

// The spaces of the ids in the journal.
const (
	usedID   = 'i' // of a transaction that has used its id up
	deadID   = 'd' // of a dead letter
	creditID = 'c' // of a credit: see appendCreditID
	undoneID = 's' // the second id of a reversal or a return: see appendUndoneID
)

// The lists in which an account's entries stand. All but the first serve BalanceAt.
const (
	historyList journal.List = iota
	// gapList has the entries that may follow a transaction that has none.
	gapList
	// From lateList on, each list has the entries that came late by up to eight times as much as those of the list before.
	lateList
	lateLists = 12
)

// lateListOf returns the list of an entry whose time lies so far before the account's latest.
func lateListOf(lateness ledger.Time) journal.List {
	return lateList + journal.List(min(max(bits.Len64(uint64(lateness))-11, 0)/3, lateLists-1))
}

// latenessBound is above the lateness of each entry in a list: 8 seconds for the first.
func latenessBound(list journal.List) ledger.Time {
	if list == lateList+lateLists-1 {
		return ledger.MaxTime + 1
	}
	return 1 << (13 + 3*(list-lateList))
}

func listsOf(e *ledger.Entry) uint16 {
	lists := historyList.Bit()
	if e.MayFollowGap {
		lists |= gapList.Bit()
	}
	if e.At < e.Latest {
		lists |= lateListOf(e.Latest - e.At).Bit()
	}
	return lists
}

// expiryOf returns the time with which an entry expires. An id without a stated time is kept for good, since a retry could
// not be told from a new payment. So is an entry that is dated far ahead, which would hold up the deletion of all later ones.
func expiryOf(e *ledger.Entry, now int64) int64 {
	if (len(e.ID) > 0 && e.Time == ledger.NoTime && e.Outcome != ledger.Dead) || int64(e.At) > now+int64(ledger.Day) {
		return journal.Never
	}
	return int64(e.At)
}

// expired reports whether an entry is behind the horizon. Its page may still be there.
func expired(e *ledger.Entry, horizon int64) bool {
	expires := expiryOf(e, horizon)
	return expires != journal.Never && expires < horizon && e.Outcome != ledger.InTransit
}

// ReadEntry sets e to an entry of the balance job's journal. It then shares memory with that.
func ReadEntry(stored *journal.Entry, e *ledger.Entry) error {
	e.Account, e.ID = stored.Key, stored.IDs[0].Text
	err := e.Unpack(stored.Data)
	if e.Command == ledger.Credit {
		const lengthBytes = 2
		e.ID = e.ID[:max(len(e.ID)-len(e.From)-lengthBytes, 0)]
	}
	return err
}

// receipts moves the ids that format 1 kept, each under a key of its own, into the journal.
var receipts = jobapi.Migration{CellSpace: idSpace, IDSpace: usedID, Convert: func(receipt []byte, now int64) ([]byte, int64, error) {
	e := ledger.Entry{Outcome: ledger.Remembered, ID: []byte("any")}
	err := e.ReadReceipt(receipt)
	e.At = max(e.Time, 0)
	return e.Pack(nil), expiryOf(&e, now), err
}}
