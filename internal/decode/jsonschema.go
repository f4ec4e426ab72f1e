package decode

import (
	"cmp"
	"encoding/json/jsontext"
	"slices"
	"strings"
)

// A jsonSchema is a registry's JSON Schema. Records are not checked against it: it serves to find
// the decimals and times of Connect's JsonSchemaConverter, which gives their names as titles.
type jsonSchema struct{ root *shape }

func (jsonSchema) misfit() string { return BadJSON }

func (s jsonSchema) read(d *Decoder, _, payload []byte) Value {
	r := &d.connect
	document := r.parse(payload)
	if document.Kind == Object && s.root == nil {
		r.fields = append(r.fields, document.Fields...)
		return Value{Kind: Object}
	}
	return r.value(s.root, document.Value)
}

type jsonSchemaCompiler struct {
	files  map[string]node   // by the names of the references; the schema's own is ""
	shapes map[string]*shape // by file and pointer
	depth  int
}

func compileJSONSchema(sources []source) (schema, error) {
	c := jsonSchemaCompiler{files: map[string]node{}, shapes: map[string]*shape{}}
	for _, s := range sources {
		root, err := parseNode([]byte(s.Text))
		if err != nil {
			return nil, err
		}
		c.files[s.name] = root
	}
	root, err := c.follow("#", "")
	return jsonSchema{root}, err
}

func (c *jsonSchemaCompiler) compile(n node, file string) (*shape, error) {
	if n.members() == nil {
		return nil, nil
	}
	c.depth++
	defer func() { c.depth-- }()
	if c.depth > maxDepth {
		return nil, errTooDeep
	}
	named, err := namedShape(n.get("title").text(), n.get("connect.parameters"))
	if named != nil || err != nil {
		return named, err
	}
	if ref := n.get("$ref").text(); ref != "" {
		return c.follow(ref, file)
	}
	choices := slices.DeleteFunc(n.get("oneOf").list(), func(choice node) bool { return choice.get("type").text() == "null" })
	if len(choices) == 1 { // that is how Connect writes an optional field
		return c.compile(choices[0], file)
	}
	s := &shape{}
	for name, property := range n.get("properties").members() {
		member, err := c.compile(node{property}, file)
		if err != nil {
			return nil, err
		}
		s.setMember(name, member)
	}
	element := n.get("items")
	if element.value == nil {
		element = n.get("additionalProperties")
	}
	s.element, err = c.compile(element, file)
	return s.orNil(), err
}

// follow compiles what a $ref points to, once. One that leads nowhere has no shape.
func (c *jsonSchemaCompiler) follow(ref, file string) (*shape, error) {
	otherFile, pointer, _ := strings.Cut(ref, "#")
	file = cmp.Or(otherFile, file)
	key := file + "#" + pointer
	if known, found := c.shapes[key]; found {
		return known, nil
	}
	target := c.files[file]
	for step := range jsontext.Pointer(pointer).Tokens() {
		target = target.get(step)
	}
	promised := &shape{} // to the parts of the target that refer back to it
	c.shapes[key] = promised
	compiled, err := c.compile(target, file)
	if compiled != nil {
		*promised = *compiled
	}
	c.shapes[key] = compiled
	return compiled, err
}
