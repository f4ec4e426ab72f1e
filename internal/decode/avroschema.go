package decode

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

type avroKind uint8

const (
	avroNull avroKind = iota
	avroBoolean
	avroInt
	avroLong
	avroFloat
	avroDouble
	avroString
	avroBytes
	avroFixed
	avroEnum
	avroUnion
	avroArray
	avroMap
	avroRecord
	avroVariableDecimal // Debezium's record of a scale and an unscaled value
)

var avroPrimitives = map[string]avroKind{
	"null": avroNull, "boolean": avroBoolean, "int": avroInt, "long": avroLong,
	"float": avroFloat, "double": avroDouble, "string": avroString, "bytes": avroBytes,
}

// An avroType is a compiled schema, or a part of one.
type avroType struct {
	kind    avroKind
	name    string   // of a fixed, an enum or a record, with its namespace
	time    timeType // of an int or a long
	logical string   // of bytes or a fixed
	scale   int32    // of a decimal
	size    int64    // of a fixed
	symbols [][]byte
	element *avroType // of an array or a map
	fields  []avroField

	branches       []*avroType
	severalRecords bool // among the branches
}

type avroField struct {
	name []byte
	*avroType
}

// An avroCompiler takes from a schema only what it needs to read records. The Avro libraries also check defaults and names,
// and so refuse schemas that registries hold and producers use.
type avroCompiler struct {
	named map[string]*avroType
	depth int
}

func compileAvro(sources []source) (schema, error) {
	c := avroCompiler{named: map[string]*avroType{}}
	var last *avroType
	for _, s := range sources {
		root, err := parseNode([]byte(s.Text))
		if err != nil {
			return nil, err
		}
		last, err = c.compile(root, "", node{})
		if err != nil {
			return nil, err
		}
	}
	return last, nil
}

// compile takes the logical type of a bare name from outer, the object around it. People often write it on the field.
func (c *avroCompiler) compile(n node, namespace string, outer node) (*avroType, error) {
	c.depth++
	defer func() { c.depth-- }()
	switch {
	case c.depth > maxDepth:
		return nil, errTooDeep
	case n.isList():
		return c.union(n, namespace, outer)
	case n.members() == nil:
		return c.byName(n.text(), namespace, outer)
	}
	t := &avroType{}
	var err error
	switch kind := n.get("type").text(); kind {
	case "array":
		t.kind = avroArray
		t.element, err = c.compile(n.get("items"), namespace, node{})
	case "map":
		t.kind = avroMap
		t.element, err = c.compile(n.get("values"), namespace, node{})
	case "record", "error", "enum", "fixed":
		err = c.define(t, kind, n, namespace)
	default:
		return c.compile(n.get("type"), namespace, n)
	}
	return t, err
}

func (c *avroCompiler) byName(name, namespace string, outer node) (*avroType, error) {
	if kind, is := avroPrimitives[name]; is {
		t := &avroType{kind: kind}
		return t, t.declare(outer)
	}
	t := cmp.Or(c.named[fullName(name, namespace)], c.named[name])
	if t == nil {
		return nil, fmt.Errorf("the type %.60q is not defined", name)
	}
	return t, nil
}

func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func (c *avroCompiler) union(n node, namespace string, outer node) (*avroType, error) {
	t := &avroType{kind: avroUnion}
	records := 0
	for _, member := range n.list() {
		branch, err := c.compile(member, namespace, outer)
		if err != nil {
			return nil, err
		}
		if branch.kind == avroRecord {
			records++
		}
		t.branches = append(t.branches, branch)
	}
	t.severalRecords = records > 1
	return t, nil
}

// define fills in a named type. It is known by its name from the start, since a record may contain itself.
func (c *avroCompiler) define(t *avroType, kind string, n node, namespace string) error {
	if n.get("name").text() == "" {
		return fmt.Errorf("a type %q has no name", kind)
	}
	if own, stated := n.get("namespace").value.(string); stated {
		namespace = own
	}
	t.name = fullName(n.get("name").text(), namespace)
	c.named[t.name] = t
	switch kind {
	case "enum":
		t.kind = avroEnum
		for _, symbol := range n.get("symbols").list() {
			t.symbols = append(t.symbols, []byte(symbol.text()))
		}
		return nil
	case "fixed":
		size, ok := n.get("size").whole()
		if !ok || size < 0 {
			return fmt.Errorf("the fixed %.60s has no size", t.name)
		}
		t.kind, t.size = avroFixed, int64(size)
		return t.declare(n)
	}
	return c.record(t, n)
}

func (c *avroCompiler) record(t *avroType, n node) error {
	t.kind = avroRecord
	if !n.get("fields").isList() {
		return fmt.Errorf("the record %.60s has no list of fields", t.name)
	}
	namespace := t.name[:max(strings.LastIndexByte(t.name, '.'), 0)]
	for _, field := range n.get("fields").list() {
		name := field.get("name").text()
		if name == "" {
			return errors.New("a field has no name")
		}
		fieldType, err := c.compile(field.get("type"), namespace, field)
		if err != nil {
			return err
		}
		t.fields = append(t.fields, avroField{[]byte(name), fieldType})
	}
	if t.name == variableDecimal && len(t.fields) == 2 && t.fields[0].kind == avroInt && t.fields[1].kind == avroBytes {
		t.kind = avroVariableDecimal
	}
	return nil
}

// declare takes what n says that the type means, in Avro's words or in Connect's.
func (t *avroType) declare(n node) (err error) {
	logical, connectName := n.get("logicalType").text(), n.get("connect.name").text()
	t.time = cmp.Or(avroTimes[logical], connectTimes[connectName])
	if t.kind != avroBytes && t.kind != avroFixed {
		return nil
	}
	t.logical = logical
	switch {
	case logical == "decimal" && n.get("scale").value != nil:
		t.scale, err = n.scale()
	case connectName == connectDecimal:
		t.logical = "decimal"
		t.scale, err = n.get("connect.parameters").scale()
	}
	return err
}
