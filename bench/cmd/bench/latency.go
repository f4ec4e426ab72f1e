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

// latency times each record from its send to its committed update.
func latency(ctx context.Context, t *trial) (sample, error) {
	return t.timeUpdates(ctx, func(from time.Time) timer {
		return &stopwatch{from: from, sent: map[string][]time.Time{}, seen: map[string]int{}}
	})
}

// A timer pairs records with their updates. Goroutines share it.
type timer interface {
	start(record *kgo.Record)
	stop(update *kgo.Record)
	// result fails while an update is yet to be seen.
	result() ([]time.Duration, error)
}

// timeUpdates sends at a steady rate, and times the records that follow a warm-up of half the duration.
func (t *trial) timeUpdates(ctx context.Context, newTimer func(from time.Time) timer) (sample, error) {
	const perSecond = 5000
	if err := t.startWarm(ctx); err != nil {
		return sample{}, err
	}
	reader, err := t.session.cluster.Client(kgo.ConsumeTopics(t.run.Output))
	if err != nil {
		return sample{}, err
	}
	defer reader.Close()
	from := time.Now().Add(t.duration / 2)
	watch := newTimer(from)
	go func() {
		for fetches := reader.PollFetches(ctx); !fetches.IsClientClosed() && ctx.Err() == nil; fetches = reader.PollFetches(ctx) {
			fetches.EachRecord(watch.stop)
		}
	}()

	feed := t.run.Feed
	sending, cancel := context.WithDeadline(ctx, from.Add(t.duration))
	defer cancel()
	rig.Pace(sending, perSecond, func() {
		record := feed.Book.Next()
		watch.start(record)
		feed.Send(ctx, record)
	})
	if err := errors.Join(feed.Flush(ctx), t.check(ctx)); err != nil {
		return sample{}, err
	}
	var waits []time.Duration
	err = rig.Until(ctx, func() (err error) {
		waits, err = watch.result()
		return err
	})
	if err != nil {
		return sample{}, err
	}
	slices.Sort(waits)
	quantile := func(q float64) float64 { return waits[int(q*float64(len(waits)-1))].Seconds() * 1000 }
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

func (s *stopwatch) start(record *kgo.Record) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.sent[string(record.Key)] = append(s.sent[string(record.Key)], time.Now())
	s.pending++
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

func (s *stopwatch) result() ([]time.Duration, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.pending > 0 || len(s.waits) == 0 {
		return nil, fmt.Errorf("%d updates are timed, and %d not seen", len(s.waits), s.pending)
	}
	return s.waits, nil
}
