package backup

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"bankbalance/internal/kafka"
)

// progress logs how far the present step has come. It has its own clock, so that a wait for Kafka shows too.
type progress struct {
	stop        context.CancelFunc
	step        atomic.Pointer[string]
	done, total atomic.Int64
}

func startProgress(doing string) *progress {
	ctx, stop := context.WithCancel(context.Background())
	p := &progress{stop: stop}
	p.begin("finding the job", 0)
	go func() {
		for tick := time.Tick(2 * time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
			if total := p.total.Load(); total > 0 {
				slog.Info(doing, "step", *p.step.Load(), "percent", 100*p.done.Load()/total)
			} else {
				slog.Info(doing, "step", *p.step.Load(), "records", p.done.Load())
			}
		}
	}()
	return p
}

// begin takes a total of 0 if it is not known.
func (p *progress) begin(step string, total int64) {
	p.step.Store(&step)
	p.done.Store(0)
	p.total.Store(total)
}

// advance fails once the client's context has ended, so that Ctrl-C also ends a step that does not talk to Kafka.
func (p *progress) advance(client *kafka.Client, n int64) error {
	p.done.Add(n)
	return client.Context().Err()
}
