// Package api is the balancer's HTTP side: health, the /v1 API and the page.
//
// Any instance answers any question. A question about a task that is elsewhere goes to the instances
// that have it, marked as forwarded, and those answer from their own copy or not at all.
package api

import (
	"crypto/tls"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"bankbalance/internal/decode"
	"bankbalance/internal/kafka"
	"bankbalance/internal/stream"
)

// Options set up a Server.
type Options struct {
	Engine *stream.Engine
	// Job and Group are those that the engine runs.
	Job   stream.Job
	Group string
	// Metrics answers /metrics.
	Metrics http.Handler
	// Kafka serves the status, the dead letters and the declined commands. Registry decodes those, and may be nil.
	Kafka    *kafka.Client
	Registry *decode.Registry

	// Address is this instance's advertised HOST:PORT.
	Address string
	// Loopback says that the listener takes connections from this machine only.
	Loopback bool
	// Token, if set, is needed for everything under /v1, and is sent with forwarded calls.
	Token string
	// PeerTLS, if set, is how the group's other instances are called.
	PeerTLS func() *tls.Config
	// Peers, if set, carries those calls in place of the network.
	Peers http.RoundTripper
}

// A Server answers one instance's HTTP requests.
type Server struct {
	engine       *stream.Engine
	job          stream.Job
	collection   *collection // nil if the job has no rows
	spanSettings spanSettings
	address      string
	metrics      http.Handler
	guard        guard
	budget       *budget
	peers        peers
	kafka        *kafka.Client
	registry     *decode.Registry
	probe        probe
	refusedTurns chan struct{}
	waiters      atomic.Int64
}

// New returns a server. It may answer while the engine is not running.
func New(o Options) (*Server, error) {
	spans, err := readSpanSettings(o.Job)
	return &Server{
		engine: o.Engine, job: o.Job, collection: collections[o.Job.Name], spanSettings: spans,
		address: o.Address, metrics: o.Metrics, guard: newGuard(o), budget: newBudget(), peers: newPeers(o),
		kafka: o.Kafka, registry: o.Registry, probe: probe{client: o.Kafka}, refusedTurns: make(chan struct{}, refusedAtOnce),
	}, err
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header()["X-Content-Type-Options"] = noSniff
	path := rawPath(r.URL)
	switch route, isAPI := strings.CutPrefix(path, "/v1/"); {
	case !s.guard.allowsHost(r.Host):
		fail(badHost, "this instance listens on loopback, so the Host header must be localhost or a loopback address").write(w)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		fail(badMethod, "only GET and HEAD are served").write(w)
	case isAPI:
		s.budget.send(w, s.answer(w.Header(), r, route))
	case path == "/metrics":
		s.metrics.ServeHTTP(w, r)
	case path == "/healthz":
		s.health().write(w)
	case path == "/readyz":
		s.ready().write(w)
	default:
		servePage(w, r, path)
	}
}

// rawPath is the path as the client spelled it. http.ServeMux is of no use here: it
// redirects names such as "..", and takes the name "/" for the end of the path.
func rawPath(u *url.URL) string {
	if u.RawPath != "" {
		return u.RawPath
	}
	return u.EscapedPath()
}

func (s *Server) health() reply {
	if err := s.engine.Health(); err != nil {
		return fail(unavailable, "%v", err)
	}
	return ok([]byte(`{"healthy":true}`))
}

func (s *Server) ready() reply {
	if !s.engine.Status().Ready {
		return fail(unavailable, "this instance is joining its group, restoring its tasks or waiting for standbys, or has a task that is stalled")
	}
	return ok([]byte(`{"ready":true}`))
}

// answer serves the route, which is the path after /v1/.
func (s *Server) answer(header http.Header, r *http.Request, route string) reply {
	if refusal, refused := s.guard.refuses(r); refused {
		return refusal
	}
	q, err := newQuestion(r)
	if err != nil {
		return fail(badRequest, "%v", err)
	}
	if q.forwarded() {
		instance := s.engine.Instance()
		if instance != "" && q.addressee != s.peers.addressee(instance) {
			return fail(unavailable, "%v", errStranger)
		}
		if header.Set(answeredHeader, q.addressee); instance == "" {
			return notJoined
		}
	}
	return s.dispatch(q, route)
}
