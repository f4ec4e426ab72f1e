package decode

import "strings"

// A Header is a record's header.
type Header struct{ Key, Value []byte }

// A Record is the record in hand. It decodes its value when that is first asked for, and each object within it once.
// It serves one goroutine, and all that it returns is good until the next Reset.
type Record struct {
	Key, Value []byte
	Headers    []Header

	decoder  *Decoder
	decoded  bool
	document *Document
	err      error

	objects []*JSON // the first opened of them hold this record's inner objects
	opened  int
}

// NewRecord returns an empty record. The registry may be nil.
func NewRecord(registry *Registry) *Record { return &Record{decoder: NewDecoder(registry)} }

// Reset turns to the next record. The caller then appends its Headers.
func (r *Record) Reset(key, value []byte) {
	r.Key, r.Value, r.Headers = key, value, r.Headers[:0]
	r.decoded, r.err, r.opened = false, nil, 0
}

// Registry is where the record's schemas come from, or nil.
func (r *Record) Registry() *Registry { return r.decoder.registry }

// Header returns the value of the last header with this name, or nil.
func (r *Record) Header(name string) (value []byte) {
	for _, h := range r.Headers {
		if string(h.Key) == name {
			value = h.Value
		}
	}
	return value
}

var null Document

// Document returns the decoded value, with the errors of Decoder.Decode.
func (r *Record) Document() (*Document, error) {
	if r.Value == nil {
		return &null, nil
	}
	if !r.decoded {
		r.document, r.err = r.decoder.DecodeWithHeader(r.Value, r.Header(ValueSchemaHeader))
		r.decoded = true
	}
	return r.document, r.err
}

// Err is the error of Document, if that has been called.
func (r *Record) Err() error { return r.err }

// Open lists the fields of an Object within the record.
func (r *Record) Open(object Value) (*Document, error) {
	for _, known := range r.objects[:r.opened] {
		if &known.document.Text[0] == &object.Text[0] {
			return &known.document, nil
		}
	}
	if r.opened == len(r.objects) {
		r.objects = append(r.objects, &JSON{})
	}
	document, err := r.objects[r.opened].Parse(object.Text)
	if err == nil {
		r.opened++
	}
	return document, err
}

// A Path leads from a decoded value to a field within it, by the names on the way.
type Path []string

func (p Path) String() string { return strings.Join(p, ".") }

// At returns the field at the end of a path that is not empty. It is null if it is missing, but all on the way to it must be objects.
func (r *Record) At(path Path) (Value, error) {
	within, err := r.Document()
	if err != nil {
		return Value{}, err
	}
	if within.Kind != Object {
		return Value{}, noFields(within.Kind, path[0])
	}
	value, err := within.Field(path[0])
	for i := 1; i < len(path) && err == nil; i++ {
		value, err = r.Member(value, path[i])
	}
	return value, err
}

// Member returns a field of an object within the record.
func (r *Record) Member(object Value, name string) (Value, error) {
	if object.Kind != Object {
		return Value{}, noFields(object.Kind, name)
	}
	within, err := r.Open(object)
	if err != nil {
		return Value{}, err
	}
	return within.Field(name)
}

func noFields(kind Kind, name string) error {
	return refuse(BadExpression, "cannot fetch %.60s from %s", name, kind)
}

func (k Kind) String() string {
	return [...]string{Null: "nil", Bool: "a bool", Number: "a number", String: "a string", Object: "an object", Array: "an array"}[k]
}
