package ledger

import "time"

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

// Append spells a valid time as java.time.Instant does: three fraction digits or none.
func (t Time) Append(dst []byte) []byte {
	year, month, dayOfMonth := time.Unix(int64(t/second), 0).UTC().Date()
	clock := uint32(t % day)
	dst = append(dst, "0000-00-00T00:00:00.000Z"...) // filling this in takes a third of AppendFormat's time
	text := (*[24]byte)(dst[len(dst)-24:])
	pair := func(at int, n uint32) { text[at], text[at+1] = byte('0'+n/10), byte('0'+n%10) }
	pair(0, uint32(year)/100)
	pair(2, uint32(year)%100)
	pair(5, uint32(month))
	pair(8, uint32(dayOfMonth))
	pair(11, clock/hour)
	pair(14, clock/minute%60)
	pair(17, clock/second%60)
	millis := clock % second
	if millis == 0 {
		return append(dst[:len(dst)-len(".000Z")], 'Z')
	}
	text[20] += byte(millis / 100)
	pair(21, millis%100)
	return dst
}

func (t Time) String() string { return string(t.Append(nil)) }

// MarshalText spells the time as Append does.
func (t Time) MarshalText() ([]byte, error) { return t.Append(nil), nil }

// ParseTime reads an ISO 8601 calendar date, with or without a time of day, and cuts it
// to milliseconds. No zone means UTC. Package time would need a layout for each variant.
func ParseTime(text []byte) (Time, error) {
	t, _, err := parseISO(text)
	return t, err
}

func parseISO(text []byte) (t Time, hasOffset bool, err error) {
	r := timeReader{text: text}
	t = r.date()
	if r.skip('T') || r.skip(' ') || r.skip('t') {
		t += r.clock()
		hasOffset = r.at < len(text)
		t -= r.zone()
	}
	if r.bad || r.at != len(text) {
		return 0, false, refuse(BadTime, "time %.60q is not an ISO 8601 date and time", text)
	}
	t, err = inRange(t, text)
	return t, hasOffset, err
}

func inRange(t Time, text []byte) (Time, error) {
	if !t.Valid() {
		return 0, refuse(BadTime, "time %.60q is outside the years 1970 to 9999", text)
	}
	return t, nil
}

// A timeReader consumes the parts of a time. The first mismatch sets bad for good.
type timeReader struct {
	text []byte
	at   int
	bad  bool
}

// peek is 0 at the end.
func (r *timeReader) peek() byte {
	if r.at < len(r.text) {
		return r.text[r.at]
	}
	return 0
}

func (r *timeReader) skip(c byte) bool {
	if r.peek() != c {
		return false
	}
	r.at++
	return true
}

// pair reads two digits whose value is at most limit.
func (r *timeReader) pair(limit byte) Time {
	if r.at += 2; r.at <= len(r.text) {
		tens, ones := r.text[r.at-2]-'0', r.text[r.at-1]-'0'
		if tens <= 9 && ones <= 9 && tens*10+ones <= limit {
			return Time(tens*10 + ones)
		}
	}
	r.bad = true
	return 0
}

// more reports whether another pair follows, after a colon or directly.
func (r *timeReader) more() bool { return r.skip(':') || r.peek()-'0' <= 9 }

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
	r.bad = r.bad || r.peek()-'0' > 9
	for worth := Time(100); r.peek()-'0' <= 9; worth, r.at = worth/10, r.at+1 {
		millis += worth * Time(r.peek()-'0')
	}
	return millis
}

// zone reads the offset from UTC.
func (r *timeReader) zone() Time {
	if r.at == len(r.text) || r.skip('Z') || r.skip('z') {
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
