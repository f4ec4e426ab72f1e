package job

import (
	"cmp"
	"errors"
	"iter"
	"strconv"

	"bankbalance/internal/journal"
	"bankbalance/internal/ledger"
)

// A JournalView reads one task's committed rows and journal, as *stream.View does.
type JournalView interface {
	Row(key []byte) ([]byte, error)
	// Journal holds the entries of every row that was read before. Those before the address whole may have been deleted.
	Journal() (j *journal.Journal, horizon int64, whole journal.Address)
	// Settle returns once the rows have all that has been read from the journal.
	Settle()
	// Get returns a value of the state beside the rows, or nil.
	Get(key []byte) ([]byte, error)
	// Arrived reports whether a message to the key has been applied. If so, the journal has what it sent back.
	Arrived(key []byte, number int64) bool
}

var (
	// ErrBadCursor means that a History's Next cannot have been this.
	ErrBadCursor = errors.New("before is not the next of an earlier answer")
	// ErrNotKept means that the journal lacks transactions that the answer depends on.
	ErrNotKept = errors.New("the history lacks some of the account's transactions: they had no id and --history was not all, " +
		"or they have expired, or they were counted before there was a history")
)

// A History is a stretch of an account's entries, the last first.
type History struct {
	Entries []ledger.Entry
	// Next continues the list, or is "" at its end.
	Next string
	// Complete is false if transactions are missing from this stretch, or from just before it.
	Complete bool
}

func readBalance(v JournalView, account []byte) (balance ledger.Balance, err error) {
	row, err := v.Row(account)
	if row != nil {
		err = balance.Unpack(row)
	}
	return balance, err
}

// An addressed entry is a ledger's entry with its place in the journal.
type addressed struct {
	ledger.Entry
	address journal.Address
}

// countBefore is the account's count before the entry.
func (e *addressed) countBefore() int64 {
	if e.Counts() {
		return e.Count - 1
	}
	return e.Count
}

// followsSomething reports whether the account had a transaction before the entry, or an opening balance.
func (e *addressed) followsSomething() bool {
	return e.countBefore() > 0 || e.Balance.Cmp(e.Moved()) != 0
}

// unpacked visits entries through one reused value, and ends at the first failure, which it leaves in err.
func unpacked(entries iter.Seq2[*journal.Entry, error], err *error) iter.Seq[*addressed] {
	return func(yield func(*addressed) bool) {
		var e addressed
		for stored, failure := range entries {
			if failure == nil {
				e.address, failure = stored.Address, ReadEntry(stored, &e.Entry)
			}
			if failure != nil {
				*err = failure
			}
			if failure != nil || !yield(&e) {
				return
			}
		}
	}
}

// ReadHistory returns up to limit of an account's entries, from the last on or from a History's Next. It fails with ErrNotFound.
func ReadHistory(v JournalView, account []byte, before string, limit int) (h History, err error) {
	balance, err := readBalance(v, account)
	if err != nil {
		return h, err
	}
	j, horizon, _ := v.Journal()
	edge, due := journal.End, balance.Count // due is the count that the next entry must reach
	if before != "" {
		address, err := strconv.ParseUint(before, 10, 48)
		if err != nil {
			return h, ErrBadCursor
		}
		edge, due = journal.Address(address), 0
	}
	h.Complete = true
	for e := range unpacked(j.Backward(account, historyList, edge), &err) {
		if err := followTransfer(v, j, account, &e.Entry); err != nil {
			return h, err
		}
		if expired(&e.Entry, horizon) {
			continue
		}
		h.Complete = h.Complete && e.Count >= due
		if len(h.Entries) == limit {
			h.Next = strconv.FormatUint(uint64(edge), 10)
			return h, nil
		}
		e.Own(nil)
		h.Entries, edge, due = append(h.Entries, e.Entry), e.address, e.countBefore()
	}
	if err == nil && len(h.Entries) == 0 && balance.Count == 0 && balance.Time == 0 {
		err = ErrNotFound
	}
	h.Complete = h.Complete && due == 0
	return h, err
}

// FindTransaction returns the entry of the transaction that has used an id up, or else of a dead letter that had it, or nil.
// Rows that are read afterwards include the transaction.
func FindTransaction(v JournalView, account, id []byte) (*ledger.Entry, error) {
	j, horizon, _ := v.Journal()
	defer v.Settle()
	find := func(space byte) (*ledger.Entry, error) {
		stored, err := j.Reader().Find(account, journal.ID{Space: space, Text: id})
		if stored == nil {
			return nil, err
		}
		e := &ledger.Entry{}
		if err := cmp.Or(ReadEntry(stored, e), followTransfer(v, j, account, e)); err != nil || expired(e, horizon) {
			return nil, err
		}
		return e, nil
	}
	e, err := find(usedID)
	if e == nil && err == nil && horizon > 0 {
		e, err = findOpenHold(v, account, id)
	}
	if e == nil && err == nil {
		return find(deadID)
	}
	return e, err
}

// BalanceAt returns the count, sum and currency of the account's transactions whose time is before the given one.
// It fails with ErrNotFound and ErrNotKept.
//
// Each entry holds the account's balance and latest time, so a binary search finds where the account reached that time.
// All before it counts. Of what came after it only late entries can, and each list of those ends where they cannot be late enough.
func BalanceAt(v JournalView, account []byte, at ledger.Time) (ledger.Balance, error) {
	row, err := v.Row(account)
	if err != nil || row == nil {
		return ledger.Balance{}, cmp.Or(err, ErrNotFound)
	}
	var now ledger.Balance
	if err := now.Unpack(row); err != nil || now.Time < at {
		return ledger.Balance{Count: now.Count, Sum: now.Sum, Currency: now.Currency}, err
	}
	j, _, whole := v.Journal()
	past := pastOf{journal: j, account: account, at: at}
	first, last := past.reached(), past.before(journal.End)
	switch {
	case past.err != nil:
		return ledger.Balance{}, past.err
	case first == nil || first.address < whole || (first.Latest >= at && first.followsSomething()) || last.Count < now.Count || past.hasGap(first, last):
		return ledger.Balance{}, cmp.Or(past.err, ErrNotKept)
	}
	sum := ledger.Balance{Count: first.countBefore(), Sum: first.Balance.Sub(first.Moved()), Currency: now.Currency}
	past.addLate(&sum, first, last)
	if _, _, whole = v.Journal(); first.address < whole { // pages were deleted meanwhile
		return ledger.Balance{}, ErrNotKept
	}
	return sum, past.err
}

// A pastOf looks through one account's entries for BalanceAt. It keeps the first failure in err.
type pastOf struct {
	journal *journal.Journal
	account []byte
	at      ledger.Time
	err     error
}

func firstOf(entries iter.Seq[*addressed]) *addressed {
	for e := range entries {
		return e
	}
	return nil
}

func (p *pastOf) from(list journal.List, address journal.Address) iter.Seq[*addressed] {
	return unpacked(p.journal.Forward(p.account, list, address), &p.err)
}

func (p *pastOf) before(address journal.Address) *addressed {
	return firstOf(unpacked(p.journal.Backward(p.account, historyList, address), &p.err))
}

// reached returns the first entry after which the account's latest time is not before the time, or nil.
func (p *pastOf) reached() *addressed {
	var e ledger.Entry
	address, err := p.journal.Search(p.account, historyList, func(stored *journal.Entry) (bool, error) {
		err := ReadEntry(stored, &e)
		return e.Latest >= p.at || (e.Outcome == ledger.Counted && e.At >= p.at), err
	})
	if err != nil {
		p.err = err
		return nil
	}
	return firstOf(p.from(historyList, address))
}

// hasGap reports whether a transaction between two entries has none.
func (p *pastOf) hasGap(first, last *addressed) bool {
	for e := range p.from(gapList, first.address+1) {
		if e.address > last.address {
			break
		}
		if previous := p.before(e.address); previous == nil || previous.Count != e.countBefore() {
			return true
		}
	}
	return false
}

func (p *pastOf) addLate(sum *ledger.Balance, first, last *addressed) {
	for list := lateList; list < lateList+lateLists; list++ {
		for e := range p.from(list, first.address) {
			if e.address > last.address || e.Latest-latenessBound(list) >= p.at {
				break
			}
			if e.At < p.at && e.Counts() {
				sum.Count, sum.Sum = sum.Count+1, sum.Sum.Add(e.Moved())
			}
		}
	}
}
