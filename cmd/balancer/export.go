package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"bankbalance/internal/backup"
	"bankbalance/internal/cli"
)

type exportCommand struct {
	File        string `arg:"" help:"The snapshot to write. One that exists is replaced."`
	cli.Kafka   `embed:""`
	Group       string   `default:"bank-balance-application" placeholder:"NAME" help:"The group of the job to export (default: ${default})."`
	InputTopic  []string `placeholder:"TOPIC" help:"If given, it must be the job's."`
	OutputTopic string   `placeholder:"TOPIC" help:"If given, it must be the job's."`
}

func (*exportCommand) Help() string {
	return `Writes a job's committed state to one file: its results, ids, history, settings and offsets. It works for every job,
only reads from Kafka, and is safe beside running instances. The file appears only when it is whole.

Examples:

  balancer export balances.snapshot
  balancer export --group colours colours.snapshot`
}

func (c *exportCommand) Run(ctx context.Context) error {
	client, err := connectToInspect(ctx, c.Kafka)
	if err != nil {
		return unlessInterrupted(ctx, err, "nothing was exported")
	}
	defer client.Close()
	summary, err := backup.Export(client, backup.Names{Group: c.Group, Inputs: c.InputTopic, Output: c.OutputTopic}, c.File)
	if err == nil {
		fmt.Fprintln(os.Stderr, "exported", summary)
	}
	return unlessInterrupted(ctx, err, "nothing was exported")
}

// unlessInterrupted returns err, or else what Ctrl-C has left. Unlike a job's, such a stop is no success.
func unlessInterrupted(ctx context.Context, err error, left string) error {
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted: " + left)
	}
	return err
}
