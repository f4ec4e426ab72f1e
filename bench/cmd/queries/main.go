// Queries times the balancer's HTTP API on a given broker: list pages, point reads when idle and
// under a backlog, and a standby's take-over. It needs wrk, and the programs that `make build` makes.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"bankbalance/bench/internal/rig"
)

type options struct {
	brokers, bin      string
	accounts, backlog int
	wrkTime           time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.brokers, "brokers", "127.0.0.1:9092", "the cluster")
	flag.StringVar(&o.bin, "bin", "bin", "the `folder` with balancer and producer")
	flag.IntVar(&o.accounts, "accounts", 1_000_000, "accounts, at least 10,000")
	flag.IntVar(&o.backlog, "backlog", 5_000_000, "records in the backlog")
	flag.DurationVar(&o.wrkTime, "wrk", 10*time.Second, "how long wrk runs")
	timeout := flag.Duration("timeout", 5*time.Minute, "give up after this long")
	flag.Parse()
	if err := run(o, *timeout); err != nil {
		log.Fatal(err)
	}
}

func run(o options, timeout time.Duration) (err error) {
	if o.accounts < 10_000 || o.backlog < 1 || o.wrkTime < time.Second {
		return errors.New("-accounts must be at least 10,000, -backlog 1 and -wrk 1s")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	j := &job{options: o, name: rig.Name("queries")}
	if j.cluster, err = rig.Connect(o.brokers); err != nil {
		return err
	}
	defer j.cluster.Close()
	if j.dir, err = os.MkdirTemp("", "queries-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, j.close(ctx)) }()

	fmt.Println("| Measure | Result |\n|---|---|")
	for _, step := range []func(context.Context, *job) error{listPages, idleReads, readsUnderBacklog, takeOver} {
		if err := step(ctx, j); err != nil {
			return err
		}
	}
	return nil
}

func report(measure, format string, args ...any) {
	fmt.Printf("| %s | %s |\n", measure, fmt.Sprintf(format, args...))
}
