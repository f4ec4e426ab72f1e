package ledger

import (
	"bytes"
	"sync"
	"time"
	_ "time/tzdata" // a zone's name must mean the same on a machine without the database

	"github.com/quagmt/udecimal"

	"bankbalance/internal/decode"
)

// A number's size tells its unit. Below leastSeconds it would be a moment before 1974, and is rather a day: 19845, or 20240502.
const (
	leastSeconds = 1e8
	leastMillis  = 1e11
	leastMicros  = int64(MaxTime) + 1
	leastNanos   = leastMicros * 1000
)

// ReadTime reads a record's time in any of its forms, and gives NoTime for null. Any error is a *Refusal.
func ReadTime(v decode.Value) (Time, error) {
	switch {
	case v.Kind == decode.Null:
		return NoTime, nil
	case v.Kind == decode.Number || isEpochText(v.Text):
		return ParseEpoch(v.Text)
	case bytes.HasSuffix(v.Text, []byte("]")):
		return parseZoned(v.Text)
	}
	return ParseTime(v.Text)
}

// isEpochText tells seconds, milliseconds, microseconds and nanoseconds by their lengths from 20240502 and 20240502090000.
func isEpochText(text []byte) bool {
	digits, rest := cutDigits(text)
	switch len(digits) {
	case 10, 13, 16, 19:
		return len(rest) == 0 || rest[0] == '.'
	}
	return false
}

// ParseEpoch reads a JSON number as a time since 1970, in the unit that its size shows.
func ParseEpoch(text []byte) (Time, error) {
	n, whole, ok := readEpoch(text)
	switch {
	case !ok:
		return inRange(NoTime, text)
	case whole < leastSeconds && n.Sign() > 0:
		return 0, refuse(BadTime, "time %.60q is too small for seconds since 1970: if it counts days, give --map 'time=json.time * 86400'", text)
	case whole >= leastNanos:
		return inRange(Time(whole/1e6), text)
	case whole >= leastMicros:
		return inRange(Time(whole/1e3), text)
	}
	return secondsOrMillis(n, whole), nil
}

// readEpoch returns a number that is not negative, and its whole part.
func readEpoch(text []byte) (n Amount, whole int64, ok bool) {
	n, err := ParseAmount(text)
	if err == nil {
		whole, err = n.d.Int64()
	}
	return n, whole, err == nil && n.Sign() >= 0
}

func secondsOrMillis(n Amount, whole int64) Time {
	if whole < leastMillis {
		whole, _ = n.d.Mul(udecimal.MustFromInt64(second, 0)).Int64() // below 10^14, it fits
	}
	return Time(whole)
}

// readFormat1Time knows ISO 8601 without a zone's name, and numbers of seconds or milliseconds, however small.
func readFormat1Time(v decode.Value) (Time, error) {
	switch v.Kind {
	case decode.Null:
		return NoTime, nil
	case decode.Number:
		n, whole, ok := readEpoch(v.Text)
		if !ok {
			return inRange(NoTime, v.Text)
		}
		return inRange(secondsOrMillis(n, whole), v.Text)
	default:
		return ParseTime(v.Text)
	}
}

// parseZoned reads a time with a zone's name after it, as Java's ZonedDateTime writes it. An offset before the name wins.
func parseZoned(text []byte) (Time, error) {
	stamp, name, _ := bytes.Cut(text[:len(text)-1], []byte("["))
	t, hasOffset, err := parseISO(stamp)
	if err != nil || hasOffset {
		return t, err
	}
	zone, ok := loadZone(string(name))
	if !ok {
		return 0, refuse(BadTime, "time %.60q names no known zone", text)
	}
	wall := time.UnixMilli(int64(t)).UTC()
	local := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), wall.Nanosecond(), zone)
	return inRange(Time(local.UnixMilli()), text)
}

var (
	zonesMu sync.Mutex
	zones   = map[string]*time.Location{}
)

func loadZone(name string) (_ *time.Location, ok bool) {
	const maxZones = 1000
	zonesMu.Lock()
	defer zonesMu.Unlock()
	if zone := zones[name]; zone != nil {
		return zone, true
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || zone == time.Local {
		return nil, false
	}
	if len(zones) < maxZones {
		zones[name] = zone
	}
	return zone, true
}
