package ledger

import (
	"bytes"

	"encoding/json/jsontext"
)

// A Parser reads records. It reuses its buffers, so it serves one goroutine. The zero value is ready.
type Parser struct {
	source  bytes.Buffer
	decoder jsontext.Decoder
}

// fields holds the raw JSON of the wanted fields of an object; nil where one is absent or null.
type fields [4]jsontext.Value

var (
	transactionFields = []string{"name", "amount", "time", "id"}
	// Other fields are ignored, so their repeats are too; read refuses a repeat of a wanted one.
	decoderOptions = []jsontext.Options{jsontext.AllowDuplicateNames(true)}
)

// Parse reads an input record. The result may share memory with key and value. Any error is a *Refusal.
func (p *Parser) Parse(key, value []byte) (t Transaction, err error) {
	var f fields
	if err := p.read(value, transactionFields, &f); err != nil {
		return t, err
	}
	if t.Account, err = readAccount(key, f[0]); err != nil {
		return t, err
	}
	if f[1] == nil {
		return t, refuse(BadAmount, "the record has no amount")
	}
	if t.Amount, err = ParseAmount(text(f[1])); err != nil {
		return t, err
	}
	if t.Time, err = readTime(f[2]); err != nil {
		return t, err
	}
	t.ID, err = readID(f[3])
	return t, err
}

// read checks that value is one JSON object, and picks the named fields from it.
func (p *Parser) read(value []byte, names []string, into *fields) error {
	p.source = *bytes.NewBuffer(value) // the decoder reads a Buffer in place
	d := &p.decoder
	d.Reset(&p.source, decoderOptions...)
	if open, err := d.ReadToken(); err != nil || open.Kind() != '{' {
		return refuse(BadJSON, "the value is not a JSON object")
	}
	var seen [len(fields{})]bool
	for d.PeekKind() != '}' {
		name, err := d.ReadValue()
		if err != nil {
			return badJSON(d)
		}
		i := indexFold(names, text(name))
		field, err := d.ReadValue()
		switch {
		case err != nil:
			return badJSON(d)
		case i < 0:
			continue
		case seen[i]:
			return refuse(DuplicateField, "the field %q is given twice", names[i])
		}
		if seen[i] = true; field[0] != 'n' {
			end := int(d.InputOffset())
			into[i] = value[end-len(field) : end]
		}
	}
	if _, err := d.ReadToken(); err != nil || len(bytes.TrimLeft(d.UnreadBuffer(), " \t\r\n")) > 0 {
		return badJSON(d)
	}
	return nil
}

func badJSON(d *jsontext.Decoder) error {
	return refuse(BadJSON, "the value is not valid JSON after byte %d", d.InputOffset())
}

func indexFold(names []string, name []byte) int {
	for i, candidate := range names {
		if len(candidate) == len(name) && (candidate == string(name) || bytes.EqualFold([]byte(candidate), name)) {
			return i
		}
	}
	return -1
}

// text is a valid string's content, or any other value as it is spelled.
func text(v jsontext.Value) []byte {
	if v[0] != '"' {
		return v
	}
	if bytes.IndexByte(v, '\\') < 0 {
		return v[1 : len(v)-1]
	}
	content, _ := jsontext.AppendUnquote(nil, v) // the decoder has checked it
	return content
}

func readAccount(key []byte, name jsontext.Value) ([]byte, error) {
	if len(key) == 0 && name.Kind() == '"' {
		key = text(name)
	}
	switch {
	case len(key) == 0:
		return nil, refuse(BadAccount, "the record has no key, and no name that is a string with text in it")
	case len(key) > MaxNameBytes:
		return nil, refuse(BadAccount, "the account has %d bytes; the limit is %d", len(key), MaxNameBytes)
	}
	return key, nil
}

func readTime(v jsontext.Value) (Time, error) {
	switch {
	case v == nil:
		return NoTime, nil
	case v.Kind() == '0':
		return parseEpoch(v)
	}
	return ParseTime(text(v))
}

func readID(v jsontext.Value) ([]byte, error) {
	if v == nil {
		return nil, nil
	}
	if kind := v.Kind(); kind != '"' && kind != '0' {
		return nil, refuse(BadID, "id %.60q is neither a string nor a number", []byte(v))
	}
	id := text(v)
	if len(id) > MaxNameBytes {
		return nil, refuse(BadID, "the id has %d bytes; the limit is %d", len(id), MaxNameBytes)
	}
	return id, nil
}
