// Package table reads delimited text, .xlsx workbooks and JSON as rows of cells. It knows nothing of money.
package table

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"
)

// Limits on what a file may hold.
const (
	// MaxLineBytes bounds one row, or one line of standard input.
	MaxLineBytes = 1 << 20
	MaxColumns   = 1000
)

// A Row is one line of a table. Its slices are valid until the next row is read.
type Row struct {
	Line   int
	Breaks int      // the line ends inside its cells
	Cells  []string // a cell of delimited text may have bytes that are not UTF-8
	Kinds  []Kind   // nil where the file has only text
}

// A Kind says how a file stores a cell.
type Kind uint8

// The kinds of cell.
const (
	Text   Kind = iota
	Exact       // a JSON number
	Float       // a workbook's number
	Date        // a workbook's number that is shown as a date
	Nested      // a JSON object, array or boolean
)

// Cell is the text in a column; empty if there is no such column.
func (r *Row) Cell(column int) string {
	if column < 0 || column >= len(r.Cells) {
		return ""
	}
	return r.Cells[column]
}

// Kind says how the cell in a column is stored.
func (r *Row) Kind(column int) Kind {
	if column < 0 || column >= len(r.Kinds) {
		return Text
	}
	return r.Kinds[column]
}

// Filled counts the cells that are not empty.
func (r *Row) Filled() (n int) {
	for _, cell := range r.Cells {
		if cell != "" {
			n++
		}
	}
	return n
}

// A Table is a file's rows, which can be read any number of times.
type Table struct {
	Rows      func(visit func(*Row) error) error // as they are stored; see Scan
	Sheet     string                             // in a workbook
	DayZero   time.Time                          // from which a workbook's day numbers count, if not the usual one
	Separator string                             // in delimited text
	JSON      bool
	Bank      string // the name of the bank format that the rows come from, if any
}

// Scan calls visit with each row that is not empty, without the space around its cells. It stops at the first error.
func (t *Table) Scan(visit func(*Row) error) error {
	isPlain := func(c byte) bool { return c > '"' && c < 0x80 }
	return t.Rows(func(r *Row) error {
		for i, cell := range r.Cells {
			if cell != "" && (!isPlain(cell[0]) || !isPlain(cell[len(cell)-1])) {
				r.Cells[i] = trim(cell)
			}
		}
		if r.Cell(0) == "" && r.Filled() == 0 && !t.JSON {
			return nil
		}
		return visit(r)
	})
}

func trim(cell string) string {
	cell = strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || r == 0 || r == '\ufeff' || r == '\u200b' })
	if len(cell) > 2 && strings.HasPrefix(cell, `="`) && strings.HasSuffix(cell, `"`) {
		return cell[2 : len(cell)-1] // how exports keep Excel from changing a cell
	}
	return cell
}

// jsonStart tells JSON, also under a comment or a code fence, from a title in brackets.
var jsonStart = regexp.MustCompile("^((//|```).*\\s*)?(\\{\\s*[\"'}]|\\[\\s*[{\\]])")

// Open returns the tables that a file may hold: a workbook's sheets, or its text under each separator.
// A sheet or a separator that is given is the only one tried.
func Open(file File, sheet, separator string) ([]*Table, error) {
	start, err := file.Start()
	switch {
	case err != nil:
		return nil, err
	case bytes.HasPrefix(start, []byte("PK\x03\x04")):
		return openWorkbook(file.Bytes, sheet)
	case bytes.Count(start, []byte{0}) > len(start)/4:
		return nil, errors.New("this is not UTF-8 text: name its encoding, as in --encoding utf-16le")
	case jsonStart.Match(start):
		t, err := openJSON(file)
		return []*Table{t}, err
	}
	var tables []*Table
	for _, s := range Separators {
		if separator == "" || separator == s {
			rows := func(visit func(*Row) error) error { return scanDelimited(file.undecoded().open(), s[0], visit) }
			tables = append(tables, &Table{Rows: rows, Separator: s})
		}
	}
	return tables, nil
}

// LineError is a reason to refuse a file, with the place in it.
func LineError(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", line, fmt.Errorf(format, args...))
}
