package detect

import (
	"strings"

	"bankbalance/internal/statement/notation"
	"bankbalance/internal/statement/words"
)

// A label is what a cell seems to say of its row. It raises a suspicion, and never drops a dated row.
type label uint8

const (
	noLabel      label = iota
	totalOrPayee       // "Total", or a total's name with a month
	balanceOrPayment
	totalLabel
	balanceLabel
	pendingLabel
)

// labels holds every label folded, and labelStarts every start of one.
var labels, labelStarts = readLabels()

func readLabels() (map[string]label, map[string]bool) {
	all, starts := map[string]label{}, map[string]bool{}
	for section, l := range map[string]label{
		"total or payee": totalOrPayee, "balance or payment": balanceOrPayment, "total": totalLabel, "balance": balanceLabel, "pending mark": pendingLabel,
	} {
		for word := range words.Sections[section] {
			all[word] = l
			for i := range len(word) + 1 {
				starts[word[:i]] = true
			}
			for link := range words.Sections["as of"] {
				all[word+link] = l
			}
		}
	}
	return all, starts
}

// labelOf looks at the text before a cell's first digit, as in "Balance as of 31/03/2024".
// A pending mark may also be set off from a description, as in "PENDING - Grocer" or "Grocer (pending)".
func labelOf(cell string) label {
	if i := strings.IndexByte(cell, '('); i >= 0 && labels[words.Fold(cell[i:])] == pendingLabel {
		return pendingLabel
	}
	if !mayStartLabel(cell) {
		return noLabel
	}
	if i := strings.IndexAny(cell, ":-*"); i > 0 && labels[words.Fold(cell[:i])] == pendingLabel {
		return pendingLabel
	}
	name, rest := cell[:notation.FirstDigit(cell)], cell[notation.FirstDigit(cell):]
	number, _, _ := strings.Cut(rest, " ")
	switch found := labels[words.Fold(name)]; {
	case found == balanceOrPayment && notation.IsDate(number):
		return balanceLabel
	case found != noLabel:
		return found
	}
	return qualifiedLabel(strings.Fields(name[:min(len(name), 100)]))
}

// mayStartLabel rules out most descriptions by their first word, without the cost of folding them.
func mayStartLabel(cell string) bool {
	var start [6]byte
	n := 0
	for ; n < min(len(cell), len(start)) && (cell[n]|0x20)-'a' < 26; n++ {
		start[n] = cell[n] | 0x20
	}
	return cell != "" && cell[0]-'0' > 9 && labelStarts[string(start[:n])]
}

// qualifiedLabel reads a label with a month or a currency after it, as in "Closing balance March".
// "Endsaldo März" and "Summe März" are just as often a payment's reference.
func qualifiedLabel(name []string) label {
	for n := len(name) - 1; n > 0; n-- {
		word := strings.Trim(name[n], "()-:")
		if word != "" && !words.Months.Has(word) && !words.Sections["qualifiers"].Has(word) && !notation.IsCurrency(word) {
			break
		}
		switch labels[words.Fold(strings.Join(name[:n], ""))] {
		case totalLabel, totalOrPayee:
			return totalOrPayee
		case balanceLabel:
			return balanceOrPayment
		default:
		}
	}
	return noLabel
}
