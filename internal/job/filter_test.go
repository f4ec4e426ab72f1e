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
		task := newFakeTask(must(Filter(FilterOptions{Where: "json.amount > " + money(bound)})))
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

func TestFilterReshapesRecords(t *testing.T) {
	for _, c := range []struct {
		options FilterOptions
		want    string
	}{
		{FilterOptions{}, `k={"a":1.50,"b":"x"}`},
		{FilterOptions{Key: "json.b"}, `x={"a":1.50,"b":"x"}`},
		{FilterOptions{Key: "json.b", Value: "{twice: json.a * 2, was: key}"}, `x={"twice":3,"was":"k"}`},
		{FilterOptions{Value: `""`}, "k="},
		{FilterOptions{Value: "json.missing"}, "k gone"},
		{FilterOptions{Where: "json.a > 2", Value: "int(json.b)"}, ""},
		{FilterOptions{Value: "int(json.b)"}, BadExpression},
		{FilterOptions{Key: "int(json.b)"}, BadExpression},
	} {
		task := newFakeTask(must(Filter(c.options)))
		_, reason := task.process(jobapi.Record{Key: []byte("k"), Value: []byte(`{"a":1.50,"b":"x"}`)})
		if got := reason + task.taken(); got != c.want {
			t.Errorf("%+v gave %q, want %q", c.options, got, c.want)
		}
	}
}
