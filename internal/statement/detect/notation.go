package detect

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	"bankbalance/internal/statement/format"
	"bankbalance/internal/statement/notation"
	"bankbalance/internal/statement/table"
)

// notations gather what a table's cells show of how dates and amounts are written.
type notations struct {
	lastDate     string
	order        notation.DateOrder // of the first date that fits only one
	orderMatters bool               // some day differs from its month
	notYearFirst bool
	notDotted    bool
	least, most  [3]int // of each part of the dates
	openDate     error  // about the first date that does not spell its order
	openFigure   error  // about the first amount that fits both decimal marks
	openDigits   string
	currency     string
}

// addDate reports whether a row has a date, or needs none.
func (s *survey) addDate(row *table.Row) bool {
	cell := row.Cell(s.At[format.DateRole])
	isSettled := s.openDate == nil || s.stated.DateOrder != "" || s.order != "" && s.notYearFirst
	if !s.Has(format.DateRole) || isSettled && hasShape(cell, s.lastDate) {
		return true
	}
	stamp, ok := notation.SplitStamp(cell, s.Table.DayZero)
	if !ok || s.seen < s.Top {
		return ok || s.Table.JSON || s.Table.Bank != ""
	}
	s.lastDate = cell
	if stamp.Order != "" {
		return true
	}
	if s.openDate == nil {
		s.openDate = s.CellError(row, s.At[format.DateRole], errors.New("could have its day, month and year in more than one order, and no other date tells"))
		s.least = stamp.Parts
	}
	s.addStamp(stamp)
	for _, column := range s.dates {
		if other, ok := notation.SplitStamp(row.Cell(column), s.Table.DayZero); ok && other.Order == "" {
			s.addStamp(other)
		}
	}
	return true
}

// hasShape reports whether two cells differ only in their digits. A cell in the shape of a date is one, or one gone wrong.
func hasShape(cell, other string) bool {
	if len(cell) != len(other) || cell == "" {
		return false
	}
	for i := range len(cell) {
		if cell[i] != other[i] && (cell[i]-'0' > 9 || other[i]-'0' > 9) {
			return false
		}
	}
	return true
}

func (n *notations) addStamp(stamp notation.Stamp) {
	if dayFirst := stamp.Fits(notation.DayFirst); n.order == "" && dayFirst != stamp.Fits(notation.MonthFirst) {
		n.order = notation.MonthFirst
		if dayFirst {
			n.order = notation.DayFirst
		}
	}
	n.orderMatters = n.orderMatters || stamp.Parts[0] != stamp.Parts[1]
	n.notYearFirst = n.notYearFirst || !stamp.ShortYear || !stamp.Fits(notation.YearFirst)
	n.notDotted = n.notDotted || !stamp.Dotted
	for i, part := range stamp.Parts {
		n.least[i], n.most[i] = min(n.least[i], part), max(n.most[i], part)
	}
}

func (s *survey) settleDates() error {
	spread := func(part int) int { return s.notations.most[part] - s.least[part] }
	yearMovesMost := !s.notYearFirst && spread(2) > spread(0) // as what would be the year does in 24-03-14, 24-03-27
	switch {
	case s.DateOrder != "" || s.openDate == nil:
	case !s.notYearFirst && s.isKorean():
		s.DateOrder = notation.YearFirst
	case !yearMovesMost && s.order != "":
		s.DateOrder = s.order
	case !yearMovesMost && !s.notDotted: // no country writes 03.04.2024 with the month first
		s.DateOrder = notation.DayFirst
	case yearMovesMost || s.orderMatters:
		answers := []format.Answer{
			answer("the day comes first", format.Format{DateOrder: notation.DayFirst}),
			answer("the month comes first", format.Format{DateOrder: notation.MonthFirst}),
		}
		if !s.notYearFirst {
			answers = append(answers, answer("the year comes first", format.Format{DateOrder: notation.YearFirst}))
		}
		return doubt(s.openDate, answers...)
	}
	return nil
}

var otherMark = map[byte]format.Mark{'.': ",", ',': "."}

// addMark takes the decimal mark from the first amount that fits only one.
func (s *survey) addMark(row *table.Row, column int, figure *notation.Figure) {
	if s.DecimalMark != "" || row.Kind(column) != table.Text || !strings.ContainsAny(figure.Digits, ".,") {
		return
	}
	switch point, comma := figure.Marks(); {
	case point && !comma:
		s.DecimalMark = "."
	case comma && !point:
		s.DecimalMark = ","
	case point && s.openFigure == nil:
		s.openFigure = s.CellError(row, column, errors.New("could have thousands or decimals, and no other amount tells"))
		s.openDigits, s.currency = figure.Digits, figure.Currency+row.Cell(s.At[format.CurrencyRole])
	}
}

func (s *survey) settleMark() error {
	noCents := s.isKorean() || slices.ContainsFunc(append([]string{s.currency, s.Currency}, s.Currencies...), notation.HasNoCents)
	switch {
	case s.DecimalMark != "" || s.openFigure == nil:
	case s.Table.JSON && strings.Contains(s.openDigits, "."), noCents && strings.Contains(s.openDigits, ","):
		s.DecimalMark = "."
	default:
		return doubt(s.openFigure, answer("decimals follow a point", format.Format{DecimalMark: "."}),
			answer("decimals follow a comma", format.Format{DecimalMark: ","}))
	}
	return nil
}

// isKorean reports whether the header is Korean: such files put the year first, and group thousands with commas.
func (l *layout) isKorean() bool {
	return strings.ContainsFunc(strings.Join(l.Header, ""), func(r rune) bool { return unicode.Is(unicode.Hangul, r) })
}
