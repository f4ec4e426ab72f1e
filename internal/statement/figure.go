package statement

import (
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"bankbalance/internal/ledger"
)

// A figure is a sum of money as a cell spells it, taken apart.
type figure struct {
	digits   string // with their separators and exponent
	negative bool
	marked   direction // by a mark such as CR or DR
	currency string
}

// splitFigure takes the sign and the currency off a number. It does not judge the digits.
func splitFigure(cell string) (f figure, ok bool) {
	if len(cell) > longestCell {
		return f, false
	}
	if !isASCII(cell) {
		cell = plainText(cell)
	}
	start, end := firstDigit(cell), len(cell)
	if start == end {
		return f, false
	}
	for !isDigit(cell[end-1]) {
		end--
	}
	if start > 0 && isMark(cell[start-1]) && (start == 1 || !isLetter(cell[start-2])) {
		start-- // ".50", but not "Fr.50"
	}
	before, after := cell[:start], cell[end:]
	f.digits = cell[start:end]
	if unsigned, negative := strings.CutPrefix(before, "-"); after == "" && (unsigned == "" || currencySigns[unsigned] != nil) {
		f.negative, f.currency = negative, unsigned
		return f, true
	}
	if len(after) > 1 && isMark(after[0]) && after[1] == '-' { // "12,-" is twelve and no cents
		f.digits, after = f.digits+after[:1]+"0", strings.TrimLeft(after[1:], "-")
	}
	return f, f.readAffixes(strings.TrimPrefix(before, "'"), after)
}

// readAffixes accepts at most one sign and one currency around the digits.
func (f *figure) readAffixes(before, after string) bool {
	brackets := strings.Count(before, "(")
	if brackets != strings.Count(after, ")") || strings.Contains(before, ")") || strings.Contains(after, "(") {
		return false
	}
	minuses := brackets + strings.Count(before, "-") + strings.Count(after, "-")
	signs := minuses + strings.Count(before, "+") + strings.Count(after, "+")
	f.negative = minuses > 0
	for _, affix := range [...]string{before, after} {
		for word := range strings.FieldsFuncSeq(affix, func(r rune) bool { return strings.ContainsRune(" +-()", r) }) {
			if f.takeCurrency(word) {
				continue
			}
			if f.marked = directionOf(word); f.marked == unstated || strings.ContainsFunc(strings.TrimSuffix(word, "."), isNotLetter) {
				return false
			}
			f.negative = f.marked == moneyOut
			signs++
		}
	}
	return signs <= 1
}

// takeCurrency reports whether word is a currency. Of two, as in "$5 USD", both must agree.
func (f *figure) takeCurrency(word string) bool {
	if !isCurrency(word) {
		return false
	}
	if f.currency == "" {
		f.currency = word
		return true
	}
	var both oneCurrency
	agree := both.admit(f.currency) && both.admit(word)
	f.currency = both.spelling
	return agree
}

// plainText replaces full-width forms, and typographic spaces, dashes and apostrophes.
func plainText(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r > ' ' && r < '\u0085', r >= '¡' && r <= '¥', r == '€':
		case unicode.IsSpace(r):
			return ' '
		case r == '−' || r == '–' || r == '‐' || r == '‑':
			return '-'
		case r == '’':
			return '\''
		case unicode.Is(unicode.Cf, r):
			return -1
		case width.LookupRune(r).Kind() == width.EastAsianFullwidth:
			return width.LookupRune(r).Narrow()
		}
		return r
	}, text)
}

func isMark(c byte) bool      { return c == '.' || c == ',' }
func isLetter(c byte) bool    { return (c|0x20)-'a' < 26 }
func isNotLetter(r rune) bool { return !unicode.IsLetter(r) }

// appendNumber appends the figure as a JSON number, and reports whether its digits are
// well formed with that decimal mark.
func (f *figure) appendNumber(dst []byte, mark byte) (number []byte, ok bool) {
	if f.negative {
		dst = append(dst, '-')
	}
	start := len(dst)
	whole, rest := cutDigits(f.digits)
	grouped := rest != "" && rest[0] != mark && rest[0]|0x20 != 'e'
	if dst = append(dst, strings.TrimLeft(whole, "0")...); grouped {
		if dst, rest, ok = appendGroups(dst, rest); !ok || whole == "" || len(whole) > 3 || whole[0] == '0' {
			return dst, false
		}
	}
	if len(dst) == start {
		dst = append(dst, '0')
	}
	if rest != "" && rest[0] == mark {
		var fraction string
		if fraction, rest = cutDigits(rest[1:]); fraction == "" {
			return dst, false
		}
		dst = append(append(dst, '.'), fraction...)
	}
	return append(dst, rest...), rest == "" || (!grouped && isExponent(rest))
}

// appendGroups reads thousands. All groups but the last may have two digits, as in India.
func appendGroups(dst []byte, text string) (number []byte, rest string, ok bool) {
	separator := text[0]
	if !isMark(separator) && separator != ' ' && separator != '\'' {
		return dst, text, false
	}
	var group string
	for text != "" && text[0] == separator {
		group, text = cutDigits(text[1:])
		if len(group) != 3 && (len(group) != 2 || separator != ',') {
			return dst, text, false
		}
		dst = append(dst, group...)
	}
	return dst, text, len(group) == 3
}

func isExponent(text string) bool {
	if len(text) < 2 || text[0]|0x20 != 'e' {
		return false
	}
	if text = text[1:]; text[0] == '+' || text[0] == '-' {
		text = text[1:]
	}
	digits, rest := cutDigits(text)
	return digits != "" && rest == ""
}

func (f *figure) value(mark byte) (ledger.Amount, bool) {
	number, ok := f.appendNumber(nil, mark)
	if !ok {
		return ledger.Amount{}, false
	}
	value, err := ledger.ParseAmount(number)
	return value, err == nil
}

// roughValue is a cell's value under a decimal mark, or 0 if it has none.
func roughValue(cell string, mark byte) (value ledger.Amount) {
	if f, ok := splitFigure(cell); ok {
		value, _ = f.value(mark)
	}
	return value
}

// marks reports with which decimal marks the figure is well formed.
func (f *figure) marks() (point, comma bool) {
	var buffer [48]byte
	_, point = f.appendNumber(buffer[:0], '.')
	_, comma = f.appendNumber(buffer[:0], ',')
	return point, comma
}

// isFigure reports whether a cell can be a sum of money.
func isFigure(cell string) bool {
	f, ok := splitFigure(cell)
	if !ok {
		return false
	}
	point, comma := f.marks()
	return point || comma
}

func isNegative(cell string) bool {
	f, _ := splitFigure(cell)
	return f.negative
}

// isBlank reports whether a money cell says "nothing": it is empty, or a dash with or without a currency.
func isBlank(cell string) bool {
	if cell == "" || firstDigit(cell) < len(cell) {
		return cell == ""
	}
	rest := strings.Trim(plainText(cell), " -—")
	return rest == "" || (rest != cell && isCurrency(rest))
}
