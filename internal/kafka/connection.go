package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A connection is one socket to a broker, for one caller at a time.
//
// sarama logs in on it and makes all requests, but for three of a reader's, which go through roundTrip. It has no
// OffsetForLeaderEpoch, and its ListOffsets cannot name the leader's epoch. Its Fetch cannot name a topic's id,
// unpacks a whole answer at once, and fails all of it for one corrupt batch.
type connection struct {
	broker      *sarama.Broker
	socket      net.Conn
	untie       func() bool     // keeps the context's end from closing the connection
	versions    map[int16]int16 // the broker's highest for each kind of request; nil until the first ping
	bearer      *bearer         // nil unless the login is by token
	lastUsed    time.Time
	correlation int32
	request     []byte
}

// dial returns a connection that is logged in. It is closed when ctx ends, which also interrupts a request.
func dial(ctx context.Context, config Config, addr string, timeout time.Duration) (*connection, error) {
	dialing, cancel := context.WithTimeout(ctx, min(timeout, DefaultTimeout))
	defer cancel()
	if config.Dial == nil {
		config.Dial = new(net.Dialer).DialContext
	}
	socket, err := config.Dial(dialing, "tcp", addr)
	if err != nil {
		return nil, err
	}
	c := &connection{broker: sarama.NewBroker(addr), socket: socket, lastUsed: time.Now()}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	if config.tls != nil {
		settings := config.tls().Clone()
		settings.ServerName, _, _ = net.SplitHostPort(addr)
		encrypted := tls.Client(socket, settings)
		c.socket, err = encrypted, encrypted.HandshakeContext(dialing)
	}
	if config.login != nil && config.login.tokens != nil {
		c.bearer = &bearer{ctx: ctx, login: config.login}
	}
	if err == nil {
		err = c.logIn(config.sarama(), timeout)
	}
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	c.untie = context.AfterFunc(ctx, func() { _, _ = socket.Close(), c.broker.Close() })
	return c, nil
}

func (c *connection) logIn(config *sarama.Config, timeout time.Duration) error {
	config.Net.ReadTimeout, config.Net.WriteTimeout = timeout, timeout
	config.Net.Proxy.Enable, config.Net.Proxy.Dialer = true, c
	if c.bearer != nil {
		config.Net.SASL.TokenProvider = c.bearer
	}
	if err := c.broker.Open(config); err != nil {
		return err
	}
	if up, err := c.broker.Connected(); !up {
		return cmp.Or(err, sarama.ErrNotConnected)
	}
	return nil
}

// Dial hands sarama the socket.
func (c *connection) Dial(_, _ string) (net.Conn, error) { return c.socket, nil }

func (c *connection) close() {
	c.untie()
	_ = c.broker.Close()
}

// ping makes the one request that is always harmless. sarama renews a login that is about to expire before it.
func (c *connection) ping() error {
	res, err := c.broker.ApiVersions(&sarama.ApiVersionsRequest{})
	if err != nil {
		return err
	}
	c.versions, c.lastUsed = map[int16]int16{}, time.Now()
	for _, api := range res.ApiKeys {
		c.versions[api.ApiKey] = api.MaxVersion
	}
	return nil
}

// roundTrip sends req in its version, or in a lower one down to oldest.
func (c *connection) roundTrip(req kmsg.Request, oldest int16, clientID string, timeout time.Duration) (kmsg.Response, error) {
	if c.versions == nil {
		if err := c.ping(); err != nil {
			return nil, err
		}
	}
	req.SetVersion(min(req.GetVersion(), c.versions[req.Key()]))
	if err := NeedVersion(kmsg.NameForKey(req.Key()), req.GetVersion(), oldest); err != nil {
		return nil, err
	}
	c.correlation++
	c.request = kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)).AppendRequest(c.request[:0], req, c.correlation)
	_ = c.socket.SetDeadline(time.Now().Add(timeout)) // it fails only on a closed socket, as the write then does
	if _, err := c.socket.Write(c.request); err != nil {
		return nil, err
	}
	var header [8]byte // the size of all that follows it, and the correlation id
	if _, err := io.ReadFull(c.socket, header[:]); err != nil {
		return nil, err
	}
	size, correlation := int32(binary.BigEndian.Uint32(header[:])), int32(binary.BigEndian.Uint32(header[4:]))
	if size < 4 || size > sarama.MaxResponseSize || correlation != c.correlation {
		return nil, fmt.Errorf("request %d got an answer of %d bytes to request %d", c.correlation, size, correlation)
	}
	body := make([]byte, size-4)
	if _, err := io.ReadFull(c.socket, body); err != nil {
		return nil, err
	}
	if req.IsFlexible() { // the header goes on with tagged fields, of which Kafka defines none
		if len(body) == 0 || body[0] != 0 {
			return nil, errors.New("an answer has a header that is not known")
		}
		body = body[1:]
	}
	res := req.ResponseKind()
	return res, res.ReadFrom(body)
}

// inStep reports whether a connection can go on after err, because that was the broker's answer.
func inStep(err error) bool {
	_, answered := errors.AsType[sarama.KError](err)
	return err == nil || answered
}
