package test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"bankbalance/internal/testkit"
)

// commitRequests are the requests of one commit, in order.
var commitRequests = []kmsg.Key{kmsg.AddPartitionsToTxn, kmsg.Produce, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn}

const onRequest, onReply = false, true

// killAt kills the instance when the next such message reaches the proxy, and loses the message. The
// instance must be running once provoke, which leads to the message, has returned.
func (i *instance) killAt(proxy *testkit.Proxy, key kmsg.Key, reply bool, provoke func()) {
	i.job.t.Helper()
	reached, killed := make(chan struct{}), make(chan struct{})
	defer close(killed)
	proxy.Once(key, reply, func() testkit.Verdict {
		close(reached)
		<-killed
		return testkit.Cut
	})
	provoke()
	i.await(reached, fmt.Sprintf("%s (reply: %v)", key.Name(), reply))
	i.Kill()
}

func TestKillAtRandom(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	stopLoad := j.load()
	a := j.start()
	random := rand.New(rand.NewPCG(1, 1))
	for kill := range 8 {
		if kill%2 == 0 { // the other kills may land in start-up or recovery
			a.awaitWork()
		}
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
		a.Kill()
		a.start()
	}
	stopLoad()
	a.wantExactAfterRebuild()
}

func TestKillAtEachStepOfACommit(t *testing.T) {
	t.Parallel()
	withAndWithoutDisk(t, func(t *testing.T, maybeWipe func(*instance)) {
		j := newJob(t)
		a, proxy := j.startBehindProxy()
		a.awaitReady()
		for _, key := range commitRequests {
			for _, reply := range []bool{onRequest, onReply} {
				t.Logf("kill at %s (reply: %v)", key.Name(), reply)
				a.killAt(proxy, key, reply, j.sendRound)
				maybeWipe(a)
				a.start().wantExact()
			}
		}
	})
}

func TestKillAtEachStepOfTheFirstStart(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.sendRound()
	proxy := j.Proxy()
	a := j.instance("--bootstrap-server", proxy.Addr)
	for _, key := range append([]kmsg.Key{kmsg.CreateTopics, kmsg.JoinGroup}, commitRequests...) {
		a.killAt(proxy, key, onReply, func() { a.start() })
	}
	a.start().wantExactAfterRebuild()
}

func TestLostReplyToACommitRequest(t *testing.T) {
	t.Parallel()
	for name, verdict := range map[string]testkit.Verdict{"silence": testkit.Drop, "connection cut": testkit.Cut} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			a, proxy := j.startBehindProxy("--request-timeout", "2s")
			a.awaitReady()
			for _, key := range commitRequests {
				lost := proxy.Once(key, onReply, func() testkit.Verdict { return verdict })
				j.sendRound()
				a.await(lost, "the reply to "+key.Name())
				a.wantExact()
			}
			j.sendRound()
			a.wantExactAfterRebuild()
		})
	}
}

// A request that its client gave up on reaches the broker in the middle of a later Kafka transaction,
// whose writer then dies. A late EndTxn that took effect would commit half of that transaction.
func TestCommitRequestArrivesAfterItsTimeout(t *testing.T) {
	t.Parallel()
	for _, key := range commitRequests {
		t.Run(key.Name(), func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			a, proxy := j.startBehindProxy("--request-timeout", "2s")
			a.awaitReady()
			stopLoad := j.load()
			a.awaitWork()

			var taken atomic.Bool
			overtaken, answered := make(chan struct{}), make(chan struct{})
			overtake, answer := sync.OnceFunc(func() { close(overtaken) }), sync.OnceFunc(func() { close(answered) })
			defer overtake()
			defer answer()
			proxy.Set(func(m testkit.Message) testkit.Verdict {
				switch {
				case m.Key == key && !m.Reply && !taken.Swap(true):
					<-overtaken
					time.AfterFunc(time.Second, answer) // kfake does not answer a client that has hung up
				case m.Key == kmsg.Produce && m.Reply && taken.Load():
					overtake()
					<-answered
					return testkit.Drop
				}
				return testkit.Pass
			})
			a.await(answered, "a later transaction")
			a.Kill()
			proxy.Set(nil)

			stopLoad()
			a.start().wantExactAfterRebuild()
		})
	}
}
