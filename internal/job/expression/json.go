package expression

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"encoding/json/jsontext"
)

const maxNesting = 128

var errTooDeep = fmt.Errorf("the JSON is nested deeper than the limit of %d", maxNesting)

// A document is JSON text that is parsed when it is first needed. No text is nil.
type document struct {
	// fields are all that is asked of the outermost object, or nil if it is needed whole. The rest is only checked.
	fields []string
	picked map[string]any

	text    []byte
	parsed  any
	done    bool
	source  bytes.Buffer
	decoder jsontext.Decoder
}

func (d *document) reset(text []byte) { d.text, d.parsed, d.done = text, nil, false }

// value is good until the next reset.
func (d *document) value() (_ any, err error) {
	if d.done || d.text == nil {
		return d.parsed, nil
	}
	d.source = *bytes.NewBuffer(d.text) // the decoder reads a Buffer in place
	d.decoder.Reset(&d.source)
	if d.parsed, err = d.read(); err == nil && len(bytes.TrimLeft(d.decoder.UnreadBuffer(), " \t\r\n")) > 0 {
		err = d.invalid(nil)
	}
	d.done = err == nil
	return d.parsed, err
}

func (d *document) invalid(cause error) error {
	if at, ok := errors.AsType[*jsontext.SyntacticError](cause); ok && errors.Is(cause, jsontext.ErrDuplicateName) {
		return fmt.Errorf("the field %.60q is given twice", at.JSONPointer.LastToken())
	}
	return fmt.Errorf("the text is not valid JSON after byte %d", d.decoder.InputOffset())
}

func (d *document) read() (any, error) {
	token, err := d.decoder.ReadToken()
	if err != nil {
		return nil, d.invalid(err)
	}
	if d.decoder.StackDepth() > maxNesting {
		return nil, errTooDeep
	}
	switch token.Kind() {
	case '{':
		return d.readObject()
	case '[':
		return d.readArray()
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

func (d *document) readObject() (any, error) {
	object, whole := d.picked, d.fields == nil || d.decoder.StackDepth() > 1
	if whole {
		object = map[string]any{}
	} else {
		clear(object)
	}
	for {
		token, err := d.decoder.ReadToken()
		switch {
		case err != nil:
			return nil, d.invalid(err)
		case token.Kind() == '}':
			return object, nil
		case whole:
			name := token.String()
			object[name], err = d.read()
		default:
			err = d.pick(token.String())
		}
		if err != nil {
			return nil, err
		}
	}
}

// pick reads a field's value if it is asked for, and else only checks it.
func (d *document) pick(name string) (err error) {
	if i := slices.Index(d.fields, name); i >= 0 {
		d.picked[d.fields[i]], err = d.read() // with name as the key, every name would be allocated
	} else if err = d.decoder.SkipValue(); err != nil {
		err = d.invalid(err)
	}
	return err
}

func (d *document) readArray() (any, error) {
	array := []any{}
	for d.decoder.PeekKind() != ']' {
		item, err := d.read()
		if err != nil {
			return nil, err
		}
		array = append(array, item)
	}
	if _, err := d.decoder.ReadToken(); err != nil {
		return nil, d.invalid(err)
	}
	return array, nil
}
