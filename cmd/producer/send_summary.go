package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"

	"bankbalance/internal/cli"
	"bankbalance/internal/ledger"
	"bankbalance/internal/statement"
	"bankbalance/internal/statement/format"
)

// A progress is a bar on standard error. The zero value shows nothing.
type progress struct{ bar *progressbar.ProgressBar }

const progressSteps = 1000

// newProgress shows a bar only on a terminal. Its errors are those of writing there, and are no reason to stop.
func newProgress(task string) *progress {
	if !cli.IsTerminal(os.Stderr) {
		return &progress{}
	}
	return &progress{progressbar.NewOptions(progressSteps,
		progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetDescription(cli.Escape(task)),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionSetPredictTime(false),
		progressbar.OptionSetWidth(30),
	)}
}

func (p *progress) set(done, total int64) {
	if p.bar != nil {
		_ = p.bar.Set64(min(done*progressSteps/max(total, 1), progressSteps-1)) // a full bar could not start over
	}
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

func writeSummary(w io.Writer, s *statement.Summary, source string, sendsOpening bool) {
	line := func(name, format string, args ...any) {
		fmt.Fprintf(w, "  %-10s %s\n", name, cli.Escape(strings.TrimSpace(fmt.Sprintf(format, args...))))
	}
	fmt.Fprintf(w, "%s: %s, %s\n", cli.Escape(s.Path), counted(s.Rows, "row"), counted(s.Accounts, "account"))
	line("money in", "%s %s", s.In, s.Currency)
	line("money out", "%s %s", s.Out, s.Currency)
	if s.Opening != nil && s.Opening.Sign() != 0 {
		note := "; accounts start at zero, so pass --opening with the oldest statement"
		if sendsOpening {
			note = ""
		}
		line("opening", "%s%s", strings.TrimSpace(s.Opening.String()+" "+s.Currency), note)
	}
	if s.Closing != nil {
		line("closing", "%s %s", s.Closing, s.Currency)
	}
	if s.First != ledger.NoTime {
		line("dates", "%s to %s", s.First, s.Last)
	}
	line("read as", "%s", s.Plan)
	line("ids", "%s", describeIDs(s, source))
	const listed = 1000
	for _, reason := range skippedByReason(s.Skipped[:min(len(s.Skipped), listed)]) {
		line("skipped", "%s", reason)
	}
	if more := len(s.Skipped) - listed; more > 0 {
		line("skipped", "%s more", counted(more, "row"))
	}
}

func describeIDs(s *statement.Summary, source string) string {
	const derived = "made from each row's date and amount, with equal rows numbered"
	rule := derived
	if s.OwnIDs > 0 {
		rule = "from column " + s.Plan.Describe(s.Plan.At[format.IDRole])
		if without := s.Rows - s.OwnIDs; without > 0 {
			rule += fmt.Sprintf("; for %s without one, %s", counted(without, "row"), derived)
		}
	}
	if source == "" {
		rule += ": a row that another file also has counts once"
	} else {
		rule += fmt.Sprintf(", within source %q: rows of other sources count too", source)
	}
	if s.RepeatedIDs > 0 {
		rule += fmt.Sprintf("; %s will not count, being in this file twice", counted(s.RepeatedIDs, "row"))
	}
	return rule
}

// skippedByReason gives a text such as "pending: line 2, 7" for each reason, in the order of first occurrence.
func skippedByReason(rows []format.Skipped) (texts []string) {
	places := map[string]int{}
	for _, row := range rows {
		if i, seen := places[row.Reason]; seen {
			texts[i] += fmt.Sprintf(", %d", row.Line)
		} else {
			places[row.Reason] = len(texts)
			texts = append(texts, fmt.Sprintf("%s: line %d", row.Reason, row.Line))
		}
	}
	return texts
}

func counted[N int | int64](n N, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return humanize.Comma(int64(n)) + " " + thing + "s"
}
