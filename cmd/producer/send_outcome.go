package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"bankbalance/internal/cli"
	"bankbalance/internal/ledger"
	"bankbalance/internal/statement"
)

// openingID is the same for every opening balance, so that an account never gets two.
const openingID = "opening"

// statementsOf groups the files that are one account's, oldest first.
func statementsOf(files statement.Files) map[string]statement.Files {
	byAccount := map[string]statement.Files{}
	for _, f := range slices.SortedStableFunc(slices.Values(files), func(a, b *statement.File) int {
		return cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(a.Last, b.Last))
	}) {
		if f.Accounts == 1 {
			byAccount[f.Account] = append(byAccount[f.Account], f)
		}
	}
	return byAccount
}

// openings returns the opening balance of each account's oldest statement. before may be nil.
func openings(files statement.Files, before map[string]account) (all []ledger.Transaction, err error) {
	for _, f := range files {
		if f.Accounts != 1 {
			return nil, fmt.Errorf("--opening needs one account's statement, and %s has %s", f.Path, counted(f.Accounts, "account"))
		}
	}
	for name, statements := range statementsOf(files) {
		oldest := statements[0]
		switch known := before[name]; {
		case oldest.Opening == nil:
			return nil, fmt.Errorf(`--opening: %s shows no opening balance; send it by hand, as in `+
				`echo '{"name":"main","amount":1000,"id":"opening"}' | producer send`, oldest.Path)
		case known.count > 0 && known.time < oldest.First:
			return nil, fmt.Errorf("--opening: the account has transactions from before %s, which its opening balance would count again; "+
				"pass it with the oldest statement only", oldest.Path)
		}
		all = append(all, ledger.Transaction{
			Account: []byte(name), Amount: *oldest.Opening, Time: oldest.First, ID: []byte(openingID), Currency: oldest.CurrencyCode,
		})
	}
	return all, nil
}

// write reports the outcome of that many records. It fails if some did not count.
func (o *outcome) write(w io.Writer, files statement.Files, sent int64) error {
	var fresh, dead int64
	var reasons []string
	for name, after := range o.after {
		fresh += after.count - o.before[name].count
	}
	for _, reason := range slices.Sorted(maps.Keys(o.dead)) {
		dead, reasons = dead+o.dead[reason], append(reasons, fmt.Sprintf("%d %s", o.dead[reason], reason))
	}
	if o.untold == "" {
		fmt.Fprintf(w, "The balancer has read them: %d new, %d known, %d refused.\n", fresh, sent-fresh-dead, dead)
	} else {
		fmt.Fprintf(w, "The balancer has read them. How many were new cannot be told: %s.\n", o.untold)
	}
	statements := statementsOf(files)
	for _, name := range slices.Sorted(maps.Keys(statements)) {
		if _, watched := o.after[name]; watched {
			fmt.Fprintln(w, cli.Escape(name+": "+o.compare(name, statements[name], dead)))
		}
	}
	if dead > 0 {
		return fmt.Errorf("%s did not count (%s); balancer dead-letters shows them", counted(dead, "record"), strings.Join(reasons, ", "))
	}
	return nil
}

// compare holds an account's balance against the closing balance of its latest statement.
func (o *outcome) compare(name string, statements statement.Files, dead int64) string {
	before, after, oldest := o.before[name], o.after[name], statements[0]
	latest := slices.MaxFunc(statements, func(a, b *statement.File) int {
		return cmp.Or(cmp.Compare(a.Last, b.Last), cmp.Compare(a.First, b.First))
	})
	if latest.Closing == nil {
		return fmt.Sprintf("the balance is %s; %s shows no closing balance to compare it with.", after.balance, latest.Path)
	}
	gap := latest.Closing.Add(after.balance.Neg())
	if gap.Sign() == 0 {
		return fmt.Sprintf("the balance is %s, as %s closes.", after.balance, latest.Path)
	}
	var causes []string
	add := func(applies bool, cause string, args ...any) {
		if applies {
			causes = append(causes, fmt.Sprintf(cause, args...))
		}
	}
	add(dead > 0, "some rows did not count")
	add(after.time > latest.Last, "the account has later transactions, up to %.10s", after.time)
	for i, next := range statements[1:] {
		last := statements[i]
		add(last.Closing != nil && next.Opening != nil && next.First > last.Last && last.Closing.Cmp(*next.Opening) != 0,
			"a statement is missing between %.10s and %.10s", last.Last, next.First)
	}
	hasOlder := before.count > 0 && before.time < oldest.First
	add(hasOlder, "a statement is missing between %.10s and %.10s, or the oldest one was sent without --opening", before.time, oldest.First)
	add(!hasOlder && oldest.Opening != nil && oldest.Opening.Cmp(gap) == 0, "the account has no opening balance; send %s with --opening", oldest.Path)
	add(len(causes) == 0, "earlier transactions or the opening balance are missing, or the account has others that the bank does not")
	return fmt.Sprintf("the balance is %s, but %s closes with %s: a gap of %s. Likely cause: %s.",
		after.balance, latest.Path, latest.Closing, gap, strings.Join(causes, "; and "))
}
