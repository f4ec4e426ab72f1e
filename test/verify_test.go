package test

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"bankbalance/internal/testkit"
)

// A verification is one run of `balancer verify`, with a temporary folder of its own.
type verification struct {
	*testkit.Process
	t       *testing.T
	scratch string
}

func (j *job) verify(flags ...string) verification { return j.verifyAt(j.Addr, flags...) }

func (j *job) verifyAt(broker string, flags ...string) verification {
	j.t.Helper()
	command := testkit.Command(j.t, "balancer", append([]string{"verify"}, flags...)...)
	scratch := j.t.TempDir()
	command.Env = append(command.Env, "TMPDIR="+scratch, "BALANCER_BOOTSTRAP_SERVER="+broker,
		"BALANCER_INPUT_TOPIC="+j.in, "BALANCER_OUTPUT_TOPIC="+j.out, "BALANCER_GROUP="+j.group)
	return verification{testkit.StartCommand(j.t, command), j.t, scratch}
}

func (v verification) want(code int, verdict string, texts []string) verification {
	v.t.Helper()
	v.WantExit(code, verdict)
	for _, text := range texts {
		if !strings.Contains(v.Stdout(), text) {
			v.t.Fatalf("verify's report lacks %q", text)
		}
	}
	if strings.HasSuffix(v.Stdout(), "\nverified\n") != (code == 0) {
		v.t.Fatalf("verify's last line does not go with exit code %d", code)
	}
	if left, err := os.ReadDir(v.scratch); err != nil || len(left) > 0 {
		v.t.Fatalf("verify left %v behind: %v", left, err)
	}
	return v
}

func (v verification) wantVerified(texts ...string) verification {
	v.t.Helper()
	return v.want(0, "", texts)
}

func (v verification) wantDifferences(texts ...string) verification {
	v.t.Helper()
	return v.want(1, "found differences", texts)
}

func (v verification) wantIncomplete(texts ...string) {
	v.t.Helper()
	v.want(4, "not everything could be checked", texts)
}

func (v verification) wantError(text string) {
	v.t.Helper()
	v.want(1, text, nil)
}

// settle runs the job until it has given every record its outcome, and stops it.
func (j *job) settle(flags ...string) {
	j.t.Helper()
	a := j.start(flags...)
	a.awaitMetric(equal(1), "balancer_ready")
	a.Eventually(func() error { return j.CaughtUp(j.group, j.in) })
	a.Eventually(func() error { return j.CaughtUp(j.group, j.repartitionTopic()) })
	a.Stop()
}

func TestVerifyAccountsForEveryRecord(t *testing.T) {
	t.Parallel()
	for _, emit := range []string{"every", "latest"} {
		t.Run(emit, func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			away := j.awayFromA()
			j.Begin(j.in, deposit("A", 1000)).Abort()
			j.Send(j.in,
				deposit("A", 1), testkit.To(away, deposit("A", 2)), testkit.To(away, testkit.Record("", `{"name":"A","amount":"0.5"}`)),
				depositWithID("B", 3, "x"), depositWithID("B", 3, "x"), depositWithID("B", 4, "x"), depositWithID("A", 3, "x"),
				testkit.To(away, testkit.Record("A", "a bad stray")), testkit.Record("", "keyless and bad"),
				testkit.Record(strings.Repeat("k", 2000), `{"amount":1}`))
			j.SendWith(j.Client(kgo.ProducerBatchMaxBytes(8<<20)), j.in, // compressed, it fits the topic
				testkit.To(away, testkit.Record("A", `{"amount":1,"note":"`+strings.Repeat("x", 3<<20)+`"}`)))
			j.settle("--emit", emit)

			before := j.logEnds()
			j.verify().wantVerified("5 counted, 1 repeated, 5 dead", "2 of 2 agree")
			if after := j.logEnds(); !maps.Equal(before, after) {
				t.Errorf("verify has written to Kafka: the topics ended at %v, and now at %v", before, after)
			}

			j.deposit("A", 1, 2)
			j.verify().wantVerified("5 counted", "in flight: 2 offsets")
		})
	}
}

func (j *job) logEnds() map[string]string {
	ends := map[string]string{}
	for _, topic := range []string{j.in, j.out, j.stateTopic(), j.repartitionTopic(), j.deadLetterTopic()} {
		j.Read(topic) // waits for the last markers
		ends[topic] = fmt.Sprint(j.Ends(topic))
	}
	return ends
}

// The copy that counts is the one that came first, which the partitions do not tell.
func TestVerifyFollowsWhicheverCopyOfAnIDCounted(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	copyOn := func(partition int32, account, fields string, year int) *kgo.Record {
		record := testkit.To(partition, testkit.Record(account, `{"id":"x",`+fields+`}`))
		record.Timestamp = time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)
		return record
	}
	var first, second []*kgo.Record
	for p := range int32(j.partitions) {
		other := (p + 1) % int32(j.partitions)
		for kind, pair := range map[string][2]string{
			"amounts":     {`"amount":1`, `"amount":2`},
			"times":       {`"amount":1,"time":"2020-05-05"`, `"amount":1,"time":"2020-06-06"`},
			"no-times":    {`"amount":1`, `"amount":1`},
			"second-time": {`"amount":1`, `"amount":1,"time":"2010-06-06"`},
		} {
			account := fmt.Sprint(kind, p)
			first, second = append(first, copyOn(p, account, pair[0], 2015)), append(second, copyOn(other, account, pair[1], 2016))
		}
		// After a copy without a time, any stated time is a repeat.
		second = append(second, copyOn((p+2)%int32(j.partitions), fmt.Sprint("second-time", p), `"amount":1,"time":"2011-07-07"`, 2016))
	}
	j.Send(j.in, first...)
	j.settle()
	j.Send(j.in, second...)
	j.settle()
	j.verify().wantVerified("16 counted, 12 repeated, 8 dead", "16 of 16 agree")
}

func TestVerifyBesideRunningInstances(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	a, b := j.start(), j.start("--emit", "latest")
	stopLoad, producer := j.load(), j.startProducer("--accounts", "300", "--rate", "2000")
	a.awaitWork()
	b.awaitWork()
	last := 0
	for round := range 6 {
		j.Send(j.in, testkit.To(j.awayFromA(), testkit.Record("A", "bad")), testkit.Record("", "bad"),
			testkit.To(int32(round%j.partitions), depositWithID("A", round, "disputed")))
		if round == 2 {
			j.GrowTopic(j.in, j.partitions+1)
		}
		v := j.verify()
		if round == 3 {
			b.wipe().start()
		}
		counted, _ := strconv.Atoi(regexp.MustCompile(`(\d+) counted`).FindStringSubmatch(v.wantVerified().Stdout())[1])
		if counted < max(last, 1) {
			t.Fatalf("verify covered %d records, after %d before", counted, last)
		}
		last = counted
	}
	stopLoad()
	producer.Stop()
}

func TestVerifyPastItsCache(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	const accounts = 6000
	var records []*kgo.Record
	for _, amount := range []int{1, 1, 2} {
		for n := range accounts {
			records = append(records, depositWithID(fmt.Sprint("account-", n), amount, "id"))
		}
	}
	j.Send(j.in, records...)
	j.settle()
	j.verify("--cache-size", "512KiB").wantVerified("6000 counted, 6000 repeated, 6000 dead", "6000 of 6000 agree")
	j.forge(j.home("account-7"), nil, testkit.Record("account-7", balanceJSON(1, 2)))
	j.verify("--cache-size", "512KiB").wantDifferences(`"account-7"`, "5999 of 6000 agree")
}

func TestVerifyAnAdoptedJob(t *testing.T) {
	t.Parallel()
	for balance, exact := range map[int]bool{20: true, 21: false} {
		t.Run(fmt.Sprint("exact=", exact), func(t *testing.T) {
			t.Parallel()
			j := newJobOn(t, testkit.NewBroker(t), 1)
			j.CreateTopic(j.out, 1, "cleanup.policy=compact")
			// Kafka Streams knows no ids, and drops keyless records.
			j.Send(j.in, depositWithID("A", 10, "x"), depositWithID("A", 10, "x"), testkit.Record("", `{"name":"A","amount":5}`), testkit.Record("A", "bad"))
			j.Begin(j.out, testkit.Record("A", balanceJSON(2, balance))).Commit()
			j.setOffsets(map[int32]int64{0: 4})
			j.Send(j.in, depositWithID("A", 10, "x"), depositWithID("A", 10, "x"))
			j.settle("--adopt")
			if exact {
				j.verify().wantVerified("3 counted, 1 repeated, 0 dead, 2 skipped before --adopt")
			} else {
				j.verify().wantDifferences(balanceJSON(3, 31), balanceJSON(3, 30))
			}
		})
	}
}

func TestVerifyAfterRetention(t *testing.T) {
	t.Parallel()
	j := newJobOn(t, testkit.NewBroker(t), 1)
	j.Send(j.in, depositWithID("A", 1, "x"), testkit.Record("A", "bad"), depositWithID("A", 2, "x"), deposit("A", 3), deposit("B", 4))
	j.settle()
	j.deleteBelow(j.in, 0, 2)
	j.verify().wantIncomplete("not checked: offsets 0 to 1 of "+j.in, "1 of 2 accounts count more records than the input still holds",
		"conflicts of ids or currencies whose other record may have been deleted: 1", "dead letters whose records have been deleted from the input: 1", "1 of 2 agree")

	j.forge(0, nil, testkit.Record("B", balanceJSON(1, 5)))
	j.verify().wantDifferences(`differs: account "B"`)
}

func TestVerifyNamesAnAcceptedGap(t *testing.T) {
	t.Parallel()
	j := newJobOn(t, testkit.NewBroker(t), 1)
	j.settle()
	j.deposit("A", 1, 2, 3)
	j.deleteBelow(j.in, 0, 2)
	j.verify().wantIncomplete("offsets 0 to 1 of " + j.in)
	j.settle("--accept-lost-input", j.in+":0:0-1")
	j.verify().wantIncomplete("not checked: the gap "+j.in+":0:0-1", "1 counted", "1 of 1 agree")
}

func TestVerifyRefusesWhatIsNoStartedBalanceJob(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.verify().wantError("no job has started with --group " + j.group)
	j.CreateTopic(j.stateTopic(), int32(j.partitions), "cleanup.policy=compact")
	j.verify().wantError("has not started")
	j.settle()
	j.verify().wantVerified("0 counted")
	j.verify("--input-topic", "other").wantError("works with --input-topic " + j.in)
	j.DeleteTopics(j.in)
	j.CreateTopic(j.in, int32(j.partitions))
	j.verify().wantError(j.in + " that the job worked with has been deleted")
}

// onFetchOf returns a proxy that calls act before it passes each fetch of the topic.
func (j *job) onFetchOf(topic string, act func()) *testkit.Proxy {
	topics, err := j.Admin.ListTopics(j.Context(), topic)
	testkit.Must(j.t, err)
	proxy, id := j.Proxy(), topics[topic].ID
	proxy.Set(func(m testkit.Message) testkit.Verdict {
		if m.Key == kmsg.Fetch && !m.Reply && bytes.Contains(m.Bytes, id[:]) {
			act()
		}
		return testkit.Pass
	})
	return proxy
}

func TestVerifyShowsProgressAndIsNoSuccessWhenInterrupted(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.stoppedAt3And60()
	v := j.verifyAt(j.onFetchOf(j.in, func() { <-t.Context().Done() }).Addr)
	v.AwaitOutput("step=" + j.in + " percent=0 remaining=3")
	v.Signal(syscall.SIGINT)
	v.wantError("not verified: interrupted")
}

func TestVerifyWhileCompactionRemovesTheBalanceAtThePosition(t *testing.T) {
	t.Parallel()
	for name, always := range map[string]bool{"once": false, "each time that it looks": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker, cluster := testkit.FakeBroker(t)
			j := newJobOn(t, broker, 1)
			j.deposit("first", 1) // kfake's compaction would otherwise move the log's start
			j.deposit("A", 1)
			a := j.start()
			a.wantBalance("A", 1, 1)

			fetches, passed := make(chan struct{}), make(chan struct{})
			stop := make(chan struct{})
			letGo := sync.OnceFunc(func() { close(stop) })
			defer letGo()
			v := j.verifyAt(j.onFetchOf(j.out, func() {
				select {
				case fetches <- struct{}{}:
					<-passed
				case <-stop:
				}
			}).Addr)
			for count := 2; v.Running(); {
				select {
				case <-fetches:
					supersede(a, cluster, count)
					count++
					if passed <- struct{}{}; !always {
						letGo()
						v.Wait()
					}
				case <-time.After(50 * time.Millisecond):
				}
			}
			if always {
				v.wantIncomplete(`not checked: account "A": compaction`, "1 of 2 agree")
			} else {
				v.wantVerified("2 of 2 agree")
			}
		})
	}
}

// supersede brings account A to the count, and has Kafka remove its earlier balances.
func supersede(a *instance, cluster *kfake.Cluster, count int) {
	a.job.deposit("A", 1)
	a.wantBalance("A", count, count)
	cluster.Compact()
}
