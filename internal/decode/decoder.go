package decode

import "bytes"

// A Registry gives the schemas of framed records. Goroutines may share it.
type Registry struct{ client *client }

// NewRegistry checks the options. It asks the registry nothing yet.
func NewRegistry(o RegistryOptions) (*Registry, error) {
	c, err := newClient(o)
	if err != nil {
		return nil, err
	}
	return &Registry{c}, nil
}

// URL is the registry's address, without a user or password.
func (r *Registry) URL() string { return r.client.url() }

// The headers in which Confluent's serializers can name a schema, instead of before the bytes.
const (
	KeySchemaHeader   = "__key_schema_id"
	ValueSchemaHeader = "__value_schema_id"
)

// A Decoder decodes records. It reuses its buffers, so it serves one goroutine.
type Decoder struct {
	registry *Registry
	json     JSON
}

// NewDecoder returns a decoder. Without a registry it refuses framed records.
func NewDecoder(registry *Registry) *Decoder { return &Decoder{registry: registry} }

// Framed reports whether the bytes begin as a schema registry's serializers write them: a zero byte, and a schema's id in four.
func Framed(raw []byte) bool { return len(raw) >= 5 && raw[0] == 0 }

// Decode reads a record's value or key. The result is good until the next call, and while raw does not change.
func (d *Decoder) Decode(raw []byte) (*Document, error) {
	if Framed(raw) {
		return nil, refuse(NeedsMapping, "the value is in a schema registry's framing: give --schema-registry URL")
	}
	return d.json.Parse(bytes.TrimPrefix(raw, []byte("\uFEFF")))
}

// DecodeWithHeader is Decode for a record that may have a KeySchemaHeader or a ValueSchemaHeader. The header is nil if it has none.
func (d *Decoder) DecodeWithHeader(raw, header []byte) (*Document, error) {
	if header != nil {
		return nil, refuse(NeedsMapping, "a header names the value's schema: give --schema-registry URL")
	}
	return d.Decode(raw)
}
