package kafka

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// DefaultTimeout is a Client's patience unless it is given another.
const DefaultTimeout = 10 * time.Second

// A Client is one lazily opened connection to each broker. A connection carries one
// request at a time, so whatever polls or waits for long takes a Fork.
// When the Client's context ends, calls in progress fail at once.
type Client struct {
	// Timeout bounds one request, and the retries of one call. Set it before the first call.
	Timeout time.Duration

	ctx       context.Context
	cancel    context.CancelFunc
	config    Config
	routes    *routes
	throttles *throttles

	mu    sync.Mutex
	lines map[lineKey]*line
}

// A line lets callers take turns on one connection. They wait on a channel: a wait for
// sarama's mutex could not be interrupted, and would stop the clock of testing/synctest.
type line struct {
	turn chan struct{}              // full while a caller has the connection
	conn atomic.Pointer[connection] // nil until the first call, and after a failure
}

// Records are written on a line of their own. A broker reads nothing from a connection that it throttles, not even a commit.
type lineKey struct {
	addr    string
	writing bool
}

// Connect returns a Client that lives until ctx ends or it is closed.
func Connect(ctx context.Context, config Config) *Client {
	shared := &Client{Timeout: DefaultTimeout, config: config, routes: newRoutes(), throttles: &throttles{until: map[kmsg.Key]time.Time{}}}
	return shared.Fork(ctx)
}

// Fork returns a Client with connections of its own, which lives until ctx ends or it is closed.
func (c *Client) Fork(ctx context.Context) *Client {
	ctx, cancel := context.WithCancel(ctx)
	return &Client{Timeout: c.Timeout, ctx: ctx, cancel: cancel, config: c.config, routes: c.routes, throttles: c.throttles, lines: map[lineKey]*line{}}
}

// Context ends when the Client does.
func (c *Client) Context() context.Context { return c.ctx }

// Close drops the connections.
func (c *Client) Close() { c.cancel() }

// At makes one of sarama's calls on the broker at addr. It never repeats a request.
func (c *Client) At(addr string, call func(*sarama.Broker) error) error {
	return c.onLine(lineKey{addr: addr}, func(conn *connection) error {
		defer func() { conn.lastUsed = time.Now() }()
		return call(conn.broker)
	})
}

// Produce sends records once to the broker at addr, as soon as quotas allow.
func (c *Client) Produce(addr string, req *sarama.ProduceRequest) (res *sarama.ProduceResponse, err error) {
	c.Sleep(time.Until(c.WritesThrottledUntil()))
	err = c.onLine(lineKey{addr: addr, writing: true}, func(conn *connection) error {
		res, err = conn.broker.Produce(req)
		conn.lastUsed = time.Now()
		return err
	})
	if err == nil {
		c.throttles.note(addr, kmsg.Produce, res.ThrottleTime)
	}
	return res, err
}

// Request is for a reader's requests that sarama cannot make: see connection. It sends req once to the broker at addr,
// as soon as quotas allow. Its version is lowered to the broker's, but not below oldest.
func (c *Client) Request(addr string, req kmsg.Request, oldest int16) (res kmsg.Response, err error) {
	kind := kmsg.Key(req.Key())
	c.Sleep(time.Until(c.throttles.end(kind)))
	err = c.onLine(lineKey{addr: addr}, func(conn *connection) error {
		res, err = conn.roundTrip(req, oldest, c.config.id(), c.Timeout)
		if c.config.login == nil { // only sarama renews a login, so with one the pings must go on
			conn.lastUsed = time.Now()
		}
		return err
	})
	if err == nil {
		millis, _ := res.(kmsg.ThrottleResponse).Throttle()
		c.throttles.note(addr, kind, time.Duration(millis)*time.Millisecond)
	}
	return res, err
}

func (c *Client) onLine(key lineKey, call func(*connection) error) error {
	c.mu.Lock()
	if c.lines[key] == nil {
		c.lines[key] = &line{turn: make(chan struct{}, 1)}
	}
	l := c.lines[key]
	c.mu.Unlock()
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
	conn, err := c.open(l, key.addr)
	if err == nil {
		err = call(conn)
	}
	if conn != nil && !inStep(err) {
		l.conn.Swap(nil).close()
	}
	if err == nil {
		return nil
	}
	return cmp.Or(c.ctx.Err(), fmt.Errorf("broker %s: %w", key.addr, err))
}

// open tests a connection that has been idle, and replaces it if it is gone. Brokers and firewalls
// close idle connections, and a commit that found this out could not be sent again.
func (c *Client) open(l *line, addr string) (*connection, error) {
	const testAfter = time.Second
	if err := c.ctx.Err(); err != nil {
		return nil, err
	}
	if conn := l.conn.Load(); conn != nil {
		if !conn.bearer.outdated() && (time.Since(conn.lastUsed) < testAfter || conn.ping() == nil) {
			return conn, nil
		}
		conn.close()
	}
	conn, err := dial(c.ctx, c.config, addr, c.Timeout)
	l.conn.Store(conn)
	return conn, err
}

// AnyBroker runs call on one broker after another until one answers.
func (c *Client) AnyBroker(call func(*sarama.Broker) error) error {
	var open []string
	c.mu.Lock()
	for key, l := range c.lines {
		if !key.writing && l.conn.Load() != nil {
			open = append(open, key.addr)
		}
	}
	c.mu.Unlock()
	var first error
	tried := map[string]bool{}
	for _, addr := range slices.Concat(open, c.config.Brokers, c.routes.addresses()) {
		if tried[addr] {
			continue
		}
		tried[addr] = true
		err := c.At(addr, call)
		if inStep(err) || Permanent(err) {
			return err
		}
		first = cmp.Or(first, err)
	}
	return first
}
