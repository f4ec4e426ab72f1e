package reconcile

import (
	"fmt"
	"slices"

	"bankbalance/internal/ledger"
	"bankbalance/internal/statement/format"
	"bankbalance/internal/statement/table"
)

// A Suspect is a reason to think that a dated row sums up others. Only arithmetic drops it.
type Suspect uint8

// The suspects, with what becomes of them if the sums agree and if they do not.
const (
	AtFoot     Suspect = iota + 1 // only its place: a doubt, or it counts
	MaybeTotal                    // a word that a payment may have too: dropped, or it counts
	Undated                       // it has a sum and no date: dropped, or a doubt
	Total                         // dropped, or a doubt
	Balance                       // dropped, or a doubt
)

// sums add up a run of entries.
type sums struct {
	in, out     ledger.Amount
	count, outs int
}

func (s *sums) add(a ledger.Amount) {
	if a.Sign() < 0 {
		s.out, s.outs = s.out.Add(a), s.outs+1
	} else {
		s.in = s.in.Add(a)
	}
	s.count++
}

func (s *sums) net() ledger.Amount { return s.in.Add(s.out) }

// addends is how many entries add up to a, be it all, or those in, or those out; 0 if none of these do.
func (s *sums) addends(a ledger.Amount) int {
	switch {
	case a.Sign() == 0:
	case a.Cmp(s.net()) == 0:
		return s.count
	case a.Cmp(s.in) == 0:
		return s.count - s.outs
	case a.Cmp(s.out) == 0:
		return s.outs
	}
	return 0
}

// A summary is a suspect with what surrounds it.
type summary struct {
	Suspect
	link
	hasBalance bool
	above      sums            // the entries above it that count
	beside     []ledger.Amount // the running balances before and after its neighbours
	addends    int             // how many entries add up to it; 0 if none do
}

// dropSummaries takes out the suspects that are proven, and adds the balances among them to the claims.
func (r *Result) dropSummaries(claims *Claims) error {
	summaries, all := gather(r.Entries, claims.Suspects)
	if len(summaries) == 0 {
		return nil
	}
	var unproven []int
	dropped := map[int]bool{}
	for i, s := range summaries {
		nearby := slices.Concat(summaries[:1], summaries[max(i-2, 0):min(i+3, len(summaries))], summaries[max(len(summaries)-3, 0):])
		reason, inDoubt := s.judge(all, nearby, claims.Balances)
		if inDoubt {
			unproven = append(unproven, s.line)
		} else if reason != "" {
			r.Dropped, dropped[s.line] = append(r.Dropped, format.Skipped{Line: s.line, Reason: reason}), true
		}
	}
	if last := summaries[len(summaries)-1]; len(unproven) == 1 && unproven[0] == last.line && last.Suspect == AtFoot && last.amount.Cmp(last.above.net()) == 0 {
		for e := range r.Entries { // if that is a closing balance, the first row is the opening one
			unproven = append(unproven, e.Line)
			break
		}
	}
	if len(unproven) > 0 {
		return LinesInDoubt(unproven, "a total or a balance")
	}
	for _, s := range summaries {
		if dropped[s.line] && s.Suspect == Balance && len(claims.Balances) < MaxBalances {
			claims.Balances = append(claims.Balances, s.amount)
		}
	}
	if len(dropped) == 0 {
		return nil
	}
	entries := r.Entries
	r.Entries = func(yield func(*format.Entry) bool) {
		entries(func(e *format.Entry) bool { return dropped[e.Line] || yield(e) })
	}
	return nil
}

// MaxBalances bounds Claims.Balances, each of which is compared with each.
const MaxBalances = 200

// MaxLines bounds the lines that advice lists.
const MaxLines = 500

// LinesInDoubt asks whether rows are transactions, or the other thing that they may be.
func LinesInDoubt(lines []int, other string) error {
	reason, which := fmt.Sprintf("the row may be %s, or a transaction, and no sums show which", other), fmt.Sprint("line ", lines[0])
	if len(lines) > 1 {
		reason, which = reason+fmt.Sprintf("; so may %d more, and each line can go under either flag", len(lines)-1), "each"
	}
	if len(lines) > MaxLines {
		return table.LineError(lines[0], "%s; to skip that many, name them by skip_rows in a --format file", reason)
	}
	answers := []format.Answer{
		{If: which + " is " + other, SkipLines: lines},
		{If: which + " is a transaction", CountLines: lines},
	}
	for i := 0; i < len(lines) && len(lines) == 2; i++ {
		only := format.Format{SkipLines: []int{lines[1-i]}, CountLines: []int{lines[i]}}
		answers = append(answers, format.Answer{If: fmt.Sprintf("only line %d is a transaction", lines[i]), Format: only})
	}
	return &format.Doubt{Reason: table.LineError(lines[0], "%s", reason), Answers: answers}
}

// gather lists the suspects, and adds up the entries that count as far as those above each can show.
func gather(entries Entries, suspects map[int]Suspect) (summaries []*summary, all sums) {
	var section, lastSection sums // since the last total, and what that one summed up
	var last link
	var waiting *summary // for the next running balance
	for e := range entries {
		now, counts := link{line: e.Line, amount: e.Amount, balance: e.Balance}, true
		if waiting != nil && e.HasBalance {
			waiting.beside, waiting = append(waiting.beside, e.Balance, minus(e.Balance, e.Amount)), nil
		}
		if suspect := suspects[e.Line]; suspect != 0 {
			s := &summary{Suspect: suspect, link: now, hasBalance: e.HasBalance, above: all}
			if last.line > 0 {
				s.beside = []ledger.Amount{last.balance, minus(last.balance, last.amount)}
			}
			if section.count > 0 {
				lastSection = section
			}
			s.addends = max(lastSection.addends(e.Amount), all.addends(e.Amount))
			summaries, waiting = append(summaries, s), s
			counts = suspect != Balance && !s.isSum() || s.movesBalance()
		}
		if !counts {
			section = sums{}
			continue
		}
		all.add(e.Amount)
		section.add(e.Amount)
		if e.HasBalance {
			last = now
		}
	}
	return summaries, all
}

// isSum wants more entries above the row, the less its words say: one payment is often as large as the last.
func (s *summary) isSum() bool {
	return s.addends > 1 && (s.Suspect != AtFoot || s.above.count > 2) || s.addends == 1 && s.Suspect == Total
}

func (s *summary) movesBalance() bool {
	return s.hasBalance && s.amount.Sign() != 0 && !isNear(size(s.amount), size(s.balance)) &&
		slices.ContainsFunc(s.beside, func(b ledger.Amount) bool { return isNear(size(minus(b, s.balance)), size(s.amount)) })
}

// judge says why a suspect is dropped, if it is.
func (s *summary) judge(all sums, nearby []*summary, stated []ledger.Amount) (reason string, inDoubt bool) {
	switch {
	case s.Suspect == Undated:
		return "total", !s.isSum() || s.movesBalance()
	case s.movesBalance():
		return "", false
	case s.Suspect == AtFoot:
		isOtherTurnover := func(other *summary) bool { return other != s && other.Suspect == AtFoot && s.addends*other.addends > 1 }
		return "", s.addends > 2 || slices.ContainsFunc(nearby, isOtherTurnover)
	case s.Suspect == Balance:
		return "balance", !s.isBalance(all, nearby, stated)
	case s.isSum() || s.Suspect == Total && s.amount.Sign() == 0:
		return "total", false
	}
	sumsUpOne := s.addends == 1 && s.above.count == all.count-1
	sumsUpBelow := s.above.count == 0 && all.count > 2 && all.addends(s.amount.Add(s.amount)) > 0
	return "", sumsUpOne || sumsUpBelow || s.Suspect == Total && len(s.beside) == 0
}

// isBalance reports whether the row's sum is a running balance, or the entries lead from it to another balance.
func (s *summary) isBalance(all sums, nearby []*summary, stated []ledger.Amount) bool {
	leadsTo := func(other, between ledger.Amount) bool {
		return between.Sign() != 0 && isNear(size(minus(s.amount, other)), size(between))
	}
	leadsToRow := func(other *summary) bool {
		return other.Suspect == Balance && (leadsTo(other.amount, minus(s.above.net(), other.above.net())) || leadsTo(other.amount, all.net()))
	}
	return s.amount.Sign() == 0 || isAmong(s.amount, s.beside) || isAmong(s.amount, stated) ||
		s.hasBalance && (isNear(size(s.amount), size(s.balance)) || isAmong(s.balance, s.beside)) ||
		s.above.count > 0 && isNear(s.amount, s.above.net()) || slices.ContainsFunc(nearby, leadsToRow) ||
		slices.ContainsFunc(stated, func(other ledger.Amount) bool { return leadsTo(other, all.net()) })
}
