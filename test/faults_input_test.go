package test

import (
	"bytes"
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"bankbalance/internal/testkit"
)

func TestJavaAndKcatFeedOneBalance(t *testing.T) {
	t.Parallel()
	j := newJobOn(t, testkit.RealBroker(t), 6)
	pipe := func(amount int, command *exec.Cmd) {
		command.Stdin = strings.NewReader(fmt.Sprintf("kakao\t%s\n", deposit("kakao", amount).Value))
		testkit.StartCommand(t, command).WantExit(0)
	}
	pipe(10, testkit.KafkaToolCommand("org.apache.kafka.tools.ConsoleProducer",
		"--bootstrap-server", j.Addr, "--topic", j.in, "--property", "parse.key=true"))
	pipe(5, exec.Command("kcat", "-P", "-b", j.Addr, "-t", j.in, "-K", "\t"))
	if sent := j.Read(j.in); len(sent) != 2 || sent[0].Partition == sent[1].Partition {
		t.Fatal("the two clients were meant to choose different partitions")
	}

	j.start().wantBalance("kakao", 2, 15)
}

func TestInputGrowsUnderLoad(t *testing.T) {
	t.Parallel()
	j := newJobOn(t, testkit.NewBroker(t), 3)
	stopLoad := j.load()
	a := j.start()
	a.awaitWork()

	j.GrowTopic(j.in, 6)
	a.Eventually(func() error {
		if ends := j.Ends(j.in); ends[3]+ends[4]+ends[5] < 200 {
			return fmt.Errorf("the new partitions have few records: %v", ends)
		}
		return nil
	})
	stopLoad()
	a.wantExactAfterRebuild()
}

func TestAbortedInputDoesNotCount(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	a := j.start()
	j.Begin(j.in, deposit("A", 10)).Commit()
	a.wantBalance("A", 1, 10)
	j.Begin(j.in, deposit("A", 1000)).Abort()

	a.Kill()
	a.start()
	j.Begin(j.in, deposit("A", 5)).Commit()
	a.wantBalance("A", 2, 15)
}

func TestLagReachesZeroAfterATransaction(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(testkit.Transaction){
		"committed": testkit.Transaction.Commit, "aborted": testkit.Transaction.Abort,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJobOn(t, testkit.NewBroker(t), 1)
			a := j.start().awaitReady()
			records := make([]*kgo.Record, 100)
			for n := range records {
				records[n] = deposit("A", n)
			}
			end(j.Begin(j.in, records...))
			j.Read(j.in) // waits for the marker

			a.wantExact()
			a.awaitMetric(equal(0), "balancer_lag_records")
			if testkit.OnRealKafka() {
				table := testkit.KafkaTool(t, "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
					"--bootstrap-server", j.Addr, "--describe", "--group", j.group, "--timeout", "60000")
				if !regexp.MustCompile(j.in + ` +0 +101 +101 +0 +[^- ]`).MatchString(table) {
					t.Errorf("Kafka's tool shows lag, or no owner:\n%s", table)
				}
			}
		})
	}
}

func TestOpenInputTransactionShowsAsBlocked(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	a := j.start().awaitReady()
	labels := []string{fmt.Sprintf("topic=%q", j.in), fmt.Sprintf(`partition="%d"`, j.home("A"))}
	open := j.Begin(j.in, deposit("A", 1000))
	j.deposit("A", 5)

	a.awaitMetric(equal(1), "balancer_partition_blocked", labels...)
	a.awaitMetric(equal(2), "balancer_lag_records", labels...)
	elsewhere := j.accountAt(j.awayFromA())
	j.deposit(elsewhere, 1)
	a.wantBalance(elsewhere, 1, 1)

	open.Abort()
	a.wantBalance("A", 1, 5)
	a.awaitMetric(equal(0), "balancer_partition_blocked", labels...)
	a.awaitMetric(equal(0), "balancer_lag_records", labels...)
}

// brokerLimit is Kafka's default for message.max.bytes.
const brokerLimit = 1048588

// sendLarge sends each record in a batch of its own, past the client's default limit.
func (j *job) sendLarge(codec kgo.CompressionCodec, records ...*kgo.Record) {
	j.t.Helper()
	client := j.Client(kgo.ProducerBatchMaxBytes(16<<20), kgo.ProducerBatchCompression(codec))
	for _, record := range records {
		j.SendWith(client, j.in, record)
	}
}

// wantDeadLetters checks that just these input records, all of one partition, are dead letters, once each.
func (j *job) wantDeadLetters(records ...*kgo.Record) {
	j.t.Helper()
	letters := j.Await(j.deadLetterTopic(), len(records))
	if len(letters) != len(records) {
		j.t.Fatalf("%d dead letters, want %d", len(letters), len(records))
	}
	for n, record := range records {
		letter := letters[n]
		for header, want := range map[string]string{
			"topic":     j.in,
			"partition": fmt.Sprint(record.Partition),
			"offset":    strconv.FormatInt(record.Offset, 10),
		} {
			if got := testkit.Header(letter, header); got != want {
				j.t.Errorf("dead letter %d has %s %q, want %q", n, header, got, want)
			}
		}
		whole := bytes.Equal(letter.Key, record.Key) && bytes.Equal(letter.Value, record.Value)
		start := bytes.HasPrefix(record.Key, letter.Key) && bytes.HasPrefix(record.Value, letter.Value)
		marked := slices.ContainsFunc(letter.Headers, func(h kgo.RecordHeader) bool { return h.Key == "truncated" })
		if !start || whole == marked {
			j.t.Errorf("dead letter %d is %.40q: %.40q (whole: %v, marked as truncated: %v)", n, letter.Key, letter.Value, whole, marked)
		}
	}
}

func TestBadRecordsAreDeadLettersOnce(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	a, proxy := j.startBehindProxy()
	a.awaitReady()
	const batchAndRecordOverhead = 73
	bad := []*kgo.Record{
		testkit.Record("A", "{oops"),
		testkit.Record("A", strings.Repeat("x", brokerLimit-batchAndRecordOverhead)),
		testkit.Record("A", "\xff\xfe"),
		testkit.Record("A", strings.Repeat("[", 100_000)),
	}

	a.killAt(proxy, kmsg.EndTxn, onRequest, func() {
		j.sendLarge(kgo.NoCompression(), bad[0], deposit("A", 10), bad[1], deposit("A", 20), bad[2], bad[3], deposit("A", 30))
	})

	a.start().wantBalance("A", 3, 60)
	j.wantDeadLetters(bad...)
}

func TestOversizedRecordsAreDeadLetters(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	padding := strings.Repeat(" ", 5*brokerLimit)
	away := j.awayFromA()
	bad := []*kgo.Record{
		testkit.To(away, deposit(strings.Repeat("k", 100<<10), 1)),
		testkit.To(away, testkit.Record("A", "{"+padding)),
		testkit.To(away, testkit.Record(padding, `{"amount":1}`)),
		testkit.To(away, testkit.Record("A", `{"amount":1}`+padding)), // valid, but too large to pass to its home
	}
	j.sendLarge(kgo.GzipCompression(), append(bad, testkit.To(away, deposit("A", 10)))...)

	a := j.start()
	a.wantBalance("A", 1, 10)
	j.deposit("A", 5)
	a.wipe().start().wantBalance("A", 2, 15)
	j.wantDeadLetters(bad...)
}

func TestACorruptPartitionStallsOnlyItsTaskAndSaysSo(t *testing.T) {
	t.Parallel()
	j := newJobOn(t, testkit.NewBroker(t), 2)
	a, proxy := j.startBehindProxy()
	a.awaitReady()
	sick, healthy := j.accountAt(0), j.accountAt(1)
	proxy.Set(testkit.Corrupting(0))
	j.deposit(sick, 1, 2)
	j.deposit(healthy, 5)

	a.awaitServed(healthy, 1, 5)
	a.awaitMetric(equal(2), "balancer_lag_records", fmt.Sprintf("topic=%q", j.in), `partition="0"`)
	a.AwaitOutput(j.in + " partition 0, offset 0")
	a.awaitMetric(equal(1), "balancer_stalled_tasks")
	a.wantStatus("/readyz", http.StatusServiceUnavailable)

	proxy.Set(nil)
	a.wantBalance(sick, 2, 3)
	a.awaitMetric(equal(0), "balancer_stalled_tasks")
}
