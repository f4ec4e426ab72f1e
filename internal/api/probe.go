package api

import (
	"sync"
	"time"

	"bankbalance/internal/kafka"
)

const (
	// probeFreshFor spares Kafka when many ask for the status.
	probeFreshFor = time.Second
	// probePatience is short of statusPatience.
	probePatience = 400 * time.Millisecond
	// silentAfter is how long Kafka may take over a probe before it counts as down.
	silentAfter = 3 * time.Second
)

// A probe tells whether this instance can reach Kafka. It asks only while someone wants to know.
type probe struct {
	client *kafka.Client

	mu      sync.Mutex
	started time.Time
	done    chan struct{} // nil unless a request is under way
	failure string        // of the last request that has ended
}

// trouble says why Kafka cannot be reached, and is empty if it can.
func (p *probe) trouble() string {
	if done := p.refresh(); done != nil {
		select {
		case <-done:
		case <-time.After(probePatience):
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failure == "" && p.done != nil && time.Since(p.started) > silentAfter {
		return "no broker answers"
	}
	return p.failure
}

// refresh starts a request if the last is old. It returns the channel that closes when the one under way ends.
func (p *probe) refresh() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.done == nil && time.Since(p.started) > probeFreshFor {
		p.started, p.done = time.Now(), make(chan struct{})
		go p.ask()
	}
	return p.done
}

func (p *probe) ask() {
	err := p.client.Ping()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failure = ""
	if err != nil {
		p.failure = err.Error()
	}
	close(p.done)
	p.done = nil
}
