package table

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"encoding/json/jsontext"
)

// openJSON reads objects, one after another or in arrays, as rows. The first row holds the names of the fields
// that any scan has met so far: at first, those of the objects at the top.
func openJSON(text File) (*Table, error) {
	header := Row{Line: 1}
	columns := map[string]int{}
	column := func(name []byte) int {
		i, known := columns[string(name)]
		if !known {
			if i = slices.IndexFunc(header.Cells, func(cell string) bool { return strings.EqualFold(cell, string(name)) }); i < 0 {
				i, header.Cells = len(header.Cells), append(header.Cells, string(name))
			}
			columns[string(name)] = i
		}
		return i
	}
	scan := func(visit func(*Row) error) error {
		if err := visit(&header); err != nil {
			return err
		}
		return newJSONReader(text.open(), column).scan(visit)
	}
	rows, errEnough := 0, errors.New("enough rows were read")
	err := scan(func(*Row) error {
		rows++
		if rows > 1000 {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	if err == nil && header.Filled() == 0 {
		err = errors.New("the file holds no transactions")
	}
	return &Table{Rows: scan, JSON: true}, err
}

type jsonReader struct {
	decoder *jsontext.Decoder
	text    *textReader
	lines   lineCounter
	column  func(name []byte) int
	row     Row
	given   []bool
	scratch []byte
}

func newJSONReader(text *textReader, column func([]byte) int) *jsonReader {
	j := &jsonReader{text: text, column: column}
	j.decoder = jsontext.NewDecoder(io.TeeReader(text, &j.lines), jsontext.AllowDuplicateNames(true))
	return j
}

func (j *jsonReader) scan(visit func(*Row) error) error {
	for {
		token, err := j.decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return nil
		}
		j.row.Line, j.text.inRow = j.lines.at(j.decoder.InputOffset()), 0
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
			return LineError(j.row.Line, "%.60q is not a JSON object", token.String())
		}
	}
}

func (j *jsonReader) readObject() error {
	j.row.Cells, j.row.Kinds, j.given = j.row.Cells[:0], j.row.Kinds[:0], j.given[:0]
	for j.decoder.PeekKind() != '}' {
		name, err := j.decoder.ReadValue()
		if err != nil {
			return j.invalid(err)
		}
		i := j.column(j.unquote(name))
		if i >= MaxColumns {
			return LineError(j.row.Line, "the file has more than %d different fields", MaxColumns)
		}
		for len(j.given) <= i {
			j.row.Cells, j.row.Kinds, j.given = append(j.row.Cells, ""), append(j.row.Kinds, Text), append(j.given, false)
		}
		if j.given[i] {
			return LineError(j.row.Line, "the field %.60q is given twice", j.scratch)
		}
		value, err := j.decoder.ReadValue()
		if err != nil {
			return j.invalid(err)
		}
		j.given[i] = true
		j.row.Cells[i], j.row.Kinds[i] = j.cell(value)
	}
	_, err := j.decoder.ReadToken()
	return err
}

func (j *jsonReader) cell(value jsontext.Value) (string, Kind) {
	switch value.Kind() {
	case '"':
		return string(j.unquote(value)), Text
	case '0':
		return string(value), Exact
	case 'n':
		return "", Text
	default:
		return string(value), Nested
	}
}

func (j *jsonReader) unquote(value jsontext.Value) []byte {
	j.scratch, _ = jsontext.AppendUnquote(j.scratch[:0], value) // the decoder has checked it
	return j.scratch
}

func (j *jsonReader) invalid(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return LineError(j.lines.at(syntax.ByteOffset), "this is not valid JSON: %w", syntax.Err)
	}
	return LineError(j.row.Line, "%w", err)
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
