package statement

import "strings"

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
