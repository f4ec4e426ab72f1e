package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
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
	conns map[string]*sarama.Broker
}

// Connect returns a Client that lives until ctx ends or it is closed.
func Connect(ctx context.Context, config Config) *Client {
	return (&Client{Timeout: DefaultTimeout, config: config, routes: newRoutes()}).Fork(ctx)
}

// Fork returns a Client with connections of its own, which lives until ctx ends or it is closed.
func (c *Client) Fork(ctx context.Context) *Client {
	ctx, cancel := context.WithCancel(ctx)
	fork := &Client{
		Timeout: c.Timeout, ctx: ctx, cancel: cancel, config: c.config, routes: c.routes,
		conns: map[string]*sarama.Broker{},
	}
	context.AfterFunc(ctx, func() {
		fork.mu.Lock()
		defer fork.mu.Unlock()
		for _, conn := range fork.conns {
			_ = conn.Close() // its socket is closed already; this ends sarama's goroutine
		}
	})
	return fork
}

// Close drops the connections.
func (c *Client) Close() { c.cancel() }

// WaitForBrokers returns once a broker answers.
func (c *Client) WaitForBrokers() error { return c.persist(0, c.greet) }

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
		if err == nil || Permanent(err) || isAny(err, refusals...) || c.ctx.Err() != nil {
			return err
		}
		if !time.Now().Before(logAt) {
			logAt, logged = time.Now().Add(logEvery), true
			slog.Warn("waiting for Kafka", "address", strings.Join(c.config.Brokers, ","), "error", err)
		}
		c.sleep(pause)
	}
}

func checkRelease(conn *sarama.Broker) error {
	const offsetFetchKey, sinceKafka3 = 9, 8
	res, err := conn.ApiVersions(&sarama.ApiVersionsRequest{})
	if err != nil {
		return err
	}
	for _, api := range res.ApiKeys {
		if api.ApiKey == offsetFetchKey && api.MaxVersion >= sinceKafka3 {
			return nil
		}
	}
	return errOldBroker
}

// at runs one call on the broker at addr. It never repeats a request.
func (c *Client) at(addr string, call func(*sarama.Broker) error) error {
	conn, err := c.conn(addr)
	if err == nil {
		err = call(conn)
	}
	if err == nil {
		return nil
	}
	if c.ctx.Err() != nil {
		return c.ctx.Err()
	}
	if _, answered := errors.AsType[sarama.KError](err); !answered && conn != nil {
		c.drop(addr, conn)
	}
	return fmt.Errorf("broker %s: %w", addr, err)
}

// anyBroker runs call on one broker after another until one answers.
func (c *Client) anyBroker(call func(*sarama.Broker) error) error {
	c.mu.Lock()
	candidates := slices.Collect(maps.Keys(c.conns))
	c.mu.Unlock()
	var first error
	tried := map[string]bool{}
	for _, addr := range slices.Concat(candidates, c.config.Brokers, c.routes.addresses()) {
		if tried[addr] {
			continue
		}
		tried[addr] = true
		err := c.at(addr, call)
		if _, answered := errors.AsType[sarama.KError](err); err == nil || answered || Permanent(err) {
			return err
		}
		if first == nil {
			first = err
		}
	}
	return first
}

func (c *Client) conn(addr string) (*sarama.Broker, error) {
	c.mu.Lock()
	if err := c.ctx.Err(); err != nil {
		c.mu.Unlock()
		return nil, err
	}
	conn, known := c.conns[addr]
	if !known {
		conn = sarama.NewBroker(addr)
		if err := conn.Open(c.connConfig()); err != nil {
			c.mu.Unlock()
			return nil, err
		}
		c.conns[addr] = conn
	}
	c.mu.Unlock()
	if up, err := conn.Connected(); !up { // it waits for the handshake
		if err == nil {
			err = sarama.ErrNotConnected
		}
		c.drop(addr, conn)
		return nil, err
	}
	return conn, nil
}

func (c *Client) drop(addr string, conn *sarama.Broker) {
	c.mu.Lock()
	if c.conns[addr] == conn {
		delete(c.conns, addr)
	}
	c.mu.Unlock()
	_ = conn.Close()
}

func (c *Client) connConfig() *sarama.Config {
	config := c.config.sarama()
	config.Net.ReadTimeout, config.Net.WriteTimeout = c.Timeout, c.Timeout
	config.Net.Proxy.Enable, config.Net.Proxy.Dialer = true, dialer{c}
	return config
}

// A dialer ties sockets to the Client's context: sarama has no other way to interrupt a request.
type dialer struct{ client *Client }

func (d dialer) Dial(network, addr string) (net.Conn, error) {
	socket, err := (&net.Dialer{Timeout: min(d.client.Timeout, DefaultTimeout)}).DialContext(d.client.ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return tiedSocket{socket, context.AfterFunc(d.client.ctx, func() { _ = socket.Close() })}, nil
}

type tiedSocket struct {
	net.Conn
	untie func() bool
}

func (s tiedSocket) Close() error {
	s.untie()
	return s.Conn.Close()
}
