// Package decode turns a record's bytes into a value with fields, whatever its format. Every job and tool reads through it,
// so the same bytes are never read in two ways.
package decode

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
)

// A Kind is one of JSON's kinds of value.
type Kind uint8

// The kinds. A field that is missing is Null too.
const (
	Null Kind = iota
	Bool
	Number
	String
	Object
	Array
)

// A Value is a decoded value. Its zero value is null.
type Value struct {
	Kind Kind
	// Text is a String's content, which is UTF-8. For Null it is nil, and for the other kinds it is valid JSON.
	Text []byte
}

// AppendJSON appends the value as JSON.
func (v Value) AppendJSON(dst []byte) []byte {
	switch v.Kind {
	case Null:
		return append(dst, "null"...)
	case String:
		dst, _ = jsontext.AppendQuote(dst, v.Text) // it fails only on bytes that are not UTF-8
		return dst
	default:
		return append(dst, v.Text...)
	}
}

// A Field is one member of an object.
type Field struct {
	Name []byte
	Value
}

// A Document is a decoded record, or an object within one. It shares memory with the record and with its Decoder.
type Document struct {
	// Value is the whole. The Text of an Object may be nil: Fields then tell all.
	Value
	// Fields are an Object's members in their order, repeated names included.
	Fields []Field
	// Type is the full name of an Avro record or a Protobuf message. On a topic with several, it may be all that tells a debit from a credit.
	Type string
}

// Field returns the member with exactly this name. It fails if there are two.
func (d *Document) Field(name string) (found Value, err error) {
	seen := false
	for i := range d.Fields {
		if string(d.Fields[i].Name) != name {
			continue
		}
		if seen {
			return Value{}, GivenTwice(name)
		}
		found, seen = d.Fields[i].Value, true
	}
	return found, nil
}

// Find returns the index of the member with this name in any letter case, or -1. It fails if there are two.
func (d *Document) Find(name string) (int, error) {
	found := -1
	for i := range d.Fields {
		if len(d.Fields[i].Name) != len(name) || !bytes.EqualFold(d.Fields[i].Name, []byte(name)) {
			continue
		}
		if found >= 0 {
			return -1, GivenTwice(name)
		}
		found = i
	}
	return found, nil
}

// AppendJSON appends the document as JSON.
func (d *Document) AppendJSON(dst []byte) []byte {
	if d.Kind != Object || d.Text != nil {
		return d.Value.AppendJSON(dst)
	}
	dst = append(dst, '{')
	for i, field := range d.Fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = Value{String, field.Name}.AppendJSON(dst)
		dst = field.AppendJSON(append(dst, ':'))
	}
	return append(dst, '}')
}

// The reasons for which bytes cannot be decoded. They are dead letters' reasons too.
const (
	BadJSON        = "bad_json"
	DuplicateField = "duplicate_field"
	BadExpression  = "bad_expression"
	NeedsMapping   = "needs_mapping"
)

// An Error says why a record cannot be decoded, now or later. Any other error from a Decoder may pass with time.
type Error struct{ Reason, Detail string }

func (e *Error) Error() string { return e.Detail }

func refuse(reason, format string, args ...any) error {
	return &Error{reason, fmt.Sprintf(format, args...)}
}

// GivenTwice is the error for a field that an object has twice.
func GivenTwice(name string) error {
	return refuse(DuplicateField, "the field %.60q is given twice", name)
}
