package test

import (
	"bufio"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"bankbalance/internal/testkit"
)

func TestFrozenOwnerServesNoOldValue(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.deposit("A", 10)
	a := j.start()
	a.awaitServed("A", 1, 10)

	a.Signal(syscall.SIGSTOP)
	j.deposit("A", 20, 30)
	b := j.start()
	b.wantBalance("A", 3, 60)

	answer := a.askAndThaw(accountPath("A"))
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusServiceUnavailable {
		var got struct {
			update
			Stale bool
		}
		testkit.Must(t, json.NewDecoder(answer.Body).Decode(&got))
		if answer.StatusCode != http.StatusOK || got.update != (update{3, 60}) && !got.Stale {
			t.Fatalf("the thawed instance answered %s %+v", answer.Status, got)
		}
	}

	a.awaitMetric(equal(2), "balancer_tasks", `state="running"`)
	j.sendRound()
	a.wantExact()
	a.wipe()
	b.wipe()
	j.deposit("A", 40)
	a.start()
	b.start().wantExact()
}

// askAndThaw leaves a request with a frozen process, so that it answers before it has heard from Kafka.
func (i *instance) askAndThaw(path string) *http.Response {
	t := i.job.t
	t.Helper()
	conn, err := net.Dial("tcp", i.listen)
	testkit.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	request, err := http.NewRequest(http.MethodGet, "http://"+i.listen+path, nil)
	testkit.Must(t, err)
	testkit.Must(t, errors.Join(request.Write(conn), conn.SetDeadline(time.Now().Add(testkit.Patience))))
	i.Signal(syscall.SIGCONT)
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	testkit.Must(t, err)
	return response
}

// The old owner has computed an update, and is frozen before it opens a Kafka transaction. When it thaws
// it cannot hear from its group, and its epoch is still good: only the generation in its offsets stops it.
func TestFrozenOwnerCannotCommit(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.deposit("A", 10)
	a, proxy := j.startBehindProxy("--request-timeout", "2m")
	a.awaitServed("A", 1, 10)

	frozen, thawed, judged := make(chan struct{}), make(chan struct{}), make(chan struct{})
	thaw, judge := sync.OnceFunc(func() { close(thawed) }), sync.OnceFunc(func() { close(judged) })
	defer thaw()
	defer judge()
	zombie := a.Process
	freeze := sync.OnceFunc(func() {
		zombie.Signal(syscall.SIGSTOP)
		close(frozen)
	})
	proxy.Set(func(m testkit.Message) testkit.Verdict {
		switch {
		case m.Key == kmsg.AddPartitionsToTxn && !m.Reply:
			freeze()
			<-thawed
		case m.Key == kmsg.Heartbeat && happened(frozen):
			<-judged
		case m.Key == kmsg.TxnOffsetCommit && m.Reply && happened(thawed):
			judge()
		}
		return testkit.Pass
	})
	j.deposit("A", 20)
	a.await(frozen, "a commit")

	j.deposit("A", 30)
	b := j.start()
	b.wantBalance("A", 3, 60)
	a.Signal(syscall.SIGCONT)
	thaw()
	a.await(judged, "the answer to the old owner's offsets")
	a.awaitMetric(equal(2), "balancer_tasks", `state="running"`)

	j.deposit("A", 40)
	b.wantBalance("A", 4, 100)
	b.wantExact()
}

func TestInstancesComeAndGoUnderLoad(t *testing.T) {
	t.Parallel()
	j := newJobOn(t, testkit.NewBroker(t), 6)
	stopLoad := j.load()
	var all []*instance
	for range 3 {
		all = append(all, j.start())
		for _, i := range all {
			i.awaitMetric(equal(j.partitions/len(all)), "balancer_tasks", `state="running"`)
			i.awaitWork()
		}
	}
	all[0].Stop()
	all[1].Stop()
	last := all[2]
	last.awaitMetric(equal(j.partitions), "balancer_tasks", `state="running"`)
	last.awaitWork()
	stopLoad()
	last.wantExact()
	last.Stop()
}

func TestGroupOffsetsDoNotMoveThePosition(t *testing.T) {
	t.Parallel()
	for name, meddle := range map[string]func(*job){
		"deleted": func(j *job) {
			testkit.Eventually(j.t, func() error {
				_, err := j.Admin.DeleteGroup(j.Context(), j.group)
				return err
			})
		},
		"reset to earliest": func(j *job) { j.setOffsets(map[int32]int64{0: 0, 1: 0, 2: 0, 3: 0}) },
		"reset to latest":   func(j *job) { j.setOffsets(j.Ends(j.in)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withAndWithoutDisk(t, func(t *testing.T, maybeWipe func(*instance)) {
				j := newJob(t)
				a := j.stoppedAt3And60()
				j.deposit("A", 5)
				j.emptyGroup()
				meddle(j)
				maybeWipe(a)

				j.deposit("A", 1)
				a.start().wantExact()
				a.wantBalance("A", 5, 66)
			})
		})
	}
}

func TestSecondProcessOnAStateFolderIsRefused(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	a := j.start().awaitReady()

	second := j.instance()
	second.dir = a.dir
	second.start().WantExit(1, a.dir)

	j.sendRound()
	a.wantExact()
	a.Stop()
}

func TestTwinOnACopiedStateFolderHaltsTheOlder(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	older, twin := j.stoppedAt3And60(), j.instance()
	testkit.Must(t, os.CopyFS(twin.dir, os.DirFS(older.dir)))
	stopLoad := j.load()
	older.start().awaitWork()

	twin.start()
	older.wantHalt("state folder")

	twin.awaitWork()
	stopLoad()
	twin.wantExactAfterRebuild()
}
