// Package words knows the vocabulary of bank files, which words.txt lists.
package words

import (
	_ "embed"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

//go:embed words.txt
var wordsFile string

// A List maps each folded word of a section of words.txt to its line there, counted from 1.
type List map[string]int

// Sections holds the lists by their names in words.txt.
var Sections = readSections(wordsFile)

// The lists that cells are spelled with.
var (
	Months      = Sections["months"]
	DateFillers = Sections["date filler"]
)

func readSections(text string) map[string]List {
	all := map[string]List{}
	var list List
	var rank int
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		switch {
		case line == "" || line[0] == '#':
		case line[0] == '[':
			list, rank = List{}, 0
			all[strings.Trim(line, "[]")] = list
		default:
			rank++
			for word := range strings.SplitSeq(line, ",") {
				list[Fold(word)], list[Fold(strings.Map(undecoded, word))] = rank, rank
			}
		}
	}
	return all
}

// undecoded is what an accented letter of a Windows file becomes when it is read as UTF-8.
// Knowing that spelling too keeps a column such as "Währung" from being overlooked.
func undecoded(r rune) rune {
	if r >= utf8.RuneSelf && unicode.Is(unicode.Latin, r) {
		return utf8.RuneError
	}
	return r
}

// longestWord bounds a folded word, so that folding a long text costs little.
const longestWord = 80

// Rank is the word's line in the list, or 0.
func (l List) Rank(word string) int {
	var buffer [longestWord]byte
	return l[string(fold(buffer[:0], word))]
}

// Has reports whether word is in the list.
func (l List) Has(word string) bool { return l.Rank(word) > 0 }

// Within reports whether one of the words is any part of text.
func (l List) Within(text string) bool {
	folded := Fold(text)
	for word := range l {
		if strings.Contains(folded, word) {
			return true
		}
	}
	return false
}

// Fold returns the letters and digits of text, in lower case and without accents.
func Fold(text string) string { return string(fold(nil, text)) }

func fold(dst []byte, text string) []byte {
	text = text[:min(len(text), 3*longestWord)]
	if !IsASCII(text) {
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

// IsASCII reports whether text needs no decoding.
func IsASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// A Direction is the way that a word or a mark says money went.
type Direction int8

// The directions.
const (
	Unstated Direction = iota
	In
	Out
)

// DirectionOf reads a word such as "Debit".
func DirectionOf(word string) Direction {
	switch {
	case word == "-" || Sections["out"].Has(word):
		return Out
	case word == "+" || Sections["in"].Has(word):
		return In
	}
	return Unstated
}
