package statement

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"
)

// Limits on what a file may hold.
const (
	// MaxLineBytes bounds one row, or one line of standard input.
	MaxLineBytes = 1 << 20
	maxColumns   = 1000
)

// A row is one line of a table. Its slices are valid until the next row is read.
type row struct {
	line  int
	cells []string
	kinds []cellKind // nil where the format has only text
}

// A cellKind says how a format stores a cell.
type cellKind uint8

const (
	textCell   cellKind = iota
	exactCell           // a JSON number
	floatCell           // a workbook's number
	dateCell            // a workbook's number that is shown as a date
	nestedCell          // a JSON object, array or boolean
)

// cell is the text in a column without the space around it; empty if there is no such column.
func (r *row) cell(column int) string {
	if column < 0 || column >= len(r.cells) {
		return ""
	}
	text := r.cells[column]
	if text == "" || (isPlain(text[0]) && isPlain(text[len(text)-1])) {
		return text
	}
	text = strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == 0 || r == '\ufeff' || r == '\u200b' })
	if len(text) > 2 && strings.HasPrefix(text, `="`) && strings.HasSuffix(text, `"`) {
		return text[2 : len(text)-1] // how exports keep Excel from changing a cell
	}
	return text
}

func isPlain(c byte) bool { return c > '"' && c < 0x80 }

func (r *row) kind(column int) cellKind {
	if column < 0 || column >= len(r.kinds) {
		return textCell
	}
	return r.kinds[column]
}

// filled counts the cells that are not empty.
func (r *row) filled() (n int) {
	for i := range r.cells {
		if r.cell(i) != "" {
			n++
		}
	}
	return n
}

// A table is a file's rows, which can be read any number of times.
type table struct {
	// scan calls visit with each row in turn, and stops at the first error.
	scan      func(visit func(*row) error) error
	sheet     string    // in a workbook
	dayZero   time.Time // from which day numbers count
	separator rune      // in a text file
	json      bool
}

var (
	dayZero1900 = time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC)
	dayZero1904 = time.Date(1904, time.January, 1, 0, 0, 0, 0, time.UTC)

	// errEnough ends a scan early.
	errEnough = errors.New("enough rows were read")
)

// openTables returns the tables that a file may hold: a workbook's sheets, or its text under each separator.
func openTables(file *io.SectionReader, options *Options) ([]*table, error) {
	const sniffed = 4096
	magic := make([]byte, len("PK\x03\x04"))
	if _, err := file.ReadAt(magic, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch string(magic) {
	case "PK\x03\x04":
		return openWorkbook(file, options.Sheet)
	case "\xd0\xcf\x11\xe0":
		return nil, errors.New("this is an old .xls workbook, or one with a password: save it as .xlsx or CSV, without a password")
	case "%PDF":
		return nil, errors.New("this is a PDF: export the statement as CSV or .xlsx")
	}
	text := textFile{file, options}
	start, err := io.ReadAll(io.LimitReader(text.open(), sniffed))
	if err != nil {
		return nil, err
	}
	switch start = bytes.TrimSpace(start); {
	case bytes.Count(start, []byte{0}) > len(start)/4:
		return nil, errors.New("this is not UTF-8 text: name its encoding, as in --encoding utf-16le")
	case bytes.HasPrefix(start, []byte("<")):
		return nil, errors.New("this is XML or HTML: save it as CSV or .xlsx")
	case jsonStart.Match(start):
		t, err := openJSON(text)
		return []*table{t}, err
	}
	return delimitedTables(text), nil
}

// lineError is a reason to refuse a file, with the place in it.
func lineError(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", line, fmt.Errorf(format, args...))
}
