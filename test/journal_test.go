package test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"bankbalance/internal/testkit"
)

// payments returns deposits of 1 with the ids from one number up to another, on 10 accounts.
func payments(from, to int) (records []*kgo.Record) {
	for n := from; n < to; n++ {
		records = append(records, depositWithID(fmt.Sprint("A", n%10), 1, fmt.Sprint("payment-", n)))
	}
	return records
}

// stateKeys counts the keys in the state topic that begin with a prefix and have a value.
func (j *job) stateKeys(prefix string) (n int) {
	for key := range j.Table(j.stateTopic()) {
		if strings.HasPrefix(key, prefix) {
			n++
		}
	}
	return n
}

func TestTheReleasesIDsMoveIntoTheJournalThoughKilledHalfway(t *testing.T) {
	t.Parallel()
	testkit.NeedRealKafka(t)
	const ids = 60_000
	withAndWithoutDisk(t, func(t *testing.T, maybeWipe func(*instance)) {
		j := newJobOn(t, testkit.NewBroker(t), 1)
		j.Send(j.in, payments(0, ids)...)
		a := j.instance().startReleased()
		a.awaitSettled(ids)
		a.Stop()
		maybeWipe(a)

		// The retries come in the other order, so that some meet their ids in the journal, and some where the release kept them.
		for from := ids - 1000; from >= 0; from -= 1000 {
			j.Send(j.in, payments(from, from+1000)...)
		}
		proxy := j.Proxy()
		var commits atomic.Int32
		stuck := make(chan struct{})
		proxy.Set(func(m testkit.Message) testkit.Verdict {
			const upgradeAndOneMore = 2
			if m.Key == kmsg.Produce {
				time.Sleep(50 * time.Millisecond) // so that one transaction cannot hold the whole migration
			}
			if m.Key != kmsg.EndTxn || m.Reply {
				return testkit.Pass
			}
			commit := commits.Add(1)
			if commit == upgradeAndOneMore+1 {
				close(stuck)
			}
			if commit > upgradeAndOneMore {
				return testkit.Drop
			}
			return testkit.Pass
		})
		a.start("--bootstrap-server", proxy.Addr).await(stuck, "a commit halfway")
		a.Kill()
		maybeWipe(a)
		j.Send(j.in, payments(ids, ids+10)...)
		a.start().wantBalance("A0", ids/10+1, ids/10+1)
		a.Eventually(func() error {
			if left := j.stateKeys("si"); left > 0 {
				return fmt.Errorf("%d ids have not moved", left)
			}
			return j.CaughtUp(j.group, j.in)
		})
		a.wipe().start()
		j.Send(j.in, payments(0, ids+20)...)
		a.wantBalance("A9", ids/10+2, ids/10+2)
		j.verify().wantVerified(fmt.Sprintf("%d counted", ids+20))
	})
}

func TestARetentionBoundsTheJournal(t *testing.T) {
	t.Parallel()
	const rounds, perRound, start = 6, 2000, 1_600_000_000
	j := newJobOn(t, testkit.NewBroker(t), 1)
	round := func(day int) (records []*kgo.Record) {
		for n := range perRound {
			records = append(records, testkit.Record("A", fmt.Sprintf(`{"id":"%d-%d","amount":1,"time":%d}`, day, n, start+day*86400)))
		}
		return records
	}
	timeless := func() *kgo.Record {
		record := testkit.Record("A", `{"id":"no time","amount":1}`)
		record.Timestamp = time.Unix(start, 0)
		return record
	}
	j.Send(j.in, timeless())
	a := j.start("--history-retention", "36h")
	var pages []int
	for day := range rounds {
		j.Send(j.in, round(day)...)
		a.wantBalance("A", 1+(day+1)*perRound, 1+(day+1)*perRound)
		pages = append(pages, j.stateKeys("j"))
	}
	if pages[rounds-1] > pages[2]+2 {
		t.Errorf("day by day, the journal had %v pages", pages)
	}

	a.wipe().start() // the horizon stays where it was, also without the flag
	j.Send(j.in, timeless(), round(0)[0], round(rounds - 1)[0], depositWithID("A", 1, "new"))
	a.wantBalance("A", 2+rounds*perRound, 2+rounds*perRound)
	if dead := j.deadByReason(); dead["too_old"] != 1 || len(dead) != 1 {
		t.Errorf("dead letters: %v", dead)
	}
	j.verify().wantVerified("2 repeated, 1 dead")
}
