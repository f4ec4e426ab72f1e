package api

import (
	"context"
	"errors"
	"time"

	"bankbalance/internal/inspect"
)

const (
	defaultRefusedLimit = 50
	maxRefusedLimit     = 200
	// refusedPatience bounds the wait for a turn and for Kafka together.
	refusedPatience = 5 * time.Second
	// refusedAtOnce bounds the connections and the memory that these reads take from the job.
	refusedAtOnce = 2
)

type refusedPage struct {
	Topic   string            `json:"topic"`
	Records []inspect.Refused `json:"records"`
	continuation
}

// refused serves the newest records of the topic of dead letters or of declined commands. They are in Kafka alone.
func (s *Server) refused(q *question, topic string) reply {
	limit, err := q.limit(defaultRefusedLimit, maxRefusedLimit)
	if err != nil {
		return fail(badRequest, "%v", err)
	}
	ctx, cancel := context.WithTimeout(q.ctx, refusedPatience)
	defer cancel()
	select {
	case s.refusedTurns <- struct{}{}:
		defer func() { <-s.refusedTurns }()
	case <-ctx.Done():
		return fail(unavailable, "other requests are waiting for Kafka")
	}
	client := s.kafka.Fork(ctx)
	defer client.Close()
	found, err := inspect.Newest(client, s.registry, topic, q.query.Get("before"), limit)
	switch {
	case errors.Is(err, inspect.ErrBadBookmark):
		return fail(badRequest, "%v", err)
	case err != nil && ctx.Err() != nil:
		return fail(unavailable, "Kafka has not served %s within %s", topic, refusedPatience)
	case err != nil:
		return fail(unavailable, "Kafka does not serve %s: %v", topic, err)
	}
	page := refusedPage{Topic: topic, Records: found.Records}
	if found.Next != "" {
		page.Next = new(q.with(q.ctx, "before", found.Next).link())
	}
	return ok(encode(page))
}
