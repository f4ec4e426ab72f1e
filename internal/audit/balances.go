package audit

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"bankbalance/internal/job"
	"bankbalance/internal/journal"
	"bankbalance/internal/kafka"
	"bankbalance/internal/ledger"
	"bankbalance/internal/stream/restore"
)

// Balances are a job's accounts as Kafka has them, each task's at a position that it has committed. They must be closed.
type Balances struct {
	audit *audit
	at    ledger.Time
	// Reserving says that some account holds money, or has a floor.
	Reserving bool
}

// ReadBalances reads the published balances. Unless at is NoTime, it takes them back to the transactions dated before that,
// and fails with job.ErrNotKept if the journal cannot tell for some account.
func ReadBalances(ctx context.Context, client *kafka.Client, options Options, at ledger.Time) (_ *Balances, err error) {
	a := &audit{Options: options, ctx: ctx, client: client, progress: startProgress("reading")}
	defer a.progress.stop()
	a.Found = func(f Finding) { a.failure = fmt.Errorf("%s: balancer verify tells more", f.Text) }
	if err := a.findJob(); err != nil {
		return nil, err
	}
	if a.book, err = openBook(options.CacheBytes); err != nil {
		return nil, err
	}
	b := &Balances{audit: a, at: at}
	for _, step := range []func() error{a.readOutput, b.readJournal, b.check} {
		if err := step(); err != nil {
			return nil, errors.Join(err, b.Close())
		}
	}
	return b, nil
}

// Close deletes the temporary folder.
func (b *Balances) Close() error { return b.audit.book.discard() }

// Each visits the accounts in the byte order of their names. A balance's Time is NoTime if it has no transaction.
func (b *Balances) Each(visit func(name []byte, _ *ledger.Balance) error) error {
	for name, packed := range b.audit.book.sorted(accountSpace) {
		balance, exists, err := b.balanceOf(name, packed)
		if err == nil && exists {
			err = visit(name, &balance)
		}
		if err != nil {
			return err
		}
	}
	return b.audit.book.err
}

// check fails if Each would, so that no list is printed in part.
func (b *Balances) check() error {
	a := b.audit
	a.progress.beginStep("accounts", a.book.lists[accountSpace].keys)
	lacking, example := 0, ""
	for name, packed := range a.book.all(accountSpace) {
		a.progress.advance(1)
		balance, _, err := b.balanceOf(name, packed)
		if errors.Is(err, job.ErrNotKept) {
			lacking, example = lacking+1, string(name)
		} else if err != nil {
			return err
		}
		b.Reserving = b.Reserving || balance.Held.Sign() != 0 || balance.Floor.Sign() != 0
	}
	if lacking > 0 {
		return fmt.Errorf("the balance at %s is not known for %d of the accounts, such as %.100q: %w", b.at, lacking, example, job.ErrNotKept)
	}
	return a.book.err
}

// balanceOf reports false for an account that began after the cut.
func (b *Balances) balanceOf(name, packed []byte) (_ ledger.Balance, exists bool, _ error) {
	a := b.audit
	published := a.unpackAccount(packed).published
	if len(published) == 0 {
		return ledger.Balance{}, false, nil
	}
	now, err := a.parser.ParseBalance(published)
	switch {
	case err != nil:
		return now, true, fmt.Errorf("the output has %.100q for the account %.100q, which is no balance: %w", published, name, err)
	case b.at == ledger.NoTime:
		return now, true, a.ctx.Err()
	case now.Time < b.at:
		return ledger.Balance{Count: now.Count, Sum: now.Sum, Time: now.Time, Currency: now.Currency}, true, a.ctx.Err()
	}
	p := b.pastOf(name)
	if p.lacking || p.last.Count != now.Count || p.last.Sum.Cmp(now.Sum) != 0 {
		return now, true, job.ErrNotKept
	}
	then := ledger.Balance{Count: now.Count - p.since.Count, Sum: now.Sum.Sub(p.since.Sum), Time: p.latestBefore, Currency: now.Currency}
	return then, true, a.ctx.Err()
}

// A past is what an account's entries tell of it. Its balance at the time is the present one, less the transactions dated since.
type past struct {
	// last is the count and sum after the last entry, and since those of the entries that are not dated before the time.
	last, since  ledger.Balance
	latestBefore ledger.Time
	// lacking says that a transaction without an entry may not be dated before the time.
	lacking bool
}

// add takes the account's next entry.
func (p *past) add(e *ledger.Entry, at ledger.Time) {
	countBefore, sumBefore := e.Count, e.Balance.Sub(e.Moved())
	if e.Counts() {
		countBefore--
	}
	// What came before an entry, listed or not, is dated no later than its Latest.
	followsGap := countBefore != p.last.Count || sumBefore.Cmp(p.last.Sum) != 0
	if followsGap && e.Latest >= at {
		p.lacking = true
	} else if followsGap {
		p.latestBefore = max(p.latestBefore, e.Latest)
	}
	if e.At < at && e.Outcome == ledger.Counted {
		p.latestBefore = max(p.latestBefore, e.At)
	} else if e.Counts() {
		p.since.Add(e.Moved(), e.At)
	}
	p.last.Count, p.last.Sum = e.Count, e.Balance
}

func (b *Balances) readJournal() error {
	a := b.audit
	if b.at == ledger.NoTime {
		return nil
	}
	a.progress.beginStep("journal", 0)
	var e ledger.Entry
	return restore.ReadJournal(a.client, a.state, a.cut, func(_ int32, _ journal.Page, stored *journal.Entry) error {
		err := job.ReadEntry(stored, &e)
		if err != nil || e.Outcome == ledger.Dead || e.Outcome == ledger.Remembered {
			return err
		}
		p := b.pastOf(e.Account)
		p.add(&e, b.at)
		b.keepPast(e.Account, &p)
		return a.book.err
	})
}

func (b *Balances) pastOf(name []byte) past {
	book := b.audit.book
	f := fields(book.get(lastEntrySpace, name))
	if f == nil {
		return past{latestBefore: ledger.NoTime}
	}
	p := past{latestBefore: ledger.Time(f.number()), lacking: f.number() != 0}
	book.fail(errors.Join(p.last.Unpack(f.bytes()), p.since.Unpack(f)))
	return p
}

func (b *Balances) keepPast(name []byte, p *past) {
	a := b.audit
	var lacking int64
	if p.lacking {
		lacking = 1
	}
	a.key = p.last.Pack(a.key[:0])
	a.value = binary.AppendVarint(binary.AppendVarint(a.value[:0], int64(p.latestBefore)), lacking)
	a.value = p.since.Pack(appendBytes(a.value, a.key))
	a.book.set(lastEntrySpace, name, a.value)
}
