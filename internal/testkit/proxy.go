package testkit

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Message is a Kafka request, or the reply to one, on its way through a Proxy.
type Message struct {
	Key     kmsg.Key
	Version int16
	Reply   bool
	// Bytes is the message as it travels. A rule may search it, for a topic's name for example.
	Bytes []byte
}

// Request decodes a request. It returns nil for a reply.
func (m Message) Request() kmsg.Request {
	if m.Reply {
		return nil
	}
	req := m.Key.Request()
	req.SetVersion(m.Version)
	body := m.Bytes[14+binary.BigEndian.Uint16(m.Bytes[12:]):] // after the client's id
	if req.IsFlexible() {
		body = body[1:]
	}
	_ = req.ReadFrom(body) // the broker refuses one that is malformed
	return req
}

// Verdict says what becomes of a Message.
type Verdict int

const (
	// Pass delivers the message.
	Pass Verdict = iota
	// Drop loses the message and leaves the connection open.
	Drop
	// Cut loses the message and closes the connection.
	Cut
)

// Rule judges each message, on the goroutine of its connection and direction. It delays a message by
// blocking; a request is then delivered even if its client has hung up.
type Rule func(Message) Verdict

// Throttling is a Rule that tells writers to wait after each request, as a broker does over a quota.
func Throttling(wait time.Duration) Rule {
	return func(m Message) Verdict {
		if m.Key == kmsg.Produce && m.Reply && m.Version < 9 { // from then on, the wait is not the last field
			binary.BigEndian.PutUint32(m.Bytes[len(m.Bytes)-4:], uint32(wait.Milliseconds()))
		}
		return Pass
	}
}

// Corrupting is a Rule that flips a bit in whatever is fetched from the partitions with that index.
func Corrupting(partition int32) Rule {
	return func(m Message) Verdict {
		res := kmsg.FetchResponse{Version: m.Version}
		const header = 9 // of the versions since 12
		if m.Key != kmsg.Fetch || !m.Reply || res.ReadFrom(m.Bytes[header:]) != nil {
			return Pass
		}
		const inFirstBatch = 30
		for _, topic := range res.Topics {
			for _, p := range topic.Partitions {
				if p.Partition == partition && len(p.RecordBatches) > inFirstBatch {
					p.RecordBatches[inFirstBatch] ^= 1 // these are still the message's bytes
				}
			}
		}
		return Pass
	}
}

// Proxy stands between clients and a cluster of one broker. It puts its own address in the broker's
// replies, so a client that starts at Addr never goes around it.
type Proxy struct {
	// Addr is the value for --bootstrap-server.
	Addr string

	broker string
	// The broker's and the proxy's host and port, as replies spell them.
	brokerEndpoint, ownEndpoint []byte
	rule                        atomic.Pointer[Rule]
	connections                 sync.Map // of net.Conn, to clients
}

// Proxy starts a proxy that passes everything.
func (b *Broker) Proxy() *Proxy {
	b.t.Helper()
	return b.ProxyAt(FreeAddr(b.t))
}

// ProxyAt is Proxy at a given loopback address: to a client that is waiting there, the broker comes up.
func (b *Broker) ProxyAt(addr string) *Proxy {
	b.t.Helper()
	metadata, err := b.Admin.BrokerMetadata(b.Context())
	Must(b.t, err)
	if len(metadata.Brokers) != 1 {
		b.t.Fatalf("a proxy serves one broker, not %d", len(metadata.Brokers))
	}
	listener, err := net.Listen("tcp", addr)
	Must(b.t, err)
	context.AfterFunc(b.t.Context(), func() { _ = listener.Close() })

	node := metadata.Brokers[0]
	p := &Proxy{
		Addr:           addr,
		broker:         b.Addr,
		brokerEndpoint: binary.BigEndian.AppendUint32([]byte(node.Host), uint32(node.Port)),
		ownEndpoint:    binary.BigEndian.AppendUint32([]byte(node.Host), uint32(listener.Addr().(*net.TCPAddr).Port)),
	}
	p.Set(nil)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.serve(b.t.Context(), client)
		}
	}()
	return p
}

// Set replaces the rule. Nil passes everything.
func (p *Proxy) Set(rule Rule) {
	if rule == nil {
		rule = func(Message) Verdict { return Pass }
	}
	p.rule.Store(&rule)
}

// Once sets a rule that leaves the next request of a kind, or the next reply to one, to act, and passes
// all else. The channel closes when act has returned.
func (p *Proxy) Once(key kmsg.Key, reply bool, act func() Verdict) <-chan struct{} {
	var taken atomic.Bool
	done := make(chan struct{})
	p.Set(func(m Message) Verdict {
		if m.Key != key || m.Reply != reply || taken.Swap(true) {
			return Pass
		}
		defer close(done)
		return act()
	})
	return done
}

// HangUp closes every connection, as a broker does with those that are idle.
func (p *Proxy) HangUp() {
	for client := range p.connections.Range {
		_ = client.(net.Conn).Close()
	}
}

func (p *Proxy) serve(ctx context.Context, client net.Conn) {
	broker, err := net.Dial("tcp", p.broker)
	if err != nil {
		_ = client.Close()
		return
	}
	hangUp := func() { _, _ = client.Close(), broker.Close() }
	defer context.AfterFunc(ctx, hangUp)()
	defer hangUp()
	p.connections.Store(client, nil)
	defer p.connections.Delete(client)

	var requests sync.Map // A reply carries only its request's correlation id.
	go func() {
		// Closing only this direction lets the broker act on a late request, and a rule see its reply.
		defer broker.(*net.TCPConn).CloseWrite() //nolint:errcheck // it fails only if the connection is gone
		p.relay(client, broker, func(frame []byte) Message {
			request := Message{Key: kmsg.Key(binary.BigEndian.Uint16(frame[4:])), Version: int16(binary.BigEndian.Uint16(frame[6:]))}
			requests.Store(binary.BigEndian.Uint32(frame[8:]), request)
			request.Bytes = frame
			return request
		})
	}()
	p.relay(broker, client, func(frame []byte) Message {
		stored, _ := requests.LoadAndDelete(binary.BigEndian.Uint32(frame[4:]))
		request, _ := stored.(Message)
		key := request.Key
		if key == kmsg.Metadata || key == kmsg.FindCoordinator || key == kmsg.DescribeCluster {
			frame = bytes.ReplaceAll(frame, p.brokerEndpoint, p.ownEndpoint)
		}
		return Message{Key: key, Version: request.Version, Reply: true, Bytes: frame}
	})
}

func (p *Proxy) relay(from io.ReadCloser, to io.Writer, parse func(frame []byte) Message) {
	for frame, err := readFrame(from); err == nil; frame, err = readFrame(from) {
		message := parse(frame)
		switch (*p.rule.Load())(message) {
		case Cut:
			_ = from.Close()
			return
		case Drop:
		case Pass:
			if _, err := to.Write(message.Bytes); err != nil {
				return
			}
		}
	}
}

// readFrame returns a message with the four bytes of size that precede it.
func readFrame(from io.Reader) ([]byte, error) {
	var size [4]byte
	if _, err := io.ReadFull(from, size[:]); err != nil {
		return nil, err
	}
	const maxFrameBytes = 100 << 20 // past this Kafka hangs up too, as it does on a TLS greeting
	length := int(binary.BigEndian.Uint32(size[:]))
	if length > maxFrameBytes {
		return nil, io.ErrShortBuffer
	}
	frame := make([]byte, len(size)+length)
	copy(frame, size[:])
	_, err := io.ReadFull(from, frame[len(size):])
	return frame, err
}
