package job

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"bankbalance/internal/stream"
)

func TestCountFollowsANaiveModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		task, counts := newFakeTask(must(Count("", "", "value", nil))), map[string]int64{}
		var forwarded []string
		for _, word := range rapid.SliceOf(rapid.SampledFrom([]string{"marvin", "", "\xff", task.foreign})).Draw(t, "words") {
			want := ""
			if word == task.foreign {
				forwarded = append(forwarded, word)
			} else {
				counts[word]++
				want = fmt.Sprintf("%s=%d", word, counts[word])
			}
			task.process(stream.Record{Value: []byte(word)})
			if got := task.taken(); got != want || !slices.Equal(task.forwarded, forwarded) {
				t.Fatalf("wrote %q and forwarded %q; want %q and %q", got, task.forwarded, want, forwarded)
			}
		}
	})
}

func TestCountGroupsEqualNumbersAndRefusesWhatIsNoKey(t *testing.T) {
	task := newFakeTask(must(Count("", "", "json.g", nil)))
	for _, step := range [][2]string{
		{`{"g":1.50}`, "1.5=1"}, {`{"g":15e-1}`, "1.5=2"}, {`{}`, stream.NoKey}, {`{`, BadExpression},
		{`{"g":"` + strings.Repeat("x", stream.MaxKeyBytes+1) + `"}`, stream.TooLarge},
	} {
		_, reason := task.process(stream.Record{Value: []byte(step[0])})
		if got := reason + task.taken(); got != step[1] {
			t.Errorf("%.40s gave %q, want %q", step[0], got, step[1])
		}
	}
}
