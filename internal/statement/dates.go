package statement

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"bankbalance/internal/ledger"
)

// A dateReader reads a file's dates in one order and one zone.
type dateReader struct {
	*layout
	zone      *time.Location
	order     DateOrder // empty until the file, or the user, has settled it
	orderLine int       // the line that settled it; 0 if none did
	epochs    bool      // numbers are a record's times
	parser    ledger.Parser
	text      []byte
}

var (
	errNotDate   = errors.New("is not a date in the years 1970 to 9999")
	errNotClock  = errors.New("is not a time of day; to do without the column, pass --columns time=")
	errDateOrder = errors.New("could have its day, month and year in more than one order, and no other date tells; " +
		"pass --date-order dmy, mdy or ymd")
)

func (d *dateReader) read(r *row) (ledger.Time, error) {
	column := d.column[dateRole]
	cell, timeOfDay := r.cell(column), r.cell(d.column[clockRole])
	if at, ok := d.readAsRecord(cell, r.kind(column)); ok && timeOfDay == "" {
		return at, nil
	}
	s, ok := splitStamp(cell, d.dayZero)
	if !ok {
		return 0, d.cellError(r, column, errNotDate)
	}
	if timeOfDay != "" && s.clock == (clock{}) {
		if s.clock, ok = readClock(timeOfDay, r.kind(d.column[clockRole])); !ok {
			return 0, d.cellError(r, d.column[clockRole], errNotClock)
		}
	}
	order, err := d.orderOf(&s)
	if err != nil {
		return 0, d.cellError(r, column, err)
	}
	at, ok := s.instant(order, d.zone)
	if !ok {
		return 0, d.cellError(r, column, d.misfit(&s))
	}
	return at, nil
}

// readAsRecord reads the forms that a record's time may have, as the balancer would.
func (d *dateReader) readAsRecord(cell string, kind cellKind) (ledger.Time, bool) {
	switch {
	case kind == exactCell && d.epochs:
		d.text = fmt.Appendf(d.text[:0], `{"name":"-","amount":0,"time":%s}`, cell)
		t, err := d.parser.Parse(nil, d.text)
		return t.Time, err == nil
	case len(cell) >= len(time.DateOnly) && cell[4] == '-' && (d.zone == time.UTC || cell[len(cell)-1] == 'Z'):
		d.text = append(d.text[:0], cell...)
		at, err := ledger.ParseTime(d.text)
		return at, err == nil
	}
	return 0, false
}

func readClock(cell string, kind cellKind) (clock, bool) {
	if part, err := strconv.ParseFloat(cell, 64); kind != textCell && err == nil && part >= 0 && part < 1 {
		return clock{millis: int(math.Round(part * dayMillis))}, true
	}
	return splitClock(cell)
}

func (d *dateReader) misfit(s *stamp) error {
	switch {
	case s.order != "" || !s.fits(DayFirst) && !s.fits(MonthFirst):
		return errNotDate
	case d.orderLine == 0:
		return fmt.Errorf("is not a date in the order %s; see --date-order", d.order)
	}
	return fmt.Errorf("is not a date in the order %s, which line %d has; correct one of them", d.order, d.orderLine)
}

func (d *dateReader) orderOf(s *stamp) (DateOrder, error) {
	switch {
	case s.order != "" && (!s.shortYear || d.order != YearFirst):
		return s.order, nil
	case d.order == YearFirst && !s.shortYear:
		return "", errors.New("does not start with its year; see --date-order")
	case d.order != "":
		return d.order, nil
	case !s.shortYear && (s.parts[0] == s.parts[1] || !s.fits(DayFirst) && !s.fits(MonthFirst)):
		return DayFirst, nil // the order makes no difference
	}
	err := d.settleOrder(s)
	return d.order, err
}

// settleOrder finds the first date in the file that fits only one order.
func (d *dateReader) settleOrder(doubted *stamp) error {
	survey := dateSurvey{yearFirstFits: doubted.shortYear}
	columns := append([]int{d.column[dateRole]}, d.dates...)
	err := d.scanBody(func(r *row) error {
		for _, column := range columns {
			if s, ok := splitStamp(r.cell(column), d.dayZero); ok && s.order == "" {
				survey.add(&s, r.line)
			}
		}
		if survey.order != "" && !survey.yearFirstFits {
			return errEnough
		}
		return nil
	})
	switch {
	case err != nil && !errors.Is(err, errEnough):
		return err
	case survey.yearFirstFits && d.isKorean():
		d.order = YearFirst
	case survey.yearFirstFits && survey.spread(2) > survey.spread(0):
		return errDateOrder // as in 24-03-14, 24-03-27, what would be the year moves the most
	case survey.order != "":
		d.order, d.orderLine = survey.order, survey.line
	case doubted.dotted || !survey.matters: // no country writes 03.04.2024 with the month first
		d.order = DayFirst
	default:
		return errDateOrder
	}
	return nil
}

// A dateSurvey gathers what a file's dates show of their order.
type dateSurvey struct {
	order         DateOrder
	line          int
	matters       bool // some day differs from its month
	yearFirstFits bool
	least, most   [3]int
	seen          bool
}

func (v *dateSurvey) add(s *stamp, line int) {
	if dayFirst := s.fits(DayFirst); v.order == "" && dayFirst != s.fits(MonthFirst) {
		if v.order, v.line = MonthFirst, line; dayFirst {
			v.order = DayFirst
		}
	}
	v.matters = v.matters || s.parts[0] != s.parts[1]
	v.yearFirstFits = v.yearFirstFits && s.shortYear && s.fits(YearFirst)
	if !v.seen {
		v.least, v.seen = s.parts, true
	}
	for i, part := range s.parts {
		v.least[i], v.most[i] = min(v.least[i], part), max(v.most[i], part)
	}
}

func (v *dateSurvey) spread(part int) int { return v.most[part] - v.least[part] }

func (l *layout) hasRecordTimes() bool {
	return l.json && l.has(dateRole) && l.column[dateRole] < len(l.header) && strings.EqualFold(l.header[l.column[dateRole]], "time")
}
