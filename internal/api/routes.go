package api

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"bankbalance/internal/stream/layout"
)

// A keyRoute answers a question about one key.
type keyRoute struct {
	serve      func(*Server, *question, home) reply
	parameters []string
}

const lookUpRoute = "/transactions/{id}"

// These are by what follows the key in the path.
var (
	accountRoutes = map[string]keyRoute{
		"":              {(*Server).account, []string{"at"}},
		"/transactions": {(*Server).history, []string{"limit", "before"}},
		lookUpRoute:     {(*Server).lookUp, []string{"wait"}},
		"/owner":        {(*Server).owner, nil},
		"/windows":      {(*Server).windows, []string{"from", "to", "limit", "resume"}},
		"/sessions":     {(*Server).sessions, []string{"from", "to", "limit"}},
	}
	rowRoutes = map[string]keyRoute{
		"":       {(*Server).row, nil},
		"/owner": {(*Server).owner, nil},
	}
)

// dispatch serves the path after /v1/.
func (s *Server) dispatch(q *question, path string) reply {
	first, rest, hasKey := strings.Cut(path, "/")
	switch {
	case path == "status":
		return q.knowing(nil, s.status)
	case path == "dead-letters":
		return s.dispatchRefused(q, layout.DeadLetterTopic(s.peers.group))
	case path == "declined" && s.job.Name == "balance":
		return s.dispatchRefused(q, layout.DeclinedTopic(s.peers.group))
	case s.collection == nil || first != s.collection.name:
		return fail(noRoute, "the %s job has nothing at this path", s.job.Name)
	case hasKey:
		return s.dispatchKey(q, rest)
	case q.forwarded():
		return s.list(q)
	default:
		return q.knowing([]string{"prefix", "after", "from", "limit"}, s.list)
	}
}

func (s *Server) dispatchRefused(q *question, topic string) reply {
	return q.knowing([]string{"limit", "before"}, func(q *question) reply { return s.refused(q, topic) })
}

// dispatchKey serves the path from the key on.
func (s *Server) dispatchKey(q *question, path string) reply {
	field := s.collection.keyField
	escaped, _, _ := strings.Cut(path, "/")
	template := path[len(escaped):]
	escapedID, hasID := strings.CutPrefix(template, "/transactions/")
	if hasID && !strings.Contains(escapedID, "/") {
		template = lookUpRoute
	}
	route, exists := s.collection.routes[template]
	switch {
	case !exists:
		return fail(badRequest, "there is no such route; write a slash in a %s or an id as %%2F", field)
	case escaped == "":
		return fail(badRequest, "the path lacks the %s", field)
	}
	var h home
	known := route.parameters
	h.key, known = q.segment(escaped, field, known)
	if hasID {
		h.id, known = q.segment(escapedID, "id", known)
	}
	if hasID && len(h.id) == 0 {
		return fail(badRequest, "the path lacks the id")
	}
	return q.knowing(known, func(q *question) reply {
		var err error
		h.task, err = s.engine.Home(h.key)
		if err != nil {
			return notJoined
		}
		return route.serve(s, q, h)
	})
}

// segment returns what a segment of the path names. Browsers resolve "." and ".." in a path, however they are spelled,
// so "-" may stand for the value of a parameter. That parameter is then added to the known ones.
func (q *question) segment(escaped, parameter string, known []string) ([]byte, []string) {
	if escaped == "-" && q.query.Has(parameter) {
		return []byte(q.query.Get(parameter)), append(slices.Clip(known), parameter)
	}
	text, _ := url.PathUnescape(escaped) // net/http has refused a path that cannot be unescaped
	return []byte(text), known
}

// knowing serves the question unless it has a parameter beyond the known ones. To ignore a misspelled
// parameter would be to answer another question than was asked, such as today's balance for last month's.
func (q *question) knowing(known []string, serve func(*question) reply) reply {
	if len(q.query) == 0 {
		return serve(q)
	}
	for _, name := range slices.Sorted(maps.Keys(q.query)) {
		switch {
		case len(known) == 0:
			return fail(badRequest, "this route takes no parameters, but was given %.40q", name)
		case !slices.Contains(known, name):
			return fail(badRequest, "this route has no parameter %.40q; it takes %s", name, strings.Join(known, ", "))
		case len(q.query[name]) > 1:
			return fail(badRequest, "the parameter %s is given more than once", name)
		}
	}
	return serve(q)
}
