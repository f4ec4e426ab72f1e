package cli

import (
	"fmt"
	"os"
	"strconv"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// IsTerminal reports whether a person reads what is written to file.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// Escape spells out whatever a terminal would act on: control characters, changes of
// writing direction, and bytes that are not UTF-8. Other text is unchanged.
func Escape(text string) string { return string(AppendEscaped(nil, []byte(text))) }

// AppendEscaped appends text as Escape spells it.
func AppendEscaped(dst, text []byte) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		switch {
		case r == utf8.RuneError && size == 1:
			dst = fmt.Appendf(dst, `\x%02x`, text[0])
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			quoted := strconv.QuoteRuneToASCII(r)
			dst = append(dst, quoted[1:len(quoted)-1]...)
		default:
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
	return dst
}
