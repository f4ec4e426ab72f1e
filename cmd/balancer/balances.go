package main

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"

	"bankbalance/internal/audit"
	"bankbalance/internal/cli"
	"bankbalance/internal/ledger"
)

type balancesCommand struct {
	auditFlags `embed:""`
	At         *string `placeholder:"TIME" help:"Sum only the transactions dated before this ISO 8601 time or date, which is UTC unless it says otherwise."`
}

func (*balancesCommand) Help() string {
	return `Prints every account as CSV, in the order of the names, and the totals by currency on standard error. It only reads
from Kafka, so no instance has to run. If the history cannot tell some account's balance at --at, it prints none.

Examples:

  balancer balances > balances.csv
  balancer balances --at 2024-05-01 > end-of-april.csv`
}

func (c *balancesCommand) Run(ctx context.Context) error {
	at := ledger.NoTime
	if c.At != nil {
		var err error
		at, err = ledger.ParseTime([]byte(*c.At))
		if err != nil {
			return fmt.Errorf("--at %.60q: give an ISO 8601 time from 1970 on, such as 2024-05-01T12:00:00Z, or a date", *c.At)
		}
	}
	err := c.print(ctx, at)
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted: the list is not complete")
	}
	return err
}

func (c *balancesCommand) print(ctx context.Context, at ledger.Time) (err error) {
	c.prepareProcess()
	client, err := connectToInspect(ctx, c.Kafka)
	if err != nil {
		return err
	}
	defer client.Close()
	balances, err := audit.ReadBalances(ctx, client, c.options(), at)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, balances.Close()) }()

	columns := []string{"name", "count", "balance", "currency", "time"}
	if balances.Reserving {
		columns = append(columns, "held", "floor")
	}
	out, sums := csv.NewWriter(os.Stdout), totals{}
	_ = out.Write(columns) // Error reports it
	err = balances.Each(func(name []byte, b *ledger.Balance) error {
		sums.add(b)
		return out.Write(balanceCells(name, b)[:len(columns)])
	})
	out.Flush()
	if err == nil {
		err = out.Error()
	}
	if err == nil {
		sums.print()
	}
	return err
}

func balanceCells(name []byte, b *ledger.Balance) []string {
	latest := ""
	if b.Time != ledger.NoTime {
		latest = b.Time.String()
	}
	return []string{textCell(name), strconv.FormatInt(b.Count, 10), b.Sum.String(), textCell(b.Currency), latest, b.Held.String(), b.Floor.String()}
}

// formulaStart also matches an apostrophe, so that a program can always take one off.
var formulaStart = regexp.MustCompile(`^(\s*[=+\-@＝＋－＠]|['\t\r\n])`)

// textCell puts an apostrophe before other people's text that a spreadsheet would run as a formula.
func textCell(text []byte) string {
	if formulaStart.Match(text) {
		text = append([]byte{'\''}, text...)
	}
	if onTerminal() {
		text = cli.AppendEscaped(nil, text)
	}
	return string(text)
}

// totals are by currency.
type totals map[string]total

type total struct {
	accounts int64
	sum      ledger.Amount
}

func (t totals) add(b *ledger.Balance) {
	before := t[string(b.Currency)]
	t[string(b.Currency)] = total{before.accounts + 1, before.sum.Add(b.Sum)}
}

func (t totals) print() {
	if len(t) == 0 {
		fmt.Fprintln(os.Stderr, "there are no accounts")
	}
	for _, currency := range slices.Sorted(maps.Keys(t)) {
		label, noun := cli.Escape(currency), "accounts"
		if currency == "" {
			label = "without a currency"
		}
		if t[currency].accounts == 1 {
			noun = "account"
		}
		fmt.Fprintf(os.Stderr, "total: %s %s, in %d %s\n", t[currency].sum, label, t[currency].accounts, noun)
	}
}
