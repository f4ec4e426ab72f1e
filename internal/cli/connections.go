package cli

import (
	"context"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"
)

const (
	maxConnections = 2000
	// idlePatience is how long a connection may be idle before it has to make room for a new one.
	idlePatience = time.Second
)

// connectionLimit leaves three quarters of the file descriptors to the store, to Kafka and to calls to other instances.
func connectionLimit() int {
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil {
		return maxConnections
	}
	return int(min(files.Cur/4, maxConnections))
}

// A boundedListener keeps a server's connections within a limit. Further clients wait in the system's
// queue, but not for long: idle connections are closed for them, and busy ones end after their next answer.
type boundedListener struct {
	net.Listener
	ctx   context.Context // ends the waiting
	limit int

	mu sync.Mutex
	// idleSince has every open connection, with the zero time unless it is between two requests.
	idleSince map[net.Conn]time.Time
}

func (l *boundedListener) Accept() (net.Conn, error) {
	const lookAgain = 10 * time.Millisecond
	for !l.makeRoom() {
		select {
		case <-l.ctx.Done(): // the server is about to close the listener, and waits for this call
			return l.Listener.Accept()
		case <-time.After(lookAgain):
		}
	}
	return l.Listener.Accept()
}

// makeRoom reports whether there is room for a connection. If not, it closes those that have been idle too long.
func (l *boundedListener) makeRoom() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.idleSince) < l.limit {
		return true
	}
	for conn, since := range l.idleSince {
		if !since.IsZero() && time.Since(since) > idlePatience {
			l.idleSince[conn] = time.Time{}
			go conn.Close() // over TLS, that writes
		}
	}
	return false
}

// track is the server's ConnState.
func (l *boundedListener) track(conn net.Conn, state http.ConnState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch state {
	case http.StateIdle:
		l.idleSince[conn] = time.Now()
	case http.StateNew, http.StateActive: // the server's ReadHeaderTimeout ends a new one that stays silent
		l.idleSince[conn] = time.Time{}
	case http.StateClosed, http.StateHijacked:
		delete(l.idleSince, conn)
	}
}

// takingTurns makes a handler end its connection while others may be waiting for one.
func (l *boundedListener) takingTurns(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l.mu.Lock()
		crowded := len(l.idleSince) >= l.limit-l.limit/10
		l.mu.Unlock()
		if crowded {
			w.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(w, r)
	})
}
