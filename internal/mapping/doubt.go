package mapping

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"bankbalance/internal/decode"
	"bankbalance/internal/ledger"
)

// A DoubtKind is a way in which a record may mean something else than a plain reading would count.
type DoubtKind int

// The kinds of doubt.
const (
	Direction     DoubtKind = iota // the amount is positive, and a field says that the money goes out
	Status                         // a field says that the payment was not made, or that its row was deleted
	Change                         // change capture says that a row was updated or deleted
	Account                        // the key is no account's name
	OtherID                        // there is no id, but one under another name
	OtherCurrency                  // there is no currency, but one under another name
)

// A Doubt keeps a record from counting until a flag says what it means. It wraps a *ledger.Refusal.
type Doubt struct {
	Kind DoubtKind
	// Field begins with json, headers or schema. It is nil for a key that is in doubt with no other name beside it.
	Field decode.Path
	// Cause says what the record has, and Advice which flag would settle that.
	Cause, Advice string
}

func (d *Doubt) Error() string { return d.Cause + ": " + d.Advice }

func (d *Doubt) Unwrap() error {
	return &ledger.Refusal{Reason: decode.NeedsMapping, Detail: d.Error()}
}

// A suspect is a field whose value shows a sign. The rest of the record decides whether that is a doubt.
type suspect struct {
	kind  DoubtKind
	field decode.Path
	text  []byte
}

// doubt returns the record's first doubt, or nil.
func (r *Reader) doubt(record *decode.Record, positive bool) *Doubt {
	if r.runners[ledger.NamePart] == nil && len(record.Key) > 0 {
		if doubt := r.keyDoubt(record); doubt != nil {
			return doubt
		}
	}
	for _, s := range r.suspects {
		switch {
		case (s.kind == Status || s.kind == Direction) && r.parts.HasCommand(): // a command says itself what is to be done
		case s.kind == Status || s.kind == Change,
			s.kind == Direction && positive,
			s.kind == OtherID && len(r.parts[ledger.IDPart].Text) == 0,
			s.kind == OtherCurrency && len(r.parts[ledger.CurrencyPart].Text) == 0:
			return r.explain(s)
		}
	}
	return nil
}

func (r *Reader) explain(s suspect) *Doubt {
	field, value := Spell(s.field), strconv.Quote(fmt.Sprintf("%.60s", s.text))
	flag := func(field, source string) string { return Spec{Map: map[string]string{field: source}}.String() }
	otherwise := ", or " + Spec{Ignore: []string{s.field[len(s.field)-1]}}.String() + " if it means something else"
	const more = " (--dry-run proposes flags for all values that it sees)"
	d := &Doubt{Kind: s.kind, Field: s.field}
	switch s.kind {
	case Direction:
		amount := "json.amount"
		if source := r.mapping.spec.Map["amount"]; source != "" {
			amount = "(" + source + ")"
		}
		signs := fmt.Sprintf("{%s: -1, %q: 1}[string(%s)] * %s", value, opposite(string(s.text)), field, amount)
		d.Cause, d.Advice = fmt.Sprintf("the amount is positive, but %s is %s", field, value), "give "+flag("amount", signs)+otherwise+more
	case Status:
		skip := Spec{Where: fmt.Sprintf(`string(%s ?? "") != %s`, field, value)}
		d.Cause, d.Advice = fmt.Sprintf("%s is %s, so the money may not have moved", field, value), "to skip it give "+skip.String()+otherwise+more
	case Change:
		d.Cause = fmt.Sprintf("%s is %s, as in a row that was updated or deleted", field, value)
		d.Advice = "give a --map amount=… that takes json.before off" + otherwise + more
	case OtherID:
		d.Cause = fmt.Sprintf("the record has no id, but it has %s, so a retry would count twice", field)
		d.Advice = "give " + flag("id", field) + ", or --map id=nil to count every copy"
	default:
		d.Cause = fmt.Sprintf("the record has no currency, but %s is %s, so two currencies could be added up", field, value)
		d.Advice = "give " + flag("currency", field) + ", or --map currency=nil"
	}
	return d
}

// keyDoubt looks at a key that would be the account.
func (r *Reader) keyDoubt(record *decode.Record) *Doubt {
	key := record.Key
	var other decode.Path // a field that names another account than the key does
	isID := bytes.Equal(key, r.parts[ledger.IDPart].Text)
	for _, s := range r.suspects {
		isID = isID || (s.kind == OtherID && bytes.Equal(key, s.text))
		if s.kind == Account && other == nil && !bytes.Equal(key, s.text) {
			other = s.field
		}
	}
	var fault string
	switch {
	case isSerialized(key) || (decode.Framed(key) && decode.Framed(record.Value)):
		fault = "is no plain name"
	case other != nil && isID:
		fault = "is the record's id"
	case other != nil && (!utf8.Valid(key) || bytes.ContainsFunc(key, unicode.IsControl)):
		fault = "is binary"
	default:
		return nil
	}
	name := "decode(key)"
	if other != nil {
		name = Spell(other)
	}
	return &Doubt{Account, other, fmt.Sprintf("the key %.60q %s, so it may not be the account", key, fault),
		"give " + Spec{Map: map[string]string{"name": name}}.String() + ", or --map name=key if it is"}
}

// isSerialized reports whether a key looks like the work of a JSON serializer or of Kafka Connect.
func isSerialized(key []byte) bool {
	switch key[len(key)-1] {
	case '"':
		return len(key) > 1 && key[0] == '"'
	case '}':
		return key[0] == '{' || bytes.HasPrefix(key, []byte("Struct{"))
	}
	return string(key) == "null"
}

var plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// Spell returns the expression that reads a field. The path begins with json, headers or schema.
func Spell(field decode.Path) string {
	var source strings.Builder
	source.WriteString(field[0])
	for _, name := range field[1:] {
		if plainName.MatchString(name) {
			source.WriteString("." + name)
		} else {
			source.WriteString("[" + strconv.Quote(name) + "]")
		}
	}
	return source.String()
}
