package simulator

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A network carries one process's messages to the brokers and back.
type network struct {
	cluster *cluster

	mu          sync.Mutex
	conns       map[net.Conn]bool
	downUntil   time.Time // connections are refused until then
	frozenUntil time.Time // messages wait until then
	trap        *trap
	// Until distortedUntil, distort changes each reply.
	distort        func(kmsg.Response)
	distortedUntil time.Time
}

// A step is a kind of request, on its way out or with its reply on the way back.
type step struct {
	key      kmsg.Key
	answered bool
}

func (s step) String() string {
	if s.answered {
		return "the reply to " + s.key.Name()
	}
	return "the request " + s.key.Name()
}

// A trap catches one message at a step, after it has let some pass.
type trap struct {
	step   step
	spare  int
	caught chan *message
}

// A message has been caught, and waits for its fate.
type message struct {
	node    int32
	request kmsg.Request
	fate    chan fate
}

type fate int

const (
	delivered fate = iota
	deliveredTwice
	lost   // the connection stays open, and silent
	hungUp // the connection closes
)

func newNetwork(c *cluster) *network { return &network{cluster: c, conns: map[net.Conn]bool{}} }

func (n *network) dial(_ context.Context, _, address string) (net.Conn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	node := n.cluster.node(address)
	if node < 0 || time.Now().Before(n.downUntil) {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	}
	client, server := net.Pipe()
	n.conns[server] = true
	go func() {
		n.relay(node, server)
		_ = server.Close()
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.conns, server)
	}()
	return client, nil
}

// relay serves a connection's requests one after another, as Kafka does.
func (n *network) relay(node int32, conn net.Conn) {
	var repeated []byte // a reply that comes again, before the next one
	for {
		request, correlation, err := readRequest(conn)
		if err != nil {
			return
		}
		response, fate := n.exchange(node, request)
		if fate == lost {
			_, _ = io.Copy(io.Discard, conn)
		}
		if response == nil {
			return
		}
		frame := frameOf(response, correlation)
		if _, err := conn.Write(append(repeated, frame...)); err != nil {
			return
		}
		if throttled, ok := response.(kmsg.ThrottleResponse); ok { // Kafka reads nothing more from the connection for that long
			millis, _ := throttled.Throttle()
			time.Sleep(time.Duration(millis) * time.Millisecond)
		}
		repeated = nil
		if fate == deliveredTwice {
			repeated = frame
		}
	}
}

// exchange returns the reply that reaches the process, if one does.
func (n *network) exchange(node int32, request kmsg.Request) (kmsg.Response, fate) {
	if kmsg.Key(request.Key()) == kmsg.ApiVersions {
		// sarama holds a mutex through this handshake, and whoever waits for a mutex stops the clock.
		return n.cluster.serve(node, request), delivered
	}
	fate := n.carry(node, request, false)
	if fate == lost || fate == hungUp {
		return nil, fate
	}
	if fate == deliveredTwice {
		n.cluster.serve(node, request)
	}
	response := n.cluster.serve(node, request)
	if meddle := n.cluster.meddle.Load(); meddle != nil && response != nil {
		(*meddle)(request, response)
	}
	n.mu.Lock()
	if response != nil && time.Now().Before(n.distortedUntil) {
		n.distort(response)
	}
	n.mu.Unlock()
	fate = n.carry(node, request, true)
	if fate == lost || fate == hungUp {
		return nil, fate
	}
	return response, fate
}

// carry takes the time that a message needs, and says what became of it.
func (n *network) carry(node int32, request kmsg.Request, answered bool) fate {
	const longestTrip = 2 * time.Millisecond
	time.Sleep(rand.N(longestTrip))
	outcome := delivered
	if caught := n.spring(step{kmsg.Key(request.Key()), answered}); caught != nil {
		m := &message{node, request, make(chan fate, 1)}
		caught <- m
		outcome = <-m.fate
	}
	n.mu.Lock()
	frozen := time.Until(n.frozenUntil)
	n.mu.Unlock()
	time.Sleep(frozen)
	return outcome
}

// spring returns where to hand a message at this step, if the trap catches it.
func (n *network) spring(at step) chan<- *message {
	n.mu.Lock()
	defer n.mu.Unlock()
	t := n.trap
	if t == nil || t.step != at {
		return nil
	}
	if t.spare > 0 {
		t.spare--
		return nil
	}
	n.trap = nil
	return t.caught
}

// setTrap replaces the trap. Nil removes it.
func (n *network) setTrap(t *trap) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.trap = t
}

func (n *network) distortReplies(d time.Duration, distort func(kmsg.Response)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.distort, n.distortedUntil = distort, time.Now().Add(d)
}

func (n *network) freeze(d time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.frozenUntil = time.Now().Add(d)
}

// cut closes all connections, and refuses new ones for a time. Requests that are on their way still arrive.
func (n *network) cut(d time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.downUntil = time.Now().Add(d)
	for conn := range n.conns {
		_ = conn.Close()
	}
}
