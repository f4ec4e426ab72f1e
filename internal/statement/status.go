package statement

import (
	"errors"
	"strings"
)

// A status is what a cell of the status column says. The zero value is booked.
type status struct {
	skip    string
	unknown bool
}

var errStatus = errors.New(`is a status that may or may not have moved money; change it to "booked" or "cancelled" or, ` +
	"if every row is booked whatever this column says, pass --columns status=")

func (r *reader) statusOf(row *row) status {
	cell := row.cell(r.column[statusRole])
	if isBlank(cell) {
		return status{}
	}
	return r.statuses.get(cell, r.readStatus)
}

// readStatus also goes by the first word, as in "Declined: no funds", unless the column may hold any remark.
func (l *layout) readStatus(cell string) status {
	var name heading
	if column := l.column[statusRole]; column < len(l.headings) {
		name = l.headings[column]
	}
	first, rest, _ := strings.Cut(cell, " ")
	second, _, _ := strings.Cut(rest, " ")
	strict := name.rank(statusRole) <= 1
	switch {
	case voidWords.has(cell), strict && voidWords.has(first):
		return status{skip: skippedVoid}
	case pendingWords.has(cell), strict && labelOf(first) == pendingLabel:
		return status{skip: skippedPending}
	case sections["pending mark"].within(name.text):
		if sections["yes"].has(cell) {
			return status{skip: skippedPending}
		}
		return status{unknown: !sections["no"].has(cell) && !bookedWords.has(cell)}
	}
	booked := bookedWords.has(cell) || bookedWords.has(first) && (sections["booked links"].has(second) || isDate(rest))
	return status{unknown: strict && !booked}
}

// holdsRegions tells the "State" of an address, such as NY, from a status.
func (l *layout) holdsRegions(column int) bool {
	return strings.EqualFold(l.header[column], "state") && l.all(column, func(cell string) bool {
		return len(cell) == 2 && !hasDigit(cell) && cell == strings.ToUpper(cell)
	})
}
