package main

import (
	"fmt"
	"reflect"
	"strings"
	"time"
	_ "time/tzdata" // the image has no zone files

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"bankbalance/internal/statement"
)

// doubtFlags settle what a file leaves open.
type doubtFlags struct {
	DateOrder   dateOrder         `placeholder:"dmy|mdy|ymd" help:"The order in a date such as 03/04/2024."`
	DecimalMark decimalMark       `placeholder:".|," help:"The decimal mark in an amount such as 1,234."`
	TimeZone    timeZone          `placeholder:"ZONE" help:"The zone of times that state none, such as Asia/Seoul or +09:00 (default: UTC)."`
	Encoding    textEncoding      `placeholder:"NAME" help:"The encoding of text without a byte-order mark, such as windows-1252 or euc-kr (default: UTF-8)."`
	Columns     statement.Columns `placeholder:"ROLE=COLUMN,..." help:"Columns by header or number, such as date=1,amount=Total; ROLE= uses none. Roles: date, time, amount, debit, credit, sign, balance, fee, currency, status, account, id."`
	Sheet       string            `placeholder:"NAME" help:"The sheet of a workbook."`
}

func (f *doubtFlags) given() bool { return !reflect.ValueOf(*f).IsZero() }

func (f *doubtFlags) options() statement.Options {
	return statement.Options{
		DateOrder: statement.DateOrder(f.DateOrder), DecimalMark: byte(f.DecimalMark),
		Zone: f.TimeZone.zone, Encoding: f.Encoding.encoding, Columns: f.Columns, Sheet: f.Sheet,
	}
}

type dateOrder statement.DateOrder

func (o *dateOrder) UnmarshalText(text []byte) error {
	switch order := statement.DateOrder(strings.ToLower(string(text))); order {
	case statement.DayFirst, statement.MonthFirst, statement.YearFirst:
		*o = dateOrder(order)
		return nil
	}
	return fmt.Errorf("%q is not dmy, mdy or ymd", text)
}

type decimalMark byte

func (m *decimalMark) UnmarshalText(text []byte) error {
	switch strings.ToLower(string(text)) {
	case ".", "point", "dot", "period":
		*m = '.'
	case ",", "comma":
		*m = ','
	default:
		return fmt.Errorf("%q is neither a point nor a comma", text)
	}
	return nil
}

type timeZone struct{ zone *time.Location }

func (z *timeZone) UnmarshalText(text []byte) (err error) {
	if at, err := time.Parse("-07:00", string(text)); err == nil {
		_, offset := at.Zone()
		z.zone = time.FixedZone(string(text), offset)
		return nil
	}
	if z.zone, err = time.LoadLocation(string(text)); err != nil {
		return fmt.Errorf("%q is not a zone such as Europe/Berlin or +01:00", text)
	}
	return nil
}

type textEncoding struct{ encoding encoding.Encoding }

func (e *textEncoding) UnmarshalText(text []byte) (err error) {
	// The web's list of names lacks some spellings that Python and iconv have taught people.
	name := strings.NewReplacer("cp949", "euc-kr", "cp932", "shift_jis", "latin-", "latin", "-16-", "-16", "-sig", "").
		Replace(strings.ToLower(string(text)))
	if e.encoding, err = htmlindex.Get(name); err != nil {
		return fmt.Errorf("%q is not an encoding such as utf-8, utf-16le, windows-1252 or euc-kr", text)
	}
	return nil
}
