package ledger

import "encoding/binary"

// An Outcome is what came of a transaction that the journal has an entry for.
type Outcome uint8

// The outcomes. Their numbers are stored.
const (
	Counted Outcome = iota
	// Dead is a dead letter. It has not used up its id.
	Dead
	// Remembered was counted when only ids were kept: the entry has no At, Count, Balance or Latest.
	Remembered
	// Declined is a command that the account has declined. It has used up its id.
	Declined
	// These two are never stored. A query gives them in place of Counted, for a transfer that has not arrived.
	InTransit
	Returned
)

// An Entry is a transaction as the journal keeps it. The journal itself holds the account and the id.
type Entry struct {
	Transaction
	Outcome Outcome
	Reason  Reason // why it did not count

	// At is the time at which it counts: its own, or else its record's.
	At Time
	// Count and Balance are the account's after it, and Latest is the account's time before it.
	Count   int64
	Balance Amount
	Latest  Time
	// MayFollowGap says that the account's transaction before this one is not known to have an entry.
	MayFollowGap bool

	// The rest is kept only for a command, and so is the transaction's Currency.

	// Held and Floor are the account's after it.
	Held, Floor Amount
	// Change is what it has added to the balance.
	Change Amount
	// Number tells the message that it has sent to another account, or that it came as. See docs/formats.md.
	Number int64
}

// Counts reports whether the entry is one of those in its account's count.
func (e *Entry) Counts() bool {
	return e.Outcome != Dead && e.Outcome != Declined && e.Command.Moves()
}

// Moved is what the entry has added to the balance.
func (e *Entry) Moved() Amount {
	switch {
	case !e.Counts():
		return Amount{}
	case e.Command == Plain:
		return e.Amount
	}
	return e.Change
}

// Reference is what Decide needs to know of the entry, when a later command names it.
func (e *Entry) Reference(settled bool) Reference {
	of := Reference{Known: true, Command: e.Command, Declined: e.Outcome == Declined, Settled: settled, Amount: e.Moved()}
	if e.Command == Hold {
		of.Amount = e.Amount
	}
	return of
}

// The first byte of a packed entry holds the outcome and these flags.
const (
	entryOutcomeBits = 0x0f
	entryTimeStated  = 0x10
	entryHasDigests  = 0x20
	entryFollowsGap  = 0x40
	entryIsCommand   = 0x80
)

func flagIf(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}

// Pack appends the entry's stored form.
func (e *Entry) Pack(dst []byte) []byte {
	dst = append(dst, byte(e.Outcome)|flagIf(e.Time != NoTime, entryTimeStated)|flagIf(e.Layout != 0, entryHasDigests)|
		flagIf(e.MayFollowGap, entryFollowsGap)|flagIf(e.Command != Plain, entryIsCommand))
	dst = binary.AppendVarint(dst, int64(e.At))
	dst = binary.AppendVarint(dst, int64(e.Latest-e.At))
	dst = binary.AppendVarint(dst, e.Count)
	dst = e.Balance.Pack(e.Amount.Pack(dst))
	if e.Layout != 0 {
		dst = e.packDigests(dst)
	}
	if e.Command != Plain {
		dst = packText(e.packCommand(dst), e.Currency)
		dst = binary.AppendVarint(e.Change.Pack(e.Floor.Pack(e.Held.Pack(dst))), e.Number)
	}
	return append(dst, e.Reason...)
}

// Unpack sets all but the account and the id to what Pack wrote. The entry then shares memory with packed.
func (e *Entry) Unpack(packed []byte) (err error) {
	if len(packed) == 0 {
		return errPacked
	}
	flags, packed := packed[0], packed[1:]
	var numbers [3]int64
	for i := range numbers {
		number, n := binary.Varint(packed)
		if n <= 0 {
			return errPacked
		}
		numbers[i], packed = number, packed[n:]
	}
	*e = Entry{Account: e.Account, ID: e.ID, Time: NoTime}
	e.Outcome, e.MayFollowGap = Outcome(flags&entryOutcomeBits), flags&entryFollowsGap != 0
	e.At, e.Latest, e.Count = Time(numbers[0]), Time(numbers[0]+numbers[1]), numbers[2]
	if flags&entryTimeStated != 0 {
		e.Time = e.At
	}
	if packed, err = unpackAmounts(packed, &e.Amount, &e.Balance); err != nil {
		return err
	}
	if flags&entryHasDigests != 0 {
		if len(packed) < digestBytes {
			return errPacked
		}
		e.Layout, e.Description = unpackDigests(packed)
		packed = packed[digestBytes:]
	}
	if flags&entryIsCommand != 0 {
		packed, err = e.unpackDecision(packed)
	}
	e.Reason = Reason(packed)
	return err
}

// unpackDecision reads the parts that only a command has.
func (e *Entry) unpackDecision(packed []byte) (rest []byte, err error) {
	if packed, err = e.unpackCommand(packed); err != nil {
		return nil, err
	}
	if e.Currency, packed, err = unpackText(packed); err != nil {
		return nil, err
	}
	if packed, err = unpackAmounts(packed, &e.Held, &e.Floor, &e.Change); err != nil {
		return nil, err
	}
	number, n := binary.Varint(packed)
	if n <= 0 {
		return nil, errPacked
	}
	e.Number = number
	return packed[n:], nil
}
