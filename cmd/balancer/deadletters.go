package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"bankbalance/internal/cli"
	"bankbalance/internal/decode"
	"bankbalance/internal/inspect"
)

type deadLettersCommand struct {
	cli.Kafka          `embed:""`
	cli.SchemaRegistry `embed:""`
	Group              string   `default:"bank-balance-application" help:"The group of the job whose dead letters to show."`
	Reason             []string `help:"Show only those refused for these reasons."`
	JSON               bool     `help:"Print each dead letter whole: reason, origin, key and value."`
}

func (*deadLettersCommand) Help() string {
	return `Standard output gets each refused value as a JSON line, with the record's key as its name, ready to be corrected
and sent again. Standard error gets where each came from and why it was refused, then the counts by reason.

Examples:

  balancer dead-letters > refused.jsonl     # correct the file, then:
  producer send refused.jsonl
  balancer dead-letters --reason bad_amount --json`
}

func (c *deadLettersCommand) Run(ctx context.Context) error {
	registry, err := c.Open(c.Kafka, "")
	if err != nil {
		return err
	}
	client, err := connectToInspect(ctx, c.Kafka)
	if err != nil {
		return err
	}
	defer client.Close()
	counts := inspect.ReasonCounts{}
	show := inspect.Decoded(ctx, decode.NewDecoder(registry), c.show)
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

func (c *deadLettersCommand) show(letter inspect.DeadLetter) error {
	if c.JSON {
		return printLine(letter.FullJSON())
	}
	fmt.Fprintln(os.Stderr, cli.Escape(letter.String()))
	return printLine(letter.CorrectableJSON())
}
