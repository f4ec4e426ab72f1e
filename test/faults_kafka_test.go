package test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/internal/testkit"
)

// These share one broker of their own, since they touch its files and need it to close idle connections.
func TestWhatABrokerDoesToItsLogsAndConnections(t *testing.T) {
	t.Parallel()
	cluster := testkit.RestartableKafka(t, "connections.max.idle.ms=3000")
	t.Run("while it runs", func(t *testing.T) {
		t.Run("idle connections are closed", func(t *testing.T) { t.Parallel(); closeIdleConnections(t, cluster) })
		t.Run("a bit flips", func(t *testing.T) { t.Parallel(); flipABitInTheInput(t, cluster) })
	})
	t.Run("records are lost and replaced", func(t *testing.T) { loseAndReplaceRecords(t, cluster) })
}

func closeIdleConnections(t *testing.T, cluster *testkit.Cluster) {
	j := newJobOn(t, cluster.For(t), 4)
	a := j.start()
	j.deposit("A", 1)
	a.wantBalance("A", 1, 1)
	time.Sleep(5 * time.Second)
	j.deposit("A", 1)
	a.wantBalance("A", 2, 2)
	if strings.Contains(a.Stderr(), "WARN") || a.metric("balancer_recoveries_total") > 0 {
		t.Error("it was taken for a fault")
	}
}

func flipABitInTheInput(t *testing.T, cluster *testkit.Cluster) {
	j := newJobOn(t, cluster.For(t), 4)
	plain, healthy := j.Client(kgo.ProducerBatchCompression(kgo.NoCompression())), j.accountAt(j.awayFromA())
	for _, amount := range []int{1, 777, 1} {
		j.SendWith(plain, j.in, deposit("A", amount))
	}
	segment, err := os.OpenFile(cluster.Segment(1, j.in, j.home("A")), os.O_RDWR, 0)
	testkit.Must(t, err)
	defer segment.Close()
	content, err := os.ReadFile(segment.Name())
	testkit.Must(t, err)
	overwrite := func(digit string) {
		_, err := segment.WriteAt([]byte(digit), int64(bytes.Index(content, []byte("777,"))))
		testkit.Must(t, err)
	}
	overwrite("6")

	a := j.start()
	j.deposit(healthy, 5)
	j.Await(j.out, 2)
	a.AwaitOutput(fmt.Sprintf("%s partition %d, offset 1: a batch on the broker is corrupt", j.in, j.home("A")))
	j.deposit("A", 1)
	a.awaitMetric(equal(3), "balancer_lag_records", fmt.Sprintf("topic=%q", j.in), fmt.Sprintf(`partition="%d"`, j.home("A")))
	a.wantStatus("/readyz", http.StatusServiceUnavailable)
	j.deposit(healthy, 5)
	j.Await(j.out, 3)
	testkit.Run(t, "balancer", "tail", "--bootstrap-server", j.Addr, "--topic", j.in, "--from-beginning", "-e").WantExit(1, "offset 1", "corrupt")

	overwrite("7")
	a.awaitReady().wantBalance("A", 4, 780)
}

func loseAndReplaceRecords(t *testing.T, cluster *testkit.Cluster) {
	j := newJobOn(t, cluster.For(t), 4)
	segment := cluster.Segment(1, j.in, j.home("A"))
	j.deposit("A", 1, 1, 1, 1, 1)
	kept, err := os.Stat(segment)
	testkit.Must(t, err)
	j.deposit("A", 1, 1, 1, 1, 1)
	a := j.start()
	a.wantBalance("A", 10, 10)
	a.Stop()

	cluster.Kill(1)
	testkit.Must(t, os.Truncate(segment, kept.Size()))
	cluster.Restart(1)
	j.Broker = cluster.For(t)
	j.Ends(j.in)
	j.deposit("A", 2, 2, 2, 2, 2, 2, 2)
	a.flags = []string{"--request-timeout", "3s"} // it doubts a loss for that long
	a.wantHaltOnStart("Kafka has lost committed records", "from offset 5")
	a.wipe().wantHaltOnStart("Kafka has lost committed records", "from offset 5")
}

// underQuota returns flags with which a program may write so many bytes a second.
func (j *job) underQuota(bytes float64) []string {
	id, file := testkit.Name(j.t), filepath.Join(j.t.TempDir(), "client.properties")
	testkit.Must(j.t, os.WriteFile(file, []byte("client.id="+id), 0o600))
	results, err := j.Admin.AlterClientQuotas(j.Context(), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: &id}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: bytes}},
	}})
	testkit.Must(j.t, err)
	testkit.Must(j.t, results[0].Err)
	return []string{"--command-config", file}
}

func TestBothProgramsWorkUnderAQuota(t *testing.T) {
	t.Parallel()
	const quota, records, named = 50_000, 20_000, "Kafka throttles this client"
	j := newJobOn(t, testkit.RealBroker(t), 4)
	j.depositToMany(records, "account-")
	producer := testkit.Start(t, "producer", append(j.underQuota(quota),
		"--bootstrap-server", j.Addr, "--topic", j.in+"-other", "--rate", "0", "--count", fmt.Sprint(records))...)
	a := j.start(j.underQuota(quota)...)
	a.awaitSettled(records)
	a.AwaitOutput(named)
	if a.metric("balancer_recoveries_total") > 0 || a.metric("balancer_throttled_seconds_total") == 0 {
		t.Error("a transaction failed, or the metrics hide the throttle")
	}
	producer.WantExit(0, named, fmt.Sprint(records, " records acknowledged"))
}
