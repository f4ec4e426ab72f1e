package book

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A BankAudit holds every update, byte for byte, against the book. Each must be the one before it
// plus one transaction, which is the account's first uncounted one on some input partition.
type BankAudit struct {
	deadLetters
	bank     *Bank
	accounts []account
	counted  []bool          // by entry
	ids      map[int32]int32 // the entry that counted for an id; for Messy input only
	skips    bool
	want     []byte
}

type account struct {
	balance
	pending int32 // no entry before this one is yet to count
}

type balance struct{ count, cents, millis int64 }

func (b balance) plus(e *entry) balance {
	return balance{b.count + 1, b.cents + e.cents, max(b.millis, e.millis)}
}

// appendFields appends a row, but for its closing brace.
func (b balance) appendFields(dst []byte, currency string) []byte {
	dst = strconv.AppendInt(append(dst, `{"count":`...), b.count, 10)
	dst = appendMoney(append(dst, `,"balance":`...), b.cents)
	dst = appendInstant(append(dst, `,"time":"`...), b.millis)
	if currency != "" {
		dst = append(append(dst, `","currency":"`...), currency...)
	}
	return append(dst, '"')
}

func (a *BankAudit) appendRow(dst []byte, b balance) []byte {
	if a.bank.Events != "" || a.bank.Payments {
		return append(b.appendFields(dst, eventCurrency), '}')
	}
	return append(b.appendFields(dst, ""), '}')
}

// Audit implements Book. The result is a *BankAudit.
func (b *Bank) Audit() Audit {
	a := &BankAudit{
		deadLetters: newDeadLetters(b.bad, slices.Collect(maps.Values(b.withID))),
		bank:        b, accounts: make([]account, b.Keys), counted: make([]bool, len(b.entries)), ids: map[int32]int32{},
	}
	for key, first := range b.first {
		a.accounts[key].pending = first
	}
	return a
}

// AllowSkips lets the program skip updates, as with --emit latest. It is not for Messy input.
func (a *BankAudit) AllowSkips() { a.skips = true }

// Update implements Audit.
func (a *BankAudit) Update(update *kgo.Record) error {
	key, err := a.bank.keyOf(update, keyPrefix)
	if err != nil {
		return err
	}
	acct := &a.accounts[key]
	before := acct.balance
	if a.skips {
		a.skipTo(acct, update.Value)
	}
	var tried uint64 // a bit for each input partition
	for i := acct.pending; i != 0; i = a.bank.entries[i].next {
		e := &a.bank.entries[i]
		if a.settled(i) || tried&(1<<e.partition) != 0 {
			continue
		}
		tried |= 1 << e.partition
		if a.want = a.appendRow(a.want[:0], acct.plus(e)); bytes.Equal(a.want, update.Value) {
			a.count(acct, i)
			return nil
		}
	}
	return fmt.Errorf("%s: %s at offset %d follows %s, and no next transaction leads there",
		update.Key, update.Value, update.Offset, a.appendRow(nil, before))
}

// skipTo counts the transactions before the one that the update claims to count.
func (a *BankAudit) skipTo(acct *account, update []byte) {
	digits, _, _ := bytes.Cut(bytes.TrimPrefix(update, []byte(`{"count":`)), []byte(","))
	count, _ := strconv.ParseInt(string(digits), 10, 64) // an unreadable update then matches nothing
	for acct.count+1 < count && acct.pending != 0 {
		a.count(acct, acct.pending)
	}
}

// settled reports whether the entry has counted, or never may because its id has.
func (a *BankAudit) settled(i int32) bool {
	return a.counted[i] || a.ids[a.bank.entries[i].id] != 0
}

func (a *BankAudit) count(acct *account, i int32) {
	e := &a.bank.entries[i]
	acct.balance, a.counted[i] = acct.plus(e), true
	if a.bank.Messy && e.id != 0 {
		a.ids[e.id] = i
	}
	for acct.pending != 0 && a.settled(acct.pending) {
		acct.pending = a.bank.entries[acct.pending].next
	}
}

// Complete implements Audit.
func (a *BankAudit) Complete() error {
	for key, acct := range a.accounts {
		if acct.pending != 0 {
			e := a.bank.entries[acct.pending]
			return fmt.Errorf("%s stands at %s, without the amount %s from partition %d",
				keyName(key), a.appendRow(nil, acct.balance), appendMoney(nil, e.cents), e.partition)
		}
	}
	// Which use of an id is the dead letter depends on which one counted.
	for i, record := range a.bank.withID {
		e := a.bank.entries[i]
		reused := a.bank.entries[a.ids[e.id]].cents != e.cents
		if dead := a.allowed[originOf(record)] == nil; dead != reused {
			return fmt.Errorf("%s from %v: dead letter is %t, want %t", record.Value, originOf(record), dead, reused)
		}
	}
	return a.deadLetters.Complete()
}
