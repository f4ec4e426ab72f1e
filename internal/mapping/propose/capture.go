package propose

import (
	"fmt"
	"strings"

	"bankbalance/internal/decode"
	"bankbalance/internal/mapping"
)

// mapChangeCapture maps records that hold a table's row before and after a change, as Debezium's do. It reports whether they are such.
func (p *proposer) mapChangeCapture() bool {
	row := &survey{}
	for _, c := range p.survey.columns {
		if len(c.path) == 3 && (c.path[1] == "after" || c.path[1] == "before") {
			row.columns = append(row.columns, c)
		}
	}
	amount, account := row.best(isAmount, amountNames...), row.best(isName, accountNames...)
	if amount == nil || account == nil || p.spec.Map["amount"] != "" {
		return false
	}
	in := func(row string, c *column) string { return mapping.Spell(decode.Path{row, c.path[2]}) }
	orZero := func(row string) string {
		return fmt.Sprintf("(%s == nil ? 0 : %s)", row, number(amount, in(row, amount)))
	}
	difference := orZero("json.after") + " - " + orZero("json.before")
	if minorUnits.MatchString(amount.name) {
		difference = "(" + difference + ") / 100"
		p.note("%s is taken to be in hundredths.", amount.path[2])
	}
	const either = "(json.after ?? json.before)"
	p.require("value != nil")
	p.set("name", in(either, account))
	p.set("amount", strings.Join([]string{
		`json.op == "u" && json.before == nil ? fail("the table needs REPLICA IDENTITY FULL")`,
		fmt.Sprintf(`json.before != nil && json.after != nil && %s != %s ? fail("the row has moved to another account")`,
			in("json.before", account), in("json.after", account)),
		difference,
	}, " : "))
	if c := row.best(isName, currencyNames...); c != nil {
		p.set("currency", in(either, c))
	}
	if p.survey.column(decode.Path{"json", "ts_ms"}) != nil {
		p.set("time", "json.ts_ms")
	}
	if p.survey.column(decode.Path{"json", "source", "lsn"}) != nil {
		p.set("id", `key + "/" + string(json.source.lsn)`)
	} else {
		p.set("id", "nil")
		p.note("No id was found for a change, so one that is captured twice counts twice.")
	}
	return true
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
