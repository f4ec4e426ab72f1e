package api

import (
	"context"
	"errors"
	"net/http"
	"time"

	"bankbalance/internal/stream"
)

const (
	// ownerHeadStart is how long an owner may be silent before its standbys are asked too.
	ownerHeadStart = 250 * time.Millisecond
	// peerPatience bounds the wait for other instances.
	peerPatience = 2 * time.Second
)

// A reader answers a question from one copy of a task. It returns nil if the key has no row there.
// An error that is a problem is the answer.
type reader func(*stream.View) (object []byte, err error)

// freshness is the part of an answer that says whether it may lack commits.
type freshness struct {
	Stale bool `json:"stale"`
	// AsOf is the time of the last commit that a stale copy is known to have.
	AsOf       time.Time `json:"as_of,omitzero"`
	AgeSeconds *float64  `json:"age_seconds,omitzero"`
}

var current = encode(freshness{})

func describeFreshness(stale bool, asOf time.Time) []byte {
	if !stale {
		return current
	}
	age := float64(max(time.Since(asOf).Milliseconds(), 0)) / 1000
	return encode(freshness{true, asOf.UTC(), &age})
}

// consult answers a question about a task from the best copy that is within reach.
func (s *Server) consult(q *question, task int32, read reader) reply {
	if q.forwarded() {
		return s.readHere(task, read)
	}
	placement := s.engine.Placement(task)
	if placement.Owner.Instance == s.engine.Instance() {
		if r := s.readHere(task, read); r.status != http.StatusServiceUnavailable || len(placement.Standbys) == 0 {
			return r
		}
	}
	return askInTurn(q.ctx, placement, func(ctx context.Context, m stream.Member) reply {
		if m.Instance == s.engine.Instance() {
			return s.readHere(task, read)
		}
		return s.peers.ask(ctx, m, q)
	})
}

// askInTurn asks the owner, and all standbys as soon as it fails or has used up its head start: a frozen
// owner refuses no connection. The first answer wins. If there is none, the first failure says why.
func askInTurn(ctx context.Context, p stream.Placement, ask func(context.Context, stream.Member) reply) reply {
	ctx, cancel := context.WithTimeoutCause(ctx, peerPatience, errSilent)
	defer cancel()
	replies, waiting := make(chan reply, 1+len(p.Standbys)), 0
	start := func(members ...stream.Member) {
		for _, m := range members {
			waiting++
			go func() { replies <- ask(ctx, m) }()
		}
	}
	start(p.Owner)
	var failure reply
	for unasked, headStart := p.Standbys, time.After(ownerHeadStart); waiting > 0; unasked = nil {
		select {
		case <-headStart:
		case r := <-replies:
			if r.status != http.StatusServiceUnavailable {
				return r
			}
			if waiting--; failure.status == 0 {
				failure = r
			}
		}
		start(unasked...)
	}
	return failure
}

var errSilent = errors.New("no answer in time")

// readHere answers from this instance's copy. Only a current one can tell that a key has no row.
func (s *Server) readHere(task int32, read reader) reply {
	var object []byte
	var seen stream.View
	err := s.engine.View(task, func(v *stream.View) (err error) {
		seen = *v
		object, err = read(v)
		return err
	})
	refusal, refused := errors.AsType[problem](err)
	if err == nil || refused {
		// A copy that was emptied for a rebuild during the read has told nothing.
		err = s.engine.View(task, func(v *stream.View) error {
			seen.Stale = seen.Stale || v.Stale
			return nil
		})
	}
	switch {
	case errors.Is(err, stream.ErrUnavailable):
		return fail(unavailable, "task %d is being restored or moved", task)
	case errors.Is(err, errBusy):
		return tooBusy
	case err != nil:
		return broken(err)
	case refused && (refusal.Code == badRequest || !seen.Stale):
		return fail(refusal.Code, "%s", refusal.Message)
	case object == nil && seen.Stale:
		return fail(unavailable, "only a stale copy of task %d is at hand, and it may lack what is asked for", task)
	case object == nil:
		return fail(notFound, "no record with this %s has been committed", s.collection.keyField)
	default:
		return ok(merge(object, describeFreshness(seen.Stale, seen.AsOf)))
	}
}
