package propose

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"

	"bankbalance/internal/decode"
	"bankbalance/internal/mapping"
)

// mapChangeCapture maps records that hold a table's row before and after a change, as Debezium's do. It reports whether they are such.
// docs/schemas.md gives the reason for each part.
func (p *proposer) mapChangeCapture() bool {
	row := p.survey.rowColumns()
	amount, account := row.best(isAmount, amountNames...), row.best(isName, accountNames...)
	if amount == nil || account == nil || p.spec.Map["amount"] != "" {
		return false
	}
	const either = `(json.after ?? json.before ?? fail("the table was truncated"))`
	p.require("value != nil")
	p.set("name", within(either, account))
	// Without the whole row, a delete has a stand-in for the amount: nil, 0 or the column's default.
	standIns := strings.Join(append([]string{"nil", "0"}, declaredDefault(p.survey.first.Value, amount.path[2])...), ", ")
	branches := []string{
		fmt.Sprintf(`json.op == "u" && json.before == nil || json.op == "d" && %s in [%s] ? fail("the row before is missing: set REPLICA IDENTITY FULL")`,
			number(amount, within("json.before", amount)), standIns),
		refuseChange(account, "account"),
	}
	if c := row.best(isName, currencyNames...); c != nil {
		p.set("currency", within(either, c))
		branches = append(branches, refuseChange(c, "currency"))
	}
	after := "(json.after == nil ? 0 : " + p.rowAmount(row, amount) + ")"
	p.set("amount", strings.Join(append(branches, after+" - "+strings.ReplaceAll(after, "json.after", "json.before")), " : "))
	// The outer time is when Debezium read the change, which is another one for each copy of it.
	if c := cmp.Or(p.survey.column(decode.Path{"json", "source", "ts_ms"}), p.survey.column(decode.Path{"json", "ts_ms"})); c != nil {
		p.set("time", mapping.Spell(c.path))
	}
	p.set("id", p.changeID())
	return true
}

// rowColumns lists the table's columns as if all their values stood in json.after.
func (s *survey) rowColumns() *survey {
	row := &survey{}
	for _, c := range s.columns {
		if len(c.path) != 3 || (c.path[1] != "after" && c.path[1] != "before") {
			continue
		}
		path := decode.Path{"json", "after", c.path[2]}
		merged := row.column(path)
		if merged == nil {
			merged = &column{path: path, name: c.name}
			row.columns = append(row.columns, merged)
		}
		merged.negative = merged.negative || c.negative
		for _, v := range c.values {
			merged.add(v, nil)
		}
	}
	return row
}

func within(row string, c *column) string { return mapping.Spell(decode.Path{row, c.path[2]}) }

// refuseChange fails an update that would need two transactions.
func refuseChange(c *column, what string) string {
	return fmt.Sprintf(`json.before != nil && json.after != nil && %s != %s ? fail("the row has moved to another %s")`,
		within("json.before", c), within("json.after", c), what)
}

// rowAmount is what json.after adds to its account. A direction or a status belongs in here, and not in --where:
// an update can change either, and what the row added before must then come off.
func (p *proposer) rowAmount(row *survey, amount *column) string {
	source := p.amountIn(amount, row)
	for _, c := range row.columns {
		shows := func(kind mapping.DoubtKind) bool {
			return slices.ContainsFunc(c.values, func(v decode.Value) bool { return mapping.Shows(kind, c.path, v) })
		}
		switch {
		case shows(mapping.Direction) && amount.negative:
			source = p.signs(c) + " * abs(" + source + ")"
		case shows(mapping.Direction):
			source = p.signs(c) + " * " + source
		case c.name == "deletedat":
			source = "(" + mapping.Spell(c.path) + " == nil ? 1 : 0) * " + source
		case shows(mapping.Status):
			source = p.table(c, func(v decode.Value) string {
				if mapping.Shows(mapping.Status, c.path, v) {
					return "0"
				}
				return "1"
			}) + " * " + source
		}
	}
	return source
}

// changeID needs the row's key beside the place in PostgreSQL's log, since a snapshot or a COPY gives many rows one place.
func (p *proposer) changeID() string {
	if p.survey.keys == 0 || p.survey.column(decode.Path{"json", "source", "lsn"}) == nil {
		p.note("No id was found for a change, so one that is captured twice counts twice.")
		return "nil"
	}
	key := "string(decode(key))"
	if bytes.HasPrefix(p.survey.first.Key, []byte("Struct{")) {
		key = "key"
	}
	return key + ` + "/" + (json.op == "r" ? "snapshot" : string(json.source.lsn))`
}

// declaredDefault returns the default that Connect's envelope gives a column, if it gives one.
func declaredDefault(envelope []byte, column string) (defaults []string) {
	var found struct {
		Schema struct {
			Fields []struct{ Fields []jsontext.Value }
		}
	}
	anyCase := json.MatchCaseInsensitiveNames(true)
	if json.Unmarshal(envelope, &found, anyCase) != nil || len(found.Schema.Fields) == 0 {
		return nil
	}
	for _, schema := range found.Schema.Fields[0].Fields { // the row before
		var field struct {
			Field   string
			Default jsontext.Value
		}
		if json.Unmarshal(schema, &field, anyCase) != nil || field.Field != column {
			continue
		}
		value, err := decode.NewDecoder(nil).Decode(fmt.Appendf(nil, `{"schema":%s,"payload":%s}`, schema, field.Default))
		if err == nil && isAmount(value.Value) {
			defaults = append(defaults, string(value.Text))
		}
	}
	return defaults
}

// takeDeletedOff maps rows that come once more, marked __deleted, when they are deleted.
func (p *proposer) takeDeletedOff(deleted *column) {
	signs := p.table(deleted, func(v decode.Value) string {
		if mapping.Shows(mapping.Status, deleted.path, v) {
			return "-1"
		}
		return "1"
	})
	p.spec.Map["amount"] = p.unlessMissing(deleted, signs+" * "+p.amount(), p.amount())
	id := p.spec.Map["id"]
	if c := p.survey.find(func(c *column) bool { return c.usual("id") }); c != nil && id == "" {
		id = mapping.Spell(c.path)
	}
	if id != "" && id != "nil" { // the row and its deletion are two transactions
		p.spec.Map["id"] = fmt.Sprintf(`string(%s) + "/" + string(%s ?? "")`, id, mapping.Spell(deleted.path))
	}
}
