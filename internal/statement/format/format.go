// Package format says, as plain data, how a table holds transactions, and reads a table strictly by that.
// It knows no words but those that a Format lists.
package format

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"bankbalance/internal/statement/notation"
)

// A Format says how one bank's files are read. What is left empty is for detection to find.
type Format struct {
	Encoding    Encoding           `json:"encoding,omitzero"`
	Sheet       string             `json:"sheet,omitzero"`
	Separator   string             `json:"separator,omitzero"`
	Columns     Columns            `json:"columns,omitempty"`
	DateOrder   notation.DateOrder `json:"date_order,omitzero"`
	TimeZone    Zone               `json:"time_zone,omitzero"`
	DayIDs      bool               `json:"day_ids,omitzero"` // ids are made from the day, without the time of day
	DecimalMark Mark               `json:"decimal_mark,omitzero"`
	Currency    string             `json:"currency,omitzero"`
	MoneyOut    Sign               `json:"money_out,omitzero"` // in the column of amounts or of debits
	MoneyIn     Sign               `json:"money_in,omitzero"`  // in the column of credits
	Balance     Balance            `json:"balance,omitzero"`
	In          []string           `json:"in,omitempty"` // In and Out are words of the sign column
	Out         []string           `json:"out,omitempty"`
	Booked      []string           `json:"booked,omitempty"` // Booked and Unbooked are words of the status column
	Unbooked    []string           `json:"unbooked,omitempty"`
	SkipRows    []string           `json:"skip_rows,omitempty"` // parts of rows, whose cells are joined by commas

	// Line numbers hold for one file only, so they are not saved.
	SkipLines  []int `json:"-"`
	CountLines []int `json:"-"`
}

// With returns f with all that over states put in its place.
func (f Format) With(over Format) Format {
	columns := Columns{}
	maps.Copy(columns, f.Columns)
	if over.Columns.HasMoney() {
		maps.DeleteFunc(columns, func(r Role, _ string) bool { return r.IsMoney() })
	}
	maps.Copy(columns, over.Columns)
	// A word that over lists leaves the opposite list.
	list := func(own, added, moved []string) []string {
		own = slices.DeleteFunc(slices.Clone(own), func(word string) bool { return slices.Contains(moved, word) })
		return append(own, added...)
	}
	return Format{
		Encoding: cmp.Or(over.Encoding, f.Encoding), Sheet: cmp.Or(over.Sheet, f.Sheet), Separator: cmp.Or(over.Separator, f.Separator),
		Columns: columns, DateOrder: cmp.Or(over.DateOrder, f.DateOrder), TimeZone: cmp.Or(over.TimeZone, f.TimeZone),
		DayIDs: f.DayIDs || over.DayIDs, DecimalMark: cmp.Or(over.DecimalMark, f.DecimalMark), Currency: cmp.Or(over.Currency, f.Currency),
		MoneyOut: cmp.Or(over.MoneyOut, f.MoneyOut), MoneyIn: cmp.Or(over.MoneyIn, f.MoneyIn), Balance: cmp.Or(over.Balance, f.Balance),
		In: list(f.In, over.In, over.Out), Out: list(f.Out, over.Out, over.In),
		Booked: list(f.Booked, over.Booked, over.Unbooked), Unbooked: list(f.Unbooked, over.Unbooked, over.Booked),
		SkipRows:  slices.Concat(f.SkipRows, over.SkipRows),
		SkipLines: slices.Concat(f.SkipLines, over.SkipLines), CountLines: slices.Concat(f.CountLines, over.CountLines),
	}
}

// Flags spells the parts that can settle a Doubt as the flags of `producer send`, quoted for a shell.
func (f Format) Flags() string {
	var flags []string
	add := func(name string, values ...string) {
		for _, value := range values {
			if strings.Trim(strings.ToLower(value), "abcdefghijklmnopqrstuvwxyz0123456789.,=_") != "" {
				flags = append(flags, fmt.Sprintf("--%s='%s'", name, strings.ReplaceAll(value, "'", `'\''`)))
			} else if value != "" {
				flags = append(flags, "--"+name+" "+value)
			}
		}
	}
	lines := func(list []int) string { return strings.ReplaceAll(strings.Trim(fmt.Sprint(list), "[]"), " ", ",") }
	add("columns", f.Columns.String())
	add("date-order", string(f.DateOrder))
	add("decimal-mark", string(f.DecimalMark))
	add("money-out", string(f.MoneyOut))
	add("money-in", string(f.MoneyIn))
	add("out", f.Out...)
	add("in", f.In...)
	add("booked", f.Booked...)
	add("unbooked", f.Unbooked...)
	add("skip-lines", lines(f.SkipLines))
	add("count-lines", lines(f.CountLines))
	if f.DayIDs {
		flags = append(flags, "--day-ids")
	}
	return strings.Join(flags, " ")
}

// A Doubt is something that a file leaves open. Each of its answers, added to the format, is one way to read the file.
type Doubt struct {
	Reason  error
	Answers []Answer
}

// An Answer settles a doubt.
type Answer struct {
	If string // goes on from "if", as in "the day comes first"
	Format
}

func (d *Doubt) Error() string { return d.Reason.Error() }
