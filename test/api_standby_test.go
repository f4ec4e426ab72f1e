package test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"bankbalance/internal/testkit"
)

const restoredMetric = "balancer_restored_records_total"

// The session outlasts the test, so the group never notices the owner's silence.
func TestStandbyAnswersForASilentOwner(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			j.deposit("A", 10, 20, 30)
			all := ownerFirst(j.startSpread(3, 1, "--session-timeout", "5m"), "A")
			all[0].caller().awaitCount(accountPath("A"), 3)
			all[0].Signal(signal)
			for _, i := range all[1:] {
				c := i.caller()
				if a := c.await(accountPath("A"), func(a answer) bool { return a.Stale && a.Count == 3 }); a.Balance != "60" || a.AgeSeconds == nil {
					t.Errorf("the standby says %v", a)
				}
				c.await("/v1/accounts", func(a answer) bool { return a.Stale && len(a.Accounts) == 1 })
				if a, err := c.try(accountPath(j.accountAt(j.home("A")))); a.status != http.StatusServiceUnavailable {
					t.Errorf("an account that the standby lacks: %v %v", a, err)
				}
			}
		})
	}
}

func TestStandbyTakesOverWithoutARestore(t *testing.T) {
	t.Parallel()
	const accounts = 5000
	j := newJobOn(t, testkit.NewBroker(t), 1)
	j.depositToMany(accounts, "n")
	all := ownerFirst(j.startSpread(2, 1), "n0")
	owner, standby := all[0], all[1]
	owner.caller().awaitCount(accountPath(fmt.Sprint("n", accounts-1)), 1)
	standby.awaitMetric(above(accounts-1), restoredMetric)
	before := standby.metric(restoredMetric)

	owner.Kill()
	j.deposit("n0", 1)
	standby.caller().awaitCount(accountPath("n0"), 2)
	if replayed := standby.metric(restoredMetric) - before; replayed > accounts/10 {
		t.Errorf("the standby replayed %v records to take over %d accounts", replayed, accounts)
	}
	standby.wantExact()
}

func TestNewInstanceWarmsUpBeforeTasksMove(t *testing.T) {
	t.Parallel()
	j := newJobOn(t, testkit.NewBroker(t), 6)
	j.depositToMany(600, "n")
	old := j.start()
	old.Eventually(func() error { return j.CaughtUp(j.group, j.in) })

	// The newcomer can join the group, but from then on fetch nothing.
	proxy, release := j.Proxy(), make(chan struct{})
	var joined atomic.Bool
	proxy.Set(func(m testkit.Message) testkit.Verdict {
		if m.Key == kmsg.JoinGroup {
			joined.Store(true)
		}
		if m.Key == kmsg.Fetch && joined.Load() {
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}
		return testkit.Pass
	})
	newcomer := j.start("--bootstrap-server", proxy.Addr)
	newcomer.awaitMetric(equal(3), "balancer_tasks", `state="standby"`)
	for count := 2; count <= 4; count++ {
		j.depositToMany(30, "n")
		for n := range 30 {
			newcomer.caller().awaitCount(accountPath(fmt.Sprint("n", n)), count)
		}
		old.awaitMetric(equal(6), "balancer_tasks", `state="running"`)
	}

	close(release)
	old.caller().awaitSpread(2, 6, 0)
	j.start().caller().awaitSpread(3, 6, 0)
	j.depositToMany(600, "n")
	old.wantExact()
}

// A watcher polls one account, which gets deposits of 1, on several instances.
type watcher struct {
	t       *testing.T
	sent    atomic.Int64
	highest atomic.Int64 // of all current answers so far
	raising sync.Mutex
}

func (w *watcher) poll(c caller) {
	floor := w.highest.Load()
	a, err := c.try(accountPath("A"))
	switch count := int64(a.Count); {
	case err != nil || a.status == http.StatusServiceUnavailable: // the instance is down, or says that it does not know
	case a.status != http.StatusOK || a.Balance.String() != fmt.Sprint(count) || count > w.sent.Load():
		w.t.Errorf("%s says %v after %d deposits", c.base, a, w.sent.Load())
	case !a.Stale && count < floor:
		w.t.Errorf("%s steps back from %d to %v", c.base, floor, a)
	case !a.Stale:
		w.raising.Lock()
		defer w.raising.Unlock()
		w.highest.Store(max(w.highest.Load(), count))
	}
}

func TestAnswersNeverStepBackThroughRestartsAndAKill(t *testing.T) {
	t.Parallel()
	for _, standbys := range []int{0, 1} {
		t.Run(fmt.Sprint(standbys, " standbys"), func(t *testing.T) {
			t.Parallel()
			j := newJobOn(t, testkit.NewBroker(t), 6)
			w := &watcher{t: t}
			w.sent.Store(1)
			j.deposit("A", 1)
			all := j.startSpread(3, standbys)
			all[0].caller().awaitCount(accountPath("A"), 1)
			stop := w.watch(j, all)
			defer stop()
			awaitProgress := func(i *instance) {
				sent := int(w.sent.Load())
				i.caller().await(accountPath("A"), func(a answer) bool { return !a.Stale && a.Count > sent })
			}

			for _, i := range all {
				i.Stop()
				i.start().caller().awaitSpread(3, j.partitions, standbys)
				awaitProgress(i)
			}
			all = ownerFirst(all, "A")
			all[0].Kill()
			awaitProgress(all[1])
			all[0].wipe().start().caller().awaitSpread(3, j.partitions, standbys)
			awaitProgress(all[0])

			stop()
			for _, i := range all {
				i.caller().awaitCount(accountPath("A"), int(w.sent.Load()))
			}
			all[0].wantExact()
		})
	}
}

// watch sends deposits, and polls the instances, until stop is called.
func (w *watcher) watch(j *job, all []*instance) (stop func()) {
	var stopped atomic.Bool
	var workers sync.WaitGroup
	every := func(pause time.Duration, work func()) {
		workers.Go(func() {
			for ; !stopped.Load(); time.Sleep(pause) {
				work()
			}
		})
	}
	for _, i := range all {
		c := i.caller()
		every(10*time.Millisecond, func() { w.poll(c) })
	}
	client := j.Client()
	every(30*time.Millisecond, func() {
		record := deposit("A", 1)
		record.Topic = j.in
		w.sent.Add(1)
		if err := client.ProduceSync(j.Context(), record).FirstErr(); err != nil {
			w.t.Errorf("sending a deposit: %v", err)
		}
	})
	return func() {
		stopped.Store(true)
		workers.Wait()
	}
}

// Instances on two machines that both advertise 127.0.0.1:8080 each reach themselves.
func TestWrongAdvertisedAddressNeitherLoopsNorLies(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.depositToMany(20, "n")
	a := j.start()
	j.start("--advertise", a.listen).caller().awaitSpread(2, j.partitions, 0)
	a.caller().await("/v1/accounts", func(got answer) bool {
		return got.status == http.StatusServiceUnavailable && strings.Contains(got.Message, "check --advertise")
	})
}
