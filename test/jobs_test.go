package test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/internal/testkit"
)

// An otherJob is a filter, count or join. Its flags name its output, which also names its group.
type otherJob struct {
	*testkit.Process
	*testkit.Broker
	t                *testing.T
	args             []string
	out, dir, listen string
}

func startOther(t *testing.T, broker *testkit.Broker, args ...string) *otherJob {
	t.Helper()
	j := &otherJob{Broker: broker, t: t, args: args, out: testkit.Name(t), dir: t.TempDir(), listen: testkit.FreeAddr(t)}
	return j.start()
}

func (j *otherJob) start(extra ...string) *otherJob {
	j.t.Helper()
	place := []string{"--to", j.out, "--bootstrap-server", j.Addr, "--state-dir", j.dir, "--listen", j.listen}
	j.Process = testkit.Start(j.t, "balancer", slices.Concat(j.args, place, extra)...)
	return j
}

func (j *otherJob) restartWithoutDisk() {
	j.t.Helper()
	j.Kill()
	testkit.Must(j.t, os.RemoveAll(j.dir))
	j.start()
}

// wantOutput waits for as many records as it wants, each given as "key=value", or "key gone" for a tombstone.
func (j *otherJob) wantOutput(want ...string) {
	j.t.Helper()
	var got []string
	for _, record := range j.Await(j.out, len(want)) {
		if record.Value == nil {
			got = append(got, string(record.Key)+" gone")
		} else {
			got = append(got, string(record.Key)+"="+string(record.Value))
		}
	}
	if !slices.Equal(got, want) {
		j.t.Fatalf("the output is %q, want %q", got, want)
	}
}

func (j *otherJob) wantTable(want map[string]string) {
	j.t.Helper()
	j.Eventually(func() error {
		if got := j.Table(j.out); !maps.Equal(got, want) {
			return fmt.Errorf("the table is %q, want %q", got, want)
		}
		return nil
	})
}

func (j *otherJob) wantDeadLetter(reason, value string) {
	j.t.Helper()
	letters := j.Await(j.out+"-dead-letters", 1)
	if got := testkit.Header(letters[0], "reason"); len(letters) != 1 || got != reason || string(letters[0].Value) != value {
		j.t.Fatalf("%d dead letters; the first is %q, for %s", len(letters), letters[0].Value, got)
	}
}

func awaitAnswer(p *testkit.Process, url string, parts ...string) {
	p.Eventually(func() error {
		_, body, err := testkit.Get(url)
		for _, part := range parts {
			if err == nil && !strings.Contains(body, part) {
				return fmt.Errorf("%s answers %s, which lacks %s", url, body, part)
			}
		}
		return err
	})
}

func tombstone(key string) *kgo.Record { return &kgo.Record{Key: []byte(key)} }

// stamped dates a record some seconds after an hour ago.
func stamped(seconds int, record *kgo.Record) *kgo.Record {
	record.Timestamp = anHourAgo.Add(time.Duration(seconds) * time.Second)
	return record
}

var anHourAgo = time.Now().Add(-time.Hour).Truncate(time.Second)

func TestFilterKeepsRecordsWhole(t *testing.T) {
	t.Parallel()
	b := testkit.NewBroker(t)
	in, headers := b.Topic(2), []kgo.RecordHeader{{Key: "trace", Value: []byte{0xff}}, {Key: "trace"}}
	passing := []*kgo.Record{
		testkit.Record("", `{"amount":9007199254740993}`), {Key: []byte{}, Value: []byte(`{"amount":1e17}`), Headers: headers}, tombstone("\xff"),
	}
	for i, record := range passing {
		b.Send(in, testkit.To(1, testkit.Record("k", `{"amount":9007199254740992}`)), testkit.To(1, stamped(-i, record)))
	}
	b.Send(in, testkit.Record("k", "no JSON"))
	j := startOther(t, b, "filter", "--from", in, "--where", "value == nil || json.amount > 9007199254740992")
	j.wantDeadLetter("bad_expression", "no JSON")
	essence := func(records []*kgo.Record) (all []kgo.Record) {
		for _, r := range records {
			headers := append([]kgo.RecordHeader(nil), r.Headers...)
			all = append(all, kgo.Record{Key: r.Key, Value: r.Value, Headers: headers, Partition: r.Partition, Timestamp: r.Timestamp.UTC()})
		}
		return all
	}
	if got, want := essence(b.Await(j.out, len(passing))), essence(passing); !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func TestABadExpressionIsRefusedAtStart(t *testing.T) {
	t.Parallel()
	p := testkit.Run(t, "balancer", "filter", "--bootstrap-server", testkit.FreeAddr(t), "--from", "a", "--to", "b", "--where", "len(valu) >= 5")
	p.WantExit(1, "--where: unknown name valu", "len(^valu) >= 5")
}

func TestCountGoesOnWithoutItsDiskAndKeepsItsExpression(t *testing.T) {
	t.Parallel()
	b := testkit.NewBroker(t)
	in := b.Topic(3)
	send := func() {
		for partition := range int32(3) {
			for _, word := range []string{"marvin", "\xff", ""} {
				b.Send(in, testkit.To(partition, &kgo.Record{Value: []byte(word)}))
			}
		}
	}
	send()
	b.Send(in, tombstone("k"))
	j := startOther(t, b, "count", "--from", in, "--by", "value")
	j.wantTable(map[string]string{"marvin": "3", "\xff": "3", "": "3"})
	j.restartWithoutDisk()
	send()
	j.wantTable(map[string]string{"marvin": "6", "\xff": "6", "": "6"})
	j.wantDeadLetter("no_key", "")
	j.Stop()
	j.start("--by", " ( value )")
	awaitAnswer(j.Process, "http://"+j.listen+"/v1/counts/marvin", `"count":6`, `"stale":false`)
	j.Stop()
	j.start("--by", "lower(value)").WantExit(exitHalted, `--by "value"`, "--group")
}

func startJoin(t *testing.T, b *testkit.Broker, left, right string, flags ...string) *otherJob {
	t.Helper()
	return startOther(t, b, append([]string{"join", "--left", left, "--right", right, "--value", `left + "," + right`}, flags...)...)
}

func TestADeletedJoinRowStaysDeleted(t *testing.T) {
	t.Parallel()
	for name, restart := range map[string]func(*otherJob){
		"disk kept": func(j *otherJob) { j.Stop(); j.start() },
		"disk lost": (*otherJob).restartWithoutDisk,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := testkit.NewBroker(t)
			left, right := b.Topic(1), b.Topic(1)
			j := startJoin(t, b, left, right)
			b.Send(left, testkit.Record("A", "1"))
			b.Send(right, testkit.Record("A", "x"))
			j.wantOutput("A=1,x")
			b.Send(right, tombstone("A"))
			j.wantOutput("A=1,x", "A gone")
			restart(j)
			b.Send(right, tombstone("A"), testkit.Record("B", "y"))
			b.Send(left, testkit.Record("A", "2"), testkit.Record("B", "3"))
			j.wantOutput("A=1,x", "A gone", "B=3,y")
		})
	}
}

func TestJoinOfUnlikeTopics(t *testing.T) {
	t.Parallel()
	b := testkit.NewBroker(t)
	left, right, want := b.Topic(3), b.Topic(5), map[string]string{}
	var lefts, rights []*kgo.Record
	for i := range int32(60) {
		key := fmt.Sprint("k", i)
		lefts = append(lefts, testkit.Record(key, "l"))
		rights = append(rights, testkit.To(i%5, stamped(1, testkit.Record(key, "older"))))
		if want[key] = "l,"; i%2 == 0 {
			rights = append(rights, testkit.To((i+1)%5, stamped(2, tombstone(key))))
		} else {
			rights, want[key] = append(rights, testkit.To((i+1)%5, stamped(2, testkit.Record(key, "newer")))), "l,newer"
		}
	}
	b.Send(left, append(lefts, testkit.Record("", "keyless"))...)
	b.Send(right, rights...)
	j := startJoin(t, b, left, right, "--type", "left")
	j.wantDeadLetter("no_key", "keyless")
	j.Eventually(func() error { return errors.Join(b.CaughtUp(j.out, left), b.CaughtUp(j.out, right)) })
	j.Eventually(func() error { return b.CaughtUp(j.out, j.out+"-repartition") })
	j.wantTable(want)
}

func TestJoinTakesABacklogInTimestampOrder(t *testing.T) {
	t.Parallel()
	b := testkit.NewBroker(t)
	topics := [2]string{b.Topic(1), b.Topic(1)}
	var (
		records [2][]*kgo.Record
		latest  [2]string
		want    []string
	)
	for i := range 300 {
		side := i % 3 % 2
		latest[side] = fmt.Sprint(i)
		records[side] = append(records[side], stamped(i, testkit.Record("A", latest[side])))
		want = append(want, "A="+latest[0]+","+latest[1])
	}
	for side, topic := range topics {
		for batch := range slices.Chunk(records[side], 40) {
			b.Send(topic, batch...)
		}
	}
	startJoin(t, b, topics[0], topics[1], "--type", "outer").wantOutput(want...)
}

func TestFilterSendsAReshapedRecordToItsNewKeysPartition(t *testing.T) {
	t.Parallel()
	const partitions, names = 4, 20
	b := testkit.NewBroker(t)
	in := b.Topic(partitions)
	for i := range names {
		record := stamped(1, testkit.Record("old", fmt.Sprintf(`{"name":"n%d","cents":150}`, i)))
		record.Headers = []kgo.RecordHeader{{Key: "trace", Value: []byte("t")}}
		b.Send(in, record)
	}
	j := startOther(t, b, "filter", "--from", in, "--key", "json.name", "--value", "json.cents / 100")
	for _, r := range b.Await(j.out, names) {
		if r.Key[0] != 'n' || r.Partition != testkit.Home(string(r.Key), partitions) || string(r.Value) != "1.5" ||
			testkit.Header(r, "trace") != "t" || !r.Timestamp.Equal(anHourAgo.Add(time.Second)) {
			t.Errorf("got %+v", r)
		}
	}
}

func TestSumGoesOnWithoutItsDiskAndIsServed(t *testing.T) {
	t.Parallel()
	b := testkit.NewBroker(t)
	in := b.Topic(3)
	send := func() {
		for partition := range int32(3) {
			b.Send(in, testkit.To(partition, testkit.Record("", `{"shop":"north","price":999999999999999999.1}`)))
		}
	}
	send()
	bad := testkit.Record("", `{"shop":"north"}`)
	bad.Headers = []kgo.RecordHeader{{Key: "trace", Value: []byte("t")}, {Key: "reason", Value: []byte("its own")}}
	b.Send(in, bad)
	j := startOther(t, b, "sum", "--from", in, "--by", "json.shop", "--of", "json.price")
	j.wantTable(map[string]string{"north": "2999999999999999997.3"})
	j.restartWithoutDisk()
	send()
	awaitAnswer(j.Process, "http://"+j.listen+"/v1/sums/north", `{"key":"north","sum":5999999999999999994.6,"stale":false}`)
	j.wantDeadLetter("bad_amount", `{"shop":"north"}`)
	if letter := b.Read(j.out + "-dead-letters")[0]; testkit.Header(letter, "trace") != "t" || testkit.Header(letter, "record_reason") != "its own" {
		t.Errorf("the dead letter has lost the record's headers: %q", letter.Headers)
	}
	j.Stop()
	j.start("--of", "json.price * 2").WantExit(exitHalted, `--of "json.price"`)
}

func TestLookupSeesTheTableAsOfEachLeftRecord(t *testing.T) {
	t.Parallel()
	b := testkit.NewBroker(t)
	left, right := b.Topic(1), b.Topic(1)
	b.Send(left, stamped(0, testkit.Record("A", "1")), stamped(1, testkit.Record("A", "2")), stamped(3, testkit.Record("A", "3")))
	b.Send(right, stamped(1, testkit.Record("A", "x")), stamped(2, testkit.Record("A", "y")), stamped(4, testkit.Record("A", "z")))
	j := startJoin(t, b, left, right, "--type", "lookup")
	j.wantOutput("A=1,", "A=2,x", "A=3,y")
	j.restartWithoutDisk()
	b.Send(left, testkit.Record("A", "4"))
	j.wantOutput("A=1,", "A=2,x", "A=3,y", "A=4,z")
}

func TestAJoinThatWritesFarMoreThanItReadsStaysSmall(t *testing.T) {
	t.Parallel()
	const leftBytes, updates, mostMemory = 500 << 10, 600, 200 << 20
	b := testkit.NewBroker(t)
	left, right := b.Topic(1), b.Topic(1)
	b.Send(left, stamped(0, testkit.Record("A", strings.Repeat("x", leftBytes))))
	records := make([]*kgo.Record, updates)
	for i := range records {
		records[i] = stamped(1, testkit.Record("A", fmt.Sprint(i)))
	}
	b.Send(right, records...)
	j := startJoin(t, b, left, right)
	j.Eventually(func() error { return b.CaughtUp(j.out, right) })
	memory, err := testkit.Metric(j.listen, "go_memstats_sys_bytes") // the most that it has taken
	if err != nil || (memory > mostMemory && !testkit.RaceDetector()) {
		t.Errorf("it has taken %.0f MB to write %d MB (%v)", memory/(1<<20), updates*leftBytes>>20, err)
	}
}
