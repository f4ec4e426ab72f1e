package job

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"bankbalance/internal/stream/jobapi"
)

func TestCountFollowsANaiveModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		task, counts := newFakeTask(must(Count("", "", "value", nil))), map[string]int64{}
		var away []string
		for _, word := range rapid.SliceOf(rapid.SampledFrom([]string{"marvin", "", "\xff", task.foreign})).Draw(t, "words") {
			want := ""
			if word == task.foreign {
				away = append(away, word)
			} else {
				counts[word]++
				want = fmt.Sprintf("%s=%d", word, counts[word])
			}
			task.process(jobapi.Record{Value: []byte(word)})
			if got := task.taken(); got != want || !slices.Equal(task.forwarded, away) {
				t.Fatalf("wrote %q and forwarded %q; want %q and %q", got, task.forwarded, want, away)
			}
		}
	})
}

func TestCountGroupsEqualNumbersAndRefusesWhatIsNoKey(t *testing.T) {
	task := newFakeTask(must(Count("", "", "json.g", nil)))
	for _, step := range [][2]string{
		{`{"g":1.50}`, "1.5=1"}, {`{"g":15e-1}`, "1.5=2"}, {`{}`, jobapi.NoKey}, {`{`, BadExpression},
	} {
		_, reason := task.process(jobapi.Record{Value: []byte(step[0])})
		if got := reason + task.taken(); got != step[1] {
			t.Errorf("%.40s gave %q, want %q", step[0], got, step[1])
		}
	}
}
