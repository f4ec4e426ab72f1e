package expression

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

const maxNesting = 128

var errTooDeep = fmt.Errorf("the JSON is nested deeper than the limit of %d", maxNesting)

// A document is JSON text that is parsed when it is first needed. No text is nil.
type document struct {
	text    []byte
	parsed  any
	done    bool
	source  bytes.Buffer
	decoder jsontext.Decoder
}

func (d *document) reset(text []byte) { d.text, d.parsed, d.done = text, nil, false }

func (d *document) value() (_ any, err error) {
	if d.done || d.text == nil {
		return d.parsed, nil
	}
	d.source = *bytes.NewBuffer(d.text) // the decoder reads a Buffer in place
	d.decoder.Reset(&d.source, jsontext.AllowDuplicateNames(true))
	if d.parsed, err = d.read(); err == nil && len(bytes.TrimLeft(d.decoder.UnreadBuffer(), " \t\r\n")) > 0 {
		err = d.invalid()
	}
	d.done = err == nil
	return d.parsed, err
}

func (d *document) invalid() error {
	return fmt.Errorf("the text is not valid JSON after byte %d", d.decoder.InputOffset())
}

func (d *document) read() (any, error) {
	token, err := d.decoder.ReadToken()
	if err != nil {
		return nil, d.invalid()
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
	object := map[string]any{}
	for {
		token, err := d.decoder.ReadToken()
		if err != nil {
			return nil, d.invalid()
		}
		if token.Kind() == '}' {
			return object, nil
		}
		name, before := token.String(), len(object)
		if object[name], err = d.read(); err != nil {
			return nil, err
		}
		if len(object) == before {
			return nil, fmt.Errorf("the field %.60q is given twice", name)
		}
	}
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
		return nil, d.invalid()
	}
	return array, nil
}
