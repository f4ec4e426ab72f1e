package job

import (
	"fmt"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"bankbalance/internal/stream/jobapi"
)

func TestSumsAreThoseOfExactFractions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		task := newFakeTask(must(Sum(SumOptions{By: "key", Of: "json.n"})))
		sums := map[string]*big.Rat{"a": {}, "": {}}
		for range rapid.IntRange(1, 40).Draw(t, "records") {
			group := rapid.SampledFrom([]string{"a", ""}).Draw(t, "group")
			text := fmt.Sprintf("%de-%d", rapid.Int64Range(-1e18+1, 1e18-1).Draw(t, "digits"), rapid.IntRange(0, 18).Draw(t, "decimals"))
			term, _ := new(big.Rat).SetString(text)
			sums[group].Add(sums[group], term)
			task.process(jobapi.Record{Key: []byte(group), Value: []byte(`{"n":` + text + `}`)})
			want := group + "=" + strings.TrimSuffix(strings.TrimRight(sums[group].FloatString(18), "0"), ".")
			if got := task.taken(); got != want {
				t.Fatalf("adding %s gave %q, want %q", text, got, want)
			}
		}
	})
}

func TestSumRefusesWhatItCannotAddExactly(t *testing.T) {
	task := newFakeTask(must(Sum(SumOptions{By: "json.g", Of: "json.d == nil ? json.n : json.n / json.d"})))
	for _, step := range [][2]string{
		{`{"g":"a","n":0.1}`, "a=0.1"}, {`{"g":"a","n":"0.2"}`, "a=0.3"}, {`{"g":"a","n":1,"d":8}`, "a=0.425"},
		{`{"g":"a"}`, "bad_amount"}, {`{"g":"a","n":"1,5"}`, "bad_amount"}, {`{"g":"a","n":true}`, "bad_amount"}, {`{"g":"a","n":1e-30}`, "bad_amount"},
		{`{"g":"a","n":1,"d":3}`, BadExpression}, {`{"n":1}`, jobapi.NoKey}, {`{"g":"a","n":-0.425}`, "a=0"},
	} {
		_, reason := task.process(jobapi.Record{Value: []byte(step[0])})
		if got := reason + task.taken(); got != step[1] {
			t.Errorf("%s gave %q, want %q", step[0], got, step[1])
		}
	}
}
