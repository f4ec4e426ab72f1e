package expression

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
)

// A fraction is any number that is not an int, in its one spelling: the shortest decimal, or else
// "a/b" in lowest terms. So the library's own ==, in, uniq and groupBy are exact as they are.
type fraction struct{ text string }

// maxDigits bounds a number as it is written, its exponent, and about the size of a result.
const maxDigits = 1000

var (
	errTooWide = fmt.Errorf("a number is past the limit of %d digits", maxDigits)
	errZero    = errors.New("division by zero")
)

// parseNumber reads a decimal number, with or without an exponent.
func parseNumber(text string) (any, error) {
	if len(text) > maxDigits {
		return nil, errTooWide
	}
	short := text
	whole, decimals, pointed := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	if isDigits(whole) && (!pointed || isDigits(decimals)) {
		if pointed {
			short = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
		}
		if !strings.Contains(short, ".") {
			if n, err := strconv.Atoi(short); err == nil {
				return n, nil
			}
		} else if whole[0] != '0' || len(whole) == 1 {
			return fraction{short}, nil
		}
	}
	return parseAnyNumber(text)
}

func isDigits(text string) bool {
	for i := range len(text) {
		if text[i]-'0' > 9 {
			return false
		}
	}
	return text != ""
}

func parseAnyNumber(text string) (any, error) {
	if _, exponent, found := strings.Cut(strings.ToLower(text), "e"); found {
		if n, _ := strconv.Atoi(exponent); n > maxDigits || n < -maxDigits { // out of range, Atoi gives the nearest int
			return nil, errTooWide
		}
	}
	if strings.Trim(text, "0123456789+-.eE") == "" { // big.Rat alone would take 0x10 and 1/3
		if r, ok := new(big.Rat).SetString(text); ok {
			return fromRat(r)
		}
	}
	return nil, fmt.Errorf("%.60q is not a number", text)
}

func fromRat(r *big.Rat) (any, error) {
	if bitsOf(r) > maxBits {
		return nil, errTooWide
	}
	if r.IsInt() && r.Num().IsInt64() {
		return int(r.Num().Int64()), nil
	}
	if decimals, exact := r.FloatPrec(); exact {
		return fraction{r.FloatString(decimals)}, nil
	}
	return fraction{r.String()}, nil
}

const maxBits = maxDigits * 10 / 3

func bitsOf(r *big.Rat) int { return max(r.Num().BitLen(), r.Denom().BitLen()) }

func isNumber(v any) bool {
	switch v.(type) {
	case int, fraction:
		return true
	}
	return false
}

func toRat(v any) (*big.Rat, error) {
	switch v := v.(type) {
	case int:
		return new(big.Rat).SetInt64(int64(v)), nil
	case fraction:
		r, _ := new(big.Rat).SetString(v.text) // fromRat or parseNumber spelled it
		return r, nil
	}
	return nil, fmt.Errorf("%s is not a number", typeName(v))
}

// nearest is the float64 nearest to a number. It keeps the order of numbers, but may make unlike ones equal.
func nearest(v any) (float64, bool) {
	if n, ok := v.(int); ok {
		return float64(n), true
	}
	f, err := strconv.ParseFloat(v.(fraction).text, 64)
	return f, err == nil
}

// compare orders two numbers.
func compare(a, b any) int {
	if a == b { // a number has one spelling
		return 0
	}
	x, okX := nearest(a)
	if y, okY := nearest(b); okX && okY && x != y {
		return cmp.Compare(x, y)
	}
	exactA, _ := toRat(a)
	exactB, _ := toRat(b)
	return exactA.Cmp(exactB)
}

// An operation on two numbers may overwrite them.
type operation func(a, b *big.Rat) (*big.Rat, error)

func (op operation) apply(a, b any) (any, error) {
	x, errA := toRat(a)
	y, errB := toRat(b)
	if err := cmp.Or(errA, errB); err != nil {
		return nil, err
	}
	result, err := op(x, y)
	if err != nil {
		return nil, err
	}
	return fromRat(result)
}

func add(a, b *big.Rat) (*big.Rat, error)      { return a.Add(a, b), nil }
func subtract(a, b *big.Rat) (*big.Rat, error) { return a.Sub(a, b), nil }
func multiply(a, b *big.Rat) (*big.Rat, error) { return a.Mul(a, b), nil }

func divide(a, b *big.Rat) (*big.Rat, error) {
	if b.Sign() == 0 {
		return nil, errZero
	}
	return a.Quo(a, b), nil
}

// remainder has the sign of a, as Go's and expr's has.
func remainder(a, b *big.Rat) (*big.Rat, error) {
	if b.Sign() == 0 {
		return nil, errZero
	}
	return a.Sub(a, b.Mul(b, truncate(new(big.Rat).Quo(a, b)))), nil
}

func power(a, b *big.Rat) (*big.Rat, error) {
	if !b.IsInt() {
		return nil, errors.New("a power is exact only with a whole exponent")
	}
	n := new(big.Int).Abs(b.Num())
	if n.Cmp(big.NewInt(maxBits)) > 0 || int(n.Int64())*(bitsOf(a)-1) > maxBits {
		return nil, errTooWide
	}
	a.SetFrac(new(big.Int).Exp(a.Num(), n, nil), new(big.Int).Exp(a.Denom(), n, nil))
	if b.Sign() < 0 {
		return divide(big.NewRat(1, 1), a)
	}
	return a, nil
}

func truncate(r *big.Rat) *big.Rat { return r.SetInt(new(big.Int).Quo(r.Num(), r.Denom())) }
func floor(r *big.Rat) *big.Rat    { return r.SetInt(new(big.Int).Div(r.Num(), r.Denom())) }
func ceil(r *big.Rat) *big.Rat     { return r.Neg(floor(r.Neg(r))) }
func abs(r *big.Rat) *big.Rat      { return r.Abs(r) }

// round takes a half away from zero.
func round(r *big.Rat) *big.Rat { return truncate(r.Add(r, big.NewRat(int64(r.Sign()), 2))) }
