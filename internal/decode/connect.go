package decode

import (
	"encoding/base64"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"slices"
	"strconv"
)

// maxShapeBytes bounds the texts of the envelopes' schemas that one Decoder keeps compiled.
const maxShapeBytes = 1 << 20

// A shape says where in a JSON value Connect has written decimals, dates and times. The nil shape has none.
type shape struct {
	time     timeType
	decimal  bool // in base64, unless it is a number already
	scale    int32
	variable bool // Debezium's object of a scale and an unscaled value

	members map[string]*shape // of an object
	element *shape            // of an array, and of an object that is a map
	pair    *[2]*shape        // of a map's entry that is written as an array
}

// namedShape returns the shape of one of Connect's or Debezium's logical types, or nil for any other name.
func namedShape(name string, parameters node) (*shape, error) {
	switch {
	case name == connectDecimal:
		scale, err := parameters.scale()
		return &shape{decimal: true, scale: scale}, err
	case name == variableDecimal:
		return &shape{variable: true}, nil
	case connectTimes[name].kind != notTime:
		return &shape{time: connectTimes[name]}, nil
	}
	return nil, nil
}

func (s *shape) setMember(name string, member *shape) {
	if member == nil {
		return
	}
	if s.members == nil {
		s.members = map[string]*shape{}
	}
	s.members[name] = member
}

// orNil returns nil for a container with nothing in it to convert.
func (s *shape) orNil() *shape {
	if s.members == nil && s.element == nil {
		return nil
	}
	return s
}

// A connectReader converts JSON by its shape.
type connectReader struct {
	*builder
	parsers  []*JSON // one for each depth
	unscaled []byte

	shapes     map[string]*shape // by the text of an envelope's schema
	shapeBytes int
}

// openEnvelope takes apart what Connect's JsonConverter writes: an object of a schema and a payload, and nothing else.
func openEnvelope(document *Document) (schemaText []byte, payload Value, ok bool) {
	first, second := &document.Fields[0], &document.Fields[1]
	if string(first.Name) == "payload" {
		first, second = second, first
	}
	ok = string(first.Name) == "schema" && string(second.Name) == "payload" && (first.Kind == Object || first.Kind == Null)
	return first.Text, second.Value, ok
}

var (
	errNotConnect = errors.New("it is not a schema of Connect's")
	connectTypes  = []string{"struct", "array", "map", "string", "bytes", "boolean", "int8", "int16", "int32", "int64", "float", "double"}
)

// shapeOf compiles the schema in an envelope. It returns errNotConnect if that is something else which is called a schema.
func (r *connectReader) shapeOf(schemaText []byte) (*shape, error) {
	known, found := r.shapes[string(schemaText)]
	if found || schemaText == nil {
		return known, nil
	}
	root, err := parseNode(schemaText)
	if err != nil || !slices.Contains(connectTypes, root.get("type").text()) {
		return nil, errNotConnect
	}
	compiled, err := compileConnect(root, 1)
	if err != nil {
		return nil, err
	}
	r.shapeBytes += len(schemaText)
	if r.shapes == nil || r.shapeBytes > maxShapeBytes {
		r.shapes, r.shapeBytes = map[string]*shape{}, len(schemaText)
	}
	r.shapes[string(schemaText)] = compiled
	return compiled, nil
}

func compileConnect(n node, depth int) (*shape, error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	named, err := namedShape(n.get("name").text(), n.get("parameters"))
	if named != nil || err != nil {
		return named, err
	}
	s := &shape{}
	switch n.get("type").text() {
	case "struct":
		for _, field := range n.get("fields").list() {
			member, err := compileConnect(field, depth+1)
			if err != nil {
				return nil, err
			}
			s.setMember(field.get("field").text(), member)
		}
	case "array":
		s.element, err = compileConnect(n.get("items"), depth+1)
	case "map":
		key, keyErr := compileConnect(n.get("keys"), depth+1)
		s.element, err = compileConnect(n.get("values"), depth+1)
		if n.get("keys").get("type").text() != "string" {
			s.element = &shape{pair: &[2]*shape{key, s.element}}
		}
		err = errors.Join(keyErr, err)
	}
	return s.orNil(), err
}

func (r *connectReader) value(s *shape, v Value) Value {
	switch {
	case s == nil || v.Kind == Null:
		return v
	case s.time.kind != notTime && v.Kind == Number:
		n, err := strconv.ParseInt(string(v.Text), 10, 64)
		if err != nil {
			return r.fail("the date or time %.40s is no whole number", v.Text)
		}
		return r.integer(n, s.time)
	case s.decimal && v.Kind == String:
		return r.base64Decimal(v.Text, s.scale)
	case s.variable && v.Kind == Object:
		return r.variableDecimal(v)
	case v.Kind == Object:
		return r.object(s, v)
	case v.Kind == Array:
		return r.array(s, v)
	}
	return v
}

func (r *connectReader) base64Decimal(text []byte, scale int32) Value {
	var err error
	r.unscaled, err = base64.StdEncoding.AppendDecode(r.unscaled[:0], text)
	if err != nil {
		return r.fail("the decimal %.40q is not in base64", text)
	}
	return r.decimal(r.unscaled, scale)
}

func (r *connectReader) variableDecimal(v Value) Value {
	document := r.parse(v.Text)
	scaleField, _ := document.Field("scale") // one that is given twice is null
	unscaled, _ := document.Field("value")
	scale, err := strconv.ParseInt(string(scaleField.Text), 10, 32)
	if err != nil || unscaled.Kind != String {
		return r.fail("a VariableScaleDecimal needs one scale and one value")
	}
	return r.base64Decimal(unscaled.Text, int32(scale))
}

// parse reads JSON that has been checked. The result is good until the next call at the same depth.
func (r *connectReader) parse(text []byte) *Document {
	for len(r.parsers) <= r.depth {
		r.parsers = append(r.parsers, &JSON{})
	}
	document, err := r.parsers[r.depth].Parse(text)
	if err != nil {
		r.fail("%v", err)
		return &Document{}
	}
	return document
}

func (s *shape) member(name []byte) *shape {
	if s.members == nil {
		return s.element
	}
	return s.members[string(name)]
}

func (r *connectReader) object(s *shape, v Value) Value {
	fields := r.parse(v.Text).Fields
	if r.depth == 0 {
		return r.topObject(s, fields)
	}
	start := r.open('{')
	for i := 0; i < len(fields) && !r.failed(); i++ {
		mark := r.key(fields[i].Name)
		r.add(mark, r.value(s.member(fields[i].Name), fields[i].Value))
	}
	return r.close(start)
}

func (r *connectReader) topObject(s *shape, fields []Field) Value {
	r.enter()
	for _, field := range fields {
		value := r.value(s.member(field.Name), field.Value)
		if r.failed() {
			return r.blame(field.Name)
		}
		r.fields = append(r.fields, Field{field.Name, value})
	}
	return Value{Kind: Object}
}

func (r *connectReader) array(s *shape, v Value) Value {
	var elements []jsontext.Value
	if err := json.Unmarshal(v.Text, &elements, jsonOptions...); err != nil {
		return r.fail("%v", err)
	}
	start := r.open('[')
	for i := 0; i < len(elements) && !r.failed(); i++ {
		element := s.element
		if s.pair != nil {
			element = s.pair[i%2]
		}
		mark := len(r.text)
		r.add(mark, r.value(element, r.parse(elements[i]).Value))
	}
	return r.close(start)
}
