package audit

import (
	"bytes"
	"encoding/binary"

	"bankbalance/internal/ledger"
)

// An account is what the audit knows of one. Its slices are good until the book is next written.
type account struct {
	listed    bool
	published []byte // the output's last value below the cut, or empty
	balance   ledger.Balance
	doubts    doubts
	// With timeInDoubt, the right time lies from sureTime to latestTime.
	sureTime, latestTime ledger.Time
}

// doubts are the reasons why an account's published balance may rightly differ from the recomputed one.
type doubts int64

const (
	// superseded: the output has a later balance, so compaction may have removed the one at the cut.
	superseded doubts = 1 << iota
	// timeInDoubt: nothing tells which copy of an id counted, and their times differ.
	timeInDoubt
	// winnerInDoubt: the dead letter that told which of two amounts counted has been deleted.
	winnerInDoubt
	// currencyInDoubt: nothing tells which copy of an id counted, and only one of them may have had a currency.
	currencyInDoubt
	// currencyLetterLost: the dead letters that told which of two currencies came first have been deleted.
	currencyLetterLost
	// commandsExpired: the entries that told what some of its commands or credits did have expired.
	commandsExpired
)

func (a *audit) account(name []byte) account {
	return a.unpackAccount(a.book.get(accountSpace, name))
}

func (a *audit) unpackAccount(f fields) (c account) {
	if c.listed = f != nil; c.listed {
		c.doubts, c.sureTime, c.latestTime = doubts(f.number()), ledger.Time(f.number()), ledger.Time(f.number())
		c.published = f.bytes()
		a.book.fail(c.balance.Unpack(f))
	}
	return c
}

func (a *audit) keep(name []byte, c *account) {
	a.value = binary.AppendVarint(a.value[:0], int64(c.doubts))
	a.value = binary.AppendVarint(binary.AppendVarint(a.value, int64(c.sureTime)), int64(c.latestTime))
	if a.value = c.balance.Pack(appendBytes(a.value, c.published)); c.listed {
		a.book.set(accountSpace, name, a.value)
	} else {
		a.book.add(accountSpace, name, a.value)
	}
}

func (a *audit) mark(name []byte, doubt doubts) {
	c := a.account(name)
	c.doubts |= doubt
	a.keep(name, &c)
}

// count adds a transaction to its account. sure says that no other record can have counted in its place, at another time.
func (a *audit) count(tx *ledger.Transaction, at ledger.Time, from origin, sure bool) {
	if tx.Command != ledger.Plain {
		a.countCommand(tx, at)
		return
	}
	c := a.account(tx.Account)
	if err := c.balance.TakeCurrency(tx.Currency); err != nil {
		a.Dead++
		a.missingLetter(tx.Account, from, err.Error())
		if a.letters.deleted {
			a.mark(tx.Account, currencyLetterLost)
		}
		return
	}
	a.Counted++
	c.balance.Add(tx.Amount, at)
	if sure {
		c.sureTime = max(c.sureTime, at)
	}
	a.keep(tx.Account, &c)
}

// doubtTime notes that a record may have counted at another time than the recomputed balance has it.
func (a *audit) doubtTime(name []byte, at ledger.Time) {
	c := a.account(name)
	c.doubts, c.latestTime = c.doubts|timeInDoubt, max(c.latestTime, at)
	a.keep(name, &c)
}

func (a *audit) compareAccounts() error {
	a.progress.beginStep("accounts", a.book.lists[accountSpace].keys)
	var short int64
	for name, packed := range a.book.all(accountSpace) {
		if err := a.ctx.Err(); err != nil {
			return err
		}
		a.progress.advance(1)
		if c := a.unpackAccount(packed); len(c.published) > 0 || c.balance.Count > 0 || c.balance.Time > 0 {
			a.Accounts++
			if !a.compare(name, &c) {
				short++
			}
		}
	}
	if short > 0 {
		a.unchecked(nil, "%d of %d accounts count more records than the input still holds", short, a.Accounts)
	}
	return a.book.err
}

// compare gives an account its verdict, or reports false if too much of its input is gone for one.
func (a *audit) compare(name []byte, c *account) (judged bool) {
	var published ledger.Balance
	shown := "no balance"
	if len(c.published) > 0 {
		var err error
		if published, err = a.parser.ParseBalance(c.published); err != nil {
			a.wrong(name, "the output has %.100q, which is no balance: %v", c.published, err)
			return true
		}
		shown = string(c.published)
	}
	switch {
	case c.agrees(&published, a.inputLost):
		a.Agree++
		a.checkLastEntry(name, &published)
	case a.inputLost && published.Count > c.balance.Count:
		return false
	case c.doubts&superseded != 0 && published.Count < c.balance.Count:
		a.unchecked(name, "compaction may have removed its balance at the position: verify again")
	case c.doubts&winnerInDoubt != 0 && published.Count == c.balance.Count:
		a.unchecked(name, "records with one id differ, and the dead letter that told which of them counted has been deleted")
	case c.doubts&currencyLetterLost != 0:
		a.unchecked(name, "its records have several currencies, and the dead letters that told which of them counted have been deleted")
	case c.doubts&commandsExpired != 0:
		a.unchecked(name, "the entries that told what its commands or credits did have expired by --history-retention")
	case c.balance.Count == 0 && c.balance.Time == 0:
		a.wrong(name, "the output has %s, but no record of the input counts for it", shown)
	default:
		a.wrong(name, "the output has %s, but the input gives %s", shown, c.balance.AppendJSON(nil))
	}
	return true
}

// agrees ignores the time once input is lost: any record left may be the repeat of a lost one.
func (c *account) agrees(published *ledger.Balance, inputLost bool) bool {
	earliest, latest := c.balance.Time, max(c.balance.Time, c.latestTime)
	if c.doubts&timeInDoubt != 0 {
		earliest = c.sureTime
	}
	oneHasNone := len(published.Currency) == 0 || len(c.balance.Currency) == 0
	sameCurrency := bytes.Equal(published.Currency, c.balance.Currency) || (oneHasNone && c.doubts&currencyInDoubt != 0)
	return published.Count == c.balance.Count && published.Sum.Cmp(c.balance.Sum) == 0 && sameCurrency &&
		published.Held.Cmp(c.balance.Held) == 0 && published.Floor.Cmp(c.balance.Floor) == 0 &&
		(inputLost || (earliest <= published.Time && published.Time <= latest))
}
