package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"

	"github.com/IBM/sarama"
)

// A connection carries one request at a time to one broker. Callers wait for their turn on a channel:
// a wait for sarama's mutex could not be interrupted, and would stop the clock of testing/synctest.
type connection struct {
	turn   chan struct{}  // full while a caller owns broker
	broker *sarama.Broker // nil until the first call, and after a failure
	untie  func() bool    // keeps the Client's end from closing broker
	up     atomic.Bool
}

// At runs one call on the broker at addr. It never repeats a request.
func (c *Client) At(addr string, call func(*sarama.Broker) error) error {
	conn := c.connection(addr)
	select {
	case conn.turn <- struct{}{}:
		defer func() { <-conn.turn }()
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
	err := c.open(conn, addr)
	if err == nil {
		err = call(conn.broker)
	}
	if err == nil {
		return nil
	}
	if c.ctx.Err() != nil {
		return c.ctx.Err()
	}
	if _, answered := errors.AsType[sarama.KError](err); !answered && conn.broker != nil {
		conn.untie()
		_ = conn.broker.Close()
		conn.broker = nil
		conn.up.Store(false)
	}
	return fmt.Errorf("broker %s: %w", addr, err)
}

func (c *Client) connection(addr string) *connection {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conns[addr] == nil {
		c.conns[addr] = &connection{turn: make(chan struct{}, 1)}
	}
	return c.conns[addr]
}

// connected lists the brokers to which a connection is open.
func (c *Client) connected() (addrs []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for addr, conn := range c.conns {
		if conn.up.Load() {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

func (c *Client) open(conn *connection, addr string) error {
	if conn.broker != nil {
		return nil
	}
	broker, err := handshake(addr, c.connConfig())
	if err != nil {
		return err
	}
	conn.broker, conn.untie = broker, context.AfterFunc(c.ctx, func() { _ = broker.Close() })
	conn.up.Store(true)
	return nil
}

// handshake dials, agrees on versions and logs in.
func handshake(addr string, config *sarama.Config) (*sarama.Broker, error) {
	broker := sarama.NewBroker(addr)
	if err := broker.Open(config); err != nil {
		return nil, err
	}
	if up, err := broker.Connected(); !up {
		return nil, cmp.Or[error](err, sarama.ErrNotConnected)
	}
	return broker, nil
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
	ctx, cancel := context.WithTimeout(d.client.ctx, min(d.client.Timeout, DefaultTimeout))
	defer cancel()
	dial := d.client.config.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	socket, err := dial(ctx, network, addr)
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
