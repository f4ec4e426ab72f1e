package main

import (
	"context"
	"fmt"
	"os"

	"bankbalance/internal/cli"
	"bankbalance/internal/inspect"
	"bankbalance/internal/kafka"
)

type statusCommand struct {
	cli.Kafka `embed:""`
	Group     string `default:"bank-balance-application" help:"The consumer group to describe."`
	List      bool   `help:"List the groups instead."`
	JSON      bool   `help:"Print JSON."`
}

func (*statusCommand) Help() string {
	return `The table is that of kafka-consumer-groups --describe. LAG is 0 where only transaction markers and aborted
records are left, and a partition that an open transaction blocks has a note.

Examples:

  balancer status
  balancer status --list
  balancer status --group my-report --json`
}

func (c *statusCommand) Run(ctx context.Context) error {
	client, err := connectToInspect(ctx, c.Kafka)
	if err != nil {
		return err
	}
	defer client.Close()
	if c.List {
		return c.list(client)
	}
	status, err := inspect.Describe(ctx, client, c.Group)
	switch {
	case err != nil:
		return err
	case c.JSON:
		return printJSON(status)
	case status.State == "Empty":
		fmt.Fprintf(os.Stderr, "Group %s has no active members.\n", cli.Escape(c.Group))
	case status.State != "Stable":
		fmt.Fprintf(os.Stderr, "The state of group %s is %s.\n", cli.Escape(c.Group), cli.Escape(status.State))
	}
	return status.WriteTable(os.Stdout)
}

func (c *statusCommand) list(client *kafka.Client) error {
	groups, err := client.Groups()
	if err != nil {
		return err
	}
	type entry struct {
		Group string `json:"group"`
		State string `json:"state"`
	}
	entries := []entry{}
	for _, group := range groups {
		entries = append(entries, entry{group.Name, group.State})
	}
	if c.JSON {
		return printJSON(entries)
	}
	for _, e := range entries {
		if _, err := fmt.Println(cli.Escape(e.Group)); err != nil {
			return err
		}
	}
	return nil
}
