package detect

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"bankbalance/internal/decode"
	"bankbalance/internal/mapping"
	"bankbalance/internal/statement/format"
	"bankbalance/internal/statement/table"
)

// Only what is read of a JSON object is sent. So a field that would make the balancer doubt a record must be read or
// be stated to mean something else, lest the record pass once the field is gone.

// fieldRoles gives the role that settles each of the balancer's doubts.
var fieldRoles = []struct {
	kind mapping.DoubtKind
	role format.Role
}{
	{mapping.Status, format.StatusRole}, {mapping.Change, format.StatusRole}, {mapping.Direction, format.SignRole},
	{mapping.OtherID, format.IDRole}, {mapping.OtherCurrency, format.CurrencyRole},
}

// A field is what was seen of one that has no role.
type field struct {
	values map[string]bool
	role   format.Role
	reason error // about the first value that raises a doubt
}

// checkRecords refuses JSON that holds something other than transactions.
func (l *layout) checkRecords() error {
	has := func(field string) bool { return l.column(field) != format.None }
	isWrapping := func(field string) bool {
		return slices.Contains([]string{"name", "key", "value"}, strings.TrimSuffix(field, "_base64"))
	}
	switch isLetter := count(l.Header, isWrapping) == len(l.Header) && has("value") || has("reason") && has("partition") && has("offset"); {
	case !l.Table.JSON:
	case isLetter && !has("amount") && !l.Columns.HasMoney():
		return errors.New(`these look like dead letters, whose "value" is a refused record; correct each into one with ` +
			`a name and an amount or, if the values are amounts, pass --columns amount=value`)
	}
	return nil
}

func (s *survey) addFields(row *table.Row) {
	for column := range s.fields {
		f, cell := &s.fields[column], row.Cell(column)
		if cell == "" || f.reason != nil || len(f.values) >= mostWords || f.values[cell] || slices.Contains(s.At[:], column) {
			continue
		}
		isPositive := !isNegative(row.Cell(s.At[format.AmountRole]))
		if f.values == nil {
			f.values = map[string]bool{}
		}
		f.values[cell] = isPositive
		for _, d := range fieldRoles {
			isSettled := s.Columns.Has(d.role) || d.role == format.SignRole && (!isPositive || s.MoneyOut != "") || d.role != format.StatusRole && s.Has(d.role)
			if !isSettled && mapping.Shows(d.kind, decode.Path{"json", s.Name(column)}, decode.Value{Kind: decode.String, Text: []byte(cell)}) {
				f.role, f.reason = d.role, s.CellError(row, column, errors.New("may be the transaction's "+d.role.String()))
			}
		}
	}
}

func (s *survey) settleFields() error {
	for column, f := range s.fields {
		if f.reason != nil && !slices.Contains(s.At[:], column) {
			return doubt(f.reason, answer("it is", format.Format{Columns: format.Columns{f.role: strconv.Itoa(column + 1)}}),
				answer("it means something else", format.Format{Columns: format.Columns{f.role: ""}}))
		}
	}
	return nil
}
