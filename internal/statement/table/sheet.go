package table

import (
	"math"
	"strconv"
	"strings"
)

// A sheet holds the filled cells of a worksheet, row after row.
type sheet []sheetCell

type sheetCell struct {
	text   string
	line   int32
	column int16
	kind   Kind
}

type xmlRow struct {
	Line  int32     `xml:"r,attr"`
	Cells []xmlCell `xml:"c"`
}

type xmlCell struct {
	Place   string    `xml:"r,attr"`
	Type    string    `xml:"t,attr"`
	Style   int       `xml:"s,attr"`
	Value   *string   `xml:"v"`
	Formula *string   `xml:"f"`
	Inline  *richText `xml:"is"`
}

func (w *workbook) readSheet(part string) (cells sheet, err error) {
	var r xmlRow
	var line int32
	err = eachElement(w, part, &r, func() error {
		line = max(line+1, r.Line)
		column := -1
		for _, c := range r.Cells {
			column = max(column+1, columnIndex(c.Place))
			text, kind, ok := w.content(&c)
			switch {
			case !ok:
				return LineError(int(line), "cell %.20q refers to a text that is missing", c.Place)
			case text == "":
			case column >= MaxColumns:
				return LineError(int(line), "the row has more than %d cells", MaxColumns)
			default:
				cells = append(cells, sheetCell{text, line, int16(column), kind})
			}
		}
		return nil
	}, "row")
	return cells, err
}

func (w *workbook) content(c *xmlCell) (text string, kind Kind, ok bool) {
	if c.Value != nil {
		text = *c.Value
	}
	switch {
	case c.Inline != nil:
		return c.Inline.String(), Text, true
	case text == "" && c.Formula != nil && (c.Value == nil || c.Type != "str"):
		return "=" + *c.Formula, Text, true // never calculated, and not to be taken for empty
	case text == "":
		return "", Text, true
	case c.Type == "s":
		i, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || i < 0 || i >= len(w.strings) {
			return "", Text, false
		}
		return w.strings[i], Text, true
	case c.Type == "b":
		return strconv.FormatBool(text == "1"), Text, true
	case c.Type != "" && c.Type != "n":
		return text, Text, true
	case w.dateStyles[c.Style]:
		return plainNumber(text), Date, true
	}
	return plainNumber(text), Float, true
}

// plainNumber respells 1001.0 and 2.0240603E7, as Java writes them, for use as accounts, ids and dates.
// A number too long to be exact keeps its exponent.
func plainNumber(text string) string {
	if value, err := strconv.ParseFloat(text, 64); err == nil && math.Abs(value) < 1e15 && math.Abs(value) > 1e-15 {
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	return text
}

// columnIndex is 0 for A1 and 27 for AB1.
func columnIndex(place string) (index int) {
	for i := 0; i < len(place) && (place[i]|0x20)-'a' < 26 && index <= MaxColumns; i++ {
		index = index*26 + int(place[i]|0x20-'a') + 1
	}
	return index - 1
}

func (s sheet) scan(visit func(*Row) error) error {
	var r Row
	for i, c := range s {
		for len(r.Cells) < int(c.column) {
			r.Cells, r.Kinds = append(r.Cells, ""), append(r.Kinds, Text)
		}
		r.Line, r.Cells, r.Kinds = int(c.line), append(r.Cells, c.text), append(r.Kinds, c.kind)
		if i+1 == len(s) || s[i+1].line != c.line {
			if err := visit(&r); err != nil {
				return err
			}
			r.Cells, r.Kinds = r.Cells[:0], r.Kinds[:0]
		}
	}
	return nil
}
