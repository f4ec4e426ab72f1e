// Package notation takes apart the ways in which a cell spells a sum of money, a date or a currency.
package notation

import (
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"bankbalance/internal/statement/words"
)

// A Figure is a sum of money as a cell spells it, taken apart.
type Figure struct {
	Digits   string // with their separators and exponent
	Negative bool
	Plus     bool            // it has a plus sign
	Marked   words.Direction // by a mark such as CR or DR
	Currency string
}

// SplitFigure takes the sign and the currency off a number. It does not judge the digits.
func SplitFigure(cell string) (f Figure, ok bool) {
	if len(cell) > longestCell {
		return f, false
	}
	if !words.IsASCII(cell) {
		cell = PlainText(cell)
	}
	start, end := FirstDigit(cell), len(cell)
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
	f.Digits = cell[start:end]
	if unsigned, negative := strings.CutPrefix(before, "-"); after == "" && (unsigned == "" || currencySigns[unsigned] != nil) {
		f.Negative, f.Currency = negative, unsigned
		return f, true
	}
	if len(after) > 1 && isMark(after[0]) && after[1] == '-' { // "12,-" is twelve and no cents
		f.Digits, after = f.Digits+after[:1]+"0", strings.TrimLeft(after[1:], "-")
	}
	return f, f.readAffixes(strings.TrimPrefix(before, "'"), after)
}

// readAffixes accepts at most one sign and one currency around the digits.
func (f *Figure) readAffixes(before, after string) bool {
	brackets := strings.Count(before, "(")
	if brackets != strings.Count(after, ")") || strings.Contains(before, ")") || strings.Contains(after, "(") {
		return false
	}
	minuses := brackets + strings.Count(before, "-") + strings.Count(after, "-")
	signs := minuses + strings.Count(before, "+") + strings.Count(after, "+")
	f.Negative, f.Plus = minuses > 0, signs > minuses
	for _, affix := range [...]string{before, after} {
		for word := range strings.FieldsFuncSeq(affix, func(r rune) bool { return strings.ContainsRune(" +-()", r) }) {
			if f.takeCurrency(word) {
				continue
			}
			f.Marked = words.DirectionOf(word)
			if f.Marked == words.Unstated || strings.EqualFold(word, "k") || strings.ContainsFunc(strings.TrimSuffix(word, "."), isNotLetter) {
				return false
			}
			f.Negative = f.Marked == words.Out
			signs++
		}
	}
	return signs <= 1
}

// takeCurrency reports whether word is a currency. Of two, as in "$5 USD", both must agree.
func (f *Figure) takeCurrency(word string) bool {
	if !IsCurrency(word) {
		return false
	}
	if f.Currency == "" {
		f.Currency = word
		return true
	}
	var both OneCurrency
	agree := both.Admit(f.Currency) && both.Admit(word)
	f.Currency = both.Spelling
	return agree
}

// PlainText replaces full-width forms, and typographic spaces, dashes and apostrophes.
func PlainText(text string) string {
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

// AppendNumber appends the figure as a JSON number, and reports whether its digits are
// well formed with that decimal mark.
func (f *Figure) AppendNumber(dst []byte, mark byte) (number []byte, ok bool) {
	if f.Negative {
		dst = append(dst, '-')
	}
	start := len(dst)
	whole, rest := cutDigits(f.Digits)
	grouped := rest != "" && rest[0] != mark && rest[0]|0x20 != 'e'
	dst = append(dst, strings.TrimLeft(whole, "0")...)
	if grouped {
		dst, rest, ok = appendGroups(dst, rest)
		if !ok || whole == "" || len(whole) > 3 || whole[0] == '0' {
			return dst, false
		}
	}
	if len(dst) == start {
		dst = append(dst, '0')
	}
	if rest != "" && rest[0] == mark {
		var fraction string
		fraction, rest = cutDigits(rest[1:])
		if fraction == "" {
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
	text = text[1:]
	if text[0] == '+' || text[0] == '-' {
		text = text[1:]
	}
	digits, rest := cutDigits(text)
	return digits != "" && rest == ""
}

// Marks reports with which decimal marks the figure is well formed.
func (f *Figure) Marks() (point, comma bool) {
	var buffer [48]byte
	_, point = f.AppendNumber(buffer[:0], '.')
	_, comma = f.AppendNumber(buffer[:0], ',')
	return point, comma
}

// IsFigure reports whether a cell can be a sum of money.
func IsFigure(cell string) bool {
	f, ok := SplitFigure(cell)
	if !ok {
		return false
	}
	point, comma := f.Marks()
	return point || comma
}

// IsBlank reports whether a money cell says "nothing": it is empty, or a dash with or without a currency.
func IsBlank(cell string) bool {
	if cell == "" || FirstDigit(cell) < len(cell) {
		return cell == ""
	}
	rest := strings.Trim(PlainText(cell), " -—/")
	return rest == "" || (rest != cell && IsCurrency(rest))
}

// longestCell is more than any date or amount takes.
const longestCell = 256

func isDigit(c byte) bool { return c-'0' <= 9 }

// FirstDigit is the index of the first digit in text, or its length.
func FirstDigit(text string) int {
	i := 0
	for i < len(text) && !isDigit(text[i]) {
		i++
	}
	return i
}

func cutDigits(text string) (digits, rest string) {
	i := 0
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	return text[:i], text[i:]
}
