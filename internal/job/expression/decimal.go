package expression

import (
	"strings"

	"github.com/quagmt/udecimal"
)

// A decimalOperation is an operation on short decimals, such as amounts of money, at a tenth of math/big's cost.
// It reports false where its result would not be exact.
type decimalOperation func(a, b udecimal.Decimal) (_ udecimal.Decimal, exact bool)

const maxDecimals = 19 // udecimal cuts off any more

func addDecimals(a, b udecimal.Decimal) (udecimal.Decimal, bool)      { return a.Add(b), true }
func subtractDecimals(a, b udecimal.Decimal) (udecimal.Decimal, bool) { return a.Sub(b), true }

func multiplyDecimals(a, b udecimal.Decimal) (udecimal.Decimal, bool) {
	return a.Mul(b), a.Prec()+b.Prec() <= maxDecimals
}

// divideDecimals divides by 1, 10, 100 and so on, which only moves the point.
func divideDecimals(a, b udecimal.Decimal) (udecimal.Decimal, bool) {
	divisor, err := b.Int64()
	if err != nil || b.Prec() > 0 || divisor <= 0 {
		return a, false
	}
	var places uint8
	for ; divisor%10 == 0; divisor /= 10 {
		places++
	}
	if divisor != 1 {
		return a, false
	}
	return multiplyDecimals(a, udecimal.MustFromInt64(1, places))
}

func (op decimalOperation) apply(a, b any) (_ any, exact bool) {
	x, okA := toDecimal(a)
	y, okB := toDecimal(b)
	if !okA || !okB {
		return nil, false
	}
	result, exact := op(x, y)
	if !exact {
		return nil, false
	}
	if result.Prec() > 0 {
		if text := result.String(); strings.Contains(text, ".") { // it has no trailing zeros
			return fraction{text}, true
		}
	}
	whole, err := result.Int64()
	return int(whole), err == nil
}

func toDecimal(v any) (_ udecimal.Decimal, ok bool) {
	const shortText = 38
	switch v := v.(type) {
	case int:
		d, err := udecimal.NewFromInt64(int64(v), 0)
		return d, err == nil
	case fraction:
		d, err := udecimal.Parse(v.text)
		return d, err == nil && len(v.text) <= shortText
	}
	return udecimal.Zero, false
}
