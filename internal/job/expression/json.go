package expression

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"

	"bankbalance/internal/decode"
)

const maxNesting = 128

var errTooDeep = fmt.Errorf("the JSON is nested deeper than the limit of %d", maxNesting)

// fromValue turns a decoded value into an expression's. A string shares the value's bytes.
func fromValue(v decode.Value) (any, error) {
	switch v.Kind {
	case decode.Null:
		return nil, nil
	case decode.String:
		return borrow(v.Text), nil
	case decode.Number:
		return parseNumber(borrow(v.Text))
	case decode.Bool:
		return v.Text[0] == 't', nil
	default:
		return parseJSON(v.Text)
	}
}

// fromDocument is fromValue for a whole document.
func fromDocument(d *decode.Document) (any, error) {
	if d.Kind != decode.Object {
		return fromValue(d.Value)
	}
	object := make(map[string]any, len(d.Fields))
	for _, field := range d.Fields {
		name := borrow(field.Name)
		if _, seen := object[name]; seen {
			return nil, decode.GivenTwice(name)
		}
		value, err := fromValue(field.Value)
		if err != nil {
			return nil, err
		}
		object[name] = value
	}
	return object, nil
}

// toValue turns an expression's result into a decoded value, whose text it appends to dst.
func toValue(dst []byte, result any) (decode.Value, error) {
	if result == nil {
		return decode.Value{}, nil
	}
	text, err := appendText(dst, result)
	kind := decode.String
	switch result.(type) {
	case int, fraction:
		kind = decode.Number
	case bool:
		kind = decode.Bool
	case map[string]any:
		kind = decode.Object
	case []any:
		kind = decode.Array
	}
	return decode.Value{Kind: kind, Text: text}, err
}

// A treeReader reads JSON text into maps and lists.
type treeReader struct{ decoder *jsontext.Decoder }

func parseJSON(text []byte) (any, error) {
	r := treeReader{jsontext.NewDecoder(bytes.NewBuffer(text))} // the decoder reads a Buffer in place
	value, err := r.read()
	if err == nil && len(bytes.TrimLeft(r.decoder.UnreadBuffer(), " \t\r\n")) > 0 {
		err = r.invalid(nil)
	}
	return value, err
}

func (r treeReader) invalid(cause error) error {
	if at, ok := errors.AsType[*jsontext.SyntacticError](cause); ok && errors.Is(cause, jsontext.ErrDuplicateName) {
		return decode.GivenTwice(at.JSONPointer.LastToken())
	}
	return fmt.Errorf("the text is not valid JSON after byte %d", r.decoder.InputOffset())
}

func (r treeReader) read() (any, error) {
	token, err := r.decoder.ReadToken()
	if err != nil {
		return nil, r.invalid(err)
	}
	if r.decoder.StackDepth() > maxNesting {
		return nil, errTooDeep
	}
	switch token.Kind() {
	case '{':
		return r.readObject()
	case '[':
		return r.readArray()
	case '"':
		return token.String(), nil
	case '0':
		return parseNumber(token.String())
	case 'n':
		return nil, nil
	default:
		return token.Bool(), nil
	}
}

func (r treeReader) readObject() (any, error) {
	object := map[string]any{}
	for {
		token, err := r.decoder.ReadToken()
		if err != nil {
			return nil, r.invalid(err)
		}
		if token.Kind() == '}' {
			return object, nil
		}
		name := token.String()
		if object[name], err = r.read(); err != nil {
			return nil, err
		}
	}
}

func (r treeReader) readArray() (any, error) {
	array := []any{}
	for r.decoder.PeekKind() != ']' {
		item, err := r.read()
		if err != nil {
			return nil, err
		}
		array = append(array, item)
	}
	if _, err := r.decoder.ReadToken(); err != nil {
		return nil, r.invalid(err)
	}
	return array, nil
}
