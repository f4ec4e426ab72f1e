package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"syscall"
	"time"
)

const shutdownGrace = 2 * time.Second

// Listen opens the address of the flag --listen. It is apart from Serve so that a taken port ends a command before it does anything.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("address %s is already in use: pick another with --listen", address)
	case err != nil:
		return nil, fmt.Errorf("--listen %q: %w", address, err)
	}
	return listener, nil
}

// Serve answers requests until ctx ends, gives those under way a moment to finish, closes listener and returns nil.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	bounded := &boundedListener{Listener: listener, ctx: ctx, limit: connectionLimit(), idleSince: map[net.Conn]time.Time{}}
	server := &http.Server{
		Handler:           bounded.takingTurns(handler),
		ConnState:         bounded.track,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    128 << 10,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(bounded) }()
	select {
	case err := <-ended:
		return fmt.Errorf("serving HTTP on %s: %w", listener.Addr(), err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close() // only slow clients are left
	}
	<-ended //nolint:errcheck // it is ErrServerClosed
	return nil
}
