package ledger

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A Duration is a length of time in milliseconds. It has Time's unit, so the two add up.
type Duration int64

// Day is 24 hours.
const Day Duration = 24 * 60 * 60 * 1000

const maxDays = 36_500

// UnmarshalText reads a positive duration as package time does, after an optional count of days: 15m, 30d, 1d12h.
func (d *Duration) UnmarshalText(text []byte) error {
	days, rest, found := strings.Cut(string(text), "d")
	if !found {
		days, rest = "0", days
	}
	whole, daysErr := strconv.ParseUint(days, 10, 16)
	part, restErr := time.ParseDuration("0s" + rest)
	sum := Duration(whole)*Day + Duration(part.Milliseconds())
	if daysErr != nil || restErr != nil || part%time.Millisecond != 0 || sum <= 0 || sum > maxDays*Day {
		return fmt.Errorf("%.40q is not a duration such as 15m, 1h or 30d, in whole milliseconds from 1ms to %dd", text, maxDays)
	}
	*d = sum
	return nil
}

// String spells the duration in the largest unit that divides it, so equal durations are spelled alike. Zero is "".
func (d Duration) String() string {
	if d == 0 {
		return ""
	}
	for _, unit := range []struct {
		length Duration
		name   string
	}{{Day, "d"}, {Day / 24, "h"}, {60_000, "m"}, {1000, "s"}} {
		if d%unit.length == 0 {
			return fmt.Sprintf("%d%s", d/unit.length, unit.name)
		}
	}
	return fmt.Sprintf("%dms", d)
}
