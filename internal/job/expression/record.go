package expression

import (
	"errors"
	"fmt"

	"bankbalance/internal/decode"
)

// A field is json.a.b with its names known when the expression is compiled. Reading it builds nothing of the rest of the value.
type field struct {
	path decode.Path
	// optional is json.a?.b: nil where json.a is.
	optional bool
}

func (f *field) read(record *decode.Record) (decode.Value, error) {
	if !f.optional {
		return record.At(f.path)
	}
	last := len(f.path) - 1
	within, err := record.At(f.path[:last])
	if err != nil || within.Kind == decode.Null {
		return within, err
	}
	return record.Member(within, f.path[last])
}

// The functions below stand in for the variables json, headers and schema. The first argument of each is the Runner.

func readField(a ...any) (any, error) {
	value, err := a[1].(*field).read(a[0].(*Runner).record)
	if err != nil {
		return nil, err
	}
	return fromValue(value)
}

func readWhole(a ...any) (_ any, err error) {
	r := a[0].(*Runner)
	if r.whole == nil {
		var document *decode.Document
		if document, err = r.record.Document(); err == nil {
			r.whole, err = fromDocument(document)
		}
	}
	return r.whole, err
}

func readHeader(a ...any) (any, error) {
	return textOrNil(a[0].(*Runner).record.Header(a[1].(string))), nil
}

func readHeaders(a ...any) (any, error) {
	headers := map[string]any{}
	for _, h := range a[0].(*Runner).record.Headers {
		headers[borrow(h.Key)] = textOrNil(h.Value)
	}
	return headers, nil
}

func readSchema(a ...any) (any, error) {
	document, err := a[0].(*Runner).record.Document()
	if err != nil || document.Type == "" {
		return nil, err
	}
	return document.Type, nil
}

func textOrNil(text []byte) any {
	if text == nil {
		return nil
	}
	return borrow(text)
}

// decodeText is decode(key): it reads text as json reads the value.
func decodeText(a ...any) (any, error) {
	r := a[0].(*Runner)
	text, ok := a[1].(string)
	if !ok {
		return nil, fmt.Errorf("%s is not text", typeName(a[1]))
	}
	if r.decoder == nil {
		r.decoder = decode.NewDecoder(r.record.Registry())
	}
	var schema []byte
	if text == borrow(r.record.Key) {
		schema = r.record.Header(decode.KeySchemaHeader)
	}
	document, err := r.decoder.DecodeWithHeader([]byte(text), schema)
	if _, final := errors.AsType[*decode.Error](err); err != nil && !final {
		r.later = err
	}
	if err != nil {
		return nil, err
	}
	return parseJSON(document.AppendJSON(nil)) // a copy, since the next call reuses the decoder's memory
}

func fail(a ...any) (any, error) { return nil, errors.New(a[0].(string)) }
