package testkit

import (
	"encoding/binary"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

// A Schema is what a registry keeps under an id. Its Type is AVRO, PROTOBUF or JSON.
type Schema struct {
	Type       string      `json:"schemaType"`
	Text       string      `json:"schema"`
	References []Reference `json:"references,omitempty"`
}

// A Reference names another schema.
type Reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

// A Registry is a fake schema registry on loopback.
type Registry struct {
	URL string

	mu       sync.Mutex
	schemas  map[string]Schema // by path
	lastID   int
	requests int
	fault    http.HandlerFunc
}

// NewRegistry starts an empty registry.
func NewRegistry(t testing.TB) *Registry {
	r := &Registry{schemas: map[string]Schema{}}
	server := httptest.NewServer(http.HandlerFunc(r.serve))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	r.URL = server.URL
	return r
}

// Add registers a schema and returns its id. The first is 1.
func (r *Registry) Add(schema Schema) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastID++
	r.schemas[fmt.Sprintf("/schemas/ids/%d", r.lastID)] = schema
	r.schemas[fmt.Sprintf("/schemas/guids/00000000-0000-0000-0000-%012x", r.lastID)] = schema
	return r.lastID
}

// AddReference registers a schema that others know by this name.
func (r *Registry) AddReference(name string, schema Schema) Reference {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.schemas["/subjects/"+name+"/versions/1"] = schema
	return Reference{Name: name, Subject: name, Version: 1}
}

// Fail lets the handler answer every request from now on. Nil ends that.
func (r *Registry) Fail(handler http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault = handler
}

// Requests counts what the registry has been asked.
func (r *Registry) Requests() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests
}

func (r *Registry) serve(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	r.requests++
	fault := r.fault
	r.mu.Unlock()
	if fault == nil {
		fault = r.Answer
	}
	fault(w, request)
}

// Answer answers as a healthy registry does.
func (r *Registry) Answer(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	schema, found := r.schemas[request.URL.Path]
	r.mu.Unlock()
	switch {
	case found:
		_ = json.MarshalWrite(w, schema) // the client may have gone
	case strings.HasPrefix(request.URL.Path, "/schemas/"):
		http.Error(w, `{"error_code":40403,"message":"Schema not found"}`, http.StatusNotFound)
	case strings.HasPrefix(request.URL.Path, "/subjects/"):
		http.Error(w, `{"error_code":40401,"message":"Subject not found"}`, http.StatusNotFound)
	default:
		http.Error(w, `{"error_code":404,"message":"HTTP 404 Not Found"}`, http.StatusNotFound)
	}
}

// Frame puts a schema's id before the payload. A Protobuf payload begins with its message's indexes: one zero byte for the first.
func Frame(id int, payload string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(id))) + payload
}

// GUIDHeader is the value of a header that names the schema with this id by its GUID.
func GUIDHeader(id int) string {
	return "\x01" + strings.Repeat("\x00", 11) + Frame(id, "")
}

// Avro writes values one after another, as Avro writes a record's fields. An int is an int, a long, an enum's or a union's
// index, or a block's count. A string is a string or bytes. A []byte goes in as it is.
func Avro(values ...any) string {
	var encoded []byte
	for _, value := range values {
		switch v := value.(type) {
		case int:
			encoded = binary.AppendVarint(encoded, int64(v))
		case string:
			encoded = append(binary.AppendVarint(encoded, int64(len(v))), v...)
		case []byte:
			encoded = append(encoded, v...)
		default:
			encoded, _ = binary.Append(encoded, binary.LittleEndian, v) // a bool, a float32 or a float64
		}
	}
	return string(encoded)
}
