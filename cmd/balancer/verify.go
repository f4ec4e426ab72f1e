package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"bankbalance/internal/audit"
	"bankbalance/internal/cli"
	"bankbalance/internal/snapshot"
)

type verifyCommand struct {
	auditFlags `embed:""`
	Since      string `placeholder:"FILE" help:"A snapshot of the job to check from, for when the input before it has expired."`
}

func (*verifyCommand) Help() string {
	return `Recomputes every balance from the committed input, as far as the job has come, and compares them with the output and the dead
letters. It only reads from Kafka, and is safe beside running instances. The exit code is 0 if
everything was checked and nothing differs, and 4 if nothing differs but something could not be checked.

Examples:

  balancer verify
  balancer verify --since last-week.snapshot
  balancer verify --group my-streams-app --input-topic payments --output-topic balances`
}

func (c *verifyCommand) Run(ctx context.Context) error {
	c.prepareProcess()
	var (
		summary audit.Summary
		named   namedAccounts
	)
	options := c.options()
	options.Found = named.print
	if c.Since != "" {
		since, err := snapshot.Open(c.Since)
		if err != nil {
			return err
		}
		defer since.Close()
		options.Since = since
	}
	client, err := connectToInspect(ctx, c.Kafka)
	if err == nil {
		defer client.Close()
		summary, err = audit.Run(ctx, client, options)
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
		return incomplete{}
	}
	_, err = fmt.Fprintln(os.Stdout, "verified")
	return err
}

// incomplete is the result of an audit that has found no difference, but has had to leave something out.
type incomplete struct{}

func (incomplete) Error() string {
	return "not verified: nothing differs, but not everything could be checked"
}
func (incomplete) ExitCode() int { return 4 }

// namedAccounts are the first few accounts with a difference. Standard output has them all.
type namedAccounts []string

const maxNamedAccounts = 5

func (n *namedAccounts) print(f audit.Finding) {
	line := "not checked: "
	if f.Wrong {
		line = "differs: "
	} else if f.Mended {
		line = "mended: "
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
	if s.Declined > 0 {
		fmt.Printf(", %d declined", s.Declined)
	}
	if s.Skipped > 0 {
		fmt.Printf(", %d skipped by --where", s.Skipped)
	}
	if s.Uncounted > 0 {
		fmt.Printf(", %d skipped before --adopt", s.Uncounted)
	}
	fmt.Printf("\naccounts:  %d of %d agree\n", s.Agree, s.Accounts)
	if s.InTransit > 0 {
		fmt.Printf("transfers: %d in transit\n", s.InTransit)
	}
	if s.InFlight > 0 {
		fmt.Printf("in flight: %d offsets that the job has yet to settle\n", s.InFlight)
	}
}
