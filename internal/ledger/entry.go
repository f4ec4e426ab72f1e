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
}

// The first byte of a packed entry holds the outcome and these flags.
const (
	entryOutcomeBits = 0x0f
	entryTimeStated  = 0x10
	entryHasDigests  = 0x20
	entryFollowsGap  = 0x40
)

func flagIf(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}

// Pack appends the entry's stored form.
func (e *Entry) Pack(dst []byte) []byte {
	dst = append(dst, byte(e.Outcome)|flagIf(e.Time != NoTime, entryTimeStated)|flagIf(e.Layout != 0, entryHasDigests)|flagIf(e.MayFollowGap, entryFollowsGap))
	dst = binary.AppendVarint(dst, int64(e.At))
	dst = binary.AppendVarint(dst, int64(e.Latest-e.At))
	dst = binary.AppendVarint(dst, e.Count)
	dst = e.Balance.Pack(e.Amount.Pack(dst))
	if e.Layout != 0 {
		dst = e.packDigests(dst)
	}
	return append(dst, e.Reason...)
}

// Unpack sets all but the account and the id to what Pack wrote.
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
	e.Outcome, e.MayFollowGap = Outcome(flags&entryOutcomeBits), flags&entryFollowsGap != 0
	e.At, e.Latest, e.Count = Time(numbers[0]), Time(numbers[0]+numbers[1]), numbers[2]
	e.Time, e.Layout, e.Description = NoTime, 0, 0
	if flags&entryTimeStated != 0 {
		e.Time = e.At
	}
	if e.Amount, packed, err = UnpackAmount(packed); err != nil {
		return err
	}
	if e.Balance, packed, err = UnpackAmount(packed); err != nil {
		return err
	}
	if flags&entryHasDigests != 0 {
		if len(packed) < digestBytes {
			return errPacked
		}
		e.Layout, e.Description = unpackDigests(packed)
		packed = packed[digestBytes:]
	}
	e.Reason = Reason(packed)
	return nil
}
