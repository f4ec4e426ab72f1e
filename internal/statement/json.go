package statement

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"encoding/json/jsontext"
)

// jsonStart tells JSON, also under a comment or a code fence, from a title in brackets.
var jsonStart = regexp.MustCompile("^((//|```).*\\s*)?(\\{\\s*[\"'}]|\\[\\s*[{\\]])")

var (
	errNested  = errors.New("is neither a string nor a number")
	errNoField = errors.New("found no field of amounts; name it with --columns amount=FIELD or, " +
		"if the transactions are inside another object, save their array alone")
)

// openJSON reads objects, one after another or in arrays, as rows. The first row holds every field's name.
func openJSON(text textFile) (*table, error) {
	header := row{line: 1}
	columns := map[string]int{}
	column := func(name []byte) int {
		i, known := columns[string(name)]
		if !known {
			if i = slices.IndexFunc(header.cells, func(cell string) bool { return strings.EqualFold(cell, string(name)) }); i < 0 {
				i, header.cells = len(header.cells), append(header.cells, string(name))
			}
			columns[string(name)] = i
		}
		return i
	}
	scan := func(visit func(*row) error) error {
		if err := visit(&header); err != nil {
			return err
		}
		return newJSONReader(text.open(), column).scan(visit)
	}
	err := scan(func(*row) error { return nil })
	if err == nil && header.filled() == 0 {
		err = errors.New("the file holds no transactions")
	}
	return &table{scan: scan, dayZero: dayZero1900, json: true}, err
}

type jsonReader struct {
	decoder *jsontext.Decoder
	text    *textReader
	lines   lineCounter
	column  func(name []byte) int
	row     row
	given   []bool
	scratch []byte
}

func newJSONReader(text *textReader, column func([]byte) int) *jsonReader {
	j := &jsonReader{text: text, column: column}
	j.decoder = jsontext.NewDecoder(io.TeeReader(text, &j.lines), jsontext.AllowDuplicateNames(true))
	return j
}

func (j *jsonReader) scan(visit func(*row) error) error {
	for {
		token, err := j.decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return nil
		}
		j.row.line, j.text.inRow = j.lines.at(j.decoder.InputOffset()), 0
		switch kind := token.Kind(); {
		case err != nil:
			return j.invalid(err)
		case kind == '{':
			if err := j.readObject(); err != nil {
				return err
			}
			if err := visit(&j.row); err != nil {
				return err
			}
		case kind != '[' && kind != ']':
			return lineError(j.row.line, "%.60q is not a JSON object", token.String())
		}
	}
}

func (j *jsonReader) readObject() error {
	j.row.cells, j.row.kinds, j.given = j.row.cells[:0], j.row.kinds[:0], j.given[:0]
	for j.decoder.PeekKind() != '}' {
		name, err := j.decoder.ReadValue()
		if err != nil {
			return j.invalid(err)
		}
		i := j.column(j.unquote(name))
		if i >= maxColumns {
			return lineError(j.row.line, "the file has more than %d different fields", maxColumns)
		}
		for len(j.given) <= i {
			j.row.cells, j.row.kinds, j.given = append(j.row.cells, ""), append(j.row.kinds, textCell), append(j.given, false)
		}
		if j.given[i] {
			return lineError(j.row.line, "the field %.60q is given twice", j.scratch)
		}
		value, err := j.decoder.ReadValue()
		if err != nil {
			return j.invalid(err)
		}
		j.given[i] = true
		j.row.cells[i], j.row.kinds[i] = j.cell(value)
	}
	_, err := j.decoder.ReadToken()
	return err
}

func (j *jsonReader) cell(value jsontext.Value) (string, cellKind) {
	switch value.Kind() {
	case '"':
		return string(j.unquote(value)), textCell
	case '0':
		return string(value), exactCell
	case 'n':
		return "", textCell
	default:
		return string(value), nestedCell
	}
}

func (j *jsonReader) unquote(value jsontext.Value) []byte {
	j.scratch, _ = jsontext.AppendUnquote(j.scratch[:0], value) // the decoder has checked it
	return j.scratch
}

func (j *jsonReader) invalid(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return lineError(j.lines.at(syntax.ByteOffset), "this is not valid JSON: %w", syntax.Err)
	}
	return lineError(j.row.line, "%w", err)
}

// A lineCounter finds the lines of offsets, asked for in rising order, in what is written to it.
type lineCounter struct {
	bytes.Buffer
	offset int64
	passed int
}

func (c *lineCounter) at(offset int64) int {
	if offset > c.offset {
		c.passed += bytes.Count(c.Next(int(offset-c.offset)), []byte{'\n'})
		c.offset = offset
	}
	return c.passed + 1
}
