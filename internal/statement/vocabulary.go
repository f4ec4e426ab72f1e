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

	outWords      = sections["out"]
	inWords       = sections["in"]
	spendingWords = sections["spending"]
	pendingWords  = sections["pending"]
	voidWords     = sections["void"]
	monthWords    = sections["months"]
	fillerWords   = sections["date filler"]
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
	unstated direction = 0
	moneyIn  direction = 1
	moneyOut direction = -1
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

// A label is what a cell says of a row that is not a transaction.
type label uint8

const (
	noLabel label = iota
	totalOrPayeeLabel
	undatedLabel
	totalLabel
	closingLabel
	openingLabel
	pendingLabel
)

var labels = readLabels()

func readLabels() map[string]label {
	all := map[string]label{}
	for section, l := range map[string]label{
		"total or payee": totalOrPayeeLabel, "undated": undatedLabel, "total": totalLabel,
		"closing": closingLabel, "opening": openingLabel, "pending mark": pendingLabel,
	} {
		for word := range sections[section] {
			all[word] = l
			if l == closingLabel || l == openingLabel {
				for link := range sections["as of"] {
					all[word+link] = l
				}
			}
		}
	}
	return all
}

func isLabel(cell string) bool { return labelOf(cell) != noLabel }

// labelOf looks at the text before a cell's first digit, as in "Balance as of 31/03/2024".
// A pending mark may also be set off from a description, as in "PENDING - Grocer".
func labelOf(cell string) label {
	var buffer [longestWord]byte
	cell = head(cell)
	if i := strings.IndexAny(cell, ":-*"); i > 0 && labels[string(fold(buffer[:0], cell[:i]))] == pendingLabel {
		return pendingLabel
	}
	return labels[string(fold(buffer[:0], cell[:firstDigit(cell)]))]
}
