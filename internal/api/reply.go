package api

import (
	"fmt"
	"log/slog"
	"net/http"

	"encoding/json/jsontext"
	"encoding/json/v2"
)

// A reply is an HTTP status with a JSON body.
type reply struct {
	status int
	body   []byte
}

// A code is the stable name of a kind of error.
type code string

const (
	badRequest   code = "bad_request"
	notKept      code = "not_kept"
	unauthorized code = "unauthorized"
	tokenNotSet  code = "token_not_set"
	badHost      code = "bad_host"
	notFound     code = "not_found"
	noRoute      code = "no_route"
	badMethod    code = "bad_method"
	unavailable  code = "unavailable"
)

var statuses = map[code]int{
	badRequest:   http.StatusBadRequest,
	notKept:      http.StatusBadRequest,
	unauthorized: http.StatusUnauthorized,
	tokenNotSet:  http.StatusForbidden,
	badHost:      http.StatusForbidden,
	notFound:     http.StatusNotFound,
	noRoute:      http.StatusNotFound,
	badMethod:    http.StatusMethodNotAllowed,
	unavailable:  http.StatusServiceUnavailable,
}

// A problem is the body of every reply but 200.
type problem struct {
	Code    code   `json:"code"`
	Message string `json:"message"`
}

func (p problem) Error() string { return p.Message }

func ok(body []byte) reply { return reply{http.StatusOK, body} }

func fail(c code, format string, args ...any) reply {
	return reply{statuses[c], encode(problem{c, fmt.Sprintf(format, args...)})}
}

// broken is the reply when the store cannot be read. The engine meets the same error, and rebuilds or halts.
func broken(err error) reply {
	slog.Warn("could not read the store for a request", "error", err)
	return fail(unavailable, "this instance could not read its store")
}

// problem returns the zero problem if the body is none.
func (r reply) problem() (p problem) {
	_ = json.Unmarshal(r.body, &p)
	return p
}

// encode takes only this package's own types, none of which can fail to encode.
func encode[T any](value T) []byte {
	body, _ := json.Marshal(&value, jsontext.AllowInvalidUTF8(true))
	return body
}

// merge joins JSON objects, none of them empty, into one.
func merge(objects ...[]byte) []byte {
	const usualSize = 160
	merged := append(make([]byte, 0, usualSize), objects[0]...)
	for _, object := range objects[1:] {
		merged[len(merged)-1] = ','
		merged = append(merged, object[1:]...)
	}
	return merged
}

// These are shared by all replies, to spare a point read their allocation.
var (
	noSniff  = []string{"nosniff"}
	noStore  = []string{"no-store"}
	jsonType = []string{"application/json"}
	newline  = []byte{'\n'}
)

func (r reply) write(w http.ResponseWriter) {
	header := w.Header()
	header["Content-Type"], header["Cache-Control"] = jsonType, noStore
	switch r.status {
	case http.StatusServiceUnavailable:
		header.Set("Retry-After", "1")
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", "Bearer")
	case http.StatusMethodNotAllowed:
		header.Set("Allow", "GET, HEAD")
	}
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body) // a client that has gone needs no answer
	_, _ = w.Write(newline)
}
