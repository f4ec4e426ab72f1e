package test

import (
	"fmt"
	"strings"
	"testing"

	"bankbalance/internal/testkit"
)

// startReleased starts the release that stored format 1.
func (i *instance) startReleased() *instance {
	i.job.t.Helper()
	i.Process = testkit.StartFormat1Balancer(i.job.t, i.args()...)
	return i
}

func TestARollingUpgradeUnderLoadLosesNothing(t *testing.T) {
	t.Parallel()
	testkit.NeedRealKafka(t)
	withAndWithoutDisk(t, func(t *testing.T, maybeWipe func(*instance)) {
		j := newJob(t)
		a, b := j.instance("--standbys", "1").startReleased().awaitReady(), j.instance("--standbys", "1").startReleased().awaitReady()
		stop := j.load()
		a.awaitWork()
		b.awaitWork()

		a.Stop()
		maybeWipe(a)
		a.start()
		b.wantHalt("newer format 2")
		a.awaitWork()
		maybeWipe(b)
		b.start().awaitWork()
		stop()
		a.wantExact()
		if dead := j.deadByReason(); len(dead) > 0 {
			t.Errorf("dead letters: %v", dead)
		}
		j.verify().wantVerified()
		a.Stop()
		b.wipe().startReleased().wantHalt("newer format 2")
	})
}

func TestWhatTheReleaseCountedStaysCountedAsItReadIt(t *testing.T) {
	t.Parallel()
	testkit.NeedRealKafka(t)
	j := newJob(t)
	debit := func() { j.Send(j.in, testkit.Record("A", `{"amount":30,"type":"debit","currency":"USD"}`)) }
	debit()
	j.Send(j.in, testkit.Record("A", `{"amount":1,"time":19845}`), testkit.Record("A", `{"amount":1000,"time":1714640400000000}`))
	a := j.instance().startReleased()
	a.awaitSettled(3)
	a.Stop()

	j.Send(j.in, testkit.Record("A", `{"amount":2,"command":"sweep"}`))
	a.wantHaltOnStart("--map command=nil")
	debit()
	a.start("--map", "command=nil").wantHalt("json.type")
	j.verify().wantVerified("2 counted, 0 repeated, 1 dead")

	a.start("--map", "command=nil", "--map", `amount=json.type == "debit" ? -json.amount : json.amount`).wantBalance("A", 4, 3)
	j.verify().wantVerified("4 counted, 0 repeated, 1 dead")
}

func TestAnUpgradedJobTakesTheFirstMappingThatItIsGiven(t *testing.T) {
	t.Parallel()
	testkit.NeedRealKafka(t)
	j := newJob(t)
	j.deposit("A", 10)
	a := j.instance().startReleased()
	a.wantBalance("A", 1, 10)
	a.Stop()
	a.start().awaitReady().Stop()
	j.deposit("A", 10)
	a.start("--map", "amount=-json.amount").wantBalance("A", 2, 0)
	a.Stop()
	a.start("--map", "amount=json.amount").wantHalt("--remap")
}

// The release stored an expression as its library printed it: json.a * 2.
func TestAReleasedJobGoesOnWithItsOwnExpression(t *testing.T) {
	t.Parallel()
	testkit.NeedRealKafka(t)
	j := newJob(t)
	args := append(strings.Fields(fmt.Sprintf("count --from %s --to %s --bootstrap-server %s --state-dir %s --listen %s --by",
		j.in, j.out, j.Addr, t.TempDir(), testkit.FreeAddr(t))), "json.a * 2.0")
	for n, start := range []func() *testkit.Process{
		func() *testkit.Process { return testkit.StartFormat1Balancer(t, args...) },
		func() *testkit.Process { return testkit.Start(t, "balancer", args...) },
	} {
		j.Send(j.in, testkit.Record("", `{"a":1}`))
		p := start()
		p.Eventually(func() error {
			if _, body, _ := testkit.Get("http://" + args[len(args)-3] + "/v1/counts/2"); !strings.Contains(body, fmt.Sprintf(`"count":%d`, n+1)) {
				return fmt.Errorf("the count is %s", body)
			}
			return nil
		})
		p.Stop()
	}
}
