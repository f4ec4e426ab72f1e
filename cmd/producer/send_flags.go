package main

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"bankbalance/internal/statement"
	"bankbalance/internal/statement/format"
	"bankbalance/internal/statement/notation"
	"bankbalance/internal/statement/table"
)

// formatFlags settle what a file leaves open.
type formatFlags struct {
	Format      string             `placeholder:"FILE" help:"Read the files as this saved format says. The flags below override its parts."`
	SaveFormat  string             `placeholder:"FILE" help:"Write how the file was read, as JSON, for --format."`
	DateOrder   notation.DateOrder `placeholder:"dmy|mdy|ymd" help:"The order in a date such as 03/04/2024."`
	DecimalMark format.Mark        `placeholder:".|," help:"The decimal mark in an amount such as 1,234."`
	TimeZone    format.Zone        `placeholder:"ZONE" help:"The zone of times that state none, such as Asia/Seoul or +09:00 (default: UTC)."`
	Encoding    format.Encoding    `placeholder:"NAME" help:"The encoding of text without a byte-order mark, such as windows-1252 or euc-kr (default: UTF-8)."`
	Columns     columnsFlag        `placeholder:"ROLE=COLUMN,..." help:"Columns by header or number, such as date=1,amount=Total; ROLE= uses none. Roles: date, time, zone, amount, debit, credit, sign, balance, fee, currency, status, account, id."`
	Sheet       string             `placeholder:"NAME" help:"The sheet of a workbook."`
	MoneyOut    format.Sign        `placeholder:"negative|positive|words" help:"Which amounts, or which debits, are money out. Many cards need positive."`
	MoneyIn     format.Sign        `placeholder:"negative|positive" help:"Which sign money in has in a column of credits."`
	Out         []string           `sep:"none" placeholder:"WORD" help:"A word of the sign column that means money out. Repeat it for each."`
	In          []string           `sep:"none" placeholder:"WORD" help:"A word of the sign column that means money in."`
	Booked      []string           `sep:"none" placeholder:"WORD" help:"A status of rows that count."`
	Unbooked    []string           `sep:"none" placeholder:"WORD" help:"A status of rows that do not count."`
	DayIDs      bool               `name:"day-ids" help:"Make ids without the time of day, to match an export that has only dates."`
	SkipLines   []int              `placeholder:"LINE" help:"Lines that are no transactions."`
	CountLines  []int              `placeholder:"LINE" help:"Lines that are transactions, though they look like totals, balances or pending rows."`
}

type columnsFlag struct{ format.Columns }

func (c *columnsFlag) UnmarshalText(text []byte) (err error) {
	c.Columns, err = format.ParseColumns(string(text))
	return err
}

func (f *formatFlags) given() bool { return !reflect.ValueOf(*f).IsZero() }

// stated is the saved format, if there is one, with the flags on top.
func (f *formatFlags) stated() (format.Format, error) {
	saved, err := readFormat(f.Format)
	if err != nil {
		return saved, fmt.Errorf("--format %s: %w", f.Format, err)
	}
	flags := format.Format{
		DateOrder: f.DateOrder, DecimalMark: f.DecimalMark, TimeZone: f.TimeZone, Encoding: f.Encoding, Columns: f.Columns.Columns,
		Sheet: f.Sheet, MoneyOut: f.MoneyOut, MoneyIn: f.MoneyIn, Out: f.Out, In: f.In, Booked: f.Booked, Unbooked: f.Unbooked,
		DayIDs: f.DayIDs, SkipLines: f.SkipLines, CountLines: f.CountLines,
	}
	if sign, named := flags.Columns[format.SignRole]; named && sign == "" && flags.MoneyOut == "" && flags.Columns[format.DebitRole] == "" {
		flags.MoneyOut = format.Negative // "sign=" takes the amounts as they are written
	}
	return saved.With(flags), nil
}

func readFormat(path string) (saved format.Format, err error) {
	if path == "" {
		return saved, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return saved, err
	}
	defer file.Close()
	text := transform.NewReader(io.LimitReader(file, table.MaxLineBytes), unicode.BOMOverride(transform.Nop))
	err = json.UnmarshalRead(text, &saved, json.RejectUnknownMembers(true))
	if err == nil && saved.Separator != "" && !slices.Contains(table.Separators, saved.Separator) {
		err = fmt.Errorf("the separator %.20q is not one of %q", saved.Separator, table.Separators)
	}
	return saved, err
}

// save writes the format that a file was read in.
func (f *formatFlags) save(file *statement.File) error {
	if f.SaveFormat == "" {
		return nil
	}
	if bank := file.Plan.Table.Bank; bank != "" {
		return fmt.Errorf("--save-format: %s is %s, which needs no format", file.Path, bank)
	}
	if old, err := os.Stat(f.SaveFormat); err == nil && old.Mode().IsRegular() && old.Size() > 0 {
		if _, err := readFormat(f.SaveFormat); err != nil {
			return fmt.Errorf("--save-format: %s holds something other than a format, and is not overwritten", f.SaveFormat)
		}
	}
	text, err := json.Marshal(file.Plan.Saved(), json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	return os.WriteFile(f.SaveFormat, append(text, '\n'), 0o666)
}
