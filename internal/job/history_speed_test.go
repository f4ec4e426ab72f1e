package job

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"bankbalance/internal/journal"
	"bankbalance/internal/ledger"
)

var historyEntries = flag.Int("entries", 1_000_000, "the size of BenchmarkHistory's journal")

// A filledJournal is one task's journal on disk. One entry in 50 is the busy account's, and one in 20 comes up to a minute late.
type filledJournal struct {
	journal  *journal.Journal
	balances map[string]*ledger.Balance
}

func (f *filledJournal) Row(key []byte) ([]byte, error) {
	return f.balances[string(key)].Pack(nil), nil
}
func (f *filledJournal) Settle()                    {}
func (f *filledJournal) Get([]byte) ([]byte, error) { return nil, nil }
func (f *filledJournal) Arrived([]byte, int64) bool { return true }

func (f *filledJournal) Journal() (*journal.Journal, int64, journal.Address) { return f.journal, 0, 0 }

func accountAndID(n int) (account, id []byte) {
	const accounts, busyOneIn = 250_000, 50
	id = fmt.Appendf(nil, "%036x", uint64(n)*0x9e3779b97f4a7c15)
	if n%busyOneIn == 0 {
		return []byte("busy"), id
	}
	return fmt.Append(nil, "account-", n*7919%accounts), id
}

const entryPause = 10 // milliseconds

func fillJournal(b *testing.B) *filledJournal {
	f := &filledJournal{must(journal.Open(emptyTable(b), 4)), map[string]*ledger.Balance{}}
	b.Cleanup(f.journal.Close)
	w, random := f.journal.Writer(), rand.New(rand.NewPCG(1, 2))
	for n := range *historyEntries {
		account, id := accountAndID(n)
		if f.balances[string(account)] == nil {
			f.balances[string(account)] = &ledger.Balance{}
		}
		balance := f.balances[string(account)]
		e := ledger.Entry{At: someTime + ledger.Time(n*entryPause), Latest: balance.Time}
		if random.IntN(20) == 0 {
			e.At -= ledger.Time(random.IntN(60_000))
		}
		e.Time, e.Amount = e.At, ledger.WholeAmount(int64(random.IntN(9999)))
		balance.Add(e.Amount, e.At)
		e.Count, e.Balance = balance.Count, balance.Sum
		w.Append(&journal.Entry{Key: account, IDs: [2]journal.ID{{Space: usedID, Text: id}}, Lists: listsOf(&e), Data: e.Pack(nil)}, int64(e.At))
		if n%50_000 == 0 {
			must(0, w.Commit())
		}
	}
	must(0, w.Commit())
	return f
}

// go test ./internal/job -run - -bench History -args -entries 50000000
func BenchmarkHistory(b *testing.B) {
	f, random := fillJournal(b), rand.New(rand.NewPCG(3, 4))
	for name, ask := range map[string]func(n int) bool{
		"a page of 100": func(n int) bool {
			account, _ := accountAndID(n)
			return len(must(ReadHistory(f, account, "", 100)).Entries) > 0
		},
		"by id": func(n int) bool {
			account, id := accountAndID(n)
			return must(FindTransaction(f, account, id)) != nil
		},
		"the busy account at a time": func(n int) bool {
			return must(BalanceAt(f, []byte("busy"), someTime+ledger.Time(n*entryPause)+1)).Count > 0
		},
	} {
		b.Run(name, func(b *testing.B) {
			var took []time.Duration
			for b.Loop() {
				began := time.Now()
				if !ask(random.IntN(*historyEntries)) {
					b.Fatal("no answer")
				}
				took = append(took, time.Since(began))
			}
			slices.Sort(took)
			b.ReportMetric(float64(took[len(took)/2].Microseconds()), "median-µs")
		})
	}
}
