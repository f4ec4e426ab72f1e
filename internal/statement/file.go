package statement

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"bankbalance/internal/ledger"
	"bankbalance/internal/statement/format"
	"bankbalance/internal/statement/reconcile"
	"bankbalance/internal/statement/table"
)

// A File holds the transactions of a file that has passed every check.
type File struct {
	Summary
	// Commands are the rows of a batch of commands. Its Summary then has only Path and Rows.
	Commands []ledger.Transaction

	source       string
	spool        spool
	entries      reconcile.Entries
	turns        []uint32 // see tally.turns
	descriptions []uint32 // by entry; nil if the file has none
	digest       uint64   // tells two readings of one file apart
}

// Files are those of one command.
type Files []*File

// Close frees the temporary space of a large file.
func (f *File) Close() { discard(f.spool.file) }

// Close closes each file.
func (files Files) Close() {
	for _, f := range files {
		f.Close()
	}
}

// fill applies the plan, reconciles the entries, and sums them up.
func (f *File) fill(plan *format.Plan, claims reconcile.Claims) error {
	currency, err := plan.Apply(f.spool.add)
	if err != nil {
		return err
	}
	result, err := reconcile.Check(f.spool.all, plan, claims)
	if err != nil {
		return cmp.Or(f.spool.err, err)
	}
	f.Plan, f.entries, f.Currency, f.CurrencyCode = plan, result.Entries, currency.Spelling, []byte(currency.Code())
	f.Skipped = slices.Concat(plan.Skipped, result.Dropped)
	slices.SortStableFunc(f.Skipped, func(a, b format.Skipped) int { return a.Line - b.Line })
	if err := f.sumUp(); err != nil {
		return err
	}
	if result.HasOpening {
		f.Opening, f.Closing = &result.Opening, new(result.Opening.Add(f.In).Add(f.Out.Neg()))
	}
	return f.spool.err
}

func (f *File) sumUp() error {
	equals, accounts := new(tally), newCensus()
	var key []byte
	var top, bottom ledger.Time
	f.First, f.Last = ledger.NoTime, ledger.NoTime
	for e := range f.entries {
		if err := f.admit(e); err != nil {
			return table.LineError(e.Line, "%w", err)
		}
		f.add(e)
		top, bottom = cmp.Or(top, e.Time), e.Time
		accounts.add(e.Account)
		if f.Rows == 1 {
			f.Account = string(e.Account)
		}
		key = append(binary.AppendUvarint(key[:0], uint64(len(e.Account))), e.Account...)
		if len(e.ID) > 0 {
			key = append(append(key, 'i'), e.ID...)
		} else {
			key = e.Amount.Append(binary.AppendVarint(append(key, 't'), int64(e.IDTime)))
		}
		f.digest = f.digest*31 + equals.add(key) + uint64(e.Time) + uint64(e.Amount.Sign()+1)
		if e.Description != 0 {
			f.descriptions = append(f.descriptions, e.Description)
		}
	}
	f.digest += hash([]byte(f.In.String() + f.Out.String()))
	f.Accounts = accounts.count()
	// Equal rows are numbered from the top, but an export that lists the newest first grows there. So their
	// descriptions go with the numbers from the bottom, and each id keeps its own in a later export.
	var mirrored []uint32
	if top > bottom {
		mirrored = f.descriptions
	}
	f.turns = equals.turns(mirrored)
	return nil
}

func (f *File) admit(e *format.Entry) error {
	switch {
	case f.Rows == math.MaxInt32:
		return errors.New("the file has too many rows; split it")
	case f.source != "" && len(f.source)+len(":")+len(e.ID) > ledger.MaxNameBytes:
		return fmt.Errorf("the id is, with --source, longer than %d bytes", ledger.MaxNameBytes)
	case len(f.CurrencyCode) > ledger.MaxCurrencyBytes:
		return fmt.Errorf("the currency is longer than %d bytes; if the column holds none, pass --columns currency=", ledger.MaxCurrencyBytes)
	case e.Time == ledger.NoTime && len(e.ID) == 0 && f.source == "":
		return errors.New("the row has neither a date nor an id, so it could not be told from an equal one in another file; " +
			"name the dates with --columns date=COLUMN, or this delivery with --source NAME")
	}
	return nil
}

func (s *Summary) add(e *format.Entry) {
	s.Rows++
	if len(e.ID) > 0 {
		s.OwnIDs++
	}
	if e.Amount.Sign() < 0 {
		s.Out = s.Out.Add(e.Amount.Neg())
	} else {
		s.In = s.In.Add(e.Amount)
	}
	if e.Time != ledger.NoTime && (s.First == ledger.NoTime || e.Time < s.First) {
		s.First = e.Time
	}
	s.Last = max(s.Last, e.Time)
}

// checkIDs refuses an id that an account has with two amounts or times. Unless the ids are vouched for,
// it also doubts those that only number the rows, as every export then does anew.
func (f *File) checkIDs(vouched bool) error {
	if f.OwnIDs == 0 {
		return nil
	}
	column := f.Plan.At[format.IDRole]
	firsts := map[string]format.Entry{}
	n, least, most := -1, math.MaxInt, 0
	for e := range f.entries {
		n++
		if most < math.MaxInt {
			number, err := strconv.Atoi(string(e.ID))
			least, most = min(least, number), max(most, number)
			if err != nil {
				most = math.MaxInt
			}
		}
		if len(e.ID) == 0 || f.turns[n] == 0 {
			continue
		}
		key := string(bytes.Join([][]byte{e.Account, e.ID}, []byte{0}))
		switch first := firsts[key]; {
		case f.turns[n] == 1:
			firsts[key] = *e
		case first.Time != e.Time || first.Amount.Cmp(e.Amount) != 0:
			return table.LineError(e.Line, "%.60q in column %s is the id of line %d too, with another amount or time; "+
				"if the column holds no ids, pass --columns id=", e.ID, f.Plan.Describe(column), first.Line)
		default:
			f.RepeatedIDs++
		}
	}
	if vouched || f.source != "" || least < 0 || least > 1+len(f.Skipped) || most > f.Rows+len(f.Skipped) || f.RepeatedIDs > 0 {
		return f.spool.err
	}
	return &format.Doubt{
		Reason: fmt.Errorf("column %s only numbers the rows, so another export may give the same ids to other payments", f.Plan.Describe(column)),
		Answers: []format.Answer{
			{If: "every export starts anew", Columns: format.Columns{format.IDRole: ""}},
			{If: "the numbers never come again", Columns: format.Columns{format.IDRole: strconv.Itoa(column + 1)}},
		},
	}
}

// Each calls visit with every transaction in the file's order. A transaction is valid until visit returns.
func (f *File) Each(visit func(*ledger.Transaction) error) error {
	if f.Commands != nil {
		return f.eachCommand(visit)
	}
	t, layout, n := ledger.Transaction{Currency: f.CurrencyCode}, f.Plan.Layout(), 0
	for e := range f.entries {
		t.Account, t.Amount, t.Time, t.ID = e.Account, e.Amount, e.Time, f.appendID(t.ID[:0], e, n)
		t.Layout, t.Description = 0, 0
		if f.descriptions != nil && len(e.ID) == 0 { // a bank's own id needs no help
			t.Layout, t.Description = layout, f.descriptions[n]
		}
		if err := visit(&t); err != nil {
			return err
		}
		n++
	}
	return f.spool.err
}

// appendID gives the nth entry, if it has no id of its own, "time/amount/turn": its epoch milliseconds, its amount, and its turn
// among the account's rows that are equal in both. Balancers remember these for ever, so the form must never change.
func (f *File) appendID(id []byte, e *format.Entry, n int) []byte {
	if f.source != "" {
		id = append(append(id, f.source...), ':')
	}
	if len(e.ID) > 0 {
		return append(id, e.ID...)
	}
	if e.Time != ledger.NoTime {
		id = strconv.AppendInt(id, int64(e.IDTime), 10)
	}
	id = append(e.Amount.Append(append(id, '/')), '/')
	return strconv.AppendUint(id, uint64(max(f.turns[n], 1)), 10)
}
