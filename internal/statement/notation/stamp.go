package notation

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"bankbalance/internal/ledger"
	"bankbalance/internal/statement/words"
)

// A DateOrder says where day, month and year stand in a date such as 03/04/2024.
type DateOrder string

// The orders that dates come in.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
	YearFirst  DateOrder = "ymd"
)

// UnmarshalText reads an order.
func (o *DateOrder) UnmarshalText(text []byte) error {
	*o = DateOrder(strings.ToLower(string(text)))
	if *o != DayFirst && *o != MonthFirst && *o != YearFirst {
		return fmt.Errorf("%q is not dmy, mdy or ymd", text)
	}
	return nil
}

// A Stamp is a date and time as a cell spells it, taken apart.
type Stamp struct {
	Parts     [3]int    // as written
	Order     DateOrder // empty where the spelling does not show it
	ShortYear bool
	Dotted    bool
	Clock
}

// A Clock is a time of day.
type Clock struct {
	Millis int
	offset int // seconds east of UTC
	Zoned  bool
}

const dayMillis = 24 * 60 * 60 * 1000

// SplitStamp reads a date with an optional time of day. A bare number may be a spreadsheet's
// count of days, from dayZero unless that is zero. Of "03/18/2024 as of 03/15/2024" it reads the first.
func SplitStamp(cell string, dayZero time.Time) (s Stamp, ok bool) {
	if len(cell) > longestCell {
		return s, false
	}
	if !words.IsASCII(cell) {
		cell = PlainText(cell)
	}
	if whole, rest := cutDigits(cell); len(whole) > 4 {
		return numberStamp(whole, rest, dayZero)
	}
	cell, _, _ = strings.Cut(cell, " as of ")
	date, timeOfDay := cutClock(cell)
	if timeOfDay != "" {
		s.Clock, ok = SplitClock(timeOfDay)
		if !ok {
			return s, false
		}
	}
	return s, s.readDate(date)
}

// cutClock splits a cell before the hour, or before the Korean word for its half of the day.
func cutClock(cell string) (date, timeOfDay string) {
	i := strings.IndexByte(cell, ':')
	if i < 0 {
		return cell, ""
	}
	for i > 0 && isDigit(cell[i-1]) {
		i--
	}
	if half := strings.Index(cell[:i], "오"); half >= 0 {
		i = half
	}
	return cell[:i], cell[i:]
}

// readDate reads three numbers, or two and a month's name.
func (s *Stamp) readDate(text string) bool {
	var numbers [3]string
	count, month := 0, 0
	s.Dotted = strings.Count(text, ".") >= 2
	for text = trimDate(text); text != ""; text = trimDate(text) {
		if isDigit(text[0]) {
			if count == len(numbers) {
				return false
			}
			numbers[count], text = cutDigits(text)
			count++
			continue
		}
		end := strings.IndexFunc(text, isNotLetter)
		if end < 0 {
			end = len(text)
		}
		if named := words.Months.Rank(text[:end]); named > 0 && month == 0 {
			month = named
		} else if !words.DateFillers.Has(text[:end]) {
			return false
		}
		text = text[end:]
	}
	if month > 0 {
		s.Order = DayFirst
		return count == 2 && s.setParts(numbers[0], strconv.Itoa(month), numbers[1])
	}
	return count == 3 && s.setParts(numbers[0], numbers[1], numbers[2])
}

func trimDate(text string) string {
	for text != "" && strings.IndexByte(" ./-,'()", text[0]) >= 0 {
		text = text[1:]
	}
	return text
}

func (s *Stamp) setParts(first, second, third string) bool {
	switch {
	case len(second) > 2:
		return false
	case len(first) == 4 && len(third) <= 2:
		s.Order = YearFirst
	case len(first) > 2 || (len(third) != 2 && len(third) != 4):
		return false
	default:
		s.ShortYear = len(third) == 2
	}
	s.Parts = [3]int{small(first), small(second), small(third)}
	return true
}

// small is the value of a few digits.
func small(digits string) (n int) {
	for i := range len(digits) {
		n = n*10 + int(digits[i]-'0')
	}
	return n
}

// numberStamp reads a date without separators, a spreadsheet's day number, or an epoch time.
func numberStamp(whole, rest string, dayZero time.Time) (s Stamp, ok bool) {
	century := strings.HasPrefix(whole, "19") || strings.HasPrefix(whole, "20")
	switch n := len(whole); {
	case n == 8 || (century && (n == 12 || n == 14)):
		if timeOfDay := whole[8:] + strings.TrimLeft(strings.TrimSuffix(rest, ".0"), " T"); timeOfDay != "" {
			s.Clock, ok = SplitClock(timeOfDay)
			if !ok {
				return s, false
			}
		}
		if century && small(whole[4:6]) <= 12 {
			return s, s.setParts(whole[:4], whole[4:6], whole[6:8])
		}
		return s, s.setParts(whole[:2], whole[2:4], whole[4:8])
	case rest != "" && (!isMark(rest[0]) || strings.Trim(rest[1:], "0123456789") != ""):
		return s, false
	case n == 5:
		if dayZero.IsZero() {
			dayZero = time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC)
		}
		days, err := strconv.ParseFloat(whole+strings.Replace(rest, ",", ".", 1), 64)
		return stampAt(time.UnixMilli(dayZero.UnixMilli() + int64(math.Round(days*dayMillis)))), err == nil
	case n == 9 || n == 10:
		s = stampAt(time.UnixMilli(int64(small(whole + (strings.TrimLeft(rest, ".,") + "000")[:3]))))
	case n == 12 || n == 13:
		s = stampAt(time.UnixMilli(int64(small(whole))))
	default:
		return s, false
	}
	s.Zoned = true
	return s, true
}

func stampAt(t time.Time) Stamp {
	year, month, day := t.UTC().Date()
	return Stamp{
		Parts:  [3]int{year, int(month), day},
		Order:  YearFirst,
		Millis: int(t.UnixMilli() % dayMillis),
	}
}

// date arranges the parts by order, and reports whether the calendar has such a day.
func (s *Stamp) date(order DateOrder) (year int, month time.Month, day int, ok bool) {
	switch p := s.Parts; order {
	case DayFirst:
		year, month, day = p[2], time.Month(p[1]), p[0]
	case MonthFirst:
		year, month, day = p[2], time.Month(p[0]), p[1]
	default:
		year, month, day = p[0], time.Month(p[1]), p[2]
	}
	if s.ShortYear {
		year = 1970 + (year+30)%100
	}
	const inEveryMonth = 28
	ok = month >= 1 && month <= 12 && day >= 1 &&
		(day <= inEveryMonth || time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Day() == day)
	return year, month, day, ok
}

// Fits reports whether the calendar has the day in that order.
func (s *Stamp) Fits(order DateOrder) bool {
	_, _, _, ok := s.date(order)
	return ok
}

// Instant is the stamp's time, taken in zone unless it states its own.
func (s *Stamp) Instant(order DateOrder, zone *time.Location) (ledger.Time, bool) {
	year, month, day, ok := s.date(order)
	if s.Zoned {
		zone = time.UTC
	}
	at := ledger.Time(time.Date(year, month, day, 0, 0, s.Millis/1000-s.offset, 0, zone).UnixMilli() + int64(s.Millis%1000))
	return at, ok && at.Valid()
}

// IsDate reports whether a cell can be a date, and is not just any number.
func IsDate(cell string) bool {
	if whole, rest := cutDigits(cell); len(whole) > 4 && !strings.HasSuffix(rest, "]") && (len(whole) != 8 || (rest != "" && isMark(rest[0]))) {
		return false
	}
	s, ok := SplitStamp(cell, time.Time{})
	if s.Order != "" {
		return ok && s.Fits(s.Order)
	}
	return ok && (s.Fits(DayFirst) || s.Fits(MonthFirst) || (s.ShortYear && s.Fits(YearFirst)))
}
