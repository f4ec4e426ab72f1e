package api

import (
	"net/url"
	"strings"

	"bankbalance/internal/stream"
)

var notJoined = fail(unavailable, "this instance has not joined its group yet")

// aboutKey serves the routes of one key. The route is the path from the key on.
func (s *Server) aboutKey(q *question, route string) reply {
	escaped, aspect, hasAspect := strings.Cut(route, "/")
	name, _ := url.PathUnescape(escaped) // net/http has refused a path that cannot be unescaped
	// Browsers resolve "." and ".." in a path, however they are spelled.
	if escaped == "-" && q.query.Has(s.collection.keyField) {
		name = q.query.Get(s.collection.keyField)
	} else if name == "" {
		return fail(badRequest, "the path lacks the %s", s.collection.keyField)
	}
	key := []byte(name)
	task, err := s.engine.Home(key)
	switch {
	case err != nil:
		return notJoined
	case !hasAspect:
		return s.consult(q, task, s.rowReader(key))
	case aspect == "owner":
		return s.owner(task)
	case s.collection.hasSpans && (aspect == "windows" || aspect == "sessions"):
		return s.spans(q, task, key, aspect)
	default:
		return fail(badRequest, "there is no such route; write a slash in the %s as %%2F", s.collection.keyField)
	}
}

func (s *Server) rowReader(key []byte) reader {
	return func(v *stream.View) ([]byte, error) {
		row, err := v.Row(key)
		if row == nil || err != nil {
			return nil, err
		}
		return s.collection.describe(s.job.NewRows(), key, row)
	}
}

type ownership struct {
	Partition int32    `json:"partition"`
	Owner     string   `json:"owner"`
	Standbys  []string `json:"standbys"`
}

func (s *Server) owner(task int32) reply {
	placement := s.engine.Placement(task)
	o := ownership{Partition: task, Owner: placement.Owner.Address}
	for _, m := range placement.Standbys {
		o.Standbys = append(o.Standbys, m.Address)
	}
	return ok(encode(o))
}
