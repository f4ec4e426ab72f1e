package audit

import (
	"bytes"
	"encoding/binary"
	"slices"

	"bankbalance/internal/ledger"
)

// A candidate is a record that may be the one that counted under its id: the first on its partition that
// is not a dead letter. Partitions have no order among them, so an id has up to one on each.
type candidate struct {
	origin
	at      ledger.Time
	receipt []byte
}

func (c *candidate) append(dst []byte) []byte {
	return appendBytes(binary.AppendVarint(c.origin.append(dst), int64(c.at)), c.receipt)
}

// stated reports whether the candidate has a time of its own.
func (c *candidate) stated() bool {
	var tx ledger.Transaction
	return tx.ReadReceipt(c.receipt) == nil && tx.Time != ledger.NoTime
}

func (a *audit) idKey(tx *ledger.Transaction) []byte {
	a.key = append(appendBytes(a.key[:0], tx.Account), tx.ID...)
	return a.key
}

func (a *audit) candidates(tx *ledger.Transaction) (all []candidate) {
	for f := fields(bytes.Clone(a.book.get(idSpace, a.idKey(tx)))); len(f) > 0; {
		all = append(all, candidate{f.origin(), ledger.Time(f.number()), f.bytes()})
	}
	return all
}

// countOnce judges a record that has an id and no dead letter. All such records of an id have one amount,
// so the first that the audit meets may stand for the one that counted.
func (a *audit) countOnce(tx *ledger.Transaction, at ledger.Time, from origin) {
	known := a.candidates(tx)
	switch {
	case len(known) == 0:
		a.count(tx, at, from, false)
		a.matchEntry(tx, from)
	case tx.Time != ledger.NoTime && tx.Time != known[0].at && min(tx.Time, known[0].at) < a.horizon(tx.Account) && known[0].stated():
		a.count(tx, at, from, false) // the id had expired, and was used again
		known = nil
	case tx.CheckRepeat(known[0].receipt) != nil:
		a.noteClaim(tx, from, repeats)
		return
	default:
		a.Repeated++
		if slices.ContainsFunc(known, func(c candidate) bool { return c.partition == from.partition || c.partition == inBase }) {
			return
		}
		if at != known[0].at {
			a.doubtTime(tx.Account, at)
		}
		a.mark(tx.Account, currencyInDoubt)
	}
	var receipt [32]byte
	a.value = a.value[:0]
	for _, c := range append(known, candidate{from, at, tx.AppendReceipt(receipt[:0])}) {
		a.value = c.append(a.value)
	}
	a.book.set(idSpace, a.idKey(tx), a.value)
}

// A claim is what a record's outcome says about another record, which may not have been read yet.
type claim byte

const (
	repeats          claim = iota // it repeats the one that counted under its id
	conflicts                     // it conflicts with that one
	hasOtherCurrency              // another record gave the account another currency
)

// noteClaim keeps a record for checkClaims.
func (a *audit) noteClaim(tx *ledger.Transaction, from origin, kind claim) {
	a.value = tx.Pack(appendBytes(append(a.value[:0], byte(kind)), tx.Account))
	a.book.add(claimSpace, from.append(nil), a.value)
}

func (a *audit) checkClaims() error {
	var unproven int64
	for key, value := range a.book.all(claimSpace) {
		from, kind, f := (*fields)(&key).origin(), claim(value[0]), fields(bytes.Clone(value[1:]))
		tx := ledger.Transaction{Account: f.bytes()}
		if err := tx.Unpack(f); err != nil {
			return err
		}
		switch holds := a.claimHolds(&tx, from, kind); {
		case holds && kind == repeats:
			a.Repeated++
			continue
		case holds:
		case kind == repeats:
			a.missingLetter(tx.Account, from, "another record has its id with another amount or time")
			if a.letters.deleted {
				a.mark(tx.Account, winnerInDoubt)
			}
		case a.inputLost:
			unproven++
		case kind == conflicts:
			a.wrong(tx.Account, "the record at %s is dead as an id_conflict, but no record that counted conflicts with it", a.place(from))
		default:
			a.wrong(tx.Account, "the record at %s is dead as other_currency, but no record that counted has another", a.place(from))
		}
		a.Dead++
	}
	if unproven > 0 {
		a.unchecked(nil, "conflicts of ids or currencies whose other record may have been deleted: %d", unproven)
	}
	return a.book.err
}

func (a *audit) claimHolds(tx *ledger.Transaction, from origin, kind claim) bool {
	if kind == hasOtherCurrency {
		c := a.account(tx.Account)
		return !bytes.Equal(c.balance.Currency, tx.Currency) && (len(c.balance.Currency) > 0 || c.doubts&currencyInDoubt != 0)
	}
	return slices.ContainsFunc(a.candidates(tx), func(c candidate) bool {
		mayPrecede := c.partition != from.partition || c.offset < from.offset
		return mayPrecede && (tx.CheckRepeat(c.receipt) != nil) == (kind == conflicts)
	})
}
