package ledger

import "encoding/binary"

// A Flow sums up some transactions. The zero value has none.
type Flow struct {
	Count   int64
	In, Out Amount // neither is negative
}

// FlowOf is the flow of one transaction.
func FlowOf(amount Amount) Flow {
	if amount.Sign() < 0 {
		return Flow{Count: 1, Out: amount.Neg()}
	}
	return Flow{Count: 1, In: amount}
}

// Balance is the net sum.
func (f *Flow) Balance() Amount { return f.In.Add(f.Out.Neg()) }

// Add takes in another flow's transactions.
func (f *Flow) Add(other *Flow) {
	f.Count, f.In, f.Out = f.Count+other.Count, f.In.Add(other.In), f.Out.Add(other.Out)
}

func (f *Flow) remove(other *Flow) {
	f.Add(&Flow{-other.Count, other.In.Neg(), other.Out.Neg()})
}

// A Span is a stretch of time with its transactions. A window runs up to, but without,
// its End. A session runs from its first transaction's time to its last one's.
type Span struct {
	Start, End Time
	Flow
}

// Reaches reports whether a transaction at the given time belongs to the session.
func (s *Span) Reaches(at Time, gap Duration) bool {
	return s.Start-Time(gap) <= at && at <= s.End+Time(gap)
}

// Merge widens the span to take in another.
func (s *Span) Merge(other *Span) {
	s.Start, s.End = min(s.Start, other.Start), max(s.End, other.End)
	s.Add(&other.Flow)
}

// Pack appends the span's stored form, which leaves out the End that it is filed under.
func (s *Span) Pack(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(s.End-s.Start))
	dst = binary.AppendUvarint(dst, uint64(s.Count))
	return s.Out.Pack(s.In.Pack(dst))
}

// Unpack sets the span to what Pack wrote.
func (s *Span) Unpack(end Time, packed []byte) (err error) {
	length, n := binary.Uvarint(packed)
	count, m := binary.Uvarint(packed[max(n, 0):])
	if n <= 0 || m <= 0 {
		return errPacked
	}
	s.Start, s.End, s.Count = end-Time(length), end, int64(count)
	if s.In, packed, err = UnpackAmount(packed[n+m:]); err == nil {
		s.Out, _, err = UnpackAmount(packed)
	}
	return err
}
