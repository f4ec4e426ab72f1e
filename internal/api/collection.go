package api

import (
	"net/url"
	"slices"
	"unicode/utf8"

	"encoding/json/jsontext"

	"bankbalance/internal/stream/jobapi"
)

// A collection says how a job's rows are served.
type collection struct {
	name     string // in the path, and of the list's array
	keyField string
	// routes are by what follows the key in the path.
	routes map[string]keyRoute
	// object turns a row as the job publishes it into a JSON object.
	object func(published []byte) []byte
}

// collections are by the job's name.
var collections = map[string]*collection{
	"balance": {name: "accounts", keyField: "name", routes: accountRoutes, object: func(published []byte) []byte { return published }},
	"count":   {name: "counts", keyField: "key", routes: rowRoutes, object: numberNamed("count")},
	"sum":     {name: "sums", keyField: "key", routes: rowRoutes, object: numberNamed("sum")},
}

// numberNamed is the object of a job that publishes a bare number.
func numberNamed(field string) func(published []byte) []byte {
	return func(published []byte) []byte { return slices.Concat([]byte(`{"`+field+`":`), published, []byte("}")) }
}

// describe returns a key and its row as one JSON object.
func (c *collection) describe(rows jobapi.Rows, key, row []byte) ([]byte, error) {
	published, err := rows.Render(make([]byte, 0, 96), row)
	if err != nil {
		return nil, err
	}
	return merge(c.identify(key), c.object(published)), nil
}

// identify returns a JSON object that names the key. JSON cannot hold a key that is not UTF-8,
// so that gets a second field, with its spelling in a URL.
func (c *collection) identify(key []byte) []byte {
	object := append(append(append(make([]byte, 0, len(key)+16), `{"`...), c.keyField...), `":`...)
	object, _ = jsontext.AppendQuote(object, key) // it has put U+FFFD for what it complains of
	if !utf8.Valid(key) {
		object = append(append(append(object, `,"escaped":"`...), url.PathEscape(string(key))...), '"')
	}
	return append(object, '}')
}
