package ledger

import (
	"fmt"
	"sort"
	"time"
)

// A Zone is a time zone. The zero value is UTC.
type Zone struct{ location *time.Location }

// UnmarshalText reads a name such as Europe/Berlin, or an offset such as +05:30.
func (z *Zone) UnmarshalText(text []byte) error {
	name := string(text)
	location, err := time.LoadLocation(name)
	if at, notOffset := time.Parse("-07:00", name); notOffset == nil {
		_, seconds := at.Zone()
		location, err = time.FixedZone(name, seconds), nil
	}
	if err != nil || location == time.Local { // which may be another one on each machine
		return fmt.Errorf("%.60q is not a zone such as Europe/Berlin or +01:00", text)
	}
	z.location = location
	if location == time.UTC {
		z.location = nil
	}
	return nil
}

// String is "" for UTC.
func (z Zone) String() string {
	if z.location == nil {
		return ""
	}
	return z.location.String()
}

// offset is how far the zone's clocks are ahead of UTC at a time.
func (z Zone) offset(at Time) Time {
	if z.location == nil {
		return 0
	}
	_, seconds := time.UnixMilli(int64(at)).In(z.location).Zone()
	return Time(seconds) * second
}

// reaches returns the first time at which the zone's clocks show a reading, or jump past it.
// A reading counts from when they showed the start of 1970.
func (z Zone) reaches(reading Time) Time {
	// No offset is as large as a day, and no zone changes its clocks twice in two days.
	before := z.offset(reading - day)
	if z.offset(reading-before) == before {
		return reading - before
	}
	after := z.offset(reading + day)
	if z.offset(reading-after) == after {
		return reading - after
	}
	earliest := reading - after
	return earliest + Time(sort.Search(int(after-before), func(i int) bool { return z.offset(earliest+Time(i)) == after }))
}
