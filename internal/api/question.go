package api

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
)

// A question is a request under /v1.
type question struct {
	ctx   context.Context
	path  string // as the client spelled it
	query url.Values
	// addressee names the instance that a forwarded question is meant for.
	addressee string
}

func newQuestion(r *http.Request) (*question, error) {
	q := &question{ctx: r.Context(), path: rawPath(r.URL), addressee: r.Header.Get(forwardedHeader)}
	if r.URL.RawQuery == "" {
		return q, nil
	}
	var err error
	if q.query, err = url.ParseQuery(r.URL.RawQuery); err != nil {
		return nil, fmt.Errorf("the query is not percent-encoded properly: %w", err)
	}
	return q, nil
}

func (q *question) forwarded() bool { return q.addressee != "" }

// with returns a copy of the question, with one parameter set.
func (q *question) with(ctx context.Context, name, value string) *question {
	query := url.Values{}
	maps.Copy(query, q.query)
	query.Set(name, value)
	return &question{ctx: ctx, path: q.path, query: query}
}

// link returns the path and query that ask the question.
func (q *question) link() string { return q.path + "?" + q.query.Encode() }

func (q *question) limit(fallback, most int) (int, error) {
	text := q.query.Get("limit")
	if text == "" {
		return fallback, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 || limit > most {
		return 0, fmt.Errorf("limit must be a whole number from 1 to %d", most)
	}
	return limit, nil
}
