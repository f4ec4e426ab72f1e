package tools

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"bankbalance/internal/testkit"
)

// withoutIDs leaves out the ids that dead-letters has added to its lines.
func withoutIDs(lines string) string {
	return regexp.MustCompile(`,"id":"dead-letter:\d+:\d+:[^"]+"`).ReplaceAllString(lines, "")
}

func TestDeadLettersCanBeCorrectedAndSentAgain(t *testing.T) {
	t.Parallel()
	b, j := testkit.NewBroker(t), newJob(t)
	start(t, b.Addr, "balancer dead-letters", "--group", j.group).WantExit(1, "does not exist")

	b.CreateTopic(j.input, 1)
	garbage := testkit.Record("line", "\x1b[2J not JSON")
	garbage.Timestamp = time.Now().Truncate(time.Millisecond)
	b.Send(j.input,
		testkit.Record("kakao", `{"name":"other", "amount":"1,50", "time":"2024-01-02"}`),
		testkit.Record("kakao", `{"amount":2,"time":"2024-01-01"}`),
		testkit.Record("kakao", `{"amount":"3,25","time":"2024-01-03"}`),
		garbage)
	j.start(t, b.Addr)
	b.Await(j.group+"-dead-letters", 3)

	all := succeed(t, b.Addr, "balancer dead-letters", "--group", j.group)
	wantLines(t, withoutIDs(all.Stdout()),
		`{"name":"kakao","amount":"1,50","time":"2024-01-02"}`,
		`{"name":"kakao","amount":"3,25","time":"2024-01-03"}`,
		`{"name":"line","value":"\u001b[2J not JSON"}`)
	all.WantExit(0, j.input+" partition 0 offset 2: bad_amount: ", "bad_amount  2\nbad_json    1\ntotal       3\n")

	var whole struct {
		Reason, Topic, Key, Value string
		Offset                    int
		Timestamp                 time.Time
	}
	testkit.Must(t, json.Unmarshal([]byte(succeed(t, b.Addr, "balancer dead-letters --json --reason bad_json", "--group", j.group).Stdout()), &whole))
	if whole.Reason != "bad_json" || whole.Topic != j.input || whole.Offset != 3 || !whole.Timestamp.Equal(garbage.Timestamp) ||
		whole.Key != "line" || whole.Value != string(garbage.Value) {
		t.Errorf("the whole dead letter is %+v", whole)
	}

	refused := succeed(t, b.Addr, "balancer dead-letters --reason bad_amount", "--group", j.group).Stdout()
	for range 2 { // a correction counts once
		send := testkit.Command(t, "producer", "send", "--bootstrap-server", b.Addr, "--topic", j.input)
		send.Stdin = strings.NewReader(strings.NewReplacer("1,50", "1.50", "3,25", "3.25").Replace(refused))
		testkit.StartCommand(t, send).WantExit(0)
	}
	testkit.Eventually(t, func() error { return b.CaughtUp(j.group, j.input) })
	b.Await(j.output, 3)
	if got := fmt.Sprint(b.Table(j.output)); got != `map[kakao:{"count":3,"balance":6.75,"time":"2024-01-03T00:00:00Z"}]` {
		t.Errorf("the balances are %s", got)
	}
}
