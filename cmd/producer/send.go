package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"bankbalance/internal/ledger"
	"bankbalance/internal/statement"
)

// standardInput is the file name that stands for it.
const standardInput = "-"

var errStopped = errors.New("stopped; nothing was sent")

type sendCommand struct {
	Files        []string    `arg:"" optional:"" name:"file" help:"CSV, TSV, .xlsx or JSON files. Without one, JSON lines are read from standard input."`
	To           destination `embed:""`
	Account      string      `placeholder:"NAME" help:"The account of every row: a statement needs it."`
	Source       string      `placeholder:"NAME" help:"Goes into the ids. Give each delivery its own, if deliveries never overlap."`
	DryRun       bool        `help:"Print each value instead of sending it. Needs no broker."`
	Raw          bool        `help:"Send lines as they are, unchecked, as Kafka's console producer does."`
	KeySeparator string      `placeholder:"TEXT" help:"With --raw: what ends each line's key. Without it, records have no key."`
	Doubts       doubtFlags  `embed:"" group:"To settle a doubt"`
}

func (*sendCommand) Help() string {
	return `A batch has the account in a column. A statement is one account's export from a bank, and needs --account.
Every file is checked before any is sent, and rows get ids, so sending a file again counts nothing twice.
Standard input is sent line by line, gets no ids, and stops at a bad line.

Examples:

  producer send --account main --dry-run march.csv
  producer send --account main march.csv april.xlsx
  producer send --source 2024-03-14 batch.csv
  echo '{"name":"kakao","amount":42}' | producer send
  producer send --raw --key-separator : --topic words < words.txt`
}

func (c *sendCommand) readsStandardInput() bool {
	return len(c.Files) == 0 || slices.Contains(c.Files, standardInput)
}

func (c *sendCommand) Validate() error {
	forFiles := c.Source != "" || c.Doubts.given()
	switch {
	case c.KeySeparator != "" && !c.Raw:
		return errors.New("--key-separator needs --raw")
	case c.Raw && (forFiles || c.Account != ""):
		return errors.New("--raw sends lines as they are, so it takes no --account, --source or flag that settles a doubt")
	case !c.Raw && c.readsStandardInput() && len(c.Files) > 1:
		return errors.New("send either files or standard input")
	case c.readsStandardInput() && forFiles:
		return errors.New("standard input is sent as it is typed: --source and the flags that settle a doubt need a file")
	case len(c.Account) > ledger.MaxNameBytes:
		return fmt.Errorf("--account has more than %d bytes", ledger.MaxNameBytes)
	case len(c.Source) > statement.MaxSourceBytes:
		return fmt.Errorf("--source has more than %d bytes", statement.MaxSourceBytes)
	}
	return nil
}

func (c *sendCommand) Run(ctx context.Context) error {
	if c.Raw || c.readsStandardInput() {
		return c.sendLines(ctx)
	}
	// A large file's heap has few pointers, so collecting it often costs little and saves hundreds of megabytes.
	debug.SetGCPercent(40)
	files := make([]*statement.File, len(c.Files))
	for i, path := range c.Files {
		file, err := c.check(ctx, path)
		if ctx.Err() != nil {
			return errStopped
		} else if err != nil {
			return fmt.Errorf("%s: %w. Nothing was sent", path, err)
		}
		defer file.Close()
		files[i] = file
	}
	return c.sendFiles(ctx, files)
}

func (c *sendCommand) check(ctx context.Context, path string) (*statement.File, error) {
	bar := newProgress("checking " + path)
	defer bar.clear()
	options := c.Doubts.options()
	options.Account, options.Source, options.Progress = c.Account, c.Source, bar.set
	return statement.Check(ctx, path, options)
}

func (c *sendCommand) sendFiles(ctx context.Context, files []*statement.File) error {
	const resend = "Sending the files again is safe: no row counts twice"
	start := time.Now()
	out, err := c.open(ctx)
	if ctx.Err() != nil && err != nil {
		return errStopped
	} else if err != nil {
		return err
	}
	for i := 0; i < len(files) && err == nil; i++ {
		err = c.sendFile(ctx, out, c.Files[i], files[i])
	}
	sent, unacknowledged := out.finish(ctx)
	switch {
	case unacknowledged != nil:
		return fmt.Errorf("%w. %s", unacknowledged, resend)
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("stopped after %s. %s", counted(sent, "row"), resend)
	case err != nil:
		return err
	}
	for i, file := range files {
		writeSummary(os.Stderr, c.Files[i], &file.Summary, c.Source)
	}
	c.report(sent, start)
	return nil
}

func (c *sendCommand) sendFile(ctx context.Context, out sink, path string, file *statement.File) error {
	const rowsPerLook = 4096
	bar := &progress{}
	if !c.DryRun { // the values may be going to the same terminal
		bar = newProgress("sending " + path)
	}
	defer bar.clear()
	var value []byte
	var rows int64
	return file.Each(func(t *ledger.Transaction) error {
		if rows++; rows%rowsPerLook == 0 {
			if bar.set(rows, int64(file.Rows)); ctx.Err() != nil {
				return ctx.Err()
			}
		}
		value = t.AppendJSON(value[:0])
		return out.Send(ctx, t.Account, value)
	})
}

func (c *sendCommand) report(sent int64, start time.Time) {
	if c.DryRun {
		fmt.Fprintf(os.Stderr, "Dry run: %s printed, nothing sent.\n", counted(sent, "record"))
		return
	}
	fmt.Fprintf(os.Stderr, "Sent %s to %s in %s.\n", counted(sent, "record"), c.To.Topic, time.Since(start).Round(time.Millisecond))
}
