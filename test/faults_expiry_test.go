package test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/internal/testkit"
)

// Catching up would miss the deletions that compaction has dropped in the meantime, and bring merged sessions back.
func TestACopyThatHasMissedTombstonesIsRebuilt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ pause, resume func(*instance) }{
		"stopped": {func(i *instance) { i.Stop() }, func(i *instance) { i.start() }},
		"frozen":  {func(i *instance) { i.Signal(syscall.SIGSTOP) }, func(i *instance) { i.Signal(syscall.SIGCONT) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const sessions, tombstoneLife = 100, time.Second
			broker, cluster := testkit.FakeBroker(t)
			j := newJobOn(t, broker, 1)
			j.CreateTopic(j.stateTopic(), 1, "cleanup.policy=compact", "retention.ms=-1", fmt.Sprint("delete.retention.ms=", tombstoneLife.Milliseconds()))
			sendEvery20Minutes := func(first time.Duration) {
				records := make([]*kgo.Record, sessions)
				for i := range records {
					at := time.Unix(1e9, 0).Add(first + time.Duration(i)*20*time.Minute)
					records[i] = testkit.Record("A", fmt.Sprintf(`{"amount":1,"time":%q}`, at.Format(time.RFC3339)))
				}
				j.Send(j.in, records...)
			}
			flags := []string{"--session-gap", "10m", "--standbys", "1", "--session-timeout", "30s"}
			sendEvery20Minutes(0)
			owner := j.start(flags...)
			owner.awaitServed("A", sessions, sessions)
			standby := j.start(flags...)
			standby.awaitMetric(above(2), "balancer_restored_records_total")
			standby.awaitMetric(equal(0), "balancer_restore_remaining_records")

			c.pause(standby)
			j.deposit("B", 1) // it ends the frozen process's long poll
			owner.wantBalance("B", 1, 1)
			sendEvery20Minutes(10 * time.Minute)
			owner.awaitServed("A", 2*sessions, 2*sessions)
			j.deposit("B", 1)
			owner.wantBalance("B", 2, 2)
			time.Sleep(tombstoneLife + 100*time.Millisecond)
			cluster.Compact()

			c.resume(standby)
			standby.AwaitOutput("deletions may have expired")
			owner.Stop()
			awaitAnswer(standby.Process, "http://"+standby.listen+accountPath("A")+"/sessions?limit=1", `"count":200`, `"stale":false`)
		})
	}
}
