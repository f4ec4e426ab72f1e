package job

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"bankbalance/internal/stream/jobapi"
)

type entry struct {
	account, id    string
	amount, second int
}

// judge goes through all that has counted, for the outcome of one more entry and the update that it writes.
func judge(book []entry, e entry) (jobapi.Outcome, string) {
	count, sum, latest := 1, e.amount, e.second
	for _, old := range book {
		switch {
		case old.account != e.account:
		case e.id != "" && old == e:
			return jobapi.Repeated, ""
		case e.id != "" && old.id == e.id:
			return dead, ""
		default:
			count, sum, latest = count+1, sum+old.amount, max(latest, old.second)
		}
	}
	at := time.Unix(int64(latest), 0).UTC().Format(time.RFC3339)
	return jobapi.Counted, fmt.Sprintf(`%s={"count":%d,"balance":%d,"time":%q}`, e.account, count, sum, at)
}

func TestBalancesWithIDsFollowANaiveBook(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		task := newFakeTask(Balance(BalanceOptions{}))
		var book []entry
		for range rapid.IntRange(1, 60).Draw(t, "records") {
			// Account "a" with id "bc" must not be taken for account "ab" with id "c".
			e := entry{
				rapid.SampledFrom([]string{"a", "ab", task.foreign}).Draw(t, "account"), rapid.SampledFrom([]string{"", "c", "bc"}).Draw(t, "id"),
				rapid.IntRange(-1, 1).Draw(t, "amount"), rapid.IntRange(1e9, 1e9+1).Draw(t, "second"),
			}
			want, wantOutput := judge(book, e)
			if e.account == task.foreign {
				want, wantOutput = forwarded, ""
			} else if want == jobapi.Counted {
				book = append(book, e)
			}
			record := jobapi.Record{Value: fmt.Appendf(nil, `{"name":%q,"id":%q,"amount":%d,"time":%d}`, e.account, e.id, e.amount, e.second)}
			if rapid.Bool().Draw(t, "keyed") {
				record.Key = []byte(e.account)
			}
			got, _ := task.process(record)
			if output := task.taken(); got != want || output != wantOutput {
				t.Fatalf("%+v: outcome %d and %q, want %d and %q", e, got, output, want, wantOutput)
			}
		}
	})
}
