package soak

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"bankbalance/internal/testkit"
)

// A fault strikes a running instance, or the group or broker around it, and returns its kind,
// or "" if it missed.
type fault func(r *run, victim *instance) (kind string)

var deck = slices.Concat(
	slices.Repeat([]fault{kill}, 6),
	slices.Repeat([]fault{loseDisk}, 4),
	slices.Repeat([]fault{freeze}, 5),
	slices.Repeat([]fault{comeOrGo}, 7),
	slices.Repeat([]fault{cut}, 5),
	slices.Repeat([]fault{delay}, 2),
	slices.Repeat([]fault{corruptPartition, throttle, hangUp, flipBit}, 2),
	[]fault{restartBroker},
)

// suffer draws faults from shuffled decks until n have struck.
func (r *run) suffer(n int) {
	for {
		for _, i := range r.random.Perm(len(deck)) {
			if total(r.faults) >= n {
				return
			}
			r.inject(deck[i])
		}
	}
}

// inject mostly lets a fault meet a working job, but one in four meets the recovery from the last.
func (r *run) inject(f fault) {
	if len(r.faults) == 0 || r.random.IntN(4) > 0 {
		r.catchUp()
	}
	time.Sleep(r.upTo(500 * time.Millisecond))
	r.wantAllRunning()
	present := r.present()
	victim := present[r.random.IntN(len(present))]
	r.note("next is %s", victim.name)
	kind := f(r, victim)
	r.note("done: %s", kind)
	if kind != "" {
		r.faults[kind]++
	}
}

func (r *run) upTo(d time.Duration) time.Duration { return time.Duration(r.random.Int64N(int64(d))) }

// pastTimeouts is longer than the session, and mostly than the transaction and request timeouts too.
func (r *run) pastTimeouts() time.Duration { return 8*time.Second + r.upTo(6*time.Second) }

// outage is brief or past the timeouts, with even odds.
func (r *run) outage() time.Duration {
	if r.random.IntN(2) == 0 {
		return r.upTo(2 * time.Second)
	}
	return r.pastTimeouts()
}

// strike calls act once: at a step of the victim's next commit, while that message is on its way,
// or after a random time, if that comes first. The verdict is for the message.
func (r *run) strike(victim *instance, act func(), verdict func() testkit.Verdict) (atStep bool) {
	steps := []kmsg.Key{kmsg.AddPartitionsToTxn, kmsg.Produce, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn, kmsg.EndTxn}
	step, reply := steps[r.random.IntN(len(steps))], r.random.IntN(2) == 0
	struck := make(chan struct{})
	once := sync.OnceFunc(func() { act(); close(struck) })
	victim.proxy.Once(step, reply, func() testkit.Verdict { once(); return verdict() })
	select {
	case <-struck:
		r.note("struck at %s, reply %t", step.Name(), reply)
		return true
	case <-time.After(r.upTo(1500 * time.Millisecond)):
		victim.proxy.Set(nil)
		once()
		r.note("struck between steps")
		return false
	}
}

func pass() testkit.Verdict { return testkit.Pass }

// crash kills the victim, unless it has exited by itself.
func (r *run) crash(victim *instance) {
	r.strike(victim, victim.process.Kill, pass)
	if victim.process.Wait() >= 0 {
		r.t.Fatalf("%s (%v) exited by itself", victim.name, victim.process)
	}
	victim.process = nil
}

func kill(r *run, victim *instance) string {
	r.crash(victim)
	r.start(victim)
	return "kills"
}

func loseDisk(r *run, victim *instance) string {
	r.crash(victim)
	r.wipe(victim)
	r.start(victim)
	return "lost disks"
}

func freeze(r *run, victim *instance) string {
	r.strike(victim, func() { victim.process.Signal(syscall.SIGSTOP) }, pass)
	time.Sleep(r.outage())
	victim.process.Signal(syscall.SIGCONT)
	return "freezes"
}

// comeOrGo keeps between one and maxInstances running. One that comes back finds its old state folder.
func comeOrGo(r *run, victim *instance) string {
	if present := len(r.present()); r.random.IntN(maxInstances-1)+1 >= present {
		away := slices.IndexFunc(r.instances, func(i *instance) bool { return i.process == nil })
		r.start(r.instances[away])
		return "joins"
	}
	if r.random.IntN(2) == 0 {
		r.crash(victim)
		return "leaves by SIGKILL"
	}
	r.stop(victim)
	return "leaves by SIGTERM"
}

// cut closes each of the victim's connections as soon as it is used, for a while.
func cut(r *run, victim *instance) string {
	lose := func() testkit.Verdict { return testkit.Cut }
	r.strike(victim, func() { victim.proxy.Set(func(testkit.Message) testkit.Verdict { return lose() }) }, lose)
	time.Sleep(r.outage())
	victim.proxy.Set(nil)
	return "cut connections"
}

// delay holds one message of a commit back, and delivers it even if its client has given up.
// The run goes on meanwhile. If no such message comes, nothing has happened.
func delay(r *run, victim *instance) string {
	wait := r.pastTimeouts()
	if !r.strike(victim, func() {}, func() testkit.Verdict { time.Sleep(wait); return testkit.Pass }) {
		return ""
	}
	return "delayed messages"
}

// corruptPartition gives the victim bad batches from one partition of each topic, for a while.
func corruptPartition(r *run, victim *instance) string {
	victim.proxy.Set(testkit.Corrupting(r.random.Int32N(partitions)))
	time.Sleep(r.outage())
	victim.proxy.Set(nil)
	return "corrupt partitions"
}

// throttle makes the victim wait after each write, so long that some transactions time out.
func throttle(r *run, victim *instance) string {
	victim.proxy.Set(testkit.Throttling(r.outage()))
	time.Sleep(r.outage())
	victim.proxy.Set(nil)
	return "throttles"
}

// hangUp closes the victim's connections, both idle and busy ones.
func hangUp(_ *run, victim *instance) string {
	victim.proxy.HangUp()
	return "closed connections"
}

// flipBit damages a table in the state folder of the running victim. It misses if there is none yet.
func flipBit(r *run, victim *instance) string {
	tables, _ := filepath.Glob(filepath.Join(victim.StateDir, "*", "badger", "*.sst"))
	pick, place := r.random.Float64(), r.random.Float64()
	if len(tables) == 0 {
		return ""
	}
	table, err := os.OpenFile(tables[int(pick*float64(len(tables)))], os.O_RDWR, 0)
	if err != nil {
		return "" // Badger has just deleted it
	}
	defer table.Close()
	content, err := io.ReadAll(table)
	if err != nil || len(content) == 0 {
		return ""
	}
	at := int(place * float64(len(content)))
	_, err = table.WriteAt([]byte{content[at] ^ 1}, int64(at))
	testkit.Must(r.t, err)
	return "flipped bits on disk"
}

// restartBroker misses if another seed has just done so: the others need time to work too.
func restartBroker(r *run, _ *instance) string {
	r.site.up.Lock()
	defer r.site.up.Unlock()
	kind, killed := "broker restarts", r.random.IntN(2) == 0
	if !*restarts || time.Since(r.site.upSince) < time.Minute {
		return ""
	}
	if killed {
		kind = "broker kills"
		r.site.broker.Kill(1)
	}
	r.site.broker.Restart(1)
	r.site.upSince = time.Now()
	return kind
}
