package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"bankbalance/internal/backup"
	"bankbalance/internal/cli"
	"bankbalance/internal/snapshot"
)

type importCommand struct {
	File        string `arg:"" help:"The snapshot that export has written."`
	cli.Kafka   `embed:""`
	InputTopic  []string     `placeholder:"TOPIC" help:"The new job's input; for a join, both (default: as in the snapshot)."`
	OutputTopic string       `placeholder:"TOPIC" help:"The new job's output (default: as in the snapshot)."`
	Group       string       `placeholder:"NAME" help:"The new job's group (default: as in the snapshot)."`
	Partitions  int32        `placeholder:"N" help:"The new job's number of tasks (default: as in the snapshot)."`
	StartAt     backup.Start `placeholder:"WHERE" help:"Where to go on, in an input that is not the snapshot's own: earliest, latest, a time, or PARTITION:OFFSET,…"`
}

func (*importCommand) Help() string {
	return `Makes a new job from a snapshot. Then start the job as usual, with the same topics and group. An import
refuses a job that exists. If it breaks off, run it again: no job starts on half of one.

Examples:

  balancer import balances.snapshot --group bigger --output-topic balances-2 --partitions 24
  balancer import balances.snapshot --bootstrap-server new:9092 --start-at 2024-05-01T00:00:00Z`
}

func (c *importCommand) Validate() error {
	if c.Partitions < 0 {
		return errors.New("--partitions must be positive")
	}
	return nil
}

func (c *importCommand) Run(ctx context.Context) error {
	return unlessInterrupted(ctx, c.importFile(ctx), "the import has not finished, and can be run again")
}

func (c *importCommand) importFile(ctx context.Context) error {
	file, err := snapshot.Open(c.File)
	if err != nil {
		return err
	}
	defer file.Close()
	client, err := connectToInspect(ctx, c.Kafka)
	if err != nil {
		return err
	}
	defer client.Close()
	names := backup.Names{Group: c.Group, Inputs: c.InputTopic, Output: c.OutputTopic}
	summary, err := backup.Import(client, file, backup.ImportOptions{Names: names, Partitions: c.Partitions, Start: c.StartAt})
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "imported", summary)
	if c.StartAt.Given() {
		fmt.Fprintln(os.Stderr, overlapNotice(summary.Job), "A record that is neither in the snapshot nor after --start-at is left out.")
	}
	return nil
}

// overlapNotice says what comes of records that lie after --start-at, and that the snapshot has too.
func overlapNotice(job string) string {
	switch job {
	case "balance":
		return "Where the input overlaps the snapshot, a record with an id counts once, and a record without an id counts twice."
	case "count", "sum":
		return "Where the input overlaps the snapshot, a record counts twice."
	}
	return "Where the input overlaps the snapshot, a record's result is written again."
}
