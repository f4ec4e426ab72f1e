package decode

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"text/scanner"

	"github.com/bufbuild/protocompile/options"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// A protoFile is a compiled schema: the messages at its top level.
type protoFile struct{ messages []*protoMessage }

type protoMessage struct {
	name       string
	fields     []protoField
	indexes    map[protowire.Number]int
	oneofs     int
	nested     []*protoMessage
	isMapEntry bool
	// known makes the value of a type that stands for a number, a time or the like. It is nil for others.
	known knownReader
}

type protoField struct {
	name   []byte
	number protowire.Number
	// kind is 0 for those of Google's and Confluent's types that are not built in. They read as they are on the wire.
	kind protoreflect.Kind
	wire protowire.Type

	repeated, required, hasPresence bool
	absent                          Value // what a field with presence is when it is left out
	oneofSlot                       int   // 0 if it is in none

	time    timeType
	enum    map[int32]Value
	message *protoMessage
}

// indexOf returns -1 for a number that no field has.
func (m *protoMessage) indexOf(number protowire.Number) int {
	if i := int(number) - 1; i >= 0 && i < len(m.fields) && m.fields[i].number == number {
		return i // most messages number their fields from 1
	}
	if i, found := m.indexes[number]; found {
		return i
	}
	return -1
}

func (f *protoField) packable() bool { return f.repeated && f.wire != protowire.BytesType }

func (f *protoField) accepts(wire protowire.Type) bool {
	return wire == f.wire || f.kind == 0 ||
		(wire == protowire.BytesType && f.packable()) ||
		(wire == protowire.StartGroupType && f.message != nil)
}

func wireTypeOf(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind, protoreflect.GroupKind, 0:
		return protowire.BytesType
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		return protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		return protowire.Fixed64Type
	default:
		return protowire.VarintType
	}
}

type protoCompiler struct {
	files    protoregistry.Files
	messages map[protoreflect.FullName]*protoMessage
	enums    map[protoreflect.FullName]map[int32]Value
}

func compileProtobuf(sources []source) (_ schema, err error) {
	defer func() { // the libraries panic on some schemas that no compiler would write, and one record must not end the job
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	c := protoCompiler{messages: map[protoreflect.FullName]*protoMessage{}, enums: map[protoreflect.FullName]map[int32]Value{}}
	var last protoreflect.FileDescriptor
	for _, s := range sources {
		last, err = c.link(s)
		if err != nil {
			return nil, err
		}
	}
	messages, err := c.compileAll(last.Messages())
	return &protoFile{messages}, err
}

// link adds a file to those that later ones can import. An import that is missing matters only if a field needs it:
// most serve options, which say nothing about how to read a record.
func (c *protoCompiler) link(s source) (protoreflect.FileDescriptor, error) {
	if linked, err := c.files.FindFileByPath(s.name); err == nil {
		return linked, nil // it is built in, and another file has imported it
	}
	file, err := parseProto(s.Text)
	if err != nil {
		return nil, err
	}
	file.Name, file.Service, file.Extension = new(cmp.Or(s.name, "the schema")), nil, nil
	for _, path := range file.Dependency {
		if text, builtIn := builtInFiles[path]; builtIn && path != s.name {
			if _, err := c.link(source{name: path, Text: `syntax = "proto3"; ` + text}); err != nil {
				return nil, err
			}
		}
	}
	linked, err := protodesc.FileOptions{AllowUnresolvable: true}.New(file, &c.files)
	if err != nil {
		return nil, err
	}
	return linked, c.files.RegisterFile(linked)
}

// parseProto takes both forms in which registries give a schema: its text, or its descriptor in base64.
func parseProto(text string) (*descriptorpb.FileDescriptorProto, error) {
	if encoded, err := base64.StdEncoding.DecodeString(text); err == nil {
		file := &descriptorpb.FileDescriptorProto{}
		return file, proto.UnmarshalOptions{RecursionLimit: maxDepth}.Unmarshal(encoded, file)
	}
	if tooDeep(text) {
		return nil, errTooDeep
	}
	problems := reporter.NewHandler(nil)
	tree, err := parser.Parse("", strings.NewReader(text), problems)
	if err != nil {
		return nil, err
	}
	// The parser's own checks would refuse a map that is spelled out as its entries, as Confluent's registry does.
	parsed, err := parser.ResultFromAST(tree, false, problems)
	if err != nil {
		return nil, err
	}
	_, err = options.InterpretUnlinkedOptions(parsed)
	return parsed.FileDescriptorProto(), err
}

// tooDeep protects the stack: the parser does not limit the nesting of an option's value.
func tooDeep(text string) bool {
	var tokens scanner.Scanner
	tokens.Init(strings.NewReader(text))
	tokens.Mode = scanner.ScanStrings | scanner.ScanChars | scanner.ScanComments | scanner.SkipComments
	tokens.Error = func(*scanner.Scanner, string) {} // the parser reports those that are errors in Protobuf too
	depth := 0
	for token := tokens.Scan(); token != scanner.EOF && depth <= maxDepth; token = tokens.Scan() {
		switch token {
		case '{', '[', '<':
			depth++
		case '}', ']', '>':
			depth--
		}
	}
	return depth > maxDepth
}

func (c *protoCompiler) compileAll(list protoreflect.MessageDescriptors) ([]*protoMessage, error) {
	messages := make([]*protoMessage, list.Len())
	for i := range messages {
		var err error
		messages[i], err = c.compile(list.Get(i))
		if err != nil {
			return nil, err
		}
	}
	return messages, nil
}

func (c *protoCompiler) compile(d protoreflect.MessageDescriptor) (m *protoMessage, err error) {
	if m = c.messages[d.FullName()]; m != nil {
		return m, nil
	}
	m = &protoMessage{
		name: string(d.FullName()), fields: make([]protoField, d.Fields().Len()), indexes: map[protowire.Number]int{},
		oneofs: d.Oneofs().Len(), isMapEntry: d.IsMapEntry() && d.Fields().Len() == 2,
	}
	c.messages[d.FullName()] = m // before its fields, since a message may contain itself
	for i := range m.fields {
		m.fields[i], err = c.field(d.Fields().Get(i))
		if err != nil {
			return nil, err
		}
		m.indexes[m.fields[i].number] = i
	}
	m.known = knownReaderOf(d)
	m.nested, err = c.compileAll(d.Messages())
	return m, err
}

func (c *protoCompiler) field(d protoreflect.FieldDescriptor) (f protoField, err error) {
	f = protoField{
		name: []byte(d.Name()), number: d.Number(), kind: d.Kind(), time: connectTimeOf(d),
		repeated: d.Cardinality() == protoreflect.Repeated, required: d.Cardinality() == protoreflect.Required, hasPresence: d.HasPresence(),
	}
	if oneof := d.ContainingOneof(); oneof != nil {
		f.oneofSlot = d.ContainingMessage().Fields().Len() + oneof.Index()
	}
	var named protoreflect.Descriptor = d.Message()
	if d.Enum() != nil {
		named = d.Enum()
	}
	switch {
	case named == nil:
	case named.IsPlaceholder():
		name := strings.TrimPrefix(string(named.FullName()), "*.")
		if !strings.HasPrefix(name, "google.") && !strings.HasPrefix(name, "confluent.") {
			return f, fmt.Errorf("the type %s is not defined, in it or in its references", name)
		}
		f.kind, f.hasPresence = 0, true
	case d.Enum() != nil:
		f.enum = c.enum(d.Enum())
	default:
		f.message, err = c.compile(d.Message())
	}
	f.wire = wireTypeOf(f.kind)
	f.absent = declaredDefault(d)
	return f, err
}

func (c *protoCompiler) enum(d protoreflect.EnumDescriptor) map[int32]Value {
	if names := c.enums[d.FullName()]; names != nil {
		return names
	}
	names := map[int32]Value{}
	for i := d.Values().Len() - 1; i >= 0; i-- { // backwards, so that of two names for a number the first stays
		value := d.Values().Get(i)
		names[int32(value.Number())] = Value{String, []byte(value.Name())}
	}
	if d.FullName() == "google.protobuf.NullValue" {
		names[0] = Value{}
	}
	c.enums[d.FullName()] = names
	return names
}

// declaredDefault is null if the field declares none.
func declaredDefault(d protoreflect.FieldDescriptor) Value {
	fieldOptions, _ := d.Options().(*descriptorpb.FieldOptions)
	for _, option := range fieldOptions.GetUninterpretedOption() { // the parser could not tell yet that the type is an enum
		if len(option.Name) == 1 && option.Name[0].GetNamePart() == "default" && option.IdentifierValue != nil {
			return new(builder).string([]byte(option.GetIdentifierValue()))
		}
	}
	if !d.HasDefault() {
		return Value{}
	}
	var b builder
	switch value := d.Default().Interface().(type) {
	case protoreflect.EnumNumber:
		return Value{String, []byte(d.DefaultEnumValue().Name())}
	case string:
		return b.string([]byte(value))
	case []byte:
		return b.base64(value)
	case bool:
		return boolean(value)
	case float32:
		return b.float(float64(value), 32)
	case float64:
		return b.float(value, 64)
	case int32, int64, uint32, uint64:
		return Value{Number, fmt.Append(nil, value)}
	}
	return Value{}
}

var connectTimeName = regexp.MustCompile(`(org\.apache\.kafka\.connect\.data|io\.debezium\.time)\.[A-Za-z]+`)

// connectTimeOf looks for the parameter connect.name in a field's options. They are not linked, so it looks at their bytes,
// in which the name stands as it is, whether the schema came as text or as a descriptor.
func connectTimeOf(d protoreflect.FieldDescriptor) timeType {
	encoded, _ := proto.Marshal(d.Options()) // what cannot be encoded names nothing
	if !bytes.Contains(encoded, []byte("connect.name")) {
		return timeType{}
	}
	return connectTimes[string(connectTimeName.Find(encoded))]
}
