package statement

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const readBytes = 64 << 10

// A textFile is a file of characters in some encoding.
type textFile struct {
	bytes   *io.SectionReader
	options *Options
}

// open reads the file from its start, as UTF-8. Bytes that the encoding lacks become U+FFFD.
func (f textFile) open() *textReader {
	encoding := f.options.Encoding
	if encoding == nil {
		encoding = unicode.UTF8
	}
	raw := bufio.NewReaderSize(io.NewSectionReader(f.bytes, 0, f.bytes.Size()), readBytes)
	return &textReader{source: transform.NewReader(raw, unicode.BOMOverride(encoding.NewDecoder())), limit: MaxLineBytes}
}

// A textReader turns every kind of line end into "\n", and bounds what one row may take.
type textReader struct {
	source  io.Reader
	limit   int
	afterCR bool
	inRow   int // bytes read since the caller last set it to 0
}

func (t *textReader) Read(b []byte) (int, error) {
	if t.inRow > t.limit+readBytes {
		return 0, fmt.Errorf("the row is longer than %d MB, or a quotation mark is left open", t.limit>>20)
	}
	n, err := t.source.Read(b)
	t.inRow += n
	if !t.afterCR && bytes.IndexByte(b[:n], '\r') < 0 {
		return n, err
	}
	kept := 0
	for _, c := range b[:n] {
		secondHalf := t.afterCR && c == '\n'
		if t.afterCR = c == '\r'; t.afterCR {
			c = '\n'
		}
		if !secondHalf {
			b[kept] = c
			kept++
		}
	}
	return kept, err
}

const separators = ",;\t|"

func delimitedTables(text textFile) (tables []*table) {
	for _, separator := range separators {
		tables = append(tables, &table{
			scan:      func(visit func(*row) error) error { return scanDelimited(text.open(), separator, visit) },
			dayZero:   dayZero1900,
			separator: separator,
		})
	}
	return tables
}

func scanDelimited(text *textReader, separator rune, visit func(*row) error) error {
	reader := csv.NewReader(text)
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = separator, -1, true
	reader.LazyQuotes = true // banks leave quotes in descriptions; checkQuotes sees where one swallows rows
	reader.TrimLeadingSpace = separator != '\t'
	var r row
	for {
		var err error
		switch r.cells, err = reader.Read(); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return lineError(r.line+1, "%w", err)
		}
		text.inRow = 0
		if r.line, _ = reader.FieldPos(0); len(r.cells) > maxColumns {
			return lineError(r.line, "the row has more than %d cells", maxColumns)
		}
		if err := visit(&r); err != nil {
			return err
		}
	}
}
