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
its name, unless the job has --map name. A line without an id gets one, so that it counts once. Standard error
gets where each came from and why it was refused, then the counts by reason.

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
	stored, isBalance, err := c.storedMapping(client)
	readsIDs := isBalance && stored.Map["id"] == ""
	if kafka.Permanent(err) {
		slog.Warn("the job's state cannot be read, so it is taken to have no --map name and no --schema-registry, and lines get no id", "error", err)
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
		// The key need not be the account, and the id may be elsewhere, where the mapping says so or is in doubt.
		inDoubt := letter.Reason == decode.NeedsMapping
		if stored.Map["name"] != "" || inDoubt {
			letter = letter.WithoutKey()
		}
		if readsIDs && !inDoubt {
			letter = letter.WithID()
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

// storedMapping returns the job's present mapping, and whether it is a balance job. The mapping is empty for a job that has none.
func (c *deadLettersCommand) storedMapping(client *kafka.Client) (stored job.StoredMapping, isBalance bool, _ error) {
	found, err := client.Topics(layout.StateTopic(c.Group))
	state, started := found[layout.StateTopic(c.Group)]
	if err != nil || !started {
		return stored, false, err
	}
	positions, err := restore.LatestPositions(client, state)
	if err != nil || positions[0] == nil {
		return stored, false, err
	}
	if rules := positions[0].Rules(); rules != nil {
		stored, err = job.ParseMapping(rules)
	}
	return stored, positions[0].Job == "balance", err
}
