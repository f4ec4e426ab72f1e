package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"bankbalance/internal/audit"
	"bankbalance/internal/cli"
)

type verifyCommand struct {
	cli.Kafka `embed:""`
	Topics    balanceTopics      `embed:""`
	Registry  cli.SchemaRegistry `embed:""`
	CacheSize cli.ByteSize       `default:"256MiB" placeholder:"SIZE" help:"The most to hold in memory; the rest goes to a folder in TMPDIR, and slows the audit down (default: ${default})."`
}

func (*verifyCommand) Help() string {
	return `Recomputes every balance from the committed input, as far as the job has come, and holds the output and the dead
letters against it. It only reads from Kafka, and is safe beside running instances. The exit code is 0 only if
everything was checked and nothing differs.

Examples:

  balancer verify
  balancer verify --group my-streams-app --input-topic payments --output-topic balances`
}

func (c *verifyCommand) Run(ctx context.Context) error {
	signal.Ignore(syscall.SIGPIPE) // after `| head`, the temporary folder must still be deleted
	const workingBytes = 128 << 20
	debug.SetGCPercent(400) // little is live in a small audit, so by default collecting takes a third of the time
	debug.SetMemoryLimit(int64(c.CacheSize)*3/2 + workingBytes)
	var (
		summary audit.Summary
		named   namedAccounts
	)
	client, err := connectToInspect(ctx, c.Kafka)
	if err == nil {
		defer client.Close()
		summary, err = audit.Run(ctx, client, audit.Options{
			Input: c.Topics.InputTopic, Output: c.Topics.OutputTopic, Group: c.Topics.Group, CacheBytes: int(c.CacheSize), Found: named.print,
			Registry: registries(c.Registry, c.Kafka),
		})
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return errors.New("not verified: interrupted") // unlike a job's, this stop is no success
	case err != nil:
		return err
	}
	printSummary(&summary)
	switch {
	case summary.Wrong > 0:
		return fmt.Errorf("not verified: found differences%s", named)
	case summary.Unchecked > 0:
		return errors.New("not verified: nothing differs, but not everything could be checked")
	}
	_, err = fmt.Fprintln(os.Stdout, "verified")
	return err
}

// namedAccounts are the first few accounts with a difference. Standard output has them all.
type namedAccounts []string

const maxNamedAccounts = 5

func (n *namedAccounts) print(f audit.Finding) {
	line := "not checked: "
	if f.Wrong {
		line = "differs: "
	}
	if f.Account != "" {
		name := fmt.Sprintf("%.1024q", f.Account)
		line += "account " + name + ": "
		if f.Wrong && len(*n) <= maxNamedAccounts && !slices.Contains(*n, name) {
			*n = append(*n, name)
		}
	}
	fmt.Println(cli.Escape(line + f.Text))
}

func (n namedAccounts) String() string {
	switch {
	case len(n) == 0:
		return ""
	case len(n) > maxNamedAccounts:
		return " in " + strings.Join(n[:maxNamedAccounts], ", ") + " and more"
	}
	return " in " + strings.Join(n, ", ")
}

func printSummary(s *audit.Summary) {
	fmt.Printf("records:   %d counted, %d repeated, %d dead", s.Counted, s.Repeated, s.Dead)
	if s.Skipped > 0 {
		fmt.Printf(", %d skipped by --where", s.Skipped)
	}
	if s.Uncounted > 0 {
		fmt.Printf(", %d skipped before --adopt", s.Uncounted)
	}
	fmt.Printf("\naccounts:  %d of %d agree\n", s.Agree, s.Accounts)
	if s.InFlight > 0 {
		fmt.Printf("in flight: %d offsets that the job has yet to settle\n", s.InFlight)
	}
}
