package job

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"bankbalance/internal/journal"
	"bankbalance/internal/ledger"
	"bankbalance/internal/stream/jobapi"
)

func (fakeView) Settle() {}

func (v fakeView) Journal() (*journal.Journal, int64, journal.Address) {
	return v.journal, v.horizon, journal.PageStart(v.swept)
}

const someTime ledger.Time = 1_700_000_000_000

type sent struct {
	id     string
	amount int64
	at     ledger.Time
}

func (f *fakeTask) pay(account string, p sent) (jobapi.Outcome, string) {
	value := fmt.Appendf(nil, `{"id":%q,"amount":%d,"time":%d}`, p.id, p.amount, p.at)
	return f.process(jobapi.Record{Key: []byte(account), Value: value, Timestamp: int64(ledger.MaxTime)})
}

// drawPayments sends payments for the account A, between those of another. Some come late, by seconds or by years.
func drawPayments(t *rapid.T, task *fakeTask, idOneIn int) (counted []sent) {
	clock := someTime
	for n := range rapid.IntRange(1, 150).Draw(t, "payments") {
		clock += ledger.Time(rapid.IntRange(0, 2000).Draw(t, "pause"))
		late := rapid.SampledFrom([]ledger.Time{0, 0, 0, 1, 8191, 8192, 70_000, 1e11}).Draw(t, "late")
		p := sent{amount: int64(rapid.IntRange(-9, 9).Draw(t, "amount")), at: clock - late}
		if rapid.IntRange(1, idOneIn).Draw(t, "id") == 1 {
			p.id = fmt.Sprint(n, strings.Repeat("-", 300))
		}
		if outcome, _ := task.pay("A", p); outcome == jobapi.Counted {
			counted = append(counted, p)
		}
		task.pay("B", sent{fmt.Sprint(n), 100, clock})
	}
	return counted
}

func checkBalancesAt(t *rapid.T, task *fakeTask, counted []sent, mustAnswer bool) {
	for range 10 {
		at := rapid.SampledFrom(counted).Draw(t, "near").at + ledger.Time(rapid.IntRange(-1, 1).Draw(t, "offset"))
		var count, sum int64
		for _, p := range counted {
			if p.at < at {
				count, sum = count+1, sum+p.amount
			}
		}
		got, err := BalanceAt(fakeView{task}, []byte("A"), at)
		if errors.Is(err, ErrNotKept) && !mustAnswer {
			continue
		}
		if err != nil || got.Count != count || got.Sum.String() != fmt.Sprint(sum) {
			t.Fatalf("before %d: got %d and %s (%v), want %d and %d", at, got.Count, got.Sum, err, count, sum)
		}
	}
}

// listAll pages through an account's history, and returns its counts and whether every page was complete.
func listAll(task *fakeTask, limit int) (counts []int64, complete bool) {
	complete = true
	for before, more := "", true; more; more = before != "" {
		h := must(ReadHistory(fakeView{task}, []byte("A"), before, limit))
		for _, e := range h.Entries {
			counts = append(counts, e.Count)
		}
		before, complete = h.Next, complete && h.Complete
	}
	return counts, complete
}

func TestTheHistoryFollowsANaiveList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all := rapid.Bool().Draw(t, "all")
		task := newFakeTask(Balance(BalanceOptions{AllHistory: all}))
		counted := drawPayments(t, task, rapid.IntRange(1, 2).Draw(t, "ids"))
		var want []int64
		for n, p := range slices.Backward(counted) {
			if all || p.id != "" {
				want = append(want, int64(n+1))
			}
		}
		whole := len(want) == len(counted)
		if got, complete := listAll(task, rapid.IntRange(1, 40).Draw(t, "limit")); !slices.Equal(got, want) || complete != whole {
			t.Fatalf("the history has the counts %v, and is complete: %v; want %v and %v", got, complete, want, whole)
		}
		checkBalancesAt(t, task, counted, whole)
	})
}

func TestARetentionNeverLetsARetryCountOrGivesAPartialSum(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		task := newFakeTask(Balance(BalanceOptions{HistoryRetention: 30_000}))
		counted := drawPayments(t, task, 1)
		for _, p := range counted {
			found := must(FindTransaction(fakeView{task}, []byte("A"), []byte(p.id)))
			behind := int64(p.at) < task.horizon
			if outcome, reason := task.pay("A", p); outcome == jobapi.Counted || (reason == "too_old") != behind || (found == nil) != behind {
				t.Fatalf("behind the horizon: %v; found %v; a retry has the outcome %d %s", behind, found, outcome, reason)
			}
		}
		if len(counted) > 0 {
			checkBalancesAt(t, task, counted, false)
		}
	})
}

func TestADeadLetterIsFoundUntilItsIDCounts(t *testing.T) {
	task := newFakeTask(Balance(BalanceOptions{}))
	for _, step := range [][2]string{
		{`{"id":"other","amount":1,"currency":"EUR"}`, "unknown"},
		{`{"id":"t","amount":"x"}`, "bad_amount"},
		{`{"id":"t","amount":5}`, "counted 6"},
		{`{"id":"t","amount":7}`, "counted 6"},
	} {
		task.process(jobapi.Record{Key: []byte("A"), Value: []byte(step[0])})
		got := "unknown"
		if e := must(FindTransaction(fakeView{task}, []byte("A"), []byte("t"))); e != nil && e.Outcome == ledger.Dead {
			got = string(e.Reason)
		} else if e != nil {
			got = "counted " + e.Balance.String()
		}
		if got != step[1] {
			t.Errorf("after %s the id is %s, want %s", step[0], got, step[1])
		}
	}
}
