package audit

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"bankbalance/internal/kafka/read"
)

const progressPeriod = 2 * time.Second

// progress logs how far the present step has come. It has its own clock, so that a wait for Kafka shows too.
type progress struct {
	stop  context.CancelFunc
	doing string

	mu          sync.Mutex
	step        string
	done, total int64
}

func startProgress(doing string) *progress {
	ctx, stop := context.WithCancel(context.Background())
	p := &progress{stop: stop, doing: doing, step: "positions"}
	go func() {
		for tick := time.Tick(progressPeriod); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				p.log()
			}
		}
	}()
	return p
}

func (p *progress) log() {
	p.mu.Lock()
	defer p.mu.Unlock()
	slog.Info(p.doing, "step", p.step, "percent", 100*p.done/max(p.total, 1), "remaining", p.total-p.done)
}

func (p *progress) begin(spans []read.Span) { p.beginStep(spans[0].Topic.Name, offsetsIn(spans)) }

func (p *progress) beginStep(step string, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.step, p.done, p.total = step, 0, total
}

func (p *progress) advance(n int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done += n
}
