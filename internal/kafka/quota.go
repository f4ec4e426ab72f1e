package kafka

import (
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// throttles remembers for how long brokers have asked us to wait, because we are over a quota. Forks share it.
type throttles struct {
	mu       sync.Mutex
	until    map[kmsg.Key]time.Time // by kind of request, since writing and reading have a quota each
	total    time.Duration
	warnedAt time.Time
}

func (t *throttles) note(addr string, kind kmsg.Key, wait time.Duration) {
	const warnEvery = time.Minute
	if wait <= 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if longer := min(wait, now.Add(wait).Sub(t.until[kind])); longer > 0 {
		t.until[kind], t.total = now.Add(wait), t.total+longer
	}
	if now.Sub(t.warnedAt) >= warnEvery {
		t.warnedAt = now
		slog.Warn("Kafka throttles this client, which is over its quota", "broker", addr, "request", kind.Name(), "wait", wait)
	}
}

func (t *throttles) end(kind kmsg.Key) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.until[kind]
}

// WritesThrottledUntil is when records may next be sent.
func (c *Client) WritesThrottledUntil() time.Time { return c.throttles.end(kmsg.Produce) }

// Throttled is how long brokers have told this Client and its forks to wait, in all.
func (c *Client) Throttled() time.Duration {
	c.throttles.mu.Lock()
	defer c.throttles.mu.Unlock()
	return c.throttles.total
}
