// Package demo runs a job with all that it needs in one process: a broker in memory, a source of
// transactions, and a printer of the results.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"golang.org/x/sync/errgroup"

	"bankbalance/internal/cli"
	"bankbalance/internal/generate"
	"bankbalance/internal/inspect"
	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/write"
	"bankbalance/internal/stream/layout"
)

// Options say what to run and show.
type Options struct {
	Input, Output string
	// Page is the URL at which Job serves.
	Page string
	// Job runs the job until ctx ends.
	Job func(ctx context.Context, broker, stateDir string) error
}

// Run prints balances on standard output until ctx ends or a part fails. It removes the state folder that it made.
func Run(ctx context.Context, o Options) (err error) {
	// Compaction is put off for a year: kfake's ignores open transactions, and can lose a committed value.
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.BrokerConfigs(map[string]string{"log.cleaner.backoff.ms": "31536000000"}))
	if err != nil {
		return fmt.Errorf("starting the embedded broker: %w", err)
	}
	defer cluster.Close()
	stateDir, err := os.MkdirTemp("", "balancer-demo-")
	if err != nil {
		return fmt.Errorf("making a state folder: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(stateDir)) }()

	broker := cluster.ListenAddrs()[0]
	fmt.Fprintf(os.Stderr, greeting, o.Page, broker, o.Input)
	var out io.Writer = os.Stdout
	onTerminal := cli.IsTerminal(os.Stdout)
	if onTerminal {
		out = footed{os.Stdout, fmt.Sprintf("Page %s   Broker %s   Ctrl-C ends", o.Page, broker)}
		defer fmt.Println()
	}
	config := kafka.Config{Brokers: []string{broker}}
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return o.Job(ctx, broker, stateDir) })
	parts.Go(func() error { return sendTransactions(ctx, config, o.Input) })
	parts.Go(func() error {
		return printBalances(ctx, config, inspect.TailOptions{
			Topic: o.Output, FromBeginning: true, PrintKey: true, KeySeparator: "\t", Escape: onTerminal,
		}, out)
	})
	return parts.Wait()
}

const greeting = `The balance job is running on an embedded broker. Its data ends with this process.

  Page    %[1]s
  Broker  %[2]s

Join in from another terminal:

  echo '{"name":"me","amount":12.5}' | kcat -P -b %[2]s -t %[3]s
  producer --bootstrap-server %[2]s --accounts 1000 --rate 500

`

func sendTransactions(ctx context.Context, config kafka.Config, topic string) error {
	producer, err := write.NewProducer(ctx, config, topic, layout.DefaultPartitions)
	if err != nil {
		return err
	}
	err = generate.Run(ctx, generate.Plan{Rate: generate.DefaultRate, Commands: 0.25, Seed: rand.Uint64()}, producer)
	return errors.Join(err, producer.Close(ctx))
}

// printBalances waits for the job to create its output, which a tail would warn of.
func printBalances(ctx context.Context, config kafka.Config, options inspect.TailOptions, out io.Writer) error {
	client := kafka.Connect(ctx, config)
	defer client.Close()
	for ; ; time.Sleep(20 * time.Millisecond) {
		topics, err := client.Topics(options.Topic)
		if err != nil {
			return err
		}
		if _, exists := topics[options.Topic]; exists {
			return inspect.Tail(ctx, client, options, out)
		}
	}
}

// footed keeps a line in sight below the lines that scroll by on a terminal.
type footed struct {
	terminal io.Writer
	footer   string
}

func (f footed) Write(lines []byte) (int, error) {
	const clearLine, wrapOff, wrapOn = "\r\x1b[K", "\x1b[?7l", "\x1b[?7h"
	if _, err := io.WriteString(f.terminal, clearLine+string(lines)+wrapOff+f.footer+wrapOn); err != nil {
		return 0, err
	}
	return len(lines), nil
}
