package main

import (
	"context"
	"errors"
	"os"
	"runtime/debug"

	"bankbalance/internal/cli"
	"bankbalance/internal/decode"
	"bankbalance/internal/inspect"
	"bankbalance/internal/kafka"
)

type tailCommand struct {
	cli.Kafka          `embed:""`
	cli.SchemaRegistry `embed:""`
	Topic              string `default:"bank-balance-exactly-once" help:"The topic to print."`
	FromBeginning      bool   `help:"Start at the oldest record, not the next new one."`
	ExitAtEnd          bool   `short:"e" help:"Stop where the committed records end now."`
	MaxMessages        int64  `placeholder:"N" help:"Stop after this many records."`
	PrintKey           bool   `help:"Print each record's key before its value."`
	KeySeparator       string `default:"\t" help:"What stands between key and value."`
	Raw                bool   `help:"Print keys and values as they are, also those that have a schema."`
	// BALANCER_GROUP is the job's, and is set wherever the job runs.
	Group string `env:"BALANCER_TAIL_GROUP" help:"A consumer group: tail resumes at its offsets, and its members share the partitions."`
}

func (*tailCommand) Help() string {
	return `Records of aborted and open transactions are never shown. Those that have a schema are printed as JSON.
On a terminal, control characters are escaped.

Examples:

  balancer tail --print-key
  balancer tail --topic bank-transactions --from-beginning --exit-at-end
  balancer tail --group my-report --from-beginning --max-messages 100`
}

func (c *tailCommand) Validate() error {
	if c.MaxMessages < 0 {
		return errors.New("--max-messages must not be negative")
	}
	return nil
}

func (c *tailCommand) Run(ctx context.Context) error {
	if c.ExitAtEnd || c.MaxMessages > 0 {
		return c.tail(ctx)
	}
	return cli.UntilStopped(ctx, c.tail(ctx))
}

func (c *tailCommand) tail(ctx context.Context) error {
	config, err := c.Config()
	if err != nil {
		return err
	}
	var decoder *decode.Decoder
	if !c.Raw {
		registry, err := c.Open(c.Kafka, "")
		if err != nil {
			return err
		}
		decoder = decode.NewDecoder(registry)
	}
	debug.SetGCPercent(400) // little is live, so by default collecting takes a third of the time
	client := kafka.Connect(ctx, config)
	defer client.Close()
	if err := client.WaitForBrokers(); err != nil {
		return err
	}
	return inspect.Tail(ctx, client, inspect.TailOptions{
		Topic: c.Topic, Group: c.Group, FromBeginning: c.FromBeginning, ExitAtEnd: c.ExitAtEnd, MaxMessages: c.MaxMessages,
		PrintKey: c.PrintKey, KeySeparator: c.KeySeparator, Escape: onTerminal(), Decoder: decoder,
	}, os.Stdout)
}
