package kafka

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

// DefaultTimeout is a Client's patience unless it is given another.
const DefaultTimeout = 10 * time.Second

// A Client is one lazily opened connection to each broker. A connection carries one
// request at a time, so whatever polls or waits for long takes a Fork.
// When the Client's context ends, calls in progress fail at once.
type Client struct {
	// Timeout bounds one request, and the retries of one call. Set it before the first call.
	Timeout time.Duration

	ctx    context.Context
	cancel context.CancelFunc
	config Config
	routes *routes

	mu    sync.Mutex
	conns map[string]*connection
}

// Connect returns a Client that lives until ctx ends or it is closed.
func Connect(ctx context.Context, config Config) *Client {
	return (&Client{Timeout: DefaultTimeout, config: config, routes: newRoutes()}).Fork(ctx)
}

// Fork returns a Client with connections of its own, which lives until ctx ends or it is closed.
func (c *Client) Fork(ctx context.Context) *Client {
	ctx, cancel := context.WithCancel(ctx)
	return &Client{Timeout: c.Timeout, ctx: ctx, cancel: cancel, config: c.config, routes: c.routes, conns: map[string]*connection{}}
}

// Context ends when the Client does.
func (c *Client) Context() context.Context { return c.ctx }

// Close drops the connections.
func (c *Client) Close() { c.cancel() }

// WaitForBrokers returns once a broker answers.
func (c *Client) WaitForBrokers() error { return c.persist(0, c.probeBrokers) }

// Persist repeats a harmless call for as long as the Client lives, unless that cannot help. It logs once the wait is more than a hiccup.
func (c *Client) Persist(call func() error) error { return c.persist(time.Second, call) }

func (c *Client) persist(quietFor time.Duration, call func() error) error {
	const logEvery = 30 * time.Second
	logAt, logged := time.Now().Add(quietFor), false
	for pause := minPause; ; pause = min(2*pause, maxPause) {
		err := call()
		if err == nil && logged {
			slog.Info("Kafka is reachable")
		}
		if err == nil || Permanent(err) || IsAny(err, refusals...) || c.ctx.Err() != nil {
			return err
		}
		if !time.Now().Before(logAt) {
			logAt, logged = time.Now().Add(logEvery), true
			slog.Warn("waiting for Kafka", "address", strings.Join(c.config.Brokers, ","), "error", err)
		}
		c.sleep(pause)
	}
}

// AnyBroker runs call on one broker after another until one answers.
func (c *Client) AnyBroker(call func(*sarama.Broker) error) error {
	var first error
	tried := map[string]bool{}
	for _, addr := range slices.Concat(c.connected(), c.config.Brokers, c.routes.addresses()) {
		if tried[addr] {
			continue
		}
		tried[addr] = true
		err := c.At(addr, call)
		if _, answered := errors.AsType[sarama.KError](err); err == nil || answered || Permanent(err) {
			return err
		}
		if first == nil {
			first = err
		}
	}
	return first
}
