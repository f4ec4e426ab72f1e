package notation

import (
	"math"
	"strconv"
	"strings"
)

// zoneHours gives the offsets of the abbreviations that name one zone only.
var zoneHours = map[string]int{
	"Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "KST": 9, "JST": 9,
	"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
	"EET": 2, "EEST": 3, "HKT": 8, "SGT": 8, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
}

// SplitClock reads a time of day such as 09:15, 091500, 9:15:00.250 PM or 09:15+09:00.
func SplitClock(text string) (c Clock, ok bool) {
	text, morning := strings.CutPrefix(text, "오전")
	text, afternoon := strings.CutPrefix(text, "오후")
	hour, millis, rest, ok := cutTimeOfDay(strings.TrimLeft(text, " "))
	if !ok {
		return c, false
	}
	if rest != "" && rest != "Z" && rest[0] != '[' {
		rest = strings.TrimSuffix(strings.ToUpper(strings.ReplaceAll(strings.ReplaceAll(rest, " ", ""), ".", "")), "UHR")
	}
	rest, am := strings.CutPrefix(rest, "AM")
	rest, pm := strings.CutPrefix(rest, "PM")
	am, pm = am || morning, pm || afternoon
	if am || pm {
		if hour > 12 || am == pm {
			return c, false
		}
		hour %= 12
		if pm {
			hour += 12
		}
	}
	c.Millis, c.Zoned = hour*60*60*1000+millis, rest != ""
	c.offset, ok = ZoneOffset(rest)
	return c, ok && c.Millis <= dayMillis
}

// cutTimeOfDay reads the hour, and the milliseconds past it.
func cutTimeOfDay(text string) (hour, millis int, rest string, ok bool) {
	var minutes, seconds string
	hours, rest := cutDigits(text)
	if len(hours) == 4 || len(hours) == 6 {
		hours, minutes, seconds = hours[:2], hours[2:4], hours[4:]
	} else if rest != "" && (rest[0] == ':' || rest[0] == 'h') {
		minutes, rest = cutDigits(rest[1:])
		if strings.HasPrefix(rest, ":") {
			seconds, rest = cutDigits(rest[1:])
		}
	}
	if hours == "" || len(hours) > 2 || len(minutes) != 2 || len(seconds) > 2 || small(minutes) > 59 || small(seconds) > 60 {
		return 0, 0, "", false
	}
	millis = (small(minutes)*60 + min(small(seconds), 59)) * 1000
	if seconds != "" && len(rest) > 1 && isMark(rest[0]) {
		var fraction string
		fraction, rest = cutDigits(rest[1:])
		millis += small((fraction + "000")[:3])
	}
	return small(hours), millis, rest, true
}

// ZoneOffset reads a zone such as Z, CET, +0100, GMT+9 or OFX's [-5:EST], in seconds east of UTC.
func ZoneOffset(text string) (seconds int, ok bool) {
	if hours, named := zoneHours[text]; named || text == "" {
		return hours * 60 * 60, true
	}
	if inside, bracketed := strings.CutPrefix(text, "["); bracketed {
		count, _, _ := strings.Cut(strings.TrimSuffix(inside, "]"), ":")
		hours, err := strconv.ParseFloat(count, 64)
		if strings.HasSuffix(count, "30") && strings.Contains(count, ".") { // India's is written 5.30 as well as 5.5
			hours += math.Copysign(0.2, hours)
		}
		return int(math.Round(hours*60)) * 60, err == nil && math.Abs(hours) < 24
	}
	text = strings.TrimPrefix(strings.TrimPrefix(text, "UTC"), "GMT")
	if text == "" || (text[0] != '+' && text[0] != '-') {
		return 0, false
	}
	var minutes string
	hours, rest := cutDigits(text[1:])
	if len(hours) == 4 {
		hours, minutes = hours[:2], hours[2:]
	} else if strings.HasPrefix(rest, ":") {
		minutes, rest = cutDigits(rest[1:])
	}
	seconds = (small(hours)*60 + small(minutes)) * 60
	if text[0] == '-' {
		seconds = -seconds
	}
	return seconds, rest == "" && hours != "" && len(hours) <= 2 && len(minutes) <= 2 && small(hours) < 24 && small(minutes) < 60
}
