package statement

import (
	"slices"
	"strings"
)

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

// labelStarts holds the first three letters of every label.
var labelStarts = func() map[[3]byte]bool {
	starts := map[[3]byte]bool{}
	for word := range labels {
		starts[[3]byte([]byte(word+"  "))] = true
	}
	return starts
}()

// startsAsNoLabel rules out most descriptions without the cost of folding them.
func startsAsNoLabel(cell string) bool {
	var start [3]byte
	for i := range start {
		if i == len(cell) || (cell[i]|0x20)-'a' > 'z'-'a' {
			return false
		}
		start[i] = cell[i] | 0x20
	}
	return !labelStarts[start]
}

func isLabel(cell string) bool { return labelOf(cell) != noLabel }

// labelOf looks at the text before a cell's first digit, as in "Balance as of 31/03/2024".
// A pending mark may also be set off from a description, as in "PENDING - Grocer" or "Grocer (pending)".
func labelOf(cell string) label {
	cell = head(cell)
	if i := strings.IndexByte(cell, '('); i >= 0 && exactLabel(cell[i:]) == pendingLabel {
		return pendingLabel
	}
	if startsAsNoLabel(cell) {
		return noLabel
	}
	if i := strings.IndexAny(cell, ":-*"); i > 0 && exactLabel(cell[:i]) == pendingLabel {
		return pendingLabel
	}
	name := cell[:firstDigit(cell)]
	if l := exactLabel(name); l != noLabel {
		return l
	}
	return qualifiedLabel(name)
}

func exactLabel(text string) label {
	var buffer [longestWord]byte
	return labels[string(fold(buffer[:0], text))]
}

// qualifiedLabel reads a label with a month or a currency after it, as in "Closing balance March".
// "Balance March" and "Summe März" are just as often a payment's reference.
func qualifiedLabel(name string) label {
	for {
		name = strings.TrimRight(name, " ")
		i := strings.LastIndexByte(name, ' ')
		if i < 0 || !isQualifier(name[i+1:]) {
			return noLabel
		}
		name = name[:i]
		switch l := exactLabel(name); {
		case l == totalLabel || l == totalOrPayeeLabel:
			return totalOrPayeeLabel
		case (l == openingLabel || l == closingLabel) && !balanceStems.has(name):
			return l
		}
	}
}

func isQualifier(word string) bool {
	word = strings.Trim(word, "()-:")
	return word == "" || monthWords.has(word) || qualifierWords.has(word) || len(word) <= len("EUR") && isCurrency(word)
}

// labelIn returns the weightiest label among a row's descriptive cells, unless that is a payment's reference.
func (l *layout) labelIn(r *row) (found label) {
	var cell string
	for i := range r.cells {
		if l.isFree(i) && r.cells[i] != "" {
			if next := labelOf(r.cells[i]); next > found {
				found, cell = next, r.cell(i)
			}
		}
	}
	if found != closingLabel && found != totalLabel {
		return found
	}
	name, rest := cell[:firstDigit(cell)], cell[firstDigit(cell):]
	number, _, _ := strings.Cut(rest, " ")
	hasPayee := len(l.descriptions(r)) > 1
	goesOn := slices.ContainsFunc(strings.Fields(rest), func(word string) bool { return !hasDigit(word) && !isQualifier(word) })
	switch digits, _ := cutDigits(rest); {
	case hasPayee && exactLabel(name) == noLabel: // "Final balance May"
		return noLabel
	case isDate(number) || isDate(rest):
	case found == totalLabel && hasPayee && goesOn: // "Gesamtbetrag 45,00 Rechnung 77"
		return totalOrPayeeLabel
	case balanceStems.has(name) && (goesOn || hasPayee && digits == rest): // "Solde 2023 impôts", "Balance 1044"
		return noLabel
	}
	return found
}
