package job

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"bankbalance/internal/ledger"
	"bankbalance/internal/stream/jobapi"
	"bankbalance/internal/testkit/book"
)

// letterOf is the record as the engine would write it to the topic.
func letterOf(record *kgo.Record, topic, reason string) *kgo.Record {
	letter := &kgo.Record{Topic: topic, Key: record.Key, Value: record.Value}
	for name, value := range map[string]string{
		"reason": reason, "detail": "any", "topic": record.Topic, "partition": "0", "offset": strconv.FormatInt(record.Offset, 10), "timestamp": "0",
	} {
		letter.Headers = append(letter.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
	}
	return letter
}

// The book knows the rules apart from the ledger. Its input repeats and reuses ids, and here credits come at any time, some twice.
func TestCommandsFollowANaiveTwin(t *testing.T) {
	seen := map[string]bool{}
	rapid.Check(t, func(t *rapid.T) {
		teller := book.NewTeller(book.Shape{
			Topic: "in", Seed: rapid.Uint64().Draw(t, "seed"), Keys: rapid.IntRange(2, 7).Draw(t, "accounts"), Partitions: 1, BadOneIn: 30, Commands: book.AllCommands,
		})
		task := newFakeTask(Balance(BalanceOptions{}))
		var letters []*kgo.Record
		for offset := range int64(300) {
			record := teller.Next()
			record.Offset = offset
			outcome, reason := task.process(jobapi.Record{Key: record.Key, Value: record.Value})
			if topic := map[jobapi.Outcome]string{dead: "g-dead-letters", declined: "g-declined"}[outcome]; topic != "" {
				letters, seen[reason] = append(letters, letterOf(record, topic, reason)), true
			}
			for len(task.inTransit) > 0 && (offset == 299 || rapid.IntRange(0, 3).Draw(t, "wait") == 0) {
				if offset%5 == 0 {
					task.deliver(task.inTransit[0])
				}
				task.deliverNext()
			}
		}
		audit := teller.Audit()
		for _, update := range task.output {
			must(0, audit.Update(&kgo.Record{Key: update.key, Value: update.value}))
		}
		for _, letter := range letters {
			must(0, audit.DeadLetter(letter))
		}
		must(0, audit.Complete())
	})
	for reason := range strings.FieldsSeq("insufficient_funds unknown_reference already_settled exceeds_hold not_reversible id_conflict bad_command") {
		if !seen[reason] {
			t.Errorf("no run has met %s", reason)
		}
	}
}

// ask sends a record with the given fields, at so many seconds after someTime, and returns why it did not count.
func (f *fakeTask) ask(account, id string, second int, fields string) (reason string) {
	value := fmt.Appendf(nil, `{"id":%q,"time":%d,%s}`, id, someTime+ledger.Time(1000*second), fields)
	_, reason = f.process(jobapi.Record{Key: []byte(account), Value: value, Timestamp: int64(ledger.MaxTime)})
	return reason
}

// wantOutcome looks an id of the account A up.
func (f *fakeTask) wantOutcome(t *testing.T, id string, want ledger.Outcome) {
	t.Helper()
	if e := must(FindTransaction(fakeView{f}, []byte("A"), []byte(id))); e == nil || e.Outcome != want {
		t.Errorf("%s is %+v, want the outcome %d", id, e, want)
	}
}

func TestATransferIsInTransitUntilItArrivesOrReturns(t *testing.T) {
	task := newFakeTask(Balance(BalanceOptions{Windows: ledger.Windows{Size: ledger.Day, Hop: ledger.Day}, Retention: 10 * ledger.Day}))
	task.ask("A", "1", 0, `"amount":100,"currency":"EUR"`)
	task.ask("U", "1", 0, `"amount":1,"currency":"USD"`)
	task.ask("A", "2", 1, `"command":"transfer","amount":30,"to":"B"`)
	task.ask("A", "3", 2, `"command":"transfer","amount":20,"to":"U"`)
	task.ask("A", "4", 3, `"command":"transfer","amount":51,"to":"B"`)
	task.ask("A", "5", 4, `"command":"hold","amount":5`)
	task.wantOutcome(t, "2", ledger.InTransit)
	task.deliverNext()
	task.deliverNext()
	task.deliverNext()
	task.wantOutcome(t, "2", ledger.Counted)
	task.wantOutcome(t, "3", ledger.Returned)
	task.wantOutcome(t, "4", ledger.Declined)

	var story []string
	for _, account := range []string{"A", "B", "U"} {
		h := must(ReadHistory(fakeView{task}, []byte(account), "", 10))
		for _, e := range h.Entries {
			story = append(story, fmt.Sprintf("%s/%s %s %s", e.ID, e.From, e.Command, e.Moved()))
		}
		story = append(story, fmt.Sprint(h.Complete))
	}
	const want = "/U return 20, 5/ hold 0, 4/ transfer 0, 3/ transfer -20, 2/ transfer -30, 1/  100, true, 2/A credit 30, true, 3/A credit 0, 1/  1, true"
	if got := strings.Join(story, ", "); got != want {
		t.Errorf("the histories are\n%s, want\n%s", got, want)
	}
	for second, want := range []string{"0", "100", "70", "70", "70", "70"} {
		if got := must(BalanceAt(fakeView{task}, []byte("A"), someTime+ledger.Time(1000*second))); got.Sum.String() != want {
			t.Errorf("before second %d the balance is %s, want %s", second, got.Sum, want)
		}
	}
	var head spansHead
	must(0, head.unpack(task.state[string(jobapi.Named(windowSpace, headName).AppendKey(nil, []byte("A")))]))
	if head.seen != 4 || head.wholeSince != 0 {
		t.Errorf("the windows have the head %+v, want 4 transactions and no gap", head)
	}
}

func TestARetentionKeepsOpenHoldsAndNeverReversesTwice(t *testing.T) {
	task := newFakeTask(Balance(BalanceOptions{HistoryRetention: 100_000}))
	passTime := func(from, to int) {
		for second := from; second < to; second++ {
			task.ask("other", fmt.Sprint(second, strings.Repeat("-", 1000)), second, `"amount":1`)
		}
	}
	want := func(reason, got string) {
		t.Helper()
		if got != reason {
			t.Errorf("the reason is %q, want %q", got, reason)
		}
	}
	want("", task.ask("A", "old", 0, `"amount":100`))
	want("", task.ask("A", "hold", 0, `"command":"hold","amount":30`))
	passTime(0, 20)
	want("", task.ask("A", "new", 90, `"amount":7`))
	passTime(20, 40)
	want("", task.ask("A", "backdated", 1, `"command":"reverse","of":"new"`))
	passTime(40, 180)
	if task.swept == 0 {
		t.Fatal("no page has been deleted")
	}

	want("already_settled", task.ask("A", "again", 180, `"command":"reverse","of":"new"`))
	want("unknown_reference", task.ask("A", "late", 180, `"command":"reverse","of":"old"`))
	task.wantOutcome(t, "hold", ledger.Counted)
	want("", task.ask("A", "hold", 0, `"command":"hold","amount":30`))
	want("id_conflict", task.ask("A", "hold", 180, `"command":"hold","amount":30`))
	task.taken()
	want("", task.ask("A", "capture", 180, `"command":"capture","of":"hold"`))
	if got := task.taken(); !strings.HasPrefix(got, `A={"count":4,"balance":70,`) || strings.Contains(got, "held") {
		t.Errorf("the capture gives %s", got)
	}
}

func TestADeclinedCommandSetsNoCurrency(t *testing.T) {
	task := newFakeTask(Balance(BalanceOptions{}))
	first, second := task.ask("A", "1", 0, `"command":"withdraw","amount":5,"currency":"USD"`), task.ask("A", "2", 0, `"amount":5,"currency":"EUR"`)
	third := task.ask("A", "3", 0, `"command":"withdraw","amount":5,"currency":"USD"`)
	if first != "insufficient_funds" || second != "" || third != "other_currency" {
		t.Errorf("the reasons are %q, %q and %q", first, second, third)
	}
	task.wantOutcome(t, "3", ledger.Dead)
}
