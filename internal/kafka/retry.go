package kafka

import (
	"log/slog"
	"strings"
	"time"
)

// Pauses start short, since most refusals are for the millisecond in which a commit's markers are written.
const (
	minPause = 250 * time.Microsecond
	maxPause = 250 * time.Millisecond
)

// Retry repeats a harmless call, with fresh routes, until it succeeds or the Client's patience ends.
func (c *Client) Retry(call func() error) error {
	return c.RetryIf(func(err error) bool { return !Permanent(err) }, call)
}

// RetryIf is Retry for the errors that again accepts.
func (c *Client) RetryIf(again func(error) bool, call func() error) error {
	deadline := time.Now().Add(c.Timeout)
	for pause := minPause; ; pause = min(pause*3/2, maxPause) {
		err := call()
		if err == nil || !again(err) || time.Now().After(deadline) {
			return err
		}
		if c.Sleep(pause); c.ctx.Err() != nil {
			return c.ctx.Err()
		}
	}
}

// Sleep returns after d, or when the Client ends.
func (c *Client) Sleep(d time.Duration) {
	if d <= 0 {
		return
	}
	select {
	case <-c.ctx.Done():
	case <-time.After(d):
	}
}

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
		c.Sleep(pause)
	}
}

// Signal fills a channel of one slot, unless it is full.
func Signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
