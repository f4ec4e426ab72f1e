package rig

import (
	"encoding/json/v2"
	"fmt"
	"net/http"
	"net/http/httptest"

	"bankbalance/internal/testkit/book"
)

// NewRegistry starts a schema registry on loopback that has the schemas of the book's events. The caller closes it.
func NewRegistry() *httptest.Server {
	routes := http.NewServeMux()
	serve := func(id int, kind, schema string) {
		routes.HandleFunc(fmt.Sprint("/schemas/ids/", id), func(w http.ResponseWriter, _ *http.Request) {
			_ = json.MarshalWrite(w, map[string]string{"schemaType": kind, "schema": schema}) // the client asks again
		})
	}
	serve(book.AvroSchemaID, "AVRO", book.AvroSchema)
	serve(book.ProtobufSchemaID, "PROTOBUF", book.ProtobufSchema)
	return httptest.NewServer(routes)
}
