package test

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/internal/testkit"
)

// A forgedPosition is a task's position, as docs/formats.md describes it.
type forgedPosition map[string]any

// read says that the task has read its partition of a topic up to next.
func (p forgedPosition) read(topic string, next int64) {
	for _, source := range p["sources"].([]any) {
		if source := source.(map[string]any); source["topic"] == topic {
			source["next"] = next
		}
	}
}

// forge commits what a faulty balancer might: balances, and an edited position that vouches for them.
func (j *job) forge(task int32, edit func(forgedPosition), balances ...*kgo.Record) {
	j.t.Helper()
	var position forgedPosition
	for _, record := range j.Read(j.stateTopic()) {
		if record.Partition == task && string(record.Key) == "position" {
			decoder := json.NewDecoder(bytes.NewReader(record.Value))
			decoder.UseNumber() // a producer id need not fit a float
			testkit.Must(j.t, decoder.Decode(&position))
		}
	}
	client := j.Client(kgo.TransactionalID(testkit.Name(j.t)))
	testkit.Must(j.t, client.BeginTransaction())
	writer, _, err := client.ProducerID(j.Context())
	testkit.Must(j.t, err)
	position["writers"] = append(position["writers"].([]any), writer)
	for _, balance := range balances {
		j.SendWith(client, j.out, testkit.To(task, balance))
		position["output_end"] = balance.Offset + 1
	}
	if edit != nil {
		edit(position)
	}
	value, err := json.Marshal(position)
	testkit.Must(j.t, err)
	j.SendWith(client, j.stateTopic(), testkit.To(task, testkit.Record("position", string(value))))
	testkit.Must(j.t, client.EndTransaction(j.Context(), kgo.TryCommit))
}

// skip sends records to the home of A, and forges a position that has passed them.
func (j *job) skip(records ...*kgo.Record) {
	j.t.Helper()
	j.Send(j.in, records...)
	j.forge(j.home("A"), func(p forgedPosition) { p.read(j.in, records[len(records)-1].Offset+1) })
}

// bury forges a dead letter for a record that has been sent.
func (j *job) bury(record *kgo.Record, reason string) {
	j.t.Helper()
	j.Send(j.deadLetterTopic(), &kgo.Record{Key: record.Key, Value: record.Value, Headers: []kgo.RecordHeader{
		{Key: "reason", Value: []byte(reason)},
		{Key: "topic", Value: []byte(j.in)},
		{Key: "partition", Value: []byte(strconv.Itoa(int(record.Partition)))},
		{Key: "offset", Value: []byte(strconv.FormatInt(record.Offset, 10))},
	}})
}

func publishing(account, value string) func(*job) {
	return func(j *job) { j.forge(j.home(account), nil, testkit.Record(account, value)) }
}

// skipping passes over a record of A, with a dead letter for each reason.
func skipping(value string, reasons ...string) func(*job) {
	return func(j *job) {
		record := testkit.Record("A", value)
		j.skip(record)
		for _, reason := range reasons {
			j.bury(record, reason)
		}
	}
}

// editingJournal has the state topic begin again with a copy of itself, in which some bytes of the journal differ.
func editingJournal(old, changed string) func(*job) {
	return func(j *job) {
		task := j.home("A")
		var start kadm.Offsets
		start.AddOffset(j.stateTopic(), task, j.Ends(j.stateTopic())[task], -1)
		for key, value := range j.Table(j.stateTopic()) {
			if key[0] == 'j' {
				j.Begin(j.stateTopic(), testkit.To(task, testkit.Record(key, strings.Replace(value, old, changed, 1)))).Commit()
			}
		}
		j.forge(task, nil)
		j.configure(j.stateTopic(), "cleanup.policy=delete")
		testkit.Eventually(j.t, func() error {
			deleted, err := j.Admin.DeleteRecords(j.Context(), start)
			return errors.Join(err, deleted.Error())
		})
	}
}

func TestVerifyFindsWhatWasDoctored(t *testing.T) {
	t.Parallel()
	// Before the doctoring, A has counted 10, and 20 with the id x.
	tests := map[string]struct {
		doctor func(*job)
		want   string
	}{
		"a wrong sum":          {publishing("A", balanceJSON(2, 31)), `account "A": the output has ` + balanceJSON(2, 31) + ", but the input gives " + balanceJSON(2, 30)},
		"a wrong count":        {publishing("A", balanceJSON(3, 30)), `account "A": the output has ` + balanceJSON(3, 30)},
		"an old balance":       {publishing("A", balanceJSON(1, 10)), `account "A": the output has ` + balanceJSON(1, 10)},
		"a wrong time":         {publishing("A", `{"count":2,"balance":30,"time":"2021-04-14T11:59:59.999Z"}`), "11:59:59.999Z"},
		"no balance at all":    {publishing("A", "thirty"), `"thirty", which is no balance`},
		"an invented account":  {publishing("Z\x1b[2J\n", balanceJSON(1, 5)), `account "Z\x1b[2J\n": the output has ` + balanceJSON(1, 5) + ", but no record"},
		"a deleted balance":    {func(j *job) { j.forge(j.home("A"), nil, &kgo.Record{Key: []byte("A")}) }, `account "A": the output has no balance`},
		"a balance astray":     {func(j *job) { j.forge(j.awayFromA(), nil, testkit.Record("A", balanceJSON(2, 30))) }, "outside the account's home"},
		"a skipped record":     {skipping(`{"amount":5,"time":"2020-01-01"}`), "the input gives " + balanceJSON(3, 35)},
		"a missing letter":     {skipping("bad"), "has no dead letter, though the value is not valid JSON"},
		"a letter twice":       {skipping("bad", "bad_json", "bad_json"), "has a second dead letter"},
		"a wrong reason":       {skipping("bad", "bad_time"), `dead as "bad_time", but its fault is bad_json`},
		"a good record buried": {skipping(`{"amount":5}`, "bad_amount"), `is good, but is dead as "bad_amount"`},
		"a small record large": {skipping(`{"amount":5}`, "too_large"), `is good, but is dead as "too_large"`},
		"a conflict dropped":   {skipping(`{"amount":5,"id":"x"}`), "has no dead letter, though another record has its id"},
		"a repeat buried":      {skipping(`{"amount":20,"id":"x"}`, "id_conflict"), "no record that counted conflicts with it"},
		"a new id buried":      {skipping(`{"amount":5,"id":"y"}`, "id_conflict"), "no record that counted conflicts with it"},
		"the later copy counted": {func(j *job) {
			first := depositWithID("A", 1, "y")
			j.skip(first, depositWithID("A", 2, "y"))
			j.bury(first, "id_conflict")
			publishing("A", balanceJSON(3, 32))(j)
		}, "no record that counted conflicts with it"},
		"an id that the journal lacks": {func(j *job) {
			j.skip(depositWithID("A", 5, "y"))
			publishing("A", balanceJSON(3, 35))(j)
		}, "has counted, but the journal lacks its id"},
		"an id altered in the journal":     {editingJournal("\x01xi", "\x01zi"), "ids in the journal that no record of the input has counted under: 1"},
		"an amount altered in the journal": {editingJournal("\x00\x14\x00\x1e", "\x00\x15\x00\x1e"), "with another amount or time"},
		"a balance altered in the journal": {editingJournal("\x00\x14\x00\x1e", "\x00\x14\x00\x1f"), "its history ends at the count 2 and 31"},
		"a letter altered": {func(j *job) {
			record := testkit.Record("A", "bad")
			j.skip(record)
			record.Value = []byte("sad")
			j.bury(record, "bad_json")
		}, "does not hold that record's key and value"},
		"a letter for no record": {func(j *job) { j.bury(&kgo.Record{Offset: 99}, "bad_json") }, "a dead letter names offset 99"},
		"a letter from outside":  {func(j *job) { j.Send(j.deadLetterTopic(), deposit("A", 1)) }, "names no record of the input"},
		"a lost stray": {func(j *job) {
			stray := testkit.To(j.awayFromA(), deposit("A", 5))
			j.Send(j.in, stray)
			j.forge(stray.Partition, func(p forgedPosition) { p.read(j.in, stray.Offset+1) })
		}, "the input gives " + balanceJSON(3, 35)},
		"a foreign record beyond the position": {func(j *job) { j.Send(j.out, testkit.Record("A", balanceJSON(2, 30))) }, `account "A": another writer`},
		"a foreign record below the position": {func(j *job) {
			j.Begin(j.out, testkit.Record("A", balanceJSON(2, 30))).Commit()
			publishing("A", balanceJSON(2, 30))(j)
		}, `account "A": another writer`},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJobOn(t, testkit.NewBroker(t), 2)
			j.Send(j.in, deposit("A", 10), depositWithID("A", 20, "x"))
			j.settle()
			test.doctor(j)
			v := j.verify().wantDifferences(test.want)
			if strings.Contains(v.Stdout(), `account "A"`) && !strings.Contains(v.Stderr(), `in "A"`) {
				t.Error("the verdict does not name the account")
			}
			if strings.Contains(v.Stdout()+v.Stderr(), "\x1b") {
				t.Error("a control character reached the terminal")
			}
		})
	}
}

// The forgery alone is no finding, so the findings above come from what was forged.
func TestVerifyPassesAFaithfulForgery(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.stoppedAt3And60()
	skipping("bad", "bad_json")(j)
	j.skip(deposit("A", 5))
	publishing("A", balanceJSON(4, 65))(j)
	j.Begin(j.out, testkit.Record("A", balanceJSON(9, 9))).Abort()
	j.verify().wantVerified("4 counted, 0 repeated, 1 dead")

	j.forge(j.home("A"), func(p forgedPosition) { p.read(j.in, 99) })
	j.verify().wantError("Kafka has lost committed records")
	j.forge(j.home("A"), func(p forgedPosition) { p["writers"] = []int{} })
	j.verify().wantError("another writer has put a position")
}

func TestVerifyAfterDeadLettersWereDeleted(t *testing.T) {
	t.Parallel()
	j := newJobOn(t, testkit.NewBroker(t), 1)
	j.Send(j.in, testkit.Record("A", "bad"), depositWithID("A", 1, "x"), depositWithID("A", 2, "x"))
	j.settle()
	j.deleteBelow(j.deadLetterTopic(), 0, j.Await(j.deadLetterTopic(), 2)[1].Offset+1)
	j.verify().wantIncomplete("refused records whose dead letters may have been deleted: 2", "1 of 1 agree")
}
