package decode

import (
	"encoding/base64"
	"fmt"
	"unicode/utf8"
)

const (
	// maxDepth bounds the nesting of values, and of schemas.
	maxDepth = 100
	// A few bytes can stand for much: a count of nulls, or a message full of defaults. So the JSON that a record
	// is turned into may have baseTextBytes and textPerByte for each of the record's bytes, and never more than maxTextBytes.
	baseTextBytes = 1 << 20
	textPerByte   = 32
	maxTextBytes  = 64 << 20
)

// A builder holds what the readers of all formats make of one record.
//
// A reader returns each value in one of two ways. Either the value is the last thing written to text, as JSON.
// Or nothing is written, and the value points into the record or the schema. So a top-level string is never copied.
type builder struct {
	fields   []Field // of the top-level object, which is not written to text
	typeName string
	text     []byte
	limit    int
	depth    int
	// problem is the first failure. After it, readers return what they like and end their loops.
	problem string
	dates   dateCache
}

func (b *builder) reset(recordBytes int) {
	if cap(b.text) > baseTextBytes {
		b.text = nil
	}
	b.fields, b.typeName, b.text, b.depth, b.problem = b.fields[:0], "", b.text[:0], 0, ""
	b.limit = min(baseTextBytes+textPerByte*recordBytes, maxTextBytes)
}

func (b *builder) failed() bool { return b.problem != "" }

func (b *builder) fail(format string, args ...any) Value {
	if !b.failed() {
		b.problem = fmt.Sprintf(format, args...)
	}
	return Value{}
}

// blame says in which top-level field the failure was.
func (b *builder) blame(field []byte) Value {
	b.problem = fmt.Sprintf("field %.60q: %s", field, b.problem)
	return Value{}
}

// enter goes one level deeper.
func (b *builder) enter() {
	b.depth++
	if b.depth > maxDepth {
		b.fail("it is nested more than %d deep", maxDepth)
	}
}

// open begins an object or an array, and returns where it starts.
func (b *builder) open(bracket byte) (start int) {
	b.enter()
	b.text = append(b.text, bracket)
	return len(b.text) - 1
}

// key writes a member's name, and returns the mark for add.
func (b *builder) key(name []byte) (mark int) {
	b.text = append(Value{String, name}.AppendJSON(b.text), ':')
	return len(b.text)
}

// add completes a member or an element. The mark is where text ended before the value was read.
func (b *builder) add(mark int, value Value) {
	if len(b.text) == mark {
		b.text = value.AppendJSON(b.text)
	}
	b.text = append(b.text, ',')
	if len(b.text) > b.limit {
		b.fail("as JSON it would have more than %d bytes", b.limit)
	}
}

// close ends what open began.
func (b *builder) close(start int) Value {
	b.depth--
	if b.text[len(b.text)-1] == ',' {
		b.text = b.text[:len(b.text)-1]
	}
	if b.text[start] == '[' {
		b.text = append(b.text, ']')
		return Value{Array, b.text[start:]}
	}
	b.text = append(b.text, '}')
	return Value{Object, b.text[start:]}
}

// openString and closeString surround content that needs no escapes.
func (b *builder) openString() (start int) {
	b.text = append(b.text, '"')
	return len(b.text)
}

func (b *builder) closeString(start int) Value {
	b.text = append(b.text, '"')
	return Value{String, b.text[start : len(b.text)-1]}
}

func (b *builder) string(content []byte) Value {
	if !utf8.Valid(content) {
		return b.fail("a string is not UTF-8")
	}
	return Value{String, content}
}

func (b *builder) base64(content []byte) Value {
	start := b.openString()
	b.text = base64.StdEncoding.AppendEncode(b.text, content)
	return b.closeString(start)
}

var trueValue, falseValue = Value{Bool, []byte("true")}, Value{Bool, []byte("false")}

func boolean(is bool) Value {
	if is {
		return trueValue
	}
	return falseValue
}
