package job

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"bankbalance/internal/stream/jobapi"
)

func TestFilterComparesAmountsExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		money := func(cents int64) string { return fmt.Sprintf("%d.%02d", cents/100, cents%100) }
		bound := rapid.Int64Range(100, 1<<62).Draw(t, "bound")
		amount := bound + rapid.Int64Range(-100, 100).Draw(t, "difference")
		task := newFakeTask(must(Filter("", "", "json.amount > "+money(bound), nil)))
		value := `{"amount":` + money(amount) + `}`
		want, wantOutput := skipped, ""
		if amount > bound {
			want, wantOutput = jobapi.Counted, task.foreign+"="+value
		}
		got, _ := task.process(jobapi.Record{Key: []byte(task.foreign), Value: []byte(value)})
		if output := task.taken(); got != want || output != wantOutput {
			t.Fatalf("outcome %d and %q, want %d and %q", got, output, want, wantOutput)
		}
	})
}
