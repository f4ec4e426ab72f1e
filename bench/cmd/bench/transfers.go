package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/bench/internal/rig"
	"bankbalance/internal/testkit/book"
)

// transfers is a backlog that opens a million accounts, which the steady rate leaves out, and then moves money among them.
func transfers(name, title string, mix book.Mix, floor float64) workload {
	return workload{
		set: "transfers", name: name, title: title, trial: drainTransfers, input: backlog(5*million, book.Shape{Keys: million}),
		job: rig.Job{Commands: mix}, goals: rateFloor(floor), peer: peer{topology: "transfers"},
	}
}

// drainTransfers is drain, where a transfer is done only once it is credited or declined.
func drainTransfers(ctx context.Context, t *trial) (sample, error) {
	return t.drainBy(ctx, func() (float64, error) {
		read, total, err := t.run.Progress(ctx, t.run.Feed.Mark())
		updates, updatesErr := t.session.cluster.Written(ctx, t.run.Output)
		declined, declinedErr := t.session.cluster.Written(ctx, t.run.Declined())
		// A deposit gives one update, and an accepted transfer two.
		finished := (updates+int64(t.input.Keys))/2 + declined
		return float64(min(read, finished)) / float64(total), errors.Join(err, updatesErr, declinedErr)
	})
}

// creditLatency times each transfer from its send to its committed credit.
func creditLatency(ctx context.Context, t *trial) (sample, error) {
	return t.timeUpdates(ctx, func(from time.Time) timer {
		return &creditWatch{from: from, sent: map[int64]time.Time{}, balances: map[string]int64{}}
	})
}

// A creditWatch knows a credit by its amount, since no two of the book's transfers have the same.
type creditWatch struct {
	from time.Time // transfers sent earlier warm the program up

	mutex    sync.Mutex
	sent     map[int64]time.Time // by cents
	balances map[string]int64
	waits    []time.Duration
}

func (w *creditWatch) start(transfer *kgo.Record) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.sent[book.CentsAfter(transfer.Value, `"amount":`)] = time.Now()
}

func (w *creditWatch) stop(update *kgo.Record) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	balance := book.CentsAfter(update.Value, `"balance":`)
	gain := balance - w.balances[string(update.Key)]
	w.balances[string(update.Key)] = balance
	if sent, ok := w.sent[gain]; ok && sent.After(w.from) {
		w.waits = append(w.waits, time.Since(sent))
	}
	delete(w.sent, gain)
}

// result expects every transfer to be accepted: they are far smaller than the deposits.
func (w *creditWatch) result() ([]time.Duration, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if len(w.sent) > 0 || len(w.waits) == 0 {
		return nil, fmt.Errorf("%d credits are timed, and %d not seen", len(w.waits), len(w.sent))
	}
	return w.waits, nil
}
