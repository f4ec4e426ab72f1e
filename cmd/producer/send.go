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
	"bankbalance/internal/statement/format"
)

// standardInput is the file name that stands for it.
const standardInput = "-"

var errStopped = errors.New("stopped; nothing was sent")

type sendCommand struct {
	Files        []string    `arg:"" optional:"" name:"file" help:"CSV, TSV, .xlsx, JSON, OFX, QFX, CAMT.053 or MT940 files. Without one, JSON lines are read from standard input."`
	To           destination `embed:""`
	Account      string      `placeholder:"NAME" help:"The account of every row: a statement needs it."`
	Source       string      `placeholder:"NAME" help:"Goes into the ids. Give each delivery its own, if deliveries never overlap."`
	Opening      bool        `help:"Also send the oldest statement's opening balance. An account takes only one."`
	Balancer     string      `placeholder:"URL" help:"Wait until this balancer has counted the rows, and compare the account with the closing balance."`
	Wait         string      `placeholder:"URL" help:"Print each record's outcome, as this balancer gives it. The exit code is 5 if one did not count."`
	DryRun       bool        `help:"Print each value instead of sending it. Needs no broker."`
	Raw          bool        `help:"Send lines as they are, unchecked, as Kafka's console producer does."`
	KeySeparator string      `placeholder:"TEXT" help:"With --raw: what ends each line's key. Without it, records have no key."`
	Doubts       formatFlags `embed:"" group:"To settle a doubt"`

	waiting *waitingSink // with --wait
}

func (*sendCommand) Help() string {
	return `A batch has the account in a column. A statement is one account's export from a bank, and needs --account.
Every file is checked before any is sent, and rows get ids, so sending a file again counts nothing twice.
Standard input is sent line by line, gets no ids, and stops at a bad line.

Examples:

  producer send --account main --dry-run march.csv
  producer send --account main march.csv april.xlsx
  producer send --account main --opening --balancer localhost:8080 march.ofx
  producer send --source 2024-03-14 batch.csv
  echo '{"name":"kakao","amount":42}' | producer send
  producer send --wait localhost:8080 transfers.csv
  producer send --raw --key-separator : --topic words < words.txt`
}

func (c *sendCommand) readsStandardInput() bool {
	return len(c.Files) == 0 || slices.Contains(c.Files, standardInput)
}

func (c *sendCommand) Validate() error {
	forFiles := c.Source != "" || c.Opening || c.Balancer != "" || c.Doubts.given()
	switch {
	case c.KeySeparator != "" && !c.Raw:
		return errors.New("--key-separator needs --raw")
	case c.Raw && (forFiles || c.Account != ""):
		return errors.New("--raw sends lines as they are, so it takes no --account, --source, --opening, --balancer or flag that settles a doubt")
	case !c.Raw && c.readsStandardInput() && len(c.Files) > 1:
		return errors.New("send either files or standard input")
	case c.readsStandardInput() && forFiles:
		return errors.New("standard input is sent as it is typed: --source, --opening, --balancer and the flags that settle a doubt need a file")
	case len(c.Files) > 1 && (c.Doubts.SaveFormat != "" || len(c.Doubts.SkipLines)+len(c.Doubts.CountLines) > 0):
		return errors.New("--save-format, --skip-lines and --count-lines are about one file: send it by itself")
	case c.DryRun && c.Balancer != "":
		return errors.New("--dry-run sends nothing, so --balancer has nothing to wait for")
	case c.Wait != "" && (c.Raw || c.DryRun || c.Balancer != ""):
		return errors.New("--wait does not go with --raw, --dry-run or --balancer")
	case c.Doubts.MoneyIn == format.Words:
		return errors.New("--money-in is negative or positive")
	case len(c.Account) > ledger.MaxNameBytes:
		return fmt.Errorf("--account has more than %d bytes", ledger.MaxNameBytes)
	case len(c.Source) > statement.MaxSourceBytes:
		return fmt.Errorf("--source has more than %d bytes", statement.MaxSourceBytes)
	}
	return nil
}

func (c *sendCommand) Run(ctx context.Context) error {
	if c.Wait != "" {
		return c.sendAndWait(ctx)
	}
	return c.send(ctx)
}

func (c *sendCommand) send(ctx context.Context) error {
	if c.Raw || c.readsStandardInput() {
		return c.sendLines(ctx)
	}
	// A large file's heap has few pointers, so collecting it often costs little and saves hundreds of megabytes.
	debug.SetGCPercent(40)
	files, err := c.check(ctx)
	if err != nil {
		return unsent(ctx, err)
	}
	defer files.Close()
	if files.HasCommands() {
		if c.Source != "" || c.Opening || c.Balancer != "" || c.Doubts.given() {
			return unsent(ctx, errors.New("a batch of commands is read as it stands: it takes --wait, but no --source, --opening, --balancer or flag that settles a doubt"))
		}
		_, err := c.sendFiles(ctx, nil, files)
		return err
	}
	if err := c.Doubts.save(files[0]); err != nil {
		return unsent(ctx, err)
	}
	return c.sendAndWatch(ctx, files)
}

func (c *sendCommand) check(ctx context.Context) (statement.Files, error) {
	stated, err := c.Doubts.stated()
	if err != nil {
		return nil, err
	}
	bar := newProgress("checking")
	defer bar.clear()
	return statement.Check(ctx, c.Files, statement.Options{Account: c.Account, Source: c.Source, Format: stated, Progress: bar.set})
}

// sendAndWatch sends the files and, with --balancer, reports what became of their rows.
func (c *sendCommand) sendAndWatch(ctx context.Context, files statement.Files) (err error) {
	w := &watch{}
	if c.Balancer != "" {
		w, err = c.startWatch(ctx, c.Balancer, files)
		if err != nil {
			return unsent(ctx, fmt.Errorf("--balancer: %w", err))
		}
		defer w.client.Close()
	}
	var first []ledger.Transaction
	if c.Opening {
		first, err = openings(files, w.before.accounts)
		if err != nil {
			return unsent(ctx, err)
		}
	}
	sent, err := c.sendFiles(ctx, first, files)
	if err != nil || c.Balancer == "" {
		return err
	}
	outcome, err := w.finish(ctx, sent)
	if err != nil { // not wrapped, so that a signal is no clean stop
		return fmt.Errorf("the rows are sent, but --balancer could not tell what became of them: %s", err.Error())
	}
	return outcome.write(os.Stderr, files, sent)
}

func unsent(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return errStopped
	}
	return fmt.Errorf("%w. Nothing was sent", err)
}

func (c *sendCommand) sendFiles(ctx context.Context, first []ledger.Transaction, files statement.Files) (int64, error) {
	const resend = "Sending the files again is safe: no row counts twice"
	start := time.Now()
	out, err := c.open(ctx)
	if ctx.Err() != nil && err != nil {
		return 0, errStopped
	} else if err != nil {
		return 0, err
	}
	for i := 0; i < len(first) && err == nil; i++ {
		err = out.Send(ctx, first[i].Account, first[i].AppendJSON(nil))
	}
	for i := 0; i < len(files) && err == nil; i++ {
		err = c.sendFile(ctx, out, files[i])
	}
	sent, unacknowledged := out.finish(ctx)
	switch {
	case unacknowledged != nil:
		return 0, fmt.Errorf("%w. %s", unacknowledged, resend)
	case err != nil && ctx.Err() != nil:
		return 0, fmt.Errorf("stopped after %s. %s", counted(sent, "row"), resend)
	case err != nil:
		return 0, err
	}
	for _, file := range files {
		if file.Commands == nil {
			writeSummary(os.Stderr, &file.Summary, c.Source, c.Opening)
		}
	}
	c.report(sent, start)
	return sent, nil
}

func (c *sendCommand) sendFile(ctx context.Context, out sink, file *statement.File) error {
	const rowsPerLook = 4096
	bar := &progress{}
	if !c.DryRun { // the values may be going to the same terminal
		bar = newProgress("sending " + file.Path)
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
