package main

import (
	"context"
	"errors"
	"net"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"bankbalance/internal/cli"
	"bankbalance/internal/demo"
	"bankbalance/internal/job"
	"bankbalance/internal/ledger"
)

type demoCommand struct {
	Listen   string `placeholder:"HOST:PORT" help:"Where to serve the page and the API (default: as for run, or a free port if that is taken)."`
	APIToken string `placeholder:"TOKEN" help:"The bearer token of the API, which is needed beyond loopback."`
}

func (*demoCommand) Help() string {
	return `Runs a broker in memory, the generator, and the balance job with windows of 10s and a session gap of 1m.
It prints the balances as they change. Its data ends with it.

Examples:

  balancer demo
  balancer demo --listen 127.0.0.1:9000`
}

func (c *demoCommand) Run(ctx context.Context) error {
	// A closed terminal or pipe must end the demo as Ctrl-C does, or its state folder would stay.
	// The pipe shows as EPIPE: its signal would also come when a client of the page hangs up.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	var run runCommand
	if err := kong.ApplyDefaults(&run); err != nil {
		return err
	}
	run.Instance.HTTP.APIToken, run.Instance.HTTP.quiet = c.APIToken, true
	listener, err := c.listen(ctx, run.Instance.HTTP.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	err = demo.Run(ctx, demo.Options{
		Input: run.Topics.InputTopic, Output: run.Topics.OutputTopic, Page: pageURL(listener),
		Job: func(ctx context.Context, broker, stateDir string) error {
			run.Instance.Kafka.BootstrapServer, run.Instance.StateDir = []string{broker}, stateDir
			options, err := run.Instance.options(run.Topics.Group, job.Balance(demoJob(run.Topics)))
			if err != nil {
				return err
			}
			return run.Instance.HTTP.serveOn(ctx, listener, options, nil)
		},
	})
	if ctx.Err() != nil || errors.Is(err, syscall.EPIPE) {
		return nil // what is cut off by the end would have ended with the broker anyway
	}
	return err
}

func demoJob(topics balanceTopics) job.BalanceOptions {
	const second ledger.Duration = 1000
	return job.BalanceOptions{
		Input: topics.InputTopic, Output: topics.OutputTopic, AllHistory: true,
		Windows: ledger.Windows{Size: 10 * second, Hop: 10 * second}, SessionGap: 60 * second, Retention: 30 * ledger.Day,
	}
}

func (c *demoCommand) listen(ctx context.Context, usual string) (net.Listener, error) {
	if c.Listen != "" {
		return cli.Listen(ctx, c.Listen)
	}
	if listener, err := cli.Listen(ctx, usual); err == nil {
		return listener, nil
	}
	return cli.Listen(ctx, "127.0.0.1:0")
}

func pageURL(listener net.Listener) string {
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	if net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	return "http://" + net.JoinHostPort(host, port) + "/"
}
