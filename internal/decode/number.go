package decode

import (
	"encoding/json/jsontext"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
)

const (
	// maxDecimalBytes is about 2,400 digits.
	maxDecimalBytes = 1000
	// A decimal with more places than maxPlaces is written with an exponent.
	maxPlaces = 40
)

func (b *builder) signed(n int64) Value {
	start := len(b.text)
	b.text = strconv.AppendInt(b.text, n, 10)
	return Value{Number, b.text[start:]}
}

func (b *builder) unsigned(n uint64) Value {
	start := len(b.text)
	b.text = strconv.AppendUint(b.text, n, 10)
	return Value{Number, b.text[start:]}
}

// float gives the shortest decimal that reads back as the same float of that many bits. What JSON has no number for is a string.
func (b *builder) float(f float64, bits int) Value {
	switch {
	case math.IsNaN(f):
		return Value{String, []byte("NaN")}
	case math.IsInf(f, 1):
		return Value{String, []byte("Infinity")}
	case math.IsInf(f, -1):
		return Value{String, []byte("-Infinity")}
	}
	start := len(b.text)
	b.text = jsontext.AppendFloat(b.text, f, bits)
	return Value{Number, b.text[start:]}
}

// decimal gives unscaled / 10^scale. The bytes are a number in two's complement, the highest first.
func (b *builder) decimal(unscaled []byte, scale int32) Value {
	start := len(b.text)
	switch {
	case len(unscaled) == 0 || len(unscaled) > maxDecimalBytes:
		return b.fail("a decimal has %d bytes, not 1 to %d", len(unscaled), maxDecimalBytes)
	case len(unscaled) <= 8:
		n := int64(int8(unscaled[0]))
		for _, c := range unscaled[1:] {
			n = n<<8 | int64(c)
		}
		b.signed(n)
	default:
		n := new(big.Int).SetBytes(unscaled)
		if unscaled[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), 8*uint(len(unscaled))))
		}
		b.text = n.Append(b.text, 10)
	}
	return b.scale(start, scale)
}

// scale divides the whole number that was written from start on by 10^places.
func (b *builder) scale(start int, places int32) Value {
	switch {
	case places < 0 || places > maxPlaces:
		b.text = strconv.AppendInt(append(b.text, 'e'), -int64(places), 10)
	case places > 0:
		digits := start
		if b.text[start] == '-' {
			digits++
		}
		for len(b.text)-digits <= int(places) {
			b.text = slices.Insert(b.text, digits, '0')
		}
		b.text = slices.Insert(b.text, len(b.text)-int(places), '.')
	}
	return Value{Number, b.text[start:]}
}

// looseDecimal is google.type.Decimal's grammar, which unlike JSON's allows "+1", "01", ".5" and "5.".
var looseDecimal = regexp.MustCompile(`^(?:\+|(-))?(?:0*([0-9]+)(?:(\.[0-9]+)|\.)?|(\.[0-9]+))([eE][+-]?[0-9]+)?$`)

func (b *builder) decimalText(text []byte) Value {
	if jsontext.Value(text).Kind() == '0' && text[0] > ' ' && text[len(text)-1] > ' ' && jsontext.Value(text).IsValid() {
		return Value{Number, text}
	}
	parts := looseDecimal.FindSubmatch(text)
	if parts == nil {
		return b.fail("%.40q is not a decimal", text)
	}
	if parts[2] == nil {
		parts[2] = []byte("0")
	}
	return Value{Number, slices.Concat(parts[1:]...)}
}
