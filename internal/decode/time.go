package decode

import (
	"strconv"
	"time"
)

// A timeType is what a schema declares a whole number to be. The zero value is a plain number.
type timeType struct {
	kind timeKind
	unit time.Duration // of all but a date
}

type timeKind uint8

const (
	notTime   timeKind = iota
	date               // days since 1970
	timeOfDay          // since midnight
	instant            // since 1970 began in UTC
	localTime          // since 1970 began on some wall clock
)

// avroTimes are Avro's logical types.
var avroTimes = map[string]timeType{
	"date":                   {kind: date},
	"time-millis":            {timeOfDay, time.Millisecond},
	"time-micros":            {timeOfDay, time.Microsecond},
	"timestamp-millis":       {instant, time.Millisecond},
	"timestamp-micros":       {instant, time.Microsecond},
	"timestamp-nanos":        {instant, time.Nanosecond},
	"local-timestamp-millis": {localTime, time.Millisecond},
	"local-timestamp-micros": {localTime, time.Microsecond},
	"local-timestamp-nanos":  {localTime, time.Nanosecond},
}

// connectTimes are the names that Connect and Debezium use in every format.
var connectTimes = map[string]timeType{
	"org.apache.kafka.connect.data.Date":      {kind: date},
	"org.apache.kafka.connect.data.Time":      {timeOfDay, time.Millisecond},
	"org.apache.kafka.connect.data.Timestamp": {instant, time.Millisecond},

	"io.debezium.time.Date":           {kind: date},
	"io.debezium.time.Time":           {timeOfDay, time.Millisecond},
	"io.debezium.time.MicroTime":      {timeOfDay, time.Microsecond},
	"io.debezium.time.NanoTime":       {timeOfDay, time.Nanosecond},
	"io.debezium.time.Timestamp":      {instant, time.Millisecond},
	"io.debezium.time.MicroTimestamp": {instant, time.Microsecond},
	"io.debezium.time.NanoTimestamp":  {instant, time.Nanosecond},
}

const secondsPerDay = 24 * 60 * 60

// integer gives a plain number as it is, and a date or time in ISO 8601.
func (b *builder) integer(n int64, t timeType) Value {
	if t.kind == notTime {
		return b.signed(n)
	}
	if t.kind == date {
		start := b.openString()
		b.text = append(b.text, b.dates.spell(n)...)
		return b.closeString(start)
	}
	perSecond := int64(time.Second / t.unit)
	if t.kind == timeOfDay {
		return b.timeOfDay(n/perSecond, n%perSecond*int64(t.unit))
	}
	seconds, fraction := floorDivide(n, perSecond)
	return b.timestamp(seconds, fraction*int64(t.unit), t.kind)
}

func (b *builder) timestamp(seconds, nanos int64, kind timeKind) Value {
	day, clock := floorDivide(seconds, secondsPerDay)
	start := b.openString()
	b.text = appendClock(append(append(b.text, b.dates.spell(day)...), 'T'), uint64(clock), uint32(nanos))
	if kind == instant {
		b.text = append(b.text, 'Z')
	}
	return b.closeString(start)
}

// timeOfDay also takes what MySQL keeps in such a column: a negative time, or one of many days.
func (b *builder) timeOfDay(seconds, nanos int64) Value {
	start := b.openString()
	if seconds < 0 || nanos < 0 {
		b.text, seconds, nanos = append(b.text, '-'), -seconds, -nanos
	}
	const hundredHours = 100 * 60 * 60
	if seconds >= hundredHours {
		b.text = strconv.AppendInt(b.text, seconds/hundredHours, 10)
	}
	b.text = appendClock(b.text, uint64(seconds%hundredHours), uint32(nanos))
	return b.closeString(start)
}

// appendClock writes a fraction of 3, 6 or 9 digits, or none. It takes a third of the time of Time.AppendFormat.
func appendClock(dst []byte, seconds uint64, nanos uint32) []byte {
	h, m, s := byte(seconds/3600), byte(seconds/60%60), byte(seconds%60)
	dst = append(dst, '0'+h/10, '0'+h%10, ':', '0'+m/10, '0'+m%10, ':', '0'+s/10, '0'+s%10)
	if nanos > 0 {
		dst = append(dst, '.')
	}
	for ; nanos > 0; nanos = nanos % 1e6 * 1000 {
		three := nanos / 1e6
		dst = append(dst, '0'+byte(three/100), '0'+byte(three/10%10), '0'+byte(three%10))
	}
	return dst
}

func floorDivide(n, by int64) (quotient, rest int64) {
	quotient, rest = n/by, n%by
	if rest < 0 {
		return quotient - 1, rest + by
	}
	return quotient, rest
}

// A dateCache keeps the date that it spelled last, since records that follow each other are mostly of one day.
type dateCache struct {
	day  int64
	text []byte
}

// spell goes on past the year 9999: databases write "for ever" as such a date, and that is no reason to refuse a row.
func (c *dateCache) spell(day int64) []byte {
	const farthest = 1 << 40 // beyond any timestamp, and short of where seconds would wrap around
	if c.text == nil || day != c.day {
		midnight := time.Unix(min(max(day, -farthest), farthest)*secondsPerDay, 0).UTC()
		c.day, c.text = day, midnight.AppendFormat(c.text[:0], time.DateOnly)
	}
	return c.text
}
