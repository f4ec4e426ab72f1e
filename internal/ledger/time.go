package ledger

import (
	"time"

	"github.com/quagmt/udecimal"
)

// A Time is an instant, in milliseconds since 1970 began in UTC.
type Time int64

const (
	// MaxTime is the last millisecond of the year 9999.
	MaxTime Time = 253_402_300_799_999
	// NoTime stands for a time that was not stated.
	NoTime Time = -1

	second = 1000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
)

// Valid reports whether t lies in the years 1970 to 9999.
func (t Time) Valid() bool { return t >= 0 && t <= MaxTime }

// Append spells the time as java.time.Instant does: three fraction digits or none.
func (t Time) Append(dst []byte) []byte {
	dst = time.Unix(int64(t/second), 0).UTC().AppendFormat(dst, time.RFC3339)
	if ms := t % second; ms != 0 {
		dst = append(dst[:len(dst)-1], '.', byte('0'+ms/100), byte('0'+ms/10%10), byte('0'+ms%10), 'Z')
	}
	return dst
}

func (t Time) String() string { return string(t.Append(nil)) }

// MarshalText spells the time as Append does.
func (t Time) MarshalText() ([]byte, error) { return t.Append(nil), nil }

// ParseTime reads an ISO 8601 calendar date, with or without a time of day, and cuts it
// to milliseconds. No zone means UTC. Package time would need a layout for each variant.
func ParseTime(text []byte) (Time, error) {
	r := timeReader{rest: text}
	t := r.date()
	if r.skip('T') || r.skip(' ') || r.skip('t') {
		t += r.clock()
		t -= r.zone()
	}
	if r.bad || len(r.rest) > 0 {
		return 0, refuse(BadTime, "time %.60q is not an ISO 8601 date and time", text)
	}
	return inRange(t, text)
}

// parseEpoch reads a JSON number as seconds, or as milliseconds from 10^11 up.
func parseEpoch(text []byte) (Time, error) {
	n, err := ParseAmount(text)
	if err != nil || n.Sign() < 0 {
		return inRange(NoTime, text)
	}
	if n.Cmp(WholeAmount(1e11)) < 0 {
		n.d = n.d.Mul(udecimal.MustFromInt64(second, 0))
	}
	millis, err := n.d.Int64()
	if err != nil {
		return inRange(NoTime, text)
	}
	return inRange(Time(millis), text)
}

func inRange(t Time, text []byte) (Time, error) {
	if !t.Valid() {
		return 0, refuse(BadTime, "time %.60q is outside the years 1970 to 9999", text)
	}
	return t, nil
}

// A timeReader consumes the parts of a time. The first mismatch sets bad for good.
type timeReader struct {
	rest []byte
	bad  bool
}

func (r *timeReader) skip(c byte) (found bool) {
	r.rest, found = cutByte(r.rest, c)
	return found
}

// pair reads two digits whose value is at most limit.
func (r *timeReader) pair(limit Time) Time {
	if len(r.rest) < 2 || r.rest[0]-'0' > 9 || r.rest[1]-'0' > 9 {
		r.bad = true
		return 0
	}
	n := Time(r.rest[0]-'0')*10 + Time(r.rest[1]-'0')
	r.rest = r.rest[2:]
	r.bad = r.bad || n > limit
	return n
}

// more reports whether another pair follows, after a colon or directly.
func (r *timeReader) more() bool {
	return r.skip(':') || (len(r.rest) > 0 && r.rest[0]-'0' <= 9)
}

func (r *timeReader) date() Time {
	year := r.pair(99)*100 + r.pair(99)
	dashed := r.skip('-')
	month := r.pair(12)
	r.bad = r.skip('-') != dashed || r.bad
	dayOfMonth := int(r.pair(31))
	midnight := time.Date(int(year), time.Month(month), dayOfMonth, 0, 0, 0, 0, time.UTC)
	const inEveryMonth = 28
	r.bad = r.bad || month == 0 || dayOfMonth == 0 || (dayOfMonth > inEveryMonth && midnight.Day() != dayOfMonth)
	return Time(midnight.UnixMilli())
}

// clock reads a time of day. As in Java, 24:00 ends the day and a leap second is second 59.
func (r *timeReader) clock() Time {
	t := r.pair(24) * hour
	if r.more() {
		t += r.pair(59) * minute
		if r.more() {
			t += min(r.pair(60), 59)*second + r.fraction()
		}
	}
	r.bad = r.bad || t > day
	return t
}

func (r *timeReader) fraction() (millis Time) {
	if !r.skip('.') && !r.skip(',') {
		return 0
	}
	var digits []byte
	digits, r.rest = cutDigits(r.rest)
	r.bad = r.bad || len(digits) == 0
	for i := range 3 {
		if millis *= 10; i < len(digits) {
			millis += Time(digits[i] - '0')
		}
	}
	return millis
}

// zone reads the offset from UTC.
func (r *timeReader) zone() Time {
	if len(r.rest) == 0 || r.skip('Z') || r.skip('z') {
		return 0
	}
	r.skip(' ')
	sign := Time(1)
	if r.skip('-') {
		sign = -1
	} else if !r.skip('+') {
		r.bad = true
	}
	offset := r.pair(23) * hour
	if r.more() {
		offset += r.pair(59) * minute
	}
	return sign * offset
}
