package statement

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

var errZone = errors.New("does not name one time zone; replace it with an offset such as +01:00 or a name such as Europe/London")

// readZone moves the entry's time of day into the zone that its row states in a column.
// Its idTime stays: ids have always been made without that column, and another id would count again.
func (r *reader) readZone(e *entry) (err error) {
	e.idTime = e.time
	cell := e.row.cell(r.zones)
	if isBlank(cell) || !e.time.Valid() {
		return nil
	}
	s, _ := splitStamp(e.row.cell(r.column[dateRole]), r.dayZero)
	hasClock := s.millis > 0 || strings.Contains(e.row.cell(r.column[dateRole]), ":") || e.row.cell(r.column[clockRole]) != ""
	if s.zoned || !hasClock {
		return nil
	}
	inZone := r.dates
	switch inZone.zone = r.locations.get(cell, findZone); {
	case inZone.zone != nil:
		e.time, err = inZone.read(e.row)
	case r.options.Zone != nil:
	case e.id != "":
		err = r.cellError(e.row, r.zones, fmt.Errorf("%w, or pass --time-zone", errZone))
	default: // --time-zone would change the id
		err = r.cellError(e.row, r.zones, errZone)
	}
	return err
}

// findZone returns nil for a name that is unknown, or stands for several zones as CST does.
func findZone(name string) *time.Location {
	if seconds, ok := zoneOffset(strings.ToUpper(strings.ReplaceAll(name, " ", ""))); ok {
		return time.FixedZone(name, seconds)
	}
	if zone, err := time.LoadLocation(name); err == nil && strings.Contains(name, "/") {
		return zone
	}
	return nil
}
