package decode

import (
	"bytes"
	"encoding/json/jsontext"
)

// A JSON parses JSON text. It reuses its buffers, so it serves one goroutine. The zero value is ready.
type JSON struct {
	document  Document
	unescaped []byte // the content of the strings that have escapes
	source    bytes.Buffer
	decoder   jsontext.Decoder
}

// A repeated name matters only to whoever reads that field, and Document.Field tells them.
var jsonOptions = []jsontext.Options{jsontext.AllowDuplicateNames(true)}

// Parse checks that text is one JSON value, and lists the members of an object. The result is good until the next call.
func (j *JSON) Parse(text []byte) (*Document, error) {
	j.document, j.unescaped = Document{Fields: j.document.Fields[:0]}, j.unescaped[:0]
	j.source = *bytes.NewBuffer(text) // the decoder reads a Buffer in place
	j.decoder.Reset(&j.source, jsonOptions...)
	var err error
	if j.decoder.PeekKind() == '{' {
		j.document.Value, err = Value{Object, text}, j.readMembers(text)
	} else {
		j.document.Value, err = j.readValue(text)
	}
	if err != nil || len(bytes.TrimLeft(j.decoder.UnreadBuffer(), " \t\r\n")) > 0 {
		return nil, refuse(BadJSON, "the value is not valid JSON after byte %d", j.decoder.InputOffset())
	}
	return &j.document, nil
}

func (j *JSON) readMembers(text []byte) error {
	if _, err := j.decoder.ReadToken(); err != nil {
		return err
	}
	for j.decoder.PeekKind() != '}' {
		name, err := j.readValue(text)
		if err != nil {
			return err
		}
		value, err := j.readValue(text)
		if err != nil {
			return err
		}
		j.document.Fields = append(j.document.Fields, Field{name.Text, value})
	}
	_, err := j.decoder.ReadToken()
	return err
}

func (j *JSON) readValue(text []byte) (Value, error) {
	raw, err := j.decoder.ReadValue()
	if err != nil {
		return Value{}, err
	}
	// What the decoder returns is good only until its next call. The same bytes in text stay.
	end := int(j.decoder.InputOffset())
	spelled := text[end-len(raw) : end]
	switch spelled[0] {
	case '"':
		return Value{String, j.content(spelled)}, nil
	case '{':
		return Value{Object, spelled}, nil
	case '[':
		return Value{Array, spelled}, nil
	case 't', 'f':
		return Value{Bool, spelled}, nil
	case 'n':
		return Value{}, nil
	}
	return Value{Number, spelled}, nil
}

func (j *JSON) content(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	start := len(j.unescaped)
	j.unescaped, _ = jsontext.AppendUnquote(j.unescaped, quoted) // the decoder has checked it
	return j.unescaped[start:]
}
