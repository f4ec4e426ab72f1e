package test

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"bankbalance/internal/testkit"
)

func TestAClusterMayGiveItsTopicsIDsLater(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	proxy := j.Proxy()
	proxy.Set(func(m testkit.Message) testkit.Verdict {
		const header = 9
		res := kmsg.MetadataResponse{Version: m.Version}
		if m.Key == kmsg.Metadata && m.Reply && res.ReadFrom(m.Bytes[header:]) == nil {
			for _, topic := range res.Topics {
				copy(m.Bytes, bytes.ReplaceAll(m.Bytes, topic.TopicID[:], make([]byte, len(topic.TopicID))))
			}
		}
		return testkit.Pass
	})
	j.deposit("A", 10)
	a := j.instance().start("--bootstrap-server", proxy.Addr)
	a.wantBalance("A", 1, 10)
	a.Stop()
	j.deposit("A", 20)
	a.start().wantBalance("A", 2, 30)
	a.Stop()
	j.verify().wantVerified()

	j.DeleteTopics(j.in)
	j.CreateTopic(j.in, int32(j.partitions))
	j.deposit("A", 1, 1, 1)
	a.wantHaltOnStart("deleted and created again")
}

// peakMemory watches a process until it has ended, or done returns true.
func peakMemory(t *testing.T, p *testkit.Process, done func() bool) (megabytes uint64) {
	for deadline := time.Now().Add(testkit.Patience); p.Running() && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		last := done()
		if proc, err := procfs.NewProc(p.Pid()); err == nil {
			status, _ := proc.NewStatus() // it fails once the process has ended
			megabytes = max(megabytes, status.VmHWM/1e6)
		}
		if last {
			break
		}
	}
	t.Logf("%v took %d MB", p, megabytes)
	return megabytes
}

func TestHighlyCompressedInputTakesLittleMemory(t *testing.T) {
	t.Parallel()
	if _, err := procfs.Self(); err != nil || testkit.RaceDetector() {
		t.Skip("it measures memory through /proc, and the race detector multiplies that")
	}
	const good, bad, limit = 600, 100, 300
	j := newJob(t)
	padding := strings.Repeat("x", 900_000)
	fits, refused := []byte(`{"amount":1,"note":"`+padding+`"}`), []byte(`{"note":"`+padding+`"}`)
	packing := j.Client(kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(20<<20), kgo.ProducerLinger(time.Second))
	records := make([]*kgo.Record, good+bad)
	for i := range records {
		records[i] = &kgo.Record{Key: fmt.Append(nil, "account-", i%8), Value: fits}
		if i >= good {
			records[i].Value = refused
		}
	}
	j.SendWith(packing, j.in, records...)

	a := j.start().awaitReady()
	if peakMemory(t, a.Process, func() bool { return j.CaughtUp(j.group, j.in) == nil }) > limit {
		t.Error("the job took too much")
	}
	a.awaitSettled(good + bad)
	for _, args := range [][]string{
		append([]string{"verify"}, j.topicFlags()...),
		{"tail", "--bootstrap-server", j.Addr, "--topic", j.in, "--from-beginning", "-e"},
		{"dead-letters", "--bootstrap-server", j.Addr, "--group", j.group, "--json"},
	} {
		command := testkit.Command(t, "balancer", args...)
		command.Stdout = io.Discard
		tool := testkit.StartCommand(t, command)
		if peakMemory(t, tool, func() bool { return false }) > limit {
			t.Errorf("%s took too much", args[0])
		}
		tool.WantExit(0)
	}
}
