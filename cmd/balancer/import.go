package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"bankbalance/internal/backup"
	"bankbalance/internal/cli"
	"bankbalance/internal/ledger"
	"bankbalance/internal/snapshot"
	"bankbalance/internal/statement/format"
	"bankbalance/internal/statement/opening"
	"bankbalance/internal/statement/table"
)

type importCommand struct {
	File        string `arg:"" optional:"" help:"The snapshot that export has written."`
	cli.Kafka   `embed:""`
	InputTopic  []string     `placeholder:"TOPIC" help:"The new job's input; for a join, both (default: as in the snapshot)."`
	OutputTopic string       `placeholder:"TOPIC" help:"The new job's output (default: as in the snapshot)."`
	Group       string       `placeholder:"NAME" help:"The new job's group (default: as in the snapshot)."`
	Partitions  int32        `placeholder:"N" help:"The new job's number of tasks (default: as in the snapshot)."`
	StartAt     backup.Start `placeholder:"WHERE" help:"Where to go on, in an input that is not the snapshot's own: earliest, latest, a time, or PARTITION:OFFSET,…"`

	Opening     string          `placeholder:"FILE" help:"Make a balance job from this table of name, balance and currency, not from a snapshot. The other flags then have run's defaults."`
	AsOf        string          `placeholder:"TIME" help:"The time of the opening balances (default: now)."`
	DecimalMark format.Mark     `placeholder:".|," help:"The decimal mark in an opening balance such as 1,234."`
	Encoding    format.Encoding `placeholder:"NAME" help:"The encoding of opening balances without a byte-order mark (default: UTF-8)."`
}

func (*importCommand) Help() string {
	return `Makes a new job from a snapshot. Then start the job as usual, with the same topics and group. An import
refuses a job that exists. If it breaks off, run it again: no job starts on half of one.

Examples:

  balancer import balances.snapshot --group bigger --output-topic balances-2 --partitions 24
  balancer import balances.snapshot --bootstrap-server new:9092 --start-at 2024-05-01T00:00:00Z
  balancer import --opening balances.csv --start-at latest`
}

func (c *importCommand) Validate() error {
	switch {
	case c.Partitions < 0:
		return errors.New("--partitions must be positive")
	case (c.File == "") == (c.Opening == ""):
		return errors.New("give either a snapshot or --opening")
	case c.Opening != "" && !c.StartAt.Given():
		return errors.New("--opening needs --start-at: the place in the input from which the balances lack the transactions")
	case c.Opening == "" && (c.AsOf != "" || c.DecimalMark != "" || c.Encoding != ""):
		return errors.New("--as-of, --decimal-mark and --encoding go only with --opening")
	case c.AsOf != "":
		_, err := ledger.ParseTime([]byte(c.AsOf))
		return err
	}
	return nil
}

func (c *importCommand) Run(ctx context.Context) error {
	run := c.importSnapshot
	if c.Opening != "" {
		run = c.importOpening
	}
	names := backup.Names{Group: c.Group, Inputs: c.InputTopic, Output: c.OutputTopic}
	err := run(ctx, backup.ImportOptions{Names: names, Partitions: c.Partitions, Start: c.StartAt})
	return unlessInterrupted(ctx, err, "the import has not finished, and can be run again")
}

func (c *importCommand) importSnapshot(ctx context.Context, options backup.ImportOptions) error {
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
	summary, err := backup.Import(client, file, options)
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "imported", summary)
	if c.StartAt.Given() {
		fmt.Fprintln(os.Stderr, overlapNotice(summary.Job), "A record that is neither in the snapshot nor after --start-at is left out.")
	}
	return nil
}

func (c *importCommand) importOpening(ctx context.Context, options backup.ImportOptions) error {
	file, err := os.Open(c.Opening)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return cmp.Or(err, fmt.Errorf("%s is no plain file, and the balances are read more than once", c.Opening))
	}
	encoding, err := c.Encoding.Find()
	if err != nil {
		return err
	}
	balances := backup.Opening{AsOf: ledger.Time(time.Now().UnixMilli()), Accounts: func(visit func(opening.Account) error) error {
		return opening.Read(table.File{Bytes: io.NewSectionReader(file, 0, info.Size()), Encoding: encoding}, string(c.DecimalMark), visit)
	}}
	if c.AsOf != "" {
		balances.AsOf, _ = ledger.ParseTime([]byte(c.AsOf)) // Validate has checked it
	}
	options.Group, options.Output = cmp.Or(options.Group, "bank-balance-application"), cmp.Or(options.Output, "bank-balance-exactly-once")
	if len(options.Inputs) == 0 {
		options.Inputs = []string{"bank-transactions"}
	}
	client, err := connectToInspect(ctx, c.Kafka)
	if err != nil {
		return err
	}
	defer client.Close()
	summary, err := backup.ImportOpening(client, balances, options)
	if err != nil {
		return fmt.Errorf("%s: %w", c.Opening, err)
	}
	fmt.Fprintf(os.Stderr, "imported %d opening balances as of %s. The job knows no ids yet: every record from --start-at on counts.\n", summary.Rows, balances.AsOf)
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
