package decode

import (
	"encoding/json/jsontext"
	"errors"
	"testing"
	"unicode/utf8"
)

// CheckRecord compiles a schema and decodes a payload with it, without a registry's pace. It fails the test on
// what no input may cause: an error that is not final, or a document that breaks Value's contract.
func CheckRecord(t *testing.T, kind, text string, payload []byte) {
	compiled, err := compile([]source{{Type: kind, Text: text}})
	if err != nil {
		return
	}
	d := NewDecoder(nil)
	d.lastSchema = compiled
	document, err := d.decodeFramed(schemaID{}, nil, payload)
	CheckOutcome(t, document, err)
}

func CheckOutcome(t *testing.T, document *Document, err error) {
	if _, final := errors.AsType[*Error](err); final {
		return
	}
	if err != nil {
		t.Fatal(err)
	}
	kinds := map[jsontext.Kind]Kind{'n': Null, 't': Bool, 'f': Bool, '0': Number, '"': String, '{': Object, '[': Array}
	check := func(v Value, spelled jsontext.Value) {
		if !spelled.IsValid(jsonOptions...) || kinds[spelled.Kind()] != v.Kind || !utf8.Valid(v.Text) {
			t.Fatalf("a value of kind %d is %q", v.Kind, spelled)
		}
	}
	check(document.Value, document.AppendJSON(nil))
	for _, field := range document.Fields {
		check(field.Value, field.AppendJSON(nil))
	}
}
