package test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/internal/store"
	"bankbalance/internal/testkit"
)

var sampleDir = flag.String("sample", "", "write samples of the present formats to this new folder")

// A storedJob is a job whose state, as each format has stored it, lies in testdata/format*/NAME.
// Its history must never change, since the samples were made from it.
type storedJob struct {
	name          string
	flags         string
	history, next map[string][]string // records by topic, as KEY=VALUE
	wantOutput    []string            // after next
	wantServed    map[string]string   // a part of the answer, by path
}

var storedJobs = []storedJob{{
	name:  "balance",
	flags: "run --input-topic in --output-topic out --window 1h --session-gap 10m",
	history: map[string][]string{"in": {
		`A={"amount":10.5,"time":"2021-04-14T12:00:00Z","id":"t1"}`, `A={"amount":-3,"time":"2021-04-14T12:05:00.250Z"}`,
		`네={"amount":99999999999999999999.000000000000000001,"time":"2021-04-14"}`,
	}},
	next: map[string][]string{"in": {
		`A={"amount":10.50,"time":"2021-04-14T12:00:00Z","id":"t1"}`, `A={"amount":1,"time":"2021-04-14T12:01:00Z"}`,
		`네={"amount":1,"time":"2021-04-13"}`,
	}},
	wantOutput: []string{
		`A={"count":3,"balance":8.5,"time":"2021-04-14T12:05:00.250Z"}`,
		`네={"count":2,"balance":100000000000000000000.000000000000000001,"time":"2021-04-14T00:00:00Z"}`,
	},
	wantServed: map[string]string{
		"/v1/accounts/A/windows":  `"end":"2021-04-14T13:00:00Z","count":3,"balance":8.5,"in":11.5,"out":3`,
		"/v1/accounts/A/sessions": `"end":"2021-04-14T12:05:00.250Z","count":3,"balance":8.5,"in":11.5,"out":3`,
	},
}, {
	name: "count", flags: "count --from in --to out --by value",
	history: map[string][]string{"in": {"k=marvin", "k=marvin"}}, next: map[string][]string{"in": {"k=marvin"}},
	wantOutput: []string{"marvin=3"},
}, {
	name: "join", flags: "join --left in --right other --to out --value left+right",
	history: map[string][]string{"in": {"A=1", "B=2"}, "other": {"A=x"}}, next: map[string][]string{"other": {"B=y", "A=z"}},
	wantOutput: []string{"B=2y", "A=1z"},
}}

// storedTopics are the committed records of a job's one task.
type storedTopics struct{ State, Output []sampleRecord }

type sampleRecord struct{ Key, Value []byte }

func TestFormatsOfEveryReleaseOpen(t *testing.T) {
	t.Parallel()
	for _, job := range storedJobs {
		if *sampleDir != "" {
			job.writeSample(t, filepath.Join(*sampleDir, job.name))
		}
		dirs, _ := filepath.Glob("testdata/format*/" + job.name)
		if len(dirs) == 0 {
			t.Errorf("no sample of %s", job.name)
		}
		for _, dir := range dirs {
			t.Run(dir+"/topics", func(t *testing.T) { job.openSample(t, dir, false) })
			t.Run(dir+"/store", func(t *testing.T) { job.openSample(t, dir, true) })
		}
	}
}

func TestANewerFormatHalts(t *testing.T) {
	t.Parallel()
	j := newJobOn(t, testkit.NewBroker(t), 1)
	a := j.stoppedAt3And60()
	j.Begin(j.stateTopic(), testkit.Record("position", `{"format":3,"sources":"of another type"}`)).Commit()
	a.wantHaltOnStart("newer format 3")
}

func (s storedJob) setUp(t *testing.T) *testkit.Broker {
	broker, _ := testkit.FakeBroker(t) // of its own, since the samples name their topics
	for topic := range s.history {
		broker.CreateTopic(topic, 1)
	}
	sendPairs(broker, s.history)
	return broker
}

func sendPairs(broker *testkit.Broker, records map[string][]string) {
	for topic, pairs := range records {
		for _, pair := range pairs {
			key, value, _ := strings.Cut(pair, "=")
			broker.Send(topic, testkit.Record(key, value))
		}
	}
}

// catchUp starts the job, and waits until it has committed all its input.
func (s storedJob) catchUp(t *testing.T, broker *testkit.Broker, dir string) (_ *testkit.Process, listen string) {
	listen = testkit.FreeAddr(t)
	p := testkit.Start(t, "balancer", append(strings.Fields(s.flags),
		"--group", "g", "--bootstrap-server", broker.Addr, "--state-dir", dir, "--listen", listen)...)
	for topic := range s.history {
		p.Eventually(func() error { return broker.CaughtUp("g", topic) })
	}
	return p, listen
}

func (s storedJob) writeSample(t *testing.T, to string) {
	broker, dir := s.setUp(t), t.TempDir()
	p, _ := s.catchUp(t, broker, dir)
	p.Stop()
	read := func(topic string) (records []sampleRecord) {
		for _, r := range broker.Read(topic) {
			records = append(records, sampleRecord{r.Key, r.Value})
		}
		return records
	}
	text, err := json.MarshalIndent(storedTopics{read("g-state"), read("out")}, "", " ")
	testkit.Must(t, err)
	testkit.Must(t, os.Remove(filepath.Join(dir, "g/badger/DISCARD"))) // a megabyte of zeros, which Badger makes again
	testkit.Must(t, os.CopyFS(to, os.DirFS(dir)))
	testkit.Must(t, os.WriteFile(filepath.Join(to, "topics.json"), text, 0o600))
}

func (s storedJob) openSample(t *testing.T, from string, withStore bool) {
	t.Parallel()
	broker, dir := s.setUp(t), t.TempDir()
	var stored storedTopics
	text, err := os.ReadFile(filepath.Join(from, "topics.json"))
	testkit.Must(t, err)
	testkit.Must(t, json.Unmarshal(text, &stored))
	position := stored.load(t, broker)
	if withStore {
		testkit.Must(t, os.CopyFS(dir, os.DirFS(from)))
		moveCheckpoint(t, broker, filepath.Join(dir, "g"), position)
	}

	sendPairs(broker, s.next)
	p, listen := s.catchUp(t, broker, dir)
	var got []string
	for _, r := range broker.Await("out", len(stored.Output)+len(s.wantOutput))[len(stored.Output):] {
		got = append(got, string(r.Key)+"="+string(r.Value))
	}
	if fmt.Sprint(got) != fmt.Sprint(s.wantOutput) {
		t.Errorf("the job wrote %q, want %q", got, s.wantOutput)
	}
	for path, want := range s.wantServed {
		awaitAnswer(p, "http://"+listen+path, want)
	}
	const upgradedPosition = 1
	if restored, err := testkit.Metric(listen, "balancer_restored_records_total"); err != nil || (restored <= upgradedPosition) != withStore {
		t.Errorf("%v records were restored (%v)", restored, err)
	}
}

// An object is JSON whose fields can be replaced one by one.
type object map[string]json.RawMessage

func parseObject(t *testing.T, text []byte) (o object) {
	testkit.Must(t, json.Unmarshal(text, &o))
	return o
}

func (o object) set(name, format string, args ...any) { o[name] = fmt.Appendf(nil, format, args...) }

func (o object) MarshalBinary() ([]byte, error) { return json.Marshal(o) }

func topicID(t *testing.T, broker *testkit.Broker, name string) string {
	topics, err := broker.Admin.ListTopics(broker.Context(), name)
	testkit.Must(t, err)
	return strings.NewReplacer("+", "-", "/", "_", "=", "").Replace(topics[name].ID.String())
}

// load writes the sample to the broker. It changes only what each cluster chooses for itself: topic ids and the producer id.
func (s storedTopics) load(t *testing.T, broker *testkit.Broker) (position object) {
	broker.CreateTopic("out", 1, "cleanup.policy=compact")
	broker.CreateTopic("g-state", 1, "cleanup.policy=compact")
	broker.CreateTopic("g-repartition", 1)
	client := broker.Client(kgo.TransactionalID("sample"))
	writer, _, err := client.ProducerID(broker.Context())
	testkit.Must(t, err)
	testkit.Must(t, client.BeginTransaction())
	for _, r := range s.Output {
		broker.SendWith(client, "out", &kgo.Record{Key: r.Key, Value: r.Value})
	}
	for _, r := range s.State {
		if string(r.Key) == "position" {
			text := string(r.Value)
			for _, name := range firstGroups(`"name":"([^"]+)"`, text) {
				text = strings.Replace(text, firstGroups(`"name":"`+name+`","id":"([^"]+)"`, text)[0], topicID(t, broker, name), 1)
			}
			position = parseObject(t, []byte(text))
			position.set("writers", "[%d]", writer)
			position.set("output_end", "%d", len(s.Output))
			r.Value, _ = position.MarshalBinary()
		}
		broker.SendWith(client, "g-state", &kgo.Record{Key: r.Key, Value: r.Value})
	}
	testkit.Must(t, client.EndTransaction(broker.Context(), kgo.TryCommit))
	return position
}

// moveCheckpoint points the sample's checkpoint at the ends of the broker's topics.
func moveCheckpoint(t *testing.T, broker *testkit.Broker, dir string, position object) {
	s, err := store.Open(dir, 0)
	testkit.Must(t, err)
	table, text, err := s.Table(0)
	testkit.Must(t, err)
	checkpoint := parseObject(t, text)
	checkpoint["position"], _ = position.MarshalBinary()
	delete(checkpoint, "position_at")
	for field, topic := range map[string]string{"state": "g-state", "output": "out"} {
		checkpoint.set(field+"_id", "%q", topicID(t, broker, topic))
		checkpoint.set(field+"_next", "%d", broker.Ends(topic)[0])
	}
	testkit.Must(t, table.Apply(new(store.Changes), checkpoint, 0))
	testkit.Must(t, s.Close(time.Minute))
}
