package propose

import (
	"bytes"
	"cmp"
	"errors"
	"regexp"
	"slices"

	"bankbalance/internal/decode"
	"bankbalance/internal/ledger"
	"bankbalance/internal/mapping"
)

// A column is what a sample has in one field.
type column struct {
	path decode.Path // it begins with json, or is schema
	name string      // the last of the path, squeezed
	// values are the different ones that are not null, up to maxValues, and filled is how many records have one.
	values []decode.Value
	filled int
	// isKey counts the records whose key is this field's value.
	isKey    int
	negative bool // some value is a negative number
}

const maxValues, maxColumns, maxDepth = 100, 500, 4

// A survey is the columns of a sample, the shallowest first.
type survey struct {
	columns                   []*column
	records, keys, tombstones int     // records are those whose value has fields
	first                     *Record // of those
}

func takeSurvey(sample Sample) (*survey, error) {
	s := &survey{}
	err := sample.each(func(r *Record, record *decode.Record) error {
		document, err := record.Document()
		if _, final := errors.AsType[*decode.Error](err); final {
			return nil
		}
		switch {
		case err != nil:
			return err
		case r.Value == nil:
			s.tombstones++
		case document.Kind == decode.Object:
			s.records++
			s.first = cmp.Or(s.first, r)
			s.keys += min(len(r.Key), 1)
			s.add(record, decode.Path{"json"}, document)
			if document.Type != "" {
				s.open(decode.Path{"schema"}).add(decode.Value{Kind: decode.String, Text: []byte(document.Type)}, r.Key)
			}
		}
		return nil
	})
	slices.SortStableFunc(s.columns, func(a, b *column) int { return len(a.path) - len(b.path) })
	return s, err
}

func (s *survey) add(record *decode.Record, within decode.Path, document *decode.Document) {
	for _, field := range document.Fields {
		path := append(slices.Clip(within), string(field.Name))
		if field.Kind == decode.Null {
			continue
		}
		s.open(path).add(field.Value, record.Key)
		if field.Kind != decode.Object || len(path) == maxDepth {
			continue
		}
		if inner, err := record.Open(field.Value); err == nil {
			s.add(record, path, inner)
		}
	}
}

// open returns the column of a field. Past maxColumns, a new one is not kept.
func (s *survey) open(path decode.Path) *column {
	c := s.column(path)
	if c == nil {
		c = &column{path: path, name: mapping.Squeeze(path[len(path)-1])}
		if len(s.columns) < maxColumns {
			s.columns = append(s.columns, c)
		}
	}
	return c
}

func (c *column) add(v decode.Value, key []byte) {
	c.filled++
	c.negative = c.negative || bytes.HasPrefix(v.Text, []byte("-"))
	if bytes.Equal(v.Text, key) {
		c.isKey++
	}
	if v.Kind == decode.Object || v.Kind == decode.Array {
		v.Text = nil
	}
	known := slices.ContainsFunc(c.values, func(seen decode.Value) bool { return seen.Kind == v.Kind && bytes.Equal(seen.Text, v.Text) })
	if !known && len(c.values) < maxValues {
		c.values = append(c.values, decode.Value{Kind: v.Kind, Text: bytes.Clone(v.Text)})
	}
}

func (s *survey) column(path decode.Path) *column {
	return s.find(func(c *column) bool { return slices.Equal(c.path, path) })
}

func (s *survey) find(fits func(*column) bool) *column {
	if i := slices.IndexFunc(s.columns, fits); i >= 0 {
		return s.columns[i]
	}
	return nil
}

// best returns the shallowest column that has fitting values, and the first of the names that any such column has.
func (s *survey) best(fitting func(decode.Value) bool, names ...*regexp.Regexp) *column {
	for _, name := range names {
		c := s.find(func(c *column) bool { return name.MatchString(c.name) && slices.ContainsFunc(c.values, fitting) })
		if c != nil {
			return c
		}
	}
	return nil
}

// usual reports whether the column is read without a flag, as the part of this name.
func (c *column) usual(part string) bool {
	return len(c.path) == 2 && bytes.EqualFold([]byte(c.path[1]), []byte(part))
}

func isAmount(v decode.Value) bool {
	_, err := ledger.ParseAmount(v.Text)
	return err == nil
}

func isTime(v decode.Value) bool {
	_, err := ledger.ReadTime(v)
	return err == nil
}

func isText(v decode.Value) bool { return v.Kind == decode.String }
func isName(v decode.Value) bool { return v.Kind == decode.String || v.Kind == decode.Number }
