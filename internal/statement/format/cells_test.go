package format

import (
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"
	"unicode"

	"bankbalance/internal/ledger"
	"bankbalance/internal/statement/notation"
	"bankbalance/internal/statement/table"
	"bankbalance/internal/statement/words"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// readRow applies a format to one row of a date and an amount.
func readRow(f Format, date, amount string) (entry Entry, ok bool) {
	rows := func(visit func(*table.Row) error) error { return visit(&table.Row{Cells: []string{date, amount}}) }
	plan := Plan{Format: f, Table: &table.Table{Rows: rows}, Account: "main"}
	for role := range plan.At {
		plan.At[role] = None
	}
	plan.At[DateRole], plan.At[AmountRole] = 0, 1
	_, err := plan.Apply(func(e *Entry) error {
		entry, ok = *e, true
		return nil
	})
	return entry, ok && err == nil
}

// readAmount reads a cell as it is read in a file with that decimal mark; "" stands for a refusal.
func readAmount(cell string, mark byte) string {
	if e, ok := readRow(Format{DecimalMark: Mark(mark)}, "2024-03-14", cell); ok {
		return e.Amount.String()
	}
	return ""
}

var amountCells = []struct{ cell, withPoint, withComma string }{
	{"12", "12", "12"}, {"-0", "0", "0"}, {"007", "7", "7"}, {".5", "0.5", ""}, {"-,5", "", "-0.5"},
	{"1,234", "1234", "1.234"}, {"1.234", "1.234", "1234"}, {"0,123", "", "0.123"}, {"1234,567", "", "1234.567"},
	{"1,234.50", "1234.5", ""}, {"1.234.567,8", "", "1234567.8"}, {"12,34,567.00", "1234567", ""},
	{"1\u202f234,50\u00a0€", "", "1234.5"}, {"CHF 1’234.50", "1234.5", ""}, {"Fr. 12.-", "12", ""}, {"12,--", "", "12"},
	{"($4.50)", "-4.5", ""}, {"$(4.50)", "-4.5", ""}, {"-$76", "-76", "-76"}, {"$-76", "-76", "-76"}, {"76-", "-76", "-76"},
	{"−5", "-5", "-5"}, {"+ 5", "5", "5"}, {"１２．５", "12.5", ""}, {"'-5", "-5", "-5"}, {"$5 USD", "5", "5"},
	{"5 DR", "-5", "-5"}, {"5Cr.", "5", "5"}, {"5,00 S", "", "-5"}, {"1.25E+03", "1250", ""}, {"1e-2", "0.01", "0.01"},
	{"99999999999999999999.000000000000000001", "99999999999999999999.000000000000000001", ""},
	{cell: "3O"}, {cell: "O3"}, {cell: "1,23,4"}, {cell: "1.2.3"}, {cell: "1,2345.6"}, {cell: "12 34"}, {cell: "1,234,56"},
	{cell: "--5"}, {cell: "(-5)"}, {cell: "(5"}, {cell: "-5 DR"}, {cell: "5%"}, {cell: "5k"}, {cell: "5²"}, {cell: "1½"},
	{cell: "about 5"}, {cell: "NaN"}, {cell: "#DIV/0!"}, {cell: "$5 EUR"}, {cell: "5-6"}, {cell: "1e"}, {cell: "1e99"}, {cell: "2024-03-14"},
}

func TestAmounts(t *testing.T) {
	for _, c := range amountCells {
		if point, comma := readAmount(c.cell, '.'), readAmount(c.cell, ','); point != c.withPoint || comma != c.withComma {
			t.Errorf("%q is %q with a point and %q with a comma; want %q and %q", c.cell, point, comma, c.withPoint, c.withComma)
		}
	}
}

// FuzzAmount holds that an accepted cell keeps its digits and its decimal place.
func FuzzAmount(f *testing.F) {
	for _, c := range amountCells {
		f.Add(c.cell)
	}
	f.Fuzz(func(t *testing.T, cell string) {
		for _, mark := range []byte(".,") {
			got := readAmount(cell, mark)
			if got == "" || !words.IsASCII(cell) || strings.ContainsFunc(cell, unicode.IsLetter) {
				continue
			}
			want, ok := new(big.Rat).SetString("0" + strings.Map(func(r rune) rune {
				switch {
				case r == rune(mark):
					return '.'
				case unicode.IsDigit(r):
					return r
				}
				return -1
			}, strings.TrimRight(cell, "$.,-+() \t\r\n\v\f\x00\"")) + "e0")
			value, _ := new(big.Rat).SetString(got)
			if value.Sign() < 0 && !strings.ContainsAny(cell, "-(") {
				t.Errorf("%q became negative", cell)
			}
			if !ok || want.Cmp(value.Abs(value)) != 0 {
				t.Errorf("%q with the mark %c is read as %s", cell, mark, got)
			}
		}
	})
}

// FuzzSpelledAmount holds that the usual spellings of any amount give it back.
func FuzzSpelledAmount(f *testing.F) {
	for style := range uint8(80) {
		f.Add(uint32(style)*987_654, style, style)
	}
	f.Fuzz(func(t *testing.T, whole uint32, cents, style uint8) {
		marks := []string{".", ".,", ",.", ",\u00a0", ".'"}[style%5]
		digits := fmt.Sprint(whole)
		for i := len(digits) - 3; i > 0; i -= 3 {
			digits = digits[:i] + marks[1:] + digits[i:]
		}
		form := []string{"-%s", "(%s)", "%s-", "-$%s", "EUR -%s", "−%s €", "%s DR", "(£%s)"}[style/5%8]
		cell := fmt.Sprintf(form, fmt.Sprintf("%s%c%02d", digits, marks[0], cents%100))
		want, err := ledger.ParseAmount(fmt.Appendf(nil, "-%d.%02d", whole, cents%100))
		must(t, err)
		if got := readAmount(cell, marks[0]); got != want.String() {
			t.Errorf("%q is read as %q", cell, got)
		}
	})
}

// readDate reads a cell as it is read in a file with that order; "" stands for a refusal.
func readDate(cell string, order notation.DateOrder) string {
	if e, ok := readRow(Format{DateOrder: order}, cell, "1"); ok {
		return e.Time.String()
	}
	return ""
}

var dateCells = map[string][]string{
	"2024-03-04T00:00:00Z": {
		"2024-03-04", "2024/3/4", "2024. 3. 4.", "20240304", "20240304.0", "04032024", "4/3/24", "04.03.2024", "4-Mar-24", "04MAR2024", "March 4th, 2024",
		"Mon, 4 Mar 2024", "4. März 2024", "4 mars 2024", "4 de marzo de 2024", "4 mrt 2024", "2024년 3월 4일 (월)", "2024-Mar-04",
		"45355", "1709510400", "1709510400000", "４/３/２０２４", "3/3/2024 24:00", "4/3/2024 12:00 AM", "04/03/2024 as of 01/03/2024",
	},
	"2024-03-04T13:05:00Z": {
		"2024-03-04 13:05", "4/3/2024 1:05 PM", "4/3/2024, 1:05:00 p.m.", "04.03.2024 13:05 Uhr", "2024-03-04 오후 1:05", "20240304130500",
		"20240304T130500Z", "2024/03/04 22:05 +09:00", "2024-03-04 14:05:00 CET", "4 Mar 2024 08:05:00 GMT-5", "45355.5451388889",
		"20240304080500[-5:EST]", "20240304183500.000[+5.30:IST]", "20240304183500[5.5]",
	},
	"2024-03-04T13:05:00.120Z": {"2024/03/04 13:05:00.1209", "1709557500.12"},
	"": {
		"2024-02-30", "31/04/2024", "13/13/2024", "0/1/2024", "1969-12-31", "4/3", "March 2024", "4/3/202", "4/3/2024/1", "2024",
		"4/3/2024 25:00", "4/3/2024 13:05 PM", "4/3/2024 1:60", "4/3/2024 13:05 IST", "4 Foo 2024", "Pending", "123456",
	},
}

func TestDates(t *testing.T) {
	for want, cells := range dateCells {
		for _, cell := range cells {
			if got := readDate(cell, notation.DayFirst); got != want {
				t.Errorf("%q is read as %q, want %q", cell, got, want)
			}
		}
	}
}

// FuzzDate holds that an accepted cell is a time that the balancer takes, and the one that package time reads, if it reads one.
func FuzzDate(f *testing.F) {
	for _, cells := range dateCells {
		for _, cell := range cells {
			f.Add(cell)
		}
	}
	f.Fuzz(func(t *testing.T, cell string) {
		got := readDate(cell, notation.DayFirst)
		if got == "" {
			return
		}
		_, err := ledger.ParseTime([]byte(got))
		must(t, err)
		for _, form := range []string{time.RFC3339, time.DateTime, "2/1/2006", "2.1.2006 15:04", "2 Jan 2006", "2006/1/2 15:04:05 -0700"} {
			if want, err := time.Parse(form, cell); err == nil && ledger.Time(want.UnixMilli()).String() != got {
				t.Errorf("%q is read as %s, want %s", cell, got, want)
			}
		}
	})
}

// FuzzSpelledDate holds that the usual spellings of any time give it back.
func FuzzSpelledDate(f *testing.F) {
	f.Add(uint32(0), int8(0))
	f.Add(uint32(1_709_208_000), int8(22))
	f.Add(uint32(1_735_689_599), int8(-20))
	f.Fuzz(func(t *testing.T, seconds uint32, quarterHours int8) {
		at := time.Unix(int64(seconds), 0).UTC()
		local, want := at.In(time.FixedZone("", int(quarterHours)%57*15*60)), at.Format(time.RFC3339)
		for cell, order := range map[string]notation.DateOrder{
			at.Format("02/01/2006 15:04:05"): notation.DayFirst, at.Format("1/2/2006 3:04:05 PM"): notation.MonthFirst,
			at.Format("2006.01.02 15:04:05"): "", at.Format("January 2, 2006 15:04:05"): "", at.Format("20060102 150405"): "",
			local.Format(time.RFC3339): "", local.Format(time.RFC1123Z): "",
		} {
			if got := readDate(cell, order); got != want && at.Year() < 2100 {
				t.Errorf("%q is read as %q, want %s", cell, got, want)
			}
		}
	})
}
