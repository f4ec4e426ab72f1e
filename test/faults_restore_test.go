package test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"bankbalance/internal/testkit"
)

// The open transaction holds the stable offset below A's committed balance. A restore that took the
// stable offset for the end would start A from nothing.
func TestRestoreWaitsForAForeignTransaction(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	a := j.start().awaitReady()
	foreign := j.Begin(j.out, testkit.To(j.home("A"), testkit.Record("foreign", "x")))
	j.deposit("A", 10, 10, 10)
	a.awaitServed("A", 3, 30)

	a.wipe().start()
	j.deposit("A", 10)
	a.awaitMetric(equal(j.partitions-1), "balancer_tasks", `state="running"`)
	for deadline := time.Now().Add(2 * time.Second); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		for _, path := range []string{"/readyz", accountPath("A")} {
			if status, body, err := a.get(path); status != http.StatusServiceUnavailable {
				t.Fatalf("GET %s while the transaction is open: %d %s %v", path, status, body, err)
			}
		}
	}

	foreign.Abort()
	a.wantBalance("A", 4, 40)
}

func TestRestoreEndsWithoutNewInput(t *testing.T) {
	t.Parallel()
	// In each case, three of the four output partitions are empty.
	for name, leaveEnd := range map[string]func(*instance, *testkit.Proxy){
		"after a marker": func(*instance, *testkit.Proxy) {},
		"after a foreign aborted batch": func(a *instance, _ *testkit.Proxy) {
			a.job.Begin(a.job.out, testkit.Record("A", balanceJSON(9, 999))).Abort()
		},
		"after its own aborted batch": func(a *instance, proxy *testkit.Proxy) {
			a.killAt(proxy, kmsg.EndTxn, onRequest, func() { a.job.deposit("A", 0) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			j.deposit("A", 10, 20, 30)
			a, proxy := j.startBehindProxy()
			a.awaitServed("A", 3, 60)
			leaveEnd(a, proxy)

			a.wipe().start().awaitReady()
			a.wantExact()
			a.awaitServed("A", len(j.Read(j.in)), 60)
			a.wantStatus(accountPath("nobody"), http.StatusNotFound)
		})
	}
}

func TestRestoreFromCompactedTopics(t *testing.T) {
	t.Parallel()
	j := newJobOn(t, testkit.RealBroker(t), 1)
	j.Send(j.in, depositWithID("quiet", 7, "once"))
	a, proxy := j.startBehindProxy()
	a.awaitServed("quiet", 1, 7)
	a.killAt(proxy, kmsg.EndTxn, onRequest, func() { j.deposit("A", 1) })
	a.start()
	for _, topic := range []string{j.out, j.stateTopic()} {
		j.configure(topic, "segment.ms=200", "min.cleanable.dirty.ratio=0", "delete.retention.ms=200")
	}

	// Only new records roll a segment, and the cleaner takes markers away in its second pass.
	sent := 1
	for range 2 {
		past := sent + 1
		a.Eventually(func() error {
			j.deposit("A", 1)
			sent++
			if oldest := j.updates()["A"]; len(oldest) == 0 || oldest[0].Count <= past {
				return fmt.Errorf("update %d of A has not been compacted away", past)
			}
			return nil
		})
	}
	a.awaitServed("A", sent, sent)

	a.wipe().start().awaitReady()
	a.wantServed("A", sent, sent)
	j.Send(j.in, depositWithID("quiet", 7, "once"), deposit("quiet", 1))
	a.wantBalance("quiet", 2, 8)
}

func TestKilledRestoreResumes(t *testing.T) {
	t.Parallel()
	const accounts, restoreSeconds = 20_000, 20
	prefix := strings.Repeat("long-name-", 90)
	j := newJobOn(t, testkit.NewBroker(t), 1)
	j.depositToMany(accounts, prefix)
	a, proxy := j.startBehindProxy()
	a.Eventually(func() error { return j.CaughtUp(j.group, j.in) })

	a.wipe()
	proxy.Set(func(m testkit.Message) testkit.Verdict {
		if m.Key == kmsg.Fetch {
			time.Sleep(restoreSeconds * time.Second * time.Duration(len(m.Bytes)) / time.Duration(accounts*len(prefix)))
		}
		return testkit.Pass
	})
	a.start().AwaitOutput("remaining")
	a.awaitMetric(above(accounts/3), "balancer_restored_records_total")
	if left := a.metric("balancer_restore_remaining_records"); left == 0 || left > accounts*3/4 {
		t.Fatalf("%v of %d records remain, want the restore to be about half done", left, accounts)
	}
	a.Kill()

	proxy.Set(nil)
	a.start().awaitReady()
	if restored := a.metric("balancer_restored_records_total"); restored == 0 || restored >= accounts {
		t.Errorf("the second process restored %v of %d records, want only the rest", restored, accounts)
	}
	j.depositToMany(accounts, prefix)
	a.wantExact()
}
