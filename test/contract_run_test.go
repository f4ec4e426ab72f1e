package test

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/internal/testkit"
)

// The default addresses may be taken on this machine, so those two come from variables.
func TestNoFlags(t *testing.T) {
	t.Parallel()
	const in, out, group = "bank-transactions", "bank-balance-exactly-once", "bank-balance-application"
	cluster := testkit.PrivateKafka(t, 1)
	start := func(program string, variables ...string) *testkit.Process {
		command := testkit.Command(t, program)
		command.Env = append(command.Env, variables...)
		return testkit.StartCommand(t, command)
	}
	j := &job{Broker: cluster.Broker, t: t, in: in, out: out, group: group, partitions: 6}
	a := &instance{job: j, listen: testkit.FreeAddr(t)}
	producer := start("producer", "PRODUCER_BOOTSTRAP_SERVER="+j.Addr)
	a.Process = start("balancer", "BALANCER_BOOTSTRAP_SERVER="+j.Addr, "BALANCER_LISTEN="+a.listen)
	a.awaitMetric(above(5), "balancer_records_total", `outcome="counted"`)
	j.stopProducer(producer)
	a.wantExact()
	a.Stop()

	j.wantTopic(in, "retention.ms=-1")
	j.wantTopic(j.deadLetterTopic(), "retention.ms=-1")
	j.wantTopic(out, "cleanup.policy=compact")
	j.wantTopic(j.stateTopic(), "cleanup.policy=compact")

	console := testkit.KafkaTool(t, "org.apache.kafka.tools.consumer.ConsoleConsumer", "--bootstrap-server", j.Addr,
		"--topic", out, "--from-beginning", "--isolation-level", "read_committed", "--property", "print.key=true",
		"--max-messages", fmt.Sprint(len(j.Read(out))))
	kcat := testkit.StartCommand(t, exec.Command("kcat", "-C", "-e", "-b", j.Addr, "-t", out, "-K", "\t"))
	kcat.WantExit(0)
	balances := j.Table(out)
	for _, account := range []string{"naver", "kakao", "line"} {
		line := account + "\t" + balances[account] + "\n"
		if !strings.Contains(console, line) || !strings.Contains(kcat.Stdout(), line) {
			t.Errorf("want %q from both tools; the console consumer shows:\n%s", line, console)
		}
	}
}

func (j *job) wantTopic(topic, setting string) {
	j.t.Helper()
	if got := len(j.Ends(topic)); got != j.partitions {
		j.t.Errorf("%s has %d partitions, want %d", topic, got, j.partitions)
	}
	described, err := j.Admin.DescribeTopicConfigs(j.Context(), topic)
	testkit.Must(j.t, err)
	for _, config := range described[0].Configs {
		if config.Key+"="+config.MaybeValue() == setting {
			return
		}
	}
	j.t.Errorf("%s lacks %s", topic, setting)
}

func TestCleanRestartReplaysNothing(t *testing.T) {
	t.Parallel()
	const accounts = 5000
	j := newJob(t)
	j.depositToMany(accounts, "account-")
	a := j.start()
	a.wantExact()
	a.Stop()

	a.start().awaitReady()
	a.wantServed("account-4999", 1, 1)
	a.wantStatus(accountPath("nobody"), http.StatusNotFound)
	if restored := a.metric("balancer_restored_records_total"); restored != 0 {
		t.Errorf("%v records were replayed, want none", restored)
	}
	if trouble := regexp.MustCompile(`level=(WARN|ERROR).*`).FindString(a.Stderr()); trouble != "" {
		t.Errorf("all is well, but the log says: %s", trouble)
	}

	a.wipe().start().awaitReady()
	if restored := a.metric("balancer_restored_records_total"); restored < accounts {
		t.Errorf("%v records were replayed after a lost disk, want %d or more", restored, accounts)
	}
}

func TestBothProgramsWaitForABrokerThatIsDown(t *testing.T) {
	t.Parallel()
	j, addr := newJob(t), testkit.FreeAddr(t)
	producer := testkit.Start(t, "producer", "generate", "--bootstrap-server", addr, "--topic", j.in, "--count", "6", "--rate", "0")
	a, impatient := j.start("--bootstrap-server", addr), j.start("--bootstrap-server", addr)
	producer.AwaitOutput(addr)
	a.AwaitOutput(addr)
	a.wantStatus("/healthz", http.StatusOK)
	a.wantStatus("/readyz", http.StatusServiceUnavailable)
	a.wantStatus(accountPath("naver"), http.StatusServiceUnavailable)
	impatient.AwaitOutput(addr)
	impatient.Stop()

	j.ProxyAt(addr)
	producer.WantExit(0, "6 records acknowledged")
	a.wantExact()
}

func TestBadStartIsOneClearLine(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer taken.Close()
	busy := j.instance()
	busy.listen = taken.Addr().String()

	for cause, a := range map[string]*instance{
		busy.listen:           busy,
		"--no-such-flag":      j.instance("--no-such-flag"),
		"--emit":              j.instance("--emit", "sometimes"),
		"--cache-size":        j.instance("--cache-size", "plenty"),
		"--accept-lost-input": j.instance("--accept-lost-input", "everything"),
		j.in:                  j.instance("--output-topic", j.in),
	} {
		code := a.start().Wait()
		if message := a.Stderr(); code <= 0 || strings.Count(message, "\n") != 1 || !strings.Contains(message, cause) {
			t.Errorf("exit code %d and %q, want a failure with one line that names %s", code, message, cause)
		}
	}
}

func TestEmitLatestWritesOneUpdatePerCommit(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	records := make([]*kgo.Record, 1000)
	for n := range records {
		records[n] = deposit("A", 2)
	}
	j.Send(j.in, records...)
	a := j.start("--emit", "latest")
	a.awaitServed("A", 1000, 2000)

	history := j.updates()["A"]
	a.awaitMetric(above(float64(len(history)-1)), "balancer_commits_total")
	if lastOf(history) != (update{1000, 2000}) {
		t.Errorf("A's updates are %v", history)
	}
}

func TestIDsOutliveRestartsAndDisks(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.Send(j.in, depositWithID("A", 10, "t1"), depositWithID("B", 7, "t1"))
	a := j.start()
	a.wantBalance("B", 1, 7)
	var conflicts []*kgo.Record
	away := j.awayFromA()

	for n, end := range []func(){func() { a.Stop() }, func() { a.Kill() }, func() { a.wipe() }} {
		a.wantBalance("A", n+1, 10+n)
		end()
		conflicts = append(conflicts, testkit.To(away, depositWithID("A", 11, "t1")))
		j.Send(j.in, testkit.To(away, depositWithID("A", 10, "t1")), conflicts[n], testkit.To(away, deposit("A", 1)))
		a.start().awaitMetric(equal(1), "balancer_records_total", `outcome="repeated"`)
	}
	a.wantBalance("A", 4, 13)
	j.wantDeadLetters(conflicts...)
}

func TestRecordWithoutATimeTakesItsTimestamp(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	for partition := range int32(j.partitions) {
		record := testkit.To(partition, testkit.Record(fmt.Sprint("account-", partition), `{"amount":1}`))
		record.Timestamp = time.Date(2020, 2, 3, 4, 5, 6, 7e6, time.UTC)
		j.Send(j.in, record)
	}
	j.start().awaitMetric(above(0), "balancer_records_total", `outcome="forwarded"`)

	for _, record := range j.Await(j.out, j.partitions) {
		if want := `{"count":1,"balance":1,"time":"2020-02-03T04:05:06.007Z"}`; string(record.Value) != want {
			t.Errorf("%s is %s, want %s", record.Key, record.Value, want)
		}
	}
}

func TestRepartitionTopicIsPurged(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.Send(j.in, testkit.To(j.awayFromA(), deposit("A", 10)))
	a := j.start()
	a.wantBalance("A", 1, 10)

	a.Eventually(func() error {
		starts, err := j.Admin.ListStartOffsets(j.Context(), j.repartitionTopic())
		if start, _ := starts.Lookup(j.repartitionTopic(), j.home("A")); err == nil && start.Offset < 1 {
			return errors.New("the stray is still in the repartition topic")
		}
		return err
	})
	j.deposit("A", 5)
	a.wipe().start().wantBalance("A", 2, 15)
}
