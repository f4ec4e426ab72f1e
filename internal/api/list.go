package api

import (
	"bytes"
	"context"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"encoding/json/jsontext"
	"encoding/json/v2"

	"golang.org/x/sync/errgroup"

	"bankbalance/internal/stream"
)

const (
	defaultListLimit = 100
	maxListLimit     = 1000
	// tasksAtOnce bounds the memory and the connections that one page takes.
	tasksAtOnce = 16
	// maxExcerptBytes ends a page of long keys before its limit.
	maxExcerptBytes = 512 << 10
)

// An excerpt is the start of one task's list, or of several merged. It is also what instances send each other.
type excerpt struct {
	Entries []entry `json:"entries"`
	// Cut means that entries after the last were left out for their size.
	Cut   bool      `json:"cut,omitzero"`
	Stale bool      `json:"stale,omitzero"`
	AsOf  time.Time `json:"as_of,omitzero"`
}

type entry struct {
	Key    []byte         `json:"key"`
	Object jsontext.Value `json:"object"`
}

// add merges another excerpt in, and keeps the first n entries. It keeps none past a cut, since some may be missing there.
func (e *excerpt) add(other *excerpt, n int) {
	merged := slices.Concat(e.Entries, other.Entries)
	slices.SortFunc(merged, func(a, b entry) int { return bytes.Compare(a.Key, b.Key) })
	for _, part := range []*excerpt{e, other} {
		if part.Cut {
			last := part.Entries[len(part.Entries)-1].Key
			merged = slices.DeleteFunc(merged, func(next entry) bool { return bytes.Compare(next.Key, last) > 0 })
		}
	}
	e.Entries, e.Cut = merged[:min(n, len(merged))], e.Cut || other.Cut
	size := 0
	for i, next := range e.Entries {
		if size > maxExcerptBytes {
			e.Entries, e.Cut = e.Entries[:i], true
			break
		}
		size += len(next.Object)
	}
	if other.Stale && (!e.Stale || other.AsOf.Before(e.AsOf)) {
		e.Stale, e.AsOf = true, other.AsOf
	}
}

// list serves a page of all keys in order. Any task may hold the next key, so it needs an answer from every one.
func (s *Server) list(q *question) reply {
	limit, err := q.limit(defaultListLimit, maxListLimit)
	if err != nil {
		return fail(badRequest, "%v", err)
	}
	read := s.budget.scanning(q, s.excerptReader(q, limit+1)) // one more tells whether a next page exists
	if q.forwarded() {
		task, err := strconv.ParseInt(q.query.Get("task"), 10, 32)
		if err != nil {
			return fail(badRequest, "a forwarded list needs a task")
		}
		return s.readHere(int32(task), read)
	}
	tasks := s.engine.Tasks()
	if tasks == 0 {
		return notJoined
	}
	return s.budget.inTurn(q, func() reply {
		all, err := gather(q.ctx, tasks, limit+1, func(ctx context.Context, task int32) reply {
			return s.consult(q.with(ctx, "task", strconv.Itoa(int(task))), task, read)
		})
		if err != nil {
			return fail(unavailable, "the list would be incomplete: %v", err)
		}
		return ok(s.listPage(q, all, limit))
	})
}

func (s *Server) excerptReader(q *question, n int) reader {
	prefix, from := []byte(q.query.Get("prefix")), []byte(q.query.Get("from"))
	if after := q.query.Get("after"); after != "" {
		from = []byte(max(string(from), after+"\x00"))
	}
	return func(v *stream.View) ([]byte, error) {
		rows, err := v.Rows(prefix, from, n)
		if err != nil {
			return nil, err
		}
		e, renderer, size := excerpt{Entries: make([]entry, 0, len(rows))}, s.job.NewRows(), 0
		for _, row := range rows {
			if size > maxExcerptBytes {
				e.Cut = true
				break
			}
			object, err := s.collection.describe(renderer, row.Key, row.Value)
			if err != nil {
				return nil, err
			}
			e.Entries, size = append(e.Entries, entry{row.Key, object}), size+len(object)
		}
		return encode(e), nil
	}
}

// gather merges the first n entries of all tasks, or fails as soon as one cannot be had.
func gather(ctx context.Context, tasks int32, n int, ask func(context.Context, int32) reply) (*excerpt, error) {
	var all excerpt
	var merging sync.Mutex
	askers, ctx := errgroup.WithContext(ctx)
	askers.SetLimit(tasksAtOnce)
	for task := range tasks {
		askers.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			part, err := decodeReply[excerpt](ask(ctx, task))
			merging.Lock()
			defer merging.Unlock()
			all.add(&part, n)
			return err
		})
	}
	return &all, askers.Wait()
}

// decodeReply reads the body of a 200, and turns any other reply into an error.
func decodeReply[T any](r reply) (value T, err error) {
	if r.status != http.StatusOK {
		return value, r.problem()
	}
	err = json.Unmarshal(r.body, &value)
	return value, err
}

// A continuation is the part of a page that leads to the next one.
type continuation struct {
	Next *string `json:"next"`
}

func (s *Server) listPage(q *question, all *excerpt, limit int) []byte {
	var more continuation
	if len(all.Entries) > limit || all.Cut {
		all.Entries = all.Entries[:min(limit, len(all.Entries))]
		parameter, key := "after", string(all.Entries[len(all.Entries)-1].Key)
		if key == "" { // an empty after is the list's start
			parameter, key = "from", "\x00"
		}
		more.Next = new(q.with(q.ctx, parameter, key).link())
	}
	objects := make([]jsontext.Value, len(all.Entries))
	for i, e := range all.Entries {
		objects[i] = e.Object
	}
	return merge(encode(map[string][]jsontext.Value{s.collection.name: objects}), encode(more), describeFreshness(all.Stale, all.AsOf))
}
