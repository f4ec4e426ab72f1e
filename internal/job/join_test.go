package job

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"bankbalance/internal/stream/jobapi"
)

func naiveRow(kind JoinType, tables [2]map[string]jobapi.Record, key string) string {
	sides := [2]string{"null", "null"}
	for i, table := range tables {
		if value := table[key].Value; value != nil {
			sides[i] = fmt.Sprintf("%q", value)
		}
	}
	left, right := sides[0] != "null", sides[1] != "null"
	if !map[JoinType]bool{Inner: left && right, Left: left, Outer: left || right}[kind] {
		return ""
	}
	return fmt.Sprintf(`%s={"left":%s,"right":%s}`, key, sides[0], sides[1])
}

func TestJoinFollowsANaiveModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kind := rapid.SampledFrom([]JoinType{Inner, Left, Outer}).Draw(t, "type")
		task := newFakeTask(must(Join(JoinOptions{Type: kind})))
		tables := [2]map[string]jobapi.Record{{}, {}}
		for range rapid.IntRange(1, 80).Draw(t, "records") {
			key := rapid.SampledFrom([]string{"a", "b", ""}).Draw(t, "key")
			r := jobapi.Record{
				Key: []byte(key), Value: rapid.SampledFrom([][]byte{nil, {}, []byte("1"), []byte(`"é`)}).Draw(t, "value"),
				Input: rapid.IntRange(0, 1).Draw(t, "side"), Partition: rapid.Int32Range(0, 1).Draw(t, "partition"),
				Timestamp: rapid.Int64Range(-1, 5).Draw(t, "timestamp"),
			}
			before, want := naiveRow(kind, tables, key), ""
			if old, known := tables[r.Input][key]; !known || old.Partition == r.Partition || old.Timestamp <= r.Timestamp {
				tables[r.Input][key] = r
				if want = naiveRow(kind, tables, key); want == "" && before != "" {
					want = key + " gone"
				}
			}
			task.process(r)
			if got := task.taken(); got != want {
				t.Fatalf("%+v wrote %q, want %q", r, got, want)
			}
		}
	})
}

func TestJoinStories(t *testing.T) {
	// A step is "left VALUE" or "right VALUE", without a value for a delete, and what comes of it.
	type steps = [][2]string
	long := strings.Repeat("x", 60)
	for name, story := range map[string]struct {
		kind  JoinType
		value string
		steps steps
	}{
		"a missing side is blank beside a plus": {Outer, `key + ":" + left + "-" + right`, steps{
			{"left a", "k=k:a-"}, {"right b", "k=k:a-b"}, {"left", "k=k:-b"}, {"right", "k gone"}, {"right", ""},
		}},
		"nil is no row, and empty text is one": {Left, `right`, steps{
			{"left a", ""}, {"right b", "k=b"}, {"right ", "k="}, {"right", "k gone"}, {"left", ""},
		}},
		"no row is made of a value that has been replaced": {Inner, `int(left) + int(right)`, steps{
			{"left 1", ""}, {"right 2", "k=3"}, {"left x", BadExpression + " k gone"}, {"right 5", BadExpression}, {"left 2", "k=7"},
		}},
		"a good value outlives the other side's bad one": {Inner, `int(left) + int(right)`, steps{
			{"left x", ""}, {"right 2", BadExpression}, {"left 1", "k=3"},
		}},
		"a delete takes effect although the expression fails": {Left, `int(left) + int(right)`, steps{
			{"right 2", ""}, {"left 1", "k=3"}, {"right", "k gone"}, {"right", ""}, {"left 4", BadExpression}, {"left", ""},
		}},
		"a row that is too large": {Outer, `right == nil ? repeat(left, 50) : left + right`, steps{
			{"right b", "k=b"}, {"left " + long, "k=" + long + "b"}, {"right " + long, jobapi.TooLarge + " k gone"},
			{"left " + long + long, jobapi.TooLarge}, {"left a", "k=a" + long}, {"left " + long, jobapi.TooLarge + " k gone"},
			{"right", ""}, {"left", ""},
		}},
		"bytes pass through an expression":   {Inner, `left + right`, steps{{"left \xff", ""}, {"right \xfe", "k=\xff\xfe"}}},
		"the default row holds no raw bytes": {Inner, ``, steps{{"left \xff", NotText}, {"right b", ""}}},
	} {
		t.Run(name, func(t *testing.T) {
			task := newFakeTask(must(Join(JoinOptions{Type: story.kind, Value: story.value})))
			task.maxRecordBytes = 100
			for _, step := range story.steps {
				r := jobapi.Record{Key: []byte("k")}
				side, value, hasValue := strings.Cut(step[0], " ")
				if hasValue {
					r.Value = []byte(value)
				}
				if side == "right" {
					r.Input = 1
				}
				_, reason := task.process(r)
				if got := strings.TrimSpace(reason + " " + task.taken()); got != step[1] {
					t.Fatalf("%q gave %q, want %q", step[0], got, step[1])
				}
			}
		})
	}
}

func TestJoinNeedsAKeyAndItsHome(t *testing.T) {
	task := newFakeTask(must(Join(JoinOptions{Type: Outer})))
	_, reason := task.process(jobapi.Record{Value: []byte("v")})
	outcome, _ := task.process(jobapi.Record{Key: []byte(task.foreign)})
	if reason != jobapi.NoKey || outcome != forwarded || len(task.state) > 0 {
		t.Fatalf("reason %q, outcome %d, state %q", reason, outcome, task.state)
	}
}
