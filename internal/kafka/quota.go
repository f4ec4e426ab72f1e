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

func (t *throttles) note(addr string, res kmsg.Response) {
	const warnEvery = time.Minute
	millis, _ := res.(kmsg.ThrottleResponse).Throttle()
	if millis <= 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	kind, now, wait := kmsg.Key(res.Key()), time.Now(), time.Duration(millis)*time.Millisecond
	if longer := min(wait, now.Add(wait).Sub(t.until[kind])); longer > 0 {
		t.until[kind], t.total = now.Add(wait), t.total+longer
	}
	if now.Sub(t.warnedAt) >= warnEvery {
		t.warnedAt = now
		slog.Warn("Kafka throttles this client, which is over its quota", "broker", addr, "request", kind.Name(), "wait", wait)
	}
}

// ThrottledUntil is when the next request of that kind may be sent.
func (c *Client) ThrottledUntil(kind kmsg.Key) time.Time {
	c.throttles.mu.Lock()
	defer c.throttles.mu.Unlock()
	return c.throttles.until[kind]
}

// Throttled is how long brokers have told this Client and its forks to wait, in all.
func (c *Client) Throttled() time.Duration {
	c.throttles.mu.Lock()
	defer c.throttles.mu.Unlock()
	return c.throttles.total
}
