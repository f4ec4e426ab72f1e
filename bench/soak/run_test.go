package soak

import (
	"context"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/bench/internal/rig"
	"bankbalance/internal/testkit"
	"bankbalance/internal/testkit/book"
)

const (
	keys         = 200
	partitions   = 4
	maxInstances = 3

	// Other seeds may restart the broker several times during one wait.
	patience = 3 * testkit.Patience
)

// A run is one job under one seed.
type run struct {
	*rig.Run
	t         *testing.T
	site      *site
	random    *rand.Rand
	standbys  int
	instances []*instance
	faults    map[string]int
	story     []string
}

// An instance keeps its folder, address and proxy from one process to the next.
type instance struct {
	rig.Instance
	name    string
	proxy   *testkit.Proxy
	process *testkit.Process // nil while it is away
}

func (s *site) newRun(t *testing.T, name string, seed uint64) *run {
	s.up.RLock()
	defer s.up.RUnlock()
	work := job(t, name, seed)
	// An account's transactions are some 7 minutes apart and up to 20 late, so that late ones merge sessions.
	feed, err := s.cluster.NewFeed(t.Context(), work, book.Shape{
		Topic: rig.Name("input"), Seed: seed, Keys: keys, Partitions: partitions, BadOneIn: 20, Messy: true,
		Step: 2 * time.Second, Jitter: 20 * time.Minute,
	})
	testkit.Must(t, err)
	r := &run{t: t, site: s, faults: map[string]int{}, standbys: int(seed % 2)}
	r.random = rand.New(rand.NewPCG(seed, uint64(crc32.ChecksumIEEE([]byte(name)))))
	r.Run, err = feed.NewRun(t.Context(), work)
	testkit.Must(t, err)
	t.Cleanup(r.deleteTopics)
	testkit.Must(t, feed.Load(t.Context(), keys))
	for i := range maxInstances {
		proxy := s.broker.Proxy()
		place := rig.Instance{Brokers: proxy.Addr, StateDir: filepath.Join(t.TempDir(), "state"), Listen: testkit.FreeAddr(t)}
		r.instances = append(r.instances, &instance{Instance: place, name: fmt.Sprint("instance ", i), proxy: proxy})
	}
	r.start(r.instances[0])
	r.start(r.instances[1])
	return r
}

// deleteTopics keeps the broker's restarts quick. What it misses goes with the broker.
func (r *run) deleteTopics() {
	_, _ = r.Close(r.t.Context()), r.Feed.Close(r.t.Context())
}

func (r *run) note(format string, args ...any) {
	r.story = append(r.story, time.Now().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

func (r *run) start(i *instance) {
	i.process = testkit.Start(r.t, "balancer", append(r.BalancerArgs(i.Instance), "--standbys", strconv.Itoa(r.standbys))...)
	r.note("%s starts as %v", i.name, i.process)
}

// stop asks an instance to end. One that has only just started may not handle signals yet.
func (r *run) stop(i *instance) {
	i.process.Signal(syscall.SIGTERM)
	if code := i.process.Wait(); code > 0 {
		r.t.Fatalf("%s (%v) exited with code %d on SIGTERM", i.name, i.process, code)
	}
	i.process = nil
}

func (r *run) wipe(i *instance) { testkit.Must(r.t, os.RemoveAll(i.StateDir)) }

func (r *run) present() (present []*instance) {
	for _, i := range r.instances {
		if i.process != nil {
			present = append(present, i)
		}
	}
	return present
}

func (r *run) wantAllRunning() {
	for _, i := range r.present() {
		if !i.process.Running() {
			r.t.Fatalf("%s (%v) exited by itself", i.name, i.process)
		}
	}
}

// underLoad sends input in bursts while work runs, with an aborted transaction every three seconds.
// Each burst costs the broker several commits, so more of them would let fewer seeds run at once.
func (r *run) underLoad(work func()) {
	const burstsPerSecond = 2
	ctx, stop := context.WithCancel(r.t.Context())
	var senders sync.WaitGroup
	defer senders.Wait()
	defer stop()
	decoys := make(chan []*kgo.Record)
	senders.Go(func() {
		for batch := range decoys {
			_ = r.Feed.SendAborted(ctx, batch) // fails while the broker is away, and commits nothing then either
		}
	})
	senders.Go(func() {
		defer close(decoys)
		bursts := 0
		rig.Pace(ctx, burstsPerSecond, func() {
			for range max(1, *rate/burstsPerSecond) {
				r.Feed.Send(r.t.Context(), r.Feed.Book.Next())
			}
			if bursts++; bursts%(3*burstsPerSecond) == 0 {
				select {
				case decoys <- []*kgo.Record{r.Feed.Book.Decoy(), r.Feed.Book.Decoy(), r.Feed.Book.Decoy()}:
				default:
				}
			}
		})
	})
	work()
}

// catchUp waits until the job has committed the input that there is now.
// Its patience starts anew when another seed restarts the broker.
func (r *run) catchUp() {
	mark := r.Feed.Mark()
	for began := time.Now(); ; time.Sleep(250 * time.Millisecond) {
		waited := min(r.site.uptime(), time.Since(began))
		r.wantAllRunning()
		done, total, err := r.Progress(r.t.Context(), mark)
		if err == nil && done == total {
			return
		}
		if waited > testkit.Patience {
			r.t.Fatalf("the job is stuck at %d of %d records (%v)\n%s", done, total, err, r.OpenTransactions(r.t.Context()))
		}
	}
}

// rebuildFromKafka takes every disk away and sends more, so that wrong state in Kafka shows in the results.
func (r *run) rebuildFromKafka() {
	r.catchUp()
	r.note("all instances lose their disks")
	for _, i := range r.present() {
		i.process.Kill()
		r.wipe(i)
		r.start(i)
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	testkit.Must(r.t, r.Feed.Load(ctx, 5*keys))
	r.catchUp()
}

func (r *run) check() {
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	var addresses []string
	for _, i := range r.present() {
		addresses = append(addresses, i.Listen)
	}
	err := r.Check(ctx, addresses, func() {
		r.wantAllRunning()
		for _, i := range r.present() {
			r.stop(i)
		}
	})
	if err != nil {
		r.t.Error(err)
		r.wantAllRunning()
		r.t.FailNow()
	}
}
