package test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"bankbalance/internal/testkit"
)

func TestHaltsUnderAnotherGroupOnAFilledOutput(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	a := j.stoppedAt3And60()

	other := j.instance("--group", testkit.Name(t))
	other.wantHaltOnStart(j.out, "--adopt")
	other.dir = a.dir
	other.wantHaltOnStart(j.out, "--adopt")

	j.deposit("A", 40)
	a.start().wantBalance("A", 4, 100)
}

func TestHaltsOnLostInputUntilThatGapIsAccepted(t *testing.T) {
	t.Parallel()
	j := newJobOn(t, testkit.NewBroker(t), 1)
	ten := []int{1, 1, 1, 1, 1, 1, 1, 1, 1, 1}
	j.deposit("A", ten...)
	a := j.start()
	a.wantBalance("A", 10, 10)
	a.Stop()
	j.deposit("A", ten...)
	j.deleteBelow(j.in, 0, 15)

	gap := j.in + ":0:10-14"
	a.wantHaltOnStart("--accept-lost-input " + gap)
	a.start("--accept-lost-input", j.in+":0:10-13").wantHalt(gap)
	a.start("--accept-lost-input", gap).wantBalance("A", 15, 15)
	a.Stop()

	j.deposit("A", 1)
	a.wipe().start().wantBalance("A", 16, 16)
	a.Stop()

	j.deposit("A", 1, 1)
	j.deleteBelow(j.in, 0, 22)
	a.start("--accept-lost-input", gap).wantHalt(j.in + ":0:21-21")
}

func TestFirstStartHaltsOnInputThatIsAlreadyDeleted(t *testing.T) {
	t.Parallel()
	j := newJobOn(t, testkit.NewBroker(t), 2)
	for partition := range int32(2) {
		j.deposit(j.accountAt(partition), 1000, 1, 2)
		j.deleteBelow(j.in, partition, int64(partition)+1)
	}
	gaps := j.in + ":0:0-0," + j.in + ":1:0-1"
	a := j.instance()
	a.start().wantHalt("--accept-lost-input " + gaps)
	a.start("--accept-lost-input", j.in+":0:0-0").wantHalt(gaps)
	a.start("--accept-lost-input", gaps).wantBalance(j.accountAt(0), 2, 3)
	a.wantBalance(j.accountAt(1), 1, 2)
	j.verify().wantIncomplete("the gap "+j.in+":0:0-0", "the gap "+j.in+":1:0-1", "2 of 2 agree")
}

func (j *job) deleteBelow(topic string, partition int32, offset int64) {
	j.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, partition, offset, -1)
	deleted, err := j.Admin.DeleteRecords(j.Context(), offsets)
	testkit.Must(j.t, errors.Join(err, deleted.Error()))
}

func TestHaltsWhenTheOutputGrows(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	a := j.stoppedAt3And60().start().awaitReady()

	j.GrowTopic(j.out, 6)
	a.wantHalt(j.out, "partitions")

	j.deposit("A", 40)
	a.wantHaltOnStart(j.out, "partitions")
	a.wipe().wantHaltOnStart(j.out, "partitions")
}

func TestRecreatingAllTopicsStartsOver(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.Send(j.in, depositWithID("old", 1, "x"), depositWithID("B", 1, "x"))
	a := j.stoppedAt3And60()
	j.DeleteTopics(j.in, j.out, j.stateTopic(), j.repartitionTopic(), j.deadLetterTopic())
	j.CreateTopic(j.in, int32(j.partitions))
	j.Send(j.in, depositWithID("B", 2, "x"))

	// Another instance makes the new logs longer than the old disk's checkpoints.
	j.emptyGroup()
	b := j.start()
	for n := 1; n <= 8; n++ {
		j.deposit("A", 1)
		b.wantBalance("A", n, n)
	}
	b.Stop()
	j.emptyGroup()

	j.deposit("A", 1)
	j.deposit("old", 5)
	a.start().wantExact()
	a.wantServed("B", 1, 2)
}

func TestHaltsWhenOneTopicIsRecreated(t *testing.T) {
	t.Parallel()
	for name, recreate := range map[string]func(*job) (topic string){
		"input": func(j *job) string {
			j.DeleteTopics(j.in)
			j.CreateTopic(j.in, int32(j.partitions))
			return j.in
		},
		"output": func(j *job) string {
			j.DeleteTopics(j.out)
			j.CreateTopic(j.out, int32(j.partitions), "cleanup.policy=compact")
			return j.out
		},
		"state": func(j *job) string {
			j.DeleteTopics(j.stateTopic())
			return j.stateTopic()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withAndWithoutDisk(t, func(t *testing.T, maybeWipe func(*instance)) {
				j := newJob(t)
				a := j.stoppedAt3And60()
				topic := recreate(j)
				maybeWipe(a)
				j.deposit("A", 1, 1, 1, 1, 1)
				a.wantHaltOnStart(topic)
				a.wantHaltOnStart(topic)
			})
		})
	}
}

func TestHaltsWhenTheInputIsRecreatedWhileItRuns(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	a := j.stoppedAt3And60().start().awaitReady()

	j.DeleteTopics(j.in)
	j.CreateTopic(j.in, int32(j.partitions))
	j.deposit("A", 1, 1, 1, 1, 1)

	a.wantHalt(j.in)
	if got := j.Table(j.out)["A"]; got != balanceJSON(3, 60) {
		t.Errorf("A is %s, want it left at count 3", got)
	}
}

func TestHaltsOnATopicThatIsNotCompactOnly(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"delete", "compact,delete"} {
		t.Run("output "+policy, func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			j.CreateTopic(j.out, int32(j.partitions), "cleanup.policy="+policy)
			j.deposit("A", 10)
			j.instance().wantHaltOnStart(j.out, "cleanup.policy")
		})
	}
	t.Run("state", func(t *testing.T) {
		t.Parallel()
		j := newJob(t)
		j.CreateTopic(j.stateTopic(), int32(j.partitions), "cleanup.policy=delete")
		j.start().wantHalt(j.stateTopic(), "cleanup.policy")
	})
}

var outsideWrites = map[string]func(*job){
	"plain":         func(j *job) { j.Send(j.out, testkit.Record("A", balanceJSON(3, 1000))) },
	"transactional": func(j *job) { j.Begin(j.out, testkit.Record("A", balanceJSON(3, 1000))).Commit() },
	"tombstone":     func(j *job) { j.Send(j.out, &kgo.Record{Key: []byte("A")}) },
}

// Compaction may have dropped the true row, so only a store that has it can go on.
func TestAnOutsideWriteWhileStoppedIsMendedOrHalts(t *testing.T) {
	t.Parallel()
	for name, write := range outsideWrites {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJobOn(t, testkit.NewBroker(t), 1)
			a := j.stoppedAt3And60()
			write(j)
			j.emptyGroup()
			empty := j.instance()
			empty.wantHaltOnStart(j.out)
			empty.wantHaltOnStart(j.out)
			j.emptyGroup()
			a.start().wantMended(balanceJSON(3, 60))
		})
	}
}

func TestAnOutsideWriteWhileRunningIsMended(t *testing.T) {
	t.Parallel()
	for name, write := range outsideWrites {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJobOn(t, testkit.NewBroker(t), 1)
			a := j.stoppedAt3And60().start().awaitReady()
			stopLoad := j.load() // so the outside record lies below the position, where only its producer id gives it away
			a.awaitWork()
			write(j)
			j.Send(j.out, testkit.Record("no account", "x"))
			a.Eventually(func() error {
				if value, found := j.Table(j.out)["no account"]; found {
					return errors.New("an outside value is still published: " + value)
				}
				return nil
			})
			stopLoad()
			a.wantMended(balanceJSON(3, 60))
		})
	}
}

// wantMended waits for account A to be published as it was. That must hold up to verify, and to a rebuild from Kafka.
func (i *instance) wantMended(row string) {
	j := i.job
	j.t.Helper()
	i.AwaitOutput("publishing the true rows again")
	i.Eventually(func() error {
		if got := j.Table(j.out)["A"]; got != row {
			return fmt.Errorf("A is published as %q, want %s", got, row)
		}
		return j.CaughtUp(j.group, j.in)
	})
	verify := testkit.Run(j.t, "balancer", append([]string{"verify"}, j.topicFlags()...)...)
	verify.WantExit(0)
	if !strings.Contains(verify.Stdout(), `mended: account "A"`) {
		j.t.Errorf("verify does not tell of it: %s", verify.Stdout())
	}
	j.deposit("A", 1)
	i.wipe().start().awaitServed("A", 4, 61)
}

func TestOfTwoGroupsOnOneEmptyOutputOneHalts(t *testing.T) {
	t.Parallel()
	t.Run("one after the other", func(t *testing.T) {
		t.Parallel()
		j := newJob(t)
		a := j.start().awaitReady()
		j.start("--group", testkit.Name(t)).wantHalt(j.out, "another --group")
		j.deposit("A", 10)
		a.wantBalance("A", 1, 10)
	})
	t.Run("both find it free", func(t *testing.T) {
		t.Parallel()
		j := newJob(t)
		proxy, held, overtaken := j.Proxy(), make(chan struct{}), make(chan struct{})
		proxy.Once(kmsg.AddPartitionsToTxn, onRequest, func() testkit.Verdict {
			close(held)
			<-overtaken
			return testkit.Pass
		})
		overtake := sync.OnceFunc(func() { close(overtaken) })
		defer overtake()
		slow := j.start("--group", testkit.Name(t), "--bootstrap-server", proxy.Addr, "--request-timeout", "1m")
		slow.await(held, "its first commit")
		a := j.start().awaitReady()
		overtake()
		slow.wantHalt(j.out, "another --group")
		j.deposit("A", 10)
		a.wantBalance("A", 1, 10)
	})
}

// The new leader lacks the last 5 of 10 records that were counted, and 7 others have taken their offsets.
func TestHaltsWhenCountedInputWasReplaced(t *testing.T) {
	t.Parallel()
	broker, cluster := testkit.FakeBroker(t)
	j := newJobOn(t, broker, 1)
	j.deposit("A", 1, 1, 1, 1, 1)
	a := j.start("--request-timeout", "2s")
	a.wantBalance("A", 5, 5)
	a.Stop()
	j.forge(0, func(p forgedPosition) { p.read(j.in, 10) })
	cluster.ShufflePartitionLeaders()
	j.deposit("A", 1, 1, 1, 1, 1, 1, 1)
	a.wantHaltOnStart(j.in, "lost committed records", "offset 5")
}

func TestHaltsWhenOnePartitionOfTheStateIsLost(t *testing.T) {
	t.Parallel()
	broker, _ := testkit.FakeBroker(t) // Kafka deletes no records of a compacted topic
	j := newJobOn(t, broker, 2)
	a := j.instance("--request-timeout", "2s").start().awaitReady()
	a.wipe()
	j.deleteBelow(j.stateTopic(), 0, -1)
	a.wantHaltOnStart(j.stateTopic() + " partition 0 has no position")
}

func TestAnotherJobUnderTheSameGroupHaltsAndDisturbsNoOne(t *testing.T) {
	t.Parallel()
	j := newJobOn(t, testkit.NewBroker(t), 1)
	a := j.start().awaitReady()
	count := testkit.Start(t, "balancer", "count", "--bootstrap-server", j.Addr, "--group", j.group, "--from", j.in, "--to", j.out,
		"--by", "key", "--state-dir", t.TempDir(), "--listen", testkit.FreeAddr(t))
	count.WantExit(exitHalted, `belongs to a "balance" job`)
	if members, err := j.members(); err != nil || len(members) != 1 {
		t.Errorf("the group has %d members (%v)", len(members), err)
	}
	j.deposit("A", 10)
	a.wantBalance("A", 1, 10)
}
