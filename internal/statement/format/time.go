package format

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"bankbalance/internal/ledger"
	"bankbalance/internal/statement/notation"
	"bankbalance/internal/statement/table"
)

const dayMillis = 24 * 60 * 60 * 1000

var errNotDate = errors.New("is not a date in the years 1970 to 9999; if the row is no transaction, name it with --skip-lines")

// readTime sets the entry's times. JSON may leave them out, as a record may.
func (r *reader) readTime(row *table.Row, e *Entry) (err error) {
	column := r.At[DateRole]
	date, clock, zone := row.Cell(column), row.Cell(r.At[ClockRole]), row.Cell(r.At[ZoneRole])
	if date == "" && (r.Table.JSON || column == None || r.Undated[row.Line]) {
		return nil
	}
	r.scratch = append(r.scratch[:0], date...)
	if row.Kind(column) == table.Exact && strings.EqualFold(r.Name(column), "time") { // as the balancer reads a record's
		e.Time, err = ledger.ParseEpoch(r.scratch)
		e.IDTime, e.Day = e.Time, int32(e.Time/dayMillis)
		if err != nil {
			return r.CellError(row, column, errNotDate)
		}
		return nil
	}
	if len(date) >= len(time.DateOnly) && date[4] == '-' && clock == "" && zone == "" && !r.DayIDs && (r.zone == time.UTC || date[len(date)-1] == 'Z') {
		if at, err := ledger.ParseTime(r.scratch); err == nil {
			midnight, _ := ledger.ParseTime(r.scratch[:len(time.DateOnly)]) // it is a part of what was just read
			e.Time, e.IDTime, e.Day = at, at, int32(midnight/dayMillis)
			return nil
		}
	}
	return r.readStamp(row, e, date, clock, zone)
}

func (r *reader) readStamp(row *table.Row, e *Entry, date, clock, zone string) error {
	column := r.At[DateRole]
	stamp, ok := notation.SplitStamp(date, r.Table.DayZero)
	if !ok {
		return r.CellError(row, column, errNotDate)
	}
	if clock != "" && stamp.Clock == (notation.Clock{}) {
		stamp.Clock, ok = readClock(clock, row.Kind(r.At[ClockRole]))
		if !ok {
			return r.CellError(row, r.At[ClockRole], errors.New("is not a time of day; to do without the column, pass --columns time="))
		}
	}
	order := cmp.Or(stamp.Order, r.DateOrder, notation.DayFirst) // a format has no order only if none makes a difference
	if stamp.ShortYear && r.DateOrder == notation.YearFirst {
		order = notation.YearFirst
	}
	e.IDTime, ok = stamp.Instant(order, r.zone)
	e.Time = e.IDTime
	switch hasClock := clock != "" || stamp.Millis > 0 || strings.Contains(date, ":"); {
	case !ok && stamp.Order == "" && notation.IsDate(date):
		return r.CellError(row, column, fmt.Errorf("is not a date in the order %s, which the lines above or --date-order give", order))
	case !ok:
		return r.CellError(row, column, errNotDate)
	case notation.IsBlank(zone) || stamp.Zoned || !hasClock:
	case r.findZone(zone) != nil:
		e.Time, _ = stamp.Instant(order, r.findZone(zone))
	case r.TimeZone == "":
		return r.CellError(row, r.At[ZoneRole], errors.New("does not name one time zone; replace it with an offset such as +01:00, or pass --time-zone"))
	}
	stamp.Clock = notation.Clock{}
	midnight, _ := stamp.Instant(order, time.UTC)
	e.Day = int32(midnight / dayMillis)
	if r.DayIDs {
		e.IDTime, _ = stamp.Instant(order, r.zone)
	}
	if !e.Time.Valid() {
		return r.CellError(row, column, errNotDate)
	}
	return nil
}

func readClock(cell string, kind table.Kind) (notation.Clock, bool) {
	if kind != table.Text {
		if part, err := strconv.ParseFloat(cell, 64); err == nil && part >= 0 && part < 1 {
			return notation.Clock{Millis: int(math.Round(part * dayMillis))}, true
		}
	}
	return notation.SplitClock(cell)
}

// findZone takes an abbreviation in a row for its offset: beside a time in July, CET is not CEST.
func (r *reader) findZone(name string) *time.Location {
	zone, known := r.zones[name]
	if !known {
		if seconds, ok := notation.ZoneOffset(strings.ToUpper(strings.ReplaceAll(name, " ", ""))); ok {
			zone = time.FixedZone(name, seconds)
		} else if strings.Contains(name, "/") {
			zone = Zone(name).Location()
		}
		r.zones[strings.Clone(name)] = zone
	}
	return zone
}
