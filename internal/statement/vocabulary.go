package statement

import (
	_ "embed"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

//go:embed words.txt
var wordsFile string

// A wordList maps each folded word of a section of words.txt to its line there, counted from 1.
type wordList map[string]int

var (
	sections = readSections(wordsFile)

	outWords       = sections["out"]
	inWords        = sections["in"]
	spendingWords  = sections["spending"]
	spendingStems  = sections["spending stems"]
	pendingWords   = sections["pending"]
	bookedWords    = sections["booked"]
	voidWords      = sections["void"]
	balanceStems   = sections["balance stems"]
	qualifierWords = sections["qualifiers"]
	monthWords     = sections["months"]
	fillerWords    = sections["date filler"]
)

func readSections(text string) map[string]wordList {
	all := map[string]wordList{}
	var list wordList
	var rank int
	for line := range strings.Lines(text) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case line[0] == '[':
			list, rank = wordList{}, 0
			all[strings.Trim(line, "[]")] = list
		default:
			rank++
			for word := range strings.SplitSeq(line, ",") {
				list[string(fold(nil, word))] = rank
				list[string(fold(nil, strings.Map(undecoded, word)))] = rank
			}
		}
	}
	return all
}

// undecoded is what an accented letter of a Windows file becomes when it is read as UTF-8.
// Knowing that spelling too keeps a column such as "Währung" from being overlooked.
func undecoded(r rune) rune {
	if r >= utf8.RuneSelf && r <= unicode.MaxLatin1 {
		return utf8.RuneError
	}
	return r
}

// longestWord bounds a folded word, so that folding a long text costs little.
const longestWord = 80

// rank is the word's line in the list, or 0.
func (l wordList) rank(word string) int {
	var buffer [longestWord]byte
	return l[string(fold(buffer[:0], word))]
}

func (l wordList) has(word string) bool { return l.rank(word) > 0 }

// within reports whether one of the words is any part of text.
func (l wordList) within(text string) bool {
	folded := string(fold(nil, text))
	for word := range l {
		if strings.Contains(folded, word) {
			return true
		}
	}
	return false
}

// fold appends the letters and digits of text, in lower case and without accents.
func fold(dst []byte, text string) []byte {
	if text = head(text); !isASCII(text) {
		text = norm.NFKD.String(text)
	}
	for _, r := range text {
		switch {
		case len(dst) > longestWord-utf8.UTFMax:
			return dst
		case r|0x20 >= 'a' && r|0x20 <= 'z', r >= '0' && r <= '9':
			dst = append(dst, byte(r|0x20))
		case r >= utf8.RuneSelf && (unicode.IsLetter(r) || r == utf8.RuneError):
			dst = utf8.AppendRune(dst, unicode.ToLower(r))
		}
	}
	return dst
}

// longestCell is more than any date, amount or word of a list takes. Only so much of a cell is looked at.
const longestCell = 256

func head(text string) string { return text[:min(len(text), longestCell)] }

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// firstDigit is the index of the first digit in text, or its length.
func firstDigit(text string) int {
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

// A direction is the way that a word or a mark says money went.
type direction int8

const (
	unstated direction = iota
	moneyIn
	moneyOut
)

func directionOf(word string) direction {
	switch {
	case word == "":
		return unstated
	case word == "-" || outWords.has(word):
		return moneyOut
	case word == "+" || inWords.has(word):
		return moneyIn
	}
	return unstated
}

// A memo remembers what was found out about the cells of a column that has few different ones.
type memo[T any] map[string]T

func (m memo[T]) get(cell string, find func(string) T) T {
	const remembered = 256
	found, known := m[cell]
	if !known {
		if found = find(cell); len(m) < remembered && len(cell) <= longestCell {
			m[strings.Clone(cell)] = found
		}
	}
	return found
}
