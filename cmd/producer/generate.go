package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"bankbalance/internal/cli"
	"bankbalance/internal/generate"
	"bankbalance/internal/kafka/write"
)

type generateCommand struct {
	To       destination       `embed:""`
	Accounts generate.Accounts `default:"naver,kakao,line" placeholder:"NAMES|N" help:"The accounts that take turns: names separated by commas, or how many (default: ${default})."`
	Rate     float64           `default:"10" help:"Records a second; 0 is unlimited."`
	Count    int64             `placeholder:"N" help:"Stop after this many records; 0 is never."`
	Commands float64           `placeholder:"SHARE" help:"The share of records, from 0 to 1, that are transfers, holds, captures, releases and withdrawals."`
	Seed     *uint64           `placeholder:"N" help:"Gives the same amounts on every run."`
	Listen   string            `placeholder:"HOST:PORT" help:"Serve Prometheus metrics at /metrics on this address."`
}

func (*generateCommand) Help() string {
	return `Each record has a whole amount from 0 to 99 and the present time. On a signal the producer waits for the
records under way, and says how many Kafka acknowledged. If any was not, or --count was not reached, the exit code is 1.

Examples:

  producer generate --accounts alice,bob --rate 2
  producer generate --accounts 10000 --rate 0 --count 5000000 --seed 1
  producer generate --accounts 100 --commands 0.5
  producer generate --listen 127.0.0.1:8081`
}

func (c *generateCommand) Validate() error {
	const slowestRate = 1e-6
	switch {
	case c.Rate != 0 && !(c.Rate >= slowestRate):
		return fmt.Errorf("--rate is %v, but must be 0 or at least %f", c.Rate, slowestRate)
	case !(c.Commands >= 0 && c.Commands <= 1):
		return fmt.Errorf("--commands is %v, but must be from 0 to 1", c.Commands)
	case c.Count < 0:
		return fmt.Errorf("--count is %d, but must not be negative", c.Count)
	}
	return nil
}

func (c *generateCommand) Run(ctx context.Context) error {
	var opened atomic.Pointer[write.Producer]
	if c.Listen != "" {
		if err := serveMetrics(ctx, c.Listen, &opened); err != nil {
			return err
		}
	}
	producer, err := c.To.open(ctx)
	if errors.Is(err, errStoppedWaiting) {
		return c.stopped(0)
	}
	if err != nil {
		return err
	}
	opened.Store(producer)

	start := time.Now()
	err = cli.UntilStopped(ctx, generate.Run(ctx, c.plan(), producer))
	if unacknowledged := producer.Close(ctx); unacknowledged != nil {
		err = unacknowledged // it holds the cause of a failed Send too
	}
	counts, elapsed := producer.Counts(), time.Since(start)
	fmt.Fprintf(os.Stderr, "%d records acknowledged on %s in %s (%.0f a second)\n",
		counts.Acknowledged, c.To.Topic, elapsed.Round(time.Millisecond), float64(counts.Acknowledged)/elapsed.Seconds())
	return cmp.Or(err, c.stopped(counts.Acknowledged))
}

// stopped is the outcome of a run that nothing but a signal can have cut short.
func (c *generateCommand) stopped(sent int64) error {
	if sent < c.Count {
		return fmt.Errorf("stopped; %d of %d records were not sent", c.Count-sent, c.Count)
	}
	return nil
}

func (c *generateCommand) plan() generate.Plan {
	plan := generate.Plan{Accounts: c.Accounts, Rate: c.Rate, Count: c.Count, Commands: c.Commands, Seed: rand.Uint64()}
	if c.Seed != nil {
		plan.Seed = *c.Seed
	}
	return plan
}

// serveMetrics answers until ctx ends. The counters are 0 while the cluster is waited for.
func serveMetrics(ctx context.Context, address string, opened *atomic.Pointer[write.Producer]) error {
	listener, err := cli.Listen(ctx, address)
	if err != nil {
		return err
	}
	registry := cli.NewRegistry("producer")
	counter := func(name, help string, pick func(*write.Producer) float64) {
		registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, func() float64 {
			if producer := opened.Load(); producer != nil {
				return pick(producer)
			}
			return 0
		}))
	}
	counter("producer_records_sent_total", "Records handed to the Kafka client.", func(p *write.Producer) float64 { return float64(p.Counts().Sent) })
	counter("producer_records_acknowledged_total", "Records that Kafka acknowledged.", func(p *write.Producer) float64 { return float64(p.Counts().Acknowledged) })
	counter("producer_records_failed_total", "Records that Kafka refused.", func(p *write.Producer) float64 { return float64(p.Counts().Failed) })
	counter("producer_throttled_seconds_total", "Time for which brokers made the producer wait, since it was over a quota.",
		func(p *write.Producer) float64 { return p.Throttled().Seconds() })

	routes := http.NewServeMux()
	routes.Handle("GET /metrics", cli.MetricsHandler(registry))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	go func() {
		if err := cli.Serve(ctx, listener, routes); err != nil {
			slog.Error("metrics are no longer served", "cause", err)
		}
	}()
	return nil
}
