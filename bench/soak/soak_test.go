// Package soak is the seeded fault run: each job works under load on real Kafka while its instances,
// their connections and the broker fail. With no flags it is short; `make soak` runs it long.
//
// A seed fixes the input and the order of the faults. It cannot fix their timing.
package soak

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"bankbalance/bench/internal/rig"
	"bankbalance/internal/testkit"
	"bankbalance/internal/testkit/book"
)

var (
	jobNames   = flag.String("jobs", "balance,commands,filter,count,join,windows,sessions", "the jobs, separated by commas")
	firstSeed  = flag.Uint64("seed", 1, "the first seed")
	seeds      = flag.Uint64("seeds", 1, "seeds for each job")
	faultCount = flag.Int("faults", 5, "faults for each seed")
	sideBySide = flag.Int("side-by-side", 10, "how many seeds run at once")
	restarts   = flag.Bool("broker-restarts", true, "restart and kill the broker too")
	rate       = flag.Int("rate", 60, "records a second for each seed")
)

func TestMain(m *testing.M) { testkit.Main(m) }

// job returns what the name stands for, under a seed. The expressions fail on the books' bad records.
func job(t *testing.T, name string, seed uint64) rig.Job {
	const keepAll = "--window-retention=87600h"
	switch name {
	case "balance":
		return rig.Job{Command: rig.Balance}
	case "commands":
		return rig.Job{Command: rig.Balance, Commands: book.AllCommands}
	case "filter":
		return rig.Job{Command: rig.Filter, Flags: []string{"--where", "int(value) >= 10000"}}
	case "count":
		return rig.Job{Command: rig.Count, Flags: []string{"--by", "string(int(value))"}}
	case "join":
		return rig.Job{Command: rig.Join, Join: []book.JoinType{book.Outer, book.Inner, book.Left}[seed%3]}
	case "windows":
		return rig.Job{Command: rig.Balance, Flags: []string{"--window=1h/15m", keepAll}, Spans: new(book.Windows(time.Hour, 15*time.Minute))}
	case "sessions":
		return rig.Job{Command: rig.Balance, Flags: []string{"--session-gap=10m", keepAll}, Spans: new(book.Sessions(10 * time.Minute))}
	}
	t.Fatalf("-jobs: %q is no job", name)
	return rig.Job{}
}

// A site is the broker that all seeds share. One seed's restart of it hits them all, and counts once.
type site struct {
	broker  *testkit.Cluster
	cluster *rig.Cluster
	up      sync.RWMutex // held for writing while the broker restarts
	upSince time.Time

	mutex   sync.Mutex
	faults  map[string]int
	records int
}

// uptime waits for a restart to end.
func (s *site) uptime() time.Duration {
	s.up.RLock()
	defer s.up.RUnlock()
	return time.Since(s.upSince)
}

func TestFaultsLeaveEveryResultExact(t *testing.T) {
	// Kafka 4.3 and 4.4 skip the transaction markers of a partition that has no leader (KAFKA-20734).
	// A lone broker that restarts thus leaves transactions open for ever, whoever wrote them.
	t.Setenv("KAFKA_VERSION", cmp.Or(os.Getenv("KAFKA_VERSION"), "4.1.2"))
	s := &site{broker: testkit.PrivateKafka(t, 1, "transaction.abort.timed.out.transaction.cleanup.interval.ms=1000"), faults: map[string]int{}}
	testkit.Binary(t, "balancer")
	var err error
	s.cluster, err = rig.Connect(s.broker.Addr)
	testkit.Must(t, err)
	defer s.cluster.Close()

	var runs sync.WaitGroup
	places := make(chan struct{}, *sideBySide)
	for name := range strings.SplitSeq(*jobNames, ",") {
		for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
			places <- struct{}{}
			runs.Go(func() {
				defer func() { <-places }()
				t.Run(fmt.Sprintf("%s seed %d", name, seed), func(t *testing.T) { s.soak(t, name, seed) })
			})
		}
	}
	runs.Wait()
	t.Logf("in the runs that passed: %d records, %s", s.records, tally(s.faults))
}

func (s *site) soak(t *testing.T, name string, seed uint64) {
	r := s.newRun(t, name, seed)
	defer func() {
		if t.Failed() {
			t.Logf("seed %d failed. To repeat it: make soak SOAK='-jobs %s -seed %d -seeds 1 -faults %d -rate %d'\n%s",
				seed, name, seed, *faultCount, *rate, strings.Join(r.story, "\n"))
		}
	}()
	r.underLoad(func() { r.suffer(*faultCount) })
	r.rebuildFromKafka()
	r.check()

	t.Logf("exact: %d records, %s", r.Feed.Sent, tally(r.faults))
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.records += r.Feed.Sent
	for kind, n := range r.faults {
		s.faults[kind] += n
	}
}

func total(faults map[string]int) (sum int) {
	for _, n := range faults {
		sum += n
	}
	return sum
}

func tally(faults map[string]int) string {
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(faults)) {
		kinds = append(kinds, fmt.Sprint(kind, " ", faults[kind]))
	}
	return fmt.Sprintf("%d faults (%s)", total(faults), strings.Join(kinds, ", "))
}
