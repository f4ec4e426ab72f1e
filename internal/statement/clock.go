package statement

import "strings"

// zoneHours gives the offsets of the abbreviations that name one zone only.
var zoneHours = map[string]int{
	"Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "KST": 9, "JST": 9,
	"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
	"EET": 2, "EEST": 3, "HKT": 8, "SGT": 8, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
}

// splitClock reads a time of day such as 09:15, 091500, 9:15:00.250 PM or 09:15+09:00.
func splitClock(text string) (c clock, ok bool) {
	text, morning := strings.CutPrefix(text, "오전")
	text, afternoon := strings.CutPrefix(text, "오후")
	hour, millis, rest, ok := cutTimeOfDay(strings.TrimLeft(text, " "))
	if !ok {
		return c, false
	}
	if rest != "" && rest != "Z" {
		rest = strings.TrimSuffix(strings.ToUpper(strings.ReplaceAll(strings.ReplaceAll(rest, " ", ""), ".", "")), "UHR")
	}
	rest, am := strings.CutPrefix(rest, "AM")
	rest, pm := strings.CutPrefix(rest, "PM")
	if am, pm = am || morning, pm || afternoon; am || pm {
		if hour > 12 || am == pm {
			return c, false
		}
		if hour %= 12; pm {
			hour += 12
		}
	}
	c.millis, c.zoned = hour*60*60*1000+millis, rest != ""
	c.offset, ok = zoneOffset(rest)
	return c, ok && c.millis <= dayMillis
}

// cutTimeOfDay reads the hour, and the milliseconds past it.
func cutTimeOfDay(text string) (hour, millis int, rest string, ok bool) {
	var minutes, seconds string
	hours, rest := cutDigits(text)
	if len(hours) == 4 || len(hours) == 6 {
		hours, minutes, seconds = hours[:2], hours[2:4], hours[4:]
	} else if rest != "" && (rest[0] == ':' || rest[0] == 'h') {
		if minutes, rest = cutDigits(rest[1:]); strings.HasPrefix(rest, ":") {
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

// zoneOffset reads a zone such as Z, CET, +0100 or GMT+9, in seconds east of UTC.
func zoneOffset(text string) (seconds int, ok bool) {
	if hours, named := zoneHours[text]; named || text == "" {
		return hours * 60 * 60, true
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
	if seconds = (small(hours)*60 + small(minutes)) * 60; text[0] == '-' {
		seconds = -seconds
	}
	return seconds, rest == "" && hours != "" && len(hours) <= 2 && len(minutes) <= 2 && small(hours) < 24 && small(minutes) < 60
}
