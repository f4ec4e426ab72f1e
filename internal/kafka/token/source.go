// Package token gets the short-lived tokens with which managed clusters let a client in, and renews them before they expire.
package token

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// ErrRefused means that asking again cannot help, until a setting is changed.
var ErrRefused = errors.New("no token was given")

const (
	fetchTimeout = 10 * time.Second
	// minPause keeps many connections from flooding a token server that fails, or that gives tokens about to expire.
	minPause = 500 * time.Millisecond
)

// A Token is a secret.
type Token struct {
	Text    string
	Expires time.Time
}

// A Source shares one token among all connections. Halfway through the token's life it fetches the next,
// while callers go on with the old one. So a token server may be down for the other half at no cost.
type Source struct {
	fetch func(context.Context) (Token, error)

	mu          sync.Mutex
	text        string
	renewAt     time.Time
	usableUntil time.Time
	fetching    chan struct{} // nil unless a fetch is under way, whose end closes it
	failure     error         // of the last fetch
}

// NewSource returns a Source that first calls fetch when it is first asked.
func NewSource(fetch func(context.Context) (Token, error)) *Source { return &Source{fetch: fetch} }

// Latest returns the newest token, which may have expired. It never waits.
func (s *Source) Latest() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.renewIfDue()
	return s.text
}

// Get returns a token that is still good. It waits only if it has none.
func (s *Source) Get(ctx context.Context) (string, error) {
	s.mu.Lock()
	s.renewIfDue()
	if fetching := s.fetching; fetching != nil && time.Now().After(s.usableUntil) {
		s.mu.Unlock()
		select {
		case <-fetching:
		case <-ctx.Done():
			return "", ctx.Err()
		}
		s.mu.Lock()
	}
	defer s.mu.Unlock()
	switch {
	case time.Now().Before(s.usableUntil):
		return s.text, nil
	case s.failure != nil:
		return "", s.failure
	}
	return "", fmt.Errorf("the newest token was good only until %s: check this machine's clock", s.usableUntil.Format(time.RFC3339))
}

func (s *Source) renewIfDue() {
	if s.fetching == nil && !time.Now().Before(s.renewAt) {
		s.fetching = make(chan struct{})
		go s.renew()
	}
}

func (s *Source) renew() {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	token, err := s.fetch(ctx)

	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if err != nil && s.failure == nil && now.Before(s.usableUntil) {
		slog.Warn("the token for Kafka could not be renewed", "good_until", s.usableUntil, "error", err)
	}
	s.failure, s.renewAt = err, now.Add(minPause)
	if err == nil {
		life := token.Expires.Sub(now)
		s.text, s.renewAt, s.usableUntil = token.Text, now.Add(max(life/2, minPause)), now.Add(life/10*9)
	}
	close(s.fetching)
	s.fetching = nil
}
