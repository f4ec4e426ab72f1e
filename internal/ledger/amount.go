package ledger

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"

	"github.com/quagmt/udecimal"
)

// The range of one transaction's amount. Sums may grow wider.
const (
	MaxWholeDigits    = 20
	MaxFractionDigits = 18
)

// An Amount is an exact sum of money. The zero value is 0.
type Amount struct{ d udecimal.Decimal }

var errPacked = errors.New("a stored value is unreadable")

// ParseAmount reads the text of a JSON number. It refuses what it would have to round.
func ParseAmount(text []byte) (Amount, error) {
	n, ok := splitNumber(text)
	if !ok {
		return Amount{}, refuse(BadAmount, "amount %.60q is not a number", text)
	}
	n.trimZeros()
	switch digits := len(n.whole) + len(n.fraction); {
	case digits == 0:
		return Amount{}, nil
	case digits+n.scale > MaxWholeDigits:
		return Amount{}, refuse(BadAmount, "amount %.60q has more than %d digits before the point", text, MaxWholeDigits)
	case -n.scale > MaxFractionDigits:
		return Amount{}, refuse(BadAmount, "amount %.60q has more than %d digits after the point", text, MaxFractionDigits)
	}
	hi, lo := n.coefficient()
	d, err := udecimal.NewFromHiLo(n.negative, hi, lo, uint8(max(-n.scale, 0)))
	return Amount{d}, err
}

// WholeAmount returns n as an amount.
func WholeAmount(n int64) Amount { return Amount{udecimal.MustFromInt64(n, 0)} }

// Add returns a+b. It never rounds or wraps.
func (a Amount) Add(b Amount) Amount { return Amount{a.d.Add(b.d)} }

// Sub returns a-b.
func (a Amount) Sub(b Amount) Amount { return Amount{a.d.Sub(b.d)} }

// Neg returns -a.
func (a Amount) Neg() Amount { return Amount{a.d.Neg()} }

// Sign returns -1, 0 or 1.
func (a Amount) Sign() int { return a.d.Sign() }

// Cmp returns -1, 0 or 1 as a is less than, equal to or greater than b.
func (a Amount) Cmp(b Amount) int { return a.d.Cmp(b.d) }

// Append spells the amount as a JSON number, with no exponent and no trailing zeros.
func (a Amount) Append(dst []byte) []byte {
	dst, _ = a.d.AppendText(dst) // it has no failing path
	return dst
}

func (a Amount) String() string { return string(a.Append(nil)) }

// MarshalJSON spells the amount as Append does.
func (a Amount) MarshalJSON() ([]byte, error) { return a.Append(nil), nil }

// The first byte of a packed amount holds these flags and the count of decimals.
const (
	packedNegative = 0x80
	packedWide     = 0x40 // past 64 bits: the amount follows as text
)

// Pack appends the amount's stored form.
func (a Amount) Pack(dst []byte) []byte {
	negative, hi, lo, head, ok := a.d.ToHiLo()
	if !ok || hi != 0 {
		text := a.Append(nil)
		return append(append(dst, packedWide, byte(len(text))), text...)
	}
	if negative {
		head |= packedNegative
	}
	return binary.AppendUvarint(append(dst, head), lo)
}

// UnpackAmount reads what Pack wrote, and returns the bytes after it.
func UnpackAmount(packed []byte) (Amount, []byte, error) {
	if len(packed) < 2 {
		return Amount{}, nil, errPacked
	}
	head := packed[0]
	if head == packedWide {
		end := 2 + int(packed[1])
		if end > len(packed) {
			return Amount{}, nil, errPacked
		}
		d, err := udecimal.Parse(string(packed[2:end]))
		return Amount{d}, packed[end:], err
	}
	lo, n := binary.Uvarint(packed[1:])
	if n <= 0 {
		return Amount{}, nil, errPacked
	}
	d, err := udecimal.NewFromHiLo(head&packedNegative != 0, 0, lo, head&^packedNegative)
	return Amount{d}, packed[1+n:], err
}

// A number is the digits of whole and fraction, read as one integer, times 10^scale.
// udecimal's own reader takes neither exponents nor a long run of trailing zeros.
type number struct {
	negative        bool
	whole, fraction []byte
	scale           int
}

// splitNumber takes text apart by JSON's grammar for numbers.
func splitNumber(text []byte) (n number, ok bool) {
	text, n.negative = cutByte(text, '-')
	if n.whole, text = cutDigits(text); len(n.whole) == 0 || (len(n.whole) > 1 && n.whole[0] == '0') {
		return n, false
	}
	if text, ok = cutByte(text, '.'); ok {
		if n.fraction, text = cutDigits(text); len(n.fraction) == 0 {
			return n, false
		}
		n.scale = -len(n.fraction)
	}
	if len(text) == 0 {
		return n, true
	}
	exponent, ok := readExponent(text)
	n.scale += exponent
	return n, ok
}

func readExponent(text []byte) (exponent int, ok bool) {
	const beyondAnyRecord = 1 << 40
	if text[0]|0x20 != 'e' {
		return 0, false
	}
	text, negative := cutByte(text[1:], '-')
	if !negative {
		text, _ = cutByte(text, '+')
	}
	digits, rest := cutDigits(text)
	for _, c := range digits {
		exponent = min(exponent*10+int(c-'0'), beyondAnyRecord)
	}
	if negative {
		exponent = -exponent
	}
	return exponent, len(digits) > 0 && len(rest) == 0
}

// trimZeros leaves only the significant digits.
func (n *number) trimZeros() {
	before := len(n.whole) + len(n.fraction)
	if n.fraction = bytes.TrimRight(n.fraction, "0"); len(n.fraction) == 0 {
		n.whole = bytes.TrimRight(n.whole, "0")
	}
	n.scale += before - len(n.whole) - len(n.fraction)
	if len(n.whole) == 0 || n.whole[0] == '0' {
		n.whole, n.fraction = nil, bytes.TrimLeft(n.fraction, "0")
	}
}

// coefficient is the digits, followed by the zeros of a positive scale. 38 digits fit in its 128 bits.
func (n *number) coefficient() (hi, lo uint64) {
	push := func(digit byte) {
		over, product := bits.Mul64(lo, 10)
		var carry uint64
		lo, carry = bits.Add64(product, uint64(digit), 0)
		hi = hi*10 + over + carry
	}
	for _, c := range n.whole {
		push(c - '0')
	}
	for _, c := range n.fraction {
		push(c - '0')
	}
	for range n.scale {
		push(0)
	}
	return hi, lo
}

func cutByte(text []byte, c byte) (rest []byte, found bool) {
	if len(text) > 0 && text[0] == c {
		return text[1:], true
	}
	return text, false
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return text[:n], text[n:]
}
