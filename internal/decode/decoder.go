package decode

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"uuid"
)

// The reasons for which a record with a schema cannot be decoded.
const (
	UnknownSchema = "unknown_schema"
	BadSchema     = "bad_schema"
	BadAvro       = "bad_avro"
	BadProtobuf   = "bad_protobuf"
)

// The headers in which Confluent's serializers can name a schema, instead of before the bytes.
const (
	KeySchemaHeader   = "__key_schema_id"
	ValueSchemaHeader = "__value_schema_id"
)

// A Decoder decodes records. It reuses its buffers, so it serves one goroutine.
type Decoder struct {
	registry *Registry
	// The last record's schema spares most records a visit to the registry's cache.
	lastID     schemaID
	lastSchema schema

	json     JSON
	document Document
	builder  builder
	avro     avroReader
	protobuf protoReader
	connect  connectReader
}

// A schema reads the records that were written with it. It never changes, so decoders share it.
type schema interface {
	// read leaves a top-level object's fields, or a failure, in d.builder. The route is where a header
	// goes on after the schema's id. It is nil if the id stood before the payload.
	read(d *Decoder, route, payload []byte) Value
	// misfit is the reason for which a record that does not fit is refused.
	misfit() string
}

// NewDecoder returns a decoder. Without a registry it refuses framed records.
func NewDecoder(registry *Registry) *Decoder {
	d := &Decoder{registry: registry}
	d.avro.builder, d.protobuf.builder, d.connect.builder = &d.builder, &d.builder, &d.builder
	return d
}

// Framed reports whether the bytes begin as a schema registry's serializers write them: a zero byte, and a schema's id in four.
func Framed(raw []byte) bool { return len(raw) >= 5 && raw[0] == 0 }

// Decode reads a record's value or key. The result is good until the next call, and while raw does not change.
// An *Error is final. Any other error means that the registry has failed, and that a later call may succeed.
func (d *Decoder) Decode(raw []byte) (*Document, error) { return d.DecodeWithHeader(raw, nil) }

// DecodeWithHeader is Decode for a record that may have a KeySchemaHeader or a ValueSchemaHeader. The header is nil if it has none.
func (d *Decoder) DecodeWithHeader(raw, header []byte) (*Document, error) {
	switch {
	case header == nil && !Framed(raw):
		return d.decodeJSON(raw)
	case header == nil && d.registry == nil:
		return nil, refuse(NeedsMapping, "the value is in a schema registry's framing: give --schema-registry URL")
	case header == nil:
		id, payload, _ := cutSchemaID(raw)
		return d.decodeFramed(id, nil, payload)
	case d.registry == nil:
		return nil, refuse(NeedsMapping, "a header names the value's schema in a registry: give --schema-registry URL")
	}
	id, route, ok := cutSchemaID(header)
	if !ok {
		return nil, refuse(UnknownSchema, "the header that names the schema holds neither an id nor a GUID")
	}
	return d.decodeFramed(id, route, raw)
}

func (d *Decoder) decodeJSON(raw []byte) (*Document, error) {
	document, err := d.json.Parse(bytes.TrimPrefix(raw, []byte("\uFEFF")))
	if err != nil || len(document.Fields) != 2 {
		return document, err
	}
	schemaText, payload, isEnvelope := openEnvelope(document)
	if !isEnvelope {
		return document, nil
	}
	shape, err := d.connect.shapeOf(schemaText)
	if err == errNotConnect { //nolint:errorlint // it is never wrapped
		return document, nil
	}
	if err != nil {
		return nil, refuse(BadSchema, "the schema in Connect's envelope cannot be used: %.300v", err)
	}
	d.builder.reset(len(raw))
	value := d.connect.value(shape, payload)
	if d.builder.failed() {
		return nil, refuse(BadJSON, "the payload does not fit the schema in Connect's envelope: %s", d.builder.problem)
	}
	return d.finish(value)
}

func (d *Decoder) decodeFramed(id schemaID, route, payload []byte) (*Document, error) {
	if d.lastSchema == nil || id != d.lastID {
		found, err := d.registry.schema(id)
		if err != nil {
			return nil, err
		}
		d.lastID, d.lastSchema = id, found
	}
	d.builder.reset(len(payload))
	value := d.lastSchema.read(d, route, payload)
	if d.builder.failed() {
		return nil, refuse(d.lastSchema.misfit(), "the value does not fit schema %s: %s", id, d.builder.problem)
	}
	return d.finish(value)
}

// finish makes a document of what a reader has returned.
func (d *Decoder) finish(value Value) (*Document, error) {
	if value.Kind == Object && value.Text != nil {
		return d.json.Parse(value.Text)
	}
	d.document = Document{Value: value, Fields: d.builder.fields, Type: d.builder.typeName}
	return &d.document, nil
}

// A schemaID is a schema's number, or its GUID.
type schemaID struct {
	number uint32
	isGUID bool
	guid   uuid.UUID
}

// cutSchemaID reads a zero and a number, or a one and a GUID.
func cutSchemaID(raw []byte) (id schemaID, rest []byte, ok bool) {
	switch {
	case Framed(raw):
		return schemaID{number: binary.BigEndian.Uint32(raw[1:])}, raw[5:], true
	case len(raw) >= 17 && raw[0] == 1:
		return schemaID{isGUID: true, guid: uuid.UUID(raw[1:17])}, raw[17:], true
	}
	return schemaID{}, nil, false
}

func (id schemaID) String() string {
	if id.isGUID {
		return id.guid.String()
	}
	return fmt.Sprint(id.number)
}
