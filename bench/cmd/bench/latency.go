package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/bench/internal/rig"
)

// latency times each record from its send to its committed update, after a warm-up of half the duration.
func latency(ctx context.Context, t *trial) (sample, error) {
	const perSecond = 5000
	if err := t.startWarm(ctx); err != nil {
		return sample{}, err
	}
	reader, err := t.session.cluster.Client(kgo.ConsumeTopics(t.run.Output))
	if err != nil {
		return sample{}, err
	}
	defer reader.Close()
	watch := stopwatch{from: time.Now().Add(t.duration / 2), sent: map[string][]time.Time{}, seen: map[string]int{}}
	go watch.read(ctx, reader)

	feed := t.run.Feed
	sending, cancel := context.WithDeadline(ctx, watch.from.Add(t.duration))
	defer cancel()
	rig.Pace(sending, perSecond, func() { feed.Send(ctx, watch.start(feed.Book.Next())) })
	if err := errors.Join(feed.Flush(ctx), t.check(ctx)); err != nil {
		return sample{}, err
	}
	if err := rig.Until(ctx, watch.allSeen); err != nil {
		return sample{}, err
	}
	slices.Sort(watch.waits)
	quantile := func(q float64) float64 { return watch.waits[int(q*float64(len(watch.waits)-1))].Seconds() * 1000 }
	return sample{Figures: figures{medianLatency: quantile(0.5), tailLatency: quantile(0.99)}}, nil
}

// A stopwatch pairs each account's records with its updates. The first update, which opened the
// account, has no record here.
type stopwatch struct {
	from time.Time // records sent earlier warm the program up

	mutex   sync.Mutex
	sent    map[string][]time.Time
	seen    map[string]int
	pending int
	waits   []time.Duration
}

func (s *stopwatch) start(record *kgo.Record) *kgo.Record {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.sent[string(record.Key)] = append(s.sent[string(record.Key)], time.Now())
	s.pending++
	return record
}

func (s *stopwatch) read(ctx context.Context, reader *kgo.Client) {
	for fetches := reader.PollFetches(ctx); !fetches.IsClientClosed() && ctx.Err() == nil; fetches = reader.PollFetches(ctx) {
		fetches.EachRecord(s.stop)
	}
}

func (s *stopwatch) stop(update *kgo.Record) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	sent, n := s.sent[string(update.Key)], s.seen[string(update.Key)]
	s.seen[string(update.Key)]++
	if n == 0 || n > len(sent) {
		return
	}
	if s.pending--; sent[n-1].After(s.from) {
		s.waits = append(s.waits, time.Since(sent[n-1]))
	}
}

func (s *stopwatch) allSeen() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.pending > 0 || len(s.waits) == 0 {
		return fmt.Errorf("%d updates are timed, and %d not seen", len(s.waits), s.pending)
	}
	return nil
}
