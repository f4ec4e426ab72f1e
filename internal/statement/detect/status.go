package detect

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"bankbalance/internal/statement/format"
	"bankbalance/internal/statement/notation"
	"bankbalance/internal/statement/table"
	"bankbalance/internal/statement/words"
)

// What a status may say, other than that a row is booked.
const (
	pending = "pending"
	void    = "declined or cancelled"
	unknown = "unknown"
)

// mostWords bounds the different cells of a column of statuses or directions that are remembered.
const mostWords = 256

// statuses are the words of the status column.
type statuses struct {
	known         map[string]string // what each says; "" is booked
	pendings      []string
	unknowns      []string
	firstUnknowns error
}

// statusOf says why a row's money has not moved, if its status says so. It lists each new word in the format.
func (s *survey) statusOf(row *table.Row, dated bool) (reason string) {
	cell := row.Cell(s.At[format.StatusRole])
	reason, known := s.statuses.known[cell]
	if known || notation.IsBlank(cell) {
		return reason
	}
	reason = s.readStatus(cell)
	if reason == unknown && !dated {
		return ""
	}
	if reason == unknown && len(s.unknowns) == 0 {
		s.firstUnknowns = s.CellError(row, s.At[format.StatusRole], errors.New("is a status that may or may not have moved money"))
	}
	list := map[string]*[]string{"": &s.Booked, pending: &s.pendings, void: &s.Unbooked, unknown: &s.unknowns}[reason]
	if reason == unknown {
		reason = ""
	}
	if len(s.statuses.known) < mostWords || list == &s.unknowns && len(s.unknowns) == 0 {
		cell = strings.Clone(cell)
		s.statuses.known[cell], *list = reason, appendNew(*list, cell)
	}
	return reason
}

func appendNew(list []string, word string) []string {
	if slices.Contains(list, word) {
		return list
	}
	return append(list, word)
}

// readStatus also goes by the first word, as in "Declined: no funds", unless the column may hold any remark.
func (s *survey) readStatus(cell string) string {
	column := s.At[format.StatusRole]
	first, rest, _ := strings.Cut(cell, " ")
	second, _, _ := strings.Cut(rest, " ")
	isFlag := words.Sections["flag stems"].Within(s.Name(column)) // a column such as "Pending" says yes or no
	strict := s.rank(column, format.StatusRole) <= 1
	switch {
	case slices.Contains(s.stated.Booked, cell):
		return ""
	case voidWords.Has(cell), strict && voidWords.Has(first), slices.Contains(s.stated.Unbooked, cell) && !pendingWords.Has(cell):
		return void
	case pendingWords.Has(cell), strict && labelOf(first) == pendingLabel, isFlag && words.Sections["yes"].Has(cell):
		return pending
	case bookedWords.Has(cell), bookedWords.Has(first) && (words.Sections["booked links"].Has(second) || notation.IsDate(rest)):
		return ""
	case isFlag && !words.Sections["no"].Has(cell), !isFlag && strict:
		return unknown
	}
	return ""
}

func (s *survey) settleStatuses() error {
	for _, word := range s.pendings {
		s.Unbooked = appendNew(s.Unbooked, word)
	}
	if len(s.unknowns) == 0 {
		return nil
	}
	reason, asked := s.firstUnknowns, s.unknowns[:1]
	if len(s.unknowns) > 2 {
		reason, asked = fmt.Errorf("%w, as are others; each can have its own --booked or --unbooked", reason), s.unknowns
	}
	return doubt(reason, answer(quoted(asked)+" moved money", format.Format{Booked: asked}),
		answer(quoted(asked)+" moved none", format.Format{Unbooked: asked}))
}
