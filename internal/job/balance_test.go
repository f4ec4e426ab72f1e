package job

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"bankbalance/internal/stream"
)

func TestBalancesWithIDsFollowANaiveBook(t *testing.T) {
	type entry struct {
		account, id    string
		amount, second int
	}
	rapid.Check(t, func(t *rapid.T) {
		task := newFakeTask(Balance(BalanceOptions{}))
		var book []entry
		for range rapid.IntRange(1, 60).Draw(t, "records") {
			// Account "a" with id "bc" must not be taken for account "ab" with id "c".
			e := entry{
				rapid.SampledFrom([]string{"a", "ab", task.foreign}).Draw(t, "account"), rapid.SampledFrom([]string{"", "c", "bc"}).Draw(t, "id"),
				rapid.IntRange(-1, 1).Draw(t, "amount"), rapid.IntRange(1, 2).Draw(t, "second"),
			}
			want, wantOutput := stream.Counted, ""
			count, sum, latest := 1, e.amount, e.second
			for _, old := range book {
				if old.account != e.account {
					continue
				}
				count, sum, latest = count+1, sum+old.amount, max(latest, old.second)
				if e.id != "" && old == e {
					want = stream.Repeated
				} else if e.id != "" && old.id == e.id {
					want = stream.Dead
				}
			}
			if e.account == task.foreign {
				want = stream.Forwarded
			}
			if want == stream.Counted {
				book = append(book, e)
				wantOutput = fmt.Sprintf(`%s={"count":%d,"balance":%d,"time":%q}`, e.account, count, sum, time.Unix(int64(latest), 0).UTC().Format(time.RFC3339))
			}
			record := stream.Record{Value: fmt.Appendf(nil, `{"name":%q,"id":%q,"amount":%d,"time":%d}`, e.account, e.id, e.amount, e.second)}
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
