package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"bankbalance/internal/cli"
	"bankbalance/internal/decode"
	"bankbalance/internal/inspect"
	"bankbalance/internal/job"
	"bankbalance/internal/kafka"
	"bankbalance/internal/stream/layout"
	"bankbalance/internal/stream/restore"
)

type deadLettersCommand struct {
	cli.Kafka          `embed:""`
	cli.SchemaRegistry `embed:""`
	Group              string   `default:"bank-balance-application" help:"The group of the job whose dead letters to show."`
	Reason             []string `help:"Show only those refused for these reasons."`
	JSON               bool     `help:"Print each dead letter whole: reason, origin, key and value."`
}

func (*deadLettersCommand) Help() string {
	return `Standard output gets each refused value as a JSON line, ready to be corrected and sent again. The record's key is
its name, unless the job has --map name. Standard error gets where each came from and why it was refused, then
the counts by reason.

Examples:

  balancer dead-letters > refused.jsonl     # correct the file, then:
  producer send refused.jsonl
  balancer dead-letters --reason bad_amount --json`
}

func (c *deadLettersCommand) Run(ctx context.Context) error {
	client, err := connectToInspect(ctx, c.Kafka)
	if err != nil {
		return err
	}
	defer client.Close()
	stored, err := c.storedMapping(client)
	if kafka.Permanent(err) {
		slog.Warn("the job's state cannot be read, so it is taken to have no --map name and no --schema-registry", "error", err)
	} else if err != nil {
		return err
	}
	registry, err := c.Open(c.Kafka, stored.Registry)
	if err != nil {
		return err
	}
	counts := inspect.ReasonCounts{}
	show := inspect.Decoded(ctx, decode.NewDecoder(registry), func(letter inspect.DeadLetter) error {
		if c.JSON {
			return printLine(letter.FullJSON())
		}
		fmt.Fprintln(os.Stderr, cli.Escape(letter.String()))
		if stored.Map["name"] != "" { // the key is not the account
			return printLine(letter.WithoutKey().CorrectableJSON())
		}
		return printLine(letter.CorrectableJSON())
	})
	err = inspect.ReadDeadLetters(client, c.Group, func(letter inspect.DeadLetter) error {
		if len(c.Reason) > 0 && !slices.Contains(c.Reason, letter.Reason) {
			return nil
		}
		counts[letter.Reason]++
		return show(letter)
	})
	if err != nil {
		return err
	}
	return counts.WriteTable(os.Stderr)
}

// storedMapping returns the job's present mapping. It is empty for a job that has none.
func (c *deadLettersCommand) storedMapping(client *kafka.Client) (job.StoredMapping, error) {
	found, err := client.Topics(layout.StateTopic(c.Group))
	state, started := found[layout.StateTopic(c.Group)]
	if err != nil || !started {
		return job.StoredMapping{}, err
	}
	positions, err := restore.LatestPositions(client, state)
	if err != nil || positions[0] == nil || len(positions[0].Mappings) == 0 {
		return job.StoredMapping{}, err
	}
	mappings := positions[0].Mappings
	return job.ParseMapping(mappings[len(mappings)-1].Rules)
}
