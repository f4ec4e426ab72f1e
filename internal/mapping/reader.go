package mapping

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"bankbalance/internal/decode"
	"bankbalance/internal/job/expression"
	"bankbalance/internal/ledger"
)

// A Reader reads records by one Mapping. It serves one goroutine.
type Reader struct {
	mapping  *Mapping
	where    *expression.Runner
	runners  [ledger.PartCount]*expression.Runner // nil for a part that is read from the field of its name
	top      *inspector
	inner    []*inspector // of the objects from which the amount is read
	headers  *inspector
	schema   *meaning // of the name of the record's type
	typeName []byte

	// Of the record in hand.
	parts    ledger.Parts
	suspects []suspect
	twice    int // a command's part that is given twice, or noPart
}

// Reader returns a new reader.
func (m *Mapping) Reader() *Reader {
	r := &Reader{mapping: m, top: newInspector(m, decode.Path{"json"}), headers: newInspector(m, decode.Path{"headers"})}
	r.schema = newInspector(m, nil).learn("schema")
	if m.where != nil {
		r.where = m.where.Runner()
	}
	for part, name := range ledger.PartNames {
		if program := m.programs[name]; program != nil {
			r.runners[part] = program.Runner()
		}
	}
	for _, path := range m.amountObjects() {
		r.inner = append(r.inner, newInspector(m, path))
	}
	return r
}

// Read sets tx to the record's transaction, and reports false if --where skips the record. tx is good until the next call or record.
// An error that is no *ledger.Refusal, and wraps none, comes from the schema registry and may pass with time.
func (r *Reader) Read(record *decode.Record, tx *ledger.Transaction) (counts bool, err error) {
	r.parts[ledger.CommandPart] = decode.Value{}
	if r.where != nil {
		if passed, err := r.where.Test(record); !passed {
			return false, refusal("--where", err)
		}
	}
	if err := r.gather(record); err != nil {
		return false, err
	}
	unreadable := r.readParts(record, tx)
	if _, final := errors.AsType[*ledger.Refusal](unreadable); unreadable != nil && !final {
		return false, unreadable
	}
	// A doubt comes before other faults, since its advice may mend them too.
	if doubt := r.doubt(record, unreadable == nil && tx.Amount.Sign() > 0); doubt != nil {
		return false, doubt
	}
	return unreadable == nil, unreadable
}

// FoundUnmappedCommand reports whether the last record had a field named command, about which no flag says anything.
func (r *Reader) FoundUnmappedCommand() bool {
	return r.runners[ledger.CommandPart] == nil && r.parts.HasCommand()
}

// gather takes the parts that stand in fields of their own names, and notes the fields that may raise a doubt.
func (r *Reader) gather(record *decode.Record) error {
	document, err := record.Document()
	if err != nil {
		return refusal("", err)
	}
	if document.Kind != decode.Object && r.runners[ledger.AmountPart] == nil {
		return ledger.ErrNoObject
	}
	r.parts, r.suspects, r.twice = ledger.Parts{}, r.suspects[:0], noPart
	var given [ledger.PartCount]bool
	for i := range document.Fields {
		field := &document.Fields[i]
		meaning := r.top.meaning(i, field.Name)
		if part := meaning.part; part != noPart {
			if given[part] && part >= ledger.ToPart {
				r.twice = part
			} else if given[part] {
				return refusal("", decode.GivenTwice(ledger.PartNames[part]))
			}
			given[part], r.parts[part] = true, field.Value
		}
		r.suspect(meaning, field.Value)
	}
	if document.Type != "" {
		r.typeName = append(r.typeName[:0], document.Type...)
		r.suspect(r.schema, decode.Value{Kind: decode.String, Text: r.typeName})
	}
	for _, object := range r.inner {
		if err := r.gatherInner(record, object); err != nil {
			return refusal("", err)
		}
	}
	for i, h := range record.Headers {
		r.suspect(r.headers.meaning(i, h.Key), decode.Value{Kind: decode.String, Text: h.Value})
	}
	return nil
}

func (r *Reader) gatherInner(record *decode.Record, object *inspector) error {
	value, err := record.At(object.path[1:])
	if err != nil || value.Kind != decode.Object {
		return nil //nolint:nilerr // the amount's expression says whether it can do without this object
	}
	document, err := record.Open(value)
	if err != nil {
		return err
	}
	for i, field := range document.Fields {
		r.suspect(object.meaning(i, field.Name), field.Value)
	}
	return nil
}

func (r *Reader) suspect(m *meaning, value decode.Value) {
	for i := range m.signs {
		if len(value.Text) > 0 && m.signs[i].shows(value) {
			r.suspects = append(r.suspects, suspect{m.signs[i].kind, m.path, value.Text})
		}
	}
}

// readParts runs the expressions, and reads the transaction from all parts.
func (r *Reader) readParts(record *decode.Record, tx *ledger.Transaction) (err error) {
	for part, runner := range r.runners {
		if runner == nil || (part >= ledger.ToPart && !r.parts.HasCommand()) {
			continue
		}
		// After a failure the others still run, or the doubts would take their parts for missing.
		var failure error
		r.parts[part], failure = runner.Value(record)
		if failure != nil && err == nil {
			err = refusal("--map "+ledger.PartNames[part], failure)
		}
	}
	if err != nil {
		return err
	}
	if r.twice != noPart && r.parts.HasCommand() {
		return refusal("", decode.GivenTwice(ledger.PartNames[r.twice]))
	}
	account, err := r.account(record)
	if err != nil {
		return err
	}
	return tx.Read(account, &r.parts)
}

func (r *Reader) account(record *decode.Record) ([]byte, error) {
	if r.runners[ledger.NamePart] == nil {
		return ledger.AccountOf(record.Key, r.parts[ledger.NamePart]), nil
	}
	account, err := ledger.ReadText(r.parts[ledger.NamePart], ledger.BadAccount, "account", ledger.MaxNameBytes)
	if err == nil && len(account) == 0 {
		err = &ledger.Refusal{Reason: ledger.BadAccount, Detail: "--map name gives this record no account"}
	}
	return account, err
}

// Identify returns the account and the id of a record that Read has just refused, or neither if one is missing or in doubt.
func (r *Reader) Identify(record *decode.Record) (account, id []byte) {
	if r.gather(record) != nil {
		return nil, nil
	}
	_ = r.readParts(record, &ledger.Transaction{}) // it leaves the parts that could be read
	account, badAccount := r.account(record)
	id, badID := ledger.ReadText(r.parts[ledger.IDPart], ledger.BadID, "id", ledger.MaxNameBytes)
	keyInDoubt := r.runners[ledger.NamePart] == nil && len(record.Key) > 0 && r.keyDoubt(record) != nil
	if badAccount != nil || badID != nil || keyInDoubt || len(id) == 0 || len(account) == 0 || len(account) > ledger.MaxNameBytes {
		return nil, nil
	}
	return account, id
}

// refusal turns a final error of decoding, or of the flag's expression, into the ledger's.
func refusal(flag string, err error) error {
	if err == nil {
		return nil
	}
	failure, final := errors.AsType[*decode.Error](err)
	switch {
	case !final:
		return err
	case failure.Reason == decode.BadExpression:
		return &ledger.Refusal{Reason: decode.BadExpression, Detail: fmt.Sprintf("%s: %s", flag, failure.Detail)}
	}
	return &ledger.Refusal{Reason: ledger.Reason(failure.Reason), Detail: failure.Detail}
}

// A meaning is what a field's name says about it, under one Mapping.
type meaning struct {
	name  string
	path  decode.Path
	part  int    // which part of the transaction it is, or noPart
	signs []sign // those that no flag settles
}

const noPart = -1

// An inspector knows the meanings of the names in one object of the records.
type inspector struct {
	mapping *Mapping
	path    decode.Path
	known   map[string]*meaning
	last    []*meaning // by position: most records have the same fields as the one before
}

func newInspector(m *Mapping, path decode.Path) *inspector {
	return &inspector{mapping: m, path: path, known: map[string]*meaning{}}
}

// Names beyond these bounds are looked at anew each time.
const maxKnownNames, maxKnownNameBytes = 1000, 100

func (in *inspector) meaning(position int, name []byte) *meaning {
	if position < len(in.last) && in.last[position].name == string(name) {
		return in.last[position]
	}
	m := in.known[string(name)]
	if m == nil {
		m = in.learn(string(name))
	}
	if position < len(in.last) {
		in.last[position] = m
	} else if position < maxKnownNames {
		in.last = append(in.last, m)
	}
	return m
}

func (in *inspector) learn(name string) *meaning {
	m := &meaning{name: name, path: append(slices.Clip(in.path), name), part: noPart}
	topLevel := slices.Equal(in.path, decode.Path{"json"})
	part := slices.IndexFunc(ledger.PartNames[:], func(part string) bool { return strings.EqualFold(part, name) })
	if topLevel && part >= 0 && in.mapping.programs[ledger.PartNames[part]] == nil && !in.mapping.ignores(m.path) {
		m.part = part
	}
	m.signs = slices.DeleteFunc(signsOf(m.path), func(s sign) bool {
		return (m.part != noPart && s.kind != Account) || in.mapping.settles(s.kind, m.path)
	})
	if len(in.known) < maxKnownNames && len(name) <= maxKnownNameBytes {
		in.known[name] = m
	}
	return m
}
