package propose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/currency"

	"bankbalance/internal/decode"
	"bankbalance/internal/ledger"
	"bankbalance/internal/mapping"
)

// A Proposal is a mapping under which more of a sample would fit.
type Proposal struct {
	Spec mapping.Spec
	// Notes say what a person must check before giving the flags.
	Notes []string
	// Verdicts are the sample's under Spec.
	Verdicts []Verdict
}

// Names of fields as mapping.Squeeze leaves them, the likeliest first.
var (
	amountNames = patterns(`^amount$`, `^(transaction|txn|tx|payment|signed|net)?(amount|amt)(value)?((in)?(minor|cents|pence)(units)?)?$`,
		`^(value|minor(units)?|cents)$`, `amount`, `^(total|sum|delta|price)(cents|minor)?$`)
	minorUnits    = regexp.MustCompile(`minor|cents|pence`)
	accountNames  = append([]*regexp.Regexp{mapping.AccountName}, patterns(`^name$`, `(account|wallet)(id|number)$`, `^(customer|user|client|owner)(id)?$`)...)
	currencyNames = patterns(`^currency$`, `^(iso)?(currency|ccy)(code)?$`)
	timeNames     = patterns(`^time$`, `^(occurred|booked|posted|booking|event|transaction)(at|on|time|timestamp|date|datetime)$`,
		`^(timestamp|ts|tsms|datetime|date|created|createdat|createdon)$`)
)

func patterns(sources ...string) (all []*regexp.Regexp) {
	for _, source := range sources {
		all = append(all, regexp.MustCompile(source))
	}
	return all
}

// A proposer builds a Proposal on the flags that were given.
type proposer struct {
	survey *survey
	spec   mapping.Spec
	notes  []string
}

// Flags returns a proposal, or nil if it finds none under which fewer of the records would be dead letters.
func Flags(given mapping.Spec, sample Sample) (*Proposal, error) {
	verdicts, err := Try(given, sample)
	_, dead := count(verdicts)
	if err != nil || dead == 0 {
		return nil, err
	}
	p := &proposer{spec: given.Clone()}
	if p.survey, err = takeSurvey(sample); err != nil {
		return nil, err
	}
	if !p.mapChangeCapture() {
		p.mapParts()
	}
	// A record shows one doubt at a time, so each round settles one.
	const maxRounds = 12
	for range maxRounds {
		if verdicts, err = Try(p.spec, sample); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(verdicts, p.settle) {
			break
		}
	}
	if _, stillDead := count(verdicts); stillDead >= dead {
		return nil, nil //nolint:nilnil // records that are simply bad have no proposal
	}
	return &Proposal{p.spec, p.notes, verdicts}, nil
}

func (p *proposer) note(format string, args ...any) {
	p.notes = append(p.notes, fmt.Sprintf(format, args...))
}

// set maps a field unless a flag has done so, and reports whether it did.
func (p *proposer) set(field, source string) bool {
	if p.spec.Map[field] != "" {
		return false
	}
	p.spec.Map[field] = source
	return true
}

func (p *proposer) require(condition string) {
	if p.spec.Where != "" {
		condition = "(" + p.spec.Where + ") && (" + condition + ")"
	}
	p.spec.Where = condition
}

// mapParts looks for the amount, the account and the time under other names.
func (p *proposer) mapParts() {
	s := p.survey
	if s.tombstones > 0 && p.spec.Where == "" {
		p.require("value != nil")
	}
	if c := s.best(isAmount, amountNames...); c != nil && !c.usual("amount") && p.spec.Map["amount"] == "" {
		p.set("amount", p.amountIn(c, s))
	}
	if c := s.best(isName, accountNames...); c != nil && c.isKey < c.filled && !c.usual("name") {
		if mapping.AccountName.MatchString(c.name) || s.keys < s.records {
			p.set("name", mapping.Spell(c.path))
		}
	}
	if c := s.best(isTime, timeNames...); c != nil && !c.usual("time") {
		p.set("time", mapping.Spell(c.path))
	}
}

// amountIn reads an amount from the column, in whole units. The currency is among the columns beside it.
func (p *proposer) amountIn(c *column, beside *survey) string {
	source := number(c, mapping.Spell(c.path))
	if !minorUnits.MatchString(mapping.Squeeze(c.path.String())) {
		p.note("%s is taken to be in whole units, not in cents.", mapping.Spell(c.path))
		return source
	}
	currencies := beside.best(isName, currencyNames...)
	if currencies == nil {
		p.note("%s is taken to be in hundredths.", mapping.Spell(c.path))
		return source + " / 100"
	}
	return source + " / " + p.table(currencies, func(code decode.Value) string {
		unit, err := currency.ParseISO(string(code.Text))
		if err != nil {
			return ""
		}
		decimals, _ := currency.Standard.Rounding(unit)
		return "1" + strings.Repeat("0", decimals)
	})
}

// number is source, which reads the column, as a number.
func number(c *column, source string) string {
	if slices.ContainsFunc(c.values, isText) {
		return "float(" + source + ")"
	}
	return source
}

// amount is the expression that the amount has so far.
func (p *proposer) amount() string {
	if source := p.spec.Map["amount"]; source != "" {
		return "(" + source + ")"
	}
	if c := p.survey.find(func(c *column) bool { return c.usual("amount") }); c != nil {
		return number(c, mapping.Spell(c.path))
	}
	return "json.amount"
}

// table lists each value of the column with its result, so that any other value fails. An empty result is not known, and fails too.
func (p *proposer) table(c *column, result func(decode.Value) string) string {
	var entries []string
	for _, v := range c.values {
		entry := result(v)
		if entry == "" {
			p.note("Put what %.60q in %s means in place of its nil. Until then such records are dead letters.", v.Text, mapping.Spell(c.path))
		}
		entries = append(entries, strconv.Quote(string(v.Text))+": "+cmp.Or(entry, "nil"))
	}
	key := mapping.Spell(c.path)
	if slices.ContainsFunc(c.values, func(v decode.Value) bool { return !isText(v) }) {
		key = "string(" + key + ")"
	}
	return "{" + strings.Join(entries, ", ") + "}[" + key + "]"
}

// unlessMissing is source for the records that have the column, and otherwise for those in the sample that lack it.
func (p *proposer) unlessMissing(c *column, source, otherwise string) string {
	if c.filled >= p.survey.records {
		return source
	}
	return fmt.Sprintf("%s == nil ? %s : %s", mapping.Spell(c.path), otherwise, source)
}

// settle adds the flag that a verdict calls for, and reports whether there was one.
func (p *proposer) settle(v Verdict) bool {
	if v.Refusal != nil && v.Refusal.Reason == ledger.OtherCurrency {
		return p.splitByCurrency()
	}
	if v.Doubt == nil {
		return false
	}
	field := v.Doubt.Field
	switch c := p.survey.column(field); {
	case v.Doubt.Kind == mapping.Account:
		return p.set("name", p.account(v))
	case v.Doubt.Kind == mapping.OtherID:
		return p.set("id", mapping.Spell(field))
	case v.Doubt.Kind == mapping.OtherCurrency:
		return p.set("currency", mapping.Spell(field))
	case c == nil:
		return false
	case v.Doubt.Kind == mapping.Direction:
		p.giveSigns(c)
	case field[len(field)-1] == "__deleted":
		p.takeDeletedOff(c)
	case c.name == "deletedat":
		p.require(mapping.Spell(field) + " == nil")
	default:
		p.require(p.unlessMissing(c, p.table(c, func(value decode.Value) string { return p.passes(v.Doubt.Kind, c, value) }), "true"))
	}
	return true
}

func (p *proposer) passes(kind mapping.DoubtKind, c *column, value decode.Value) string {
	switch {
	case !mapping.Shows(kind, c.path, value):
		return "true"
	case kind == mapping.Status:
		return "false"
	case string(value.Text) == "d" && strings.Contains(p.spec.Map["amount"], "__deleted"):
		return "true"
	}
	return "" // an update or a delete without the row before it: neither counting nor skipping is right
}

func (p *proposer) account(v Verdict) string {
	if c := p.survey.best(isName, accountNames...); c != nil {
		return mapping.Spell(c.path)
	}
	key, err := new(decode.JSON).Parse(v.Key)
	if err == nil && len(key.Fields) == 1 {
		return mapping.Spell(decode.Path{"decode(key)", string(key.Fields[0].Name)})
	}
	return "decode(key)"
}

// signs is 1 or -1, by the direction in the column.
func (p *proposer) signs(c *column) string {
	return p.table(c, func(v decode.Value) string {
		out, in := mapping.Shows(mapping.Direction, c.path, v), mapping.SaysIn(string(v.Text))
		switch {
		case out && (!in || v.Kind != decode.String):
			return "-1"
		case !out && (in || v.Kind != decode.String):
			return "1"
		}
		return ""
	})
}

func (p *proposer) giveSigns(c *column) {
	signs, amount := p.signs(c), p.amount()
	size := amount
	if amounts := p.survey.best(isAmount, amountNames...); amounts != nil && amounts.negative {
		size = "abs(" + amount + ")"
		p.note("Some amounts are negative already. Their signs are dropped, and %s alone gives the direction.", mapping.Spell(c.path))
	}
	p.spec.Map["amount"] = p.unlessMissing(c, signs+" * "+size, amount)
}

func (p *proposer) splitByCurrency() bool {
	c := p.survey.best(isName, currencyNames...)
	if c == nil || strings.Contains(p.spec.Map["name"], ` + "/" + `) {
		return false
	}
	account := "key"
	if source := p.spec.Map["name"]; source != "" {
		account = "string(" + source + ")"
	} else if p.survey.keys < p.survey.records {
		account = "(key ?? json.name)"
	}
	p.spec.Map["name"] = account + ` + "/" + upper(string(` + cmp.Or(p.spec.Map["currency"], mapping.Spell(c.path)) + "))"
	p.note("An account has several currencies, so each gets a balance of its own, such as A/EUR.")
	return true
}
