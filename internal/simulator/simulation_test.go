package simulator

import (
	"cmp"
	"flag"
	"fmt"
	"hash/crc32"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/internal/stream"
	"bankbalance/internal/testkit"
	"bankbalance/internal/testkit/book"
)

var (
	jobNames   = flag.String("jobs", strings.Join(slices.Sorted(maps.Keys(workloads)), ","), "the jobs, separated by commas")
	firstSeed  = flag.Uint64("seed", 1, "the first seed")
	faultCount = flag.Int("faults", 1, "go on to further seeds until there have been this many faults")
	faultNames = flag.String("only", "", "pick only faults whose name has this text")
	wholeLog   = flag.Bool("log", false, "print each run's whole log, not only the end of a failed one's")
)

// faultsPerRun is lower under the race detector, which makes a fault cost several times as much.
func faultsPerRun() int {
	if testkit.RaceDetector() {
		return 8
	}
	return 25
}

func TestFaultsLeaveEveryResultExact(t *testing.T) {
	const enoughFailures = 5
	if len(weightedFaults()) == 0 {
		t.Fatalf("-only: no fault has %q in its name", *faultNames)
	}
	total, failures := tally{}, 0
	for seed := *firstSeed; total.sum() < *faultCount && failures < enoughFailures; seed++ {
		for name := range strings.SplitSeq(*jobNames, ",") {
			if workloads[name] == nil {
				t.Fatalf("-jobs: %q is no job", name)
			}
			// Not t.Log: a panic in an engine would lose that.
			fmt.Printf("make simulate SIMULATE='-jobs %s -seed %d -faults 1 -only=%q'\n", name, seed, *faultNames)
			passed := t.Run(fmt.Sprintf("%s seed %d", name, seed), func(t *testing.T) {
				keepLog(t)
				defer reportLeaks(t)
				synctest.Test(t, func(t *testing.T) { newSimulation(t, name, seed, 0).run(total) })
			})
			if !passed {
				failures++
			}
		}
	}
	t.Log(total)
}

// A simulation is one job under one seed. One goroutine directs it: that one sends the input, causes the faults and checks.
type simulation struct {
	t       *testing.T
	work    workload
	options stream.Options
	// plan picks the faults. The input has a source of its own, since how much is sent depends on timing.
	plan, load *rand.Rand

	cluster   *cluster
	machines  []*machine
	processes sync.WaitGroup
	folders   string
	instances int  // ids given out
	strangers int  // transactional ids given out
	started   bool // the job has been ready

	updates, deadLetters, declined *reader
	answers                        []answer
}

const keys = 30

// newSimulation lets the seed pick the count of tasks, if that is 0.
func newSimulation(t *testing.T, name string, seed uint64, tasks int) *simulation {
	job := uint64(crc32.ChecksumIEEE([]byte(name)))
	s := &simulation{
		t: t, plan: rand.New(rand.NewPCG(seed, job)), load: rand.New(rand.NewPCG(seed, job+1)), folders: t.TempDir(),
		updates: newReader(output), deadLetters: newReader(group + "-dead-letters"), declined: newReader(group + "-declined"),
	}
	var err error
	// An account's transactions are some 7 minutes apart and up to 20 late, so that late ones merge sessions.
	s.work, err = workloads[name](book.Shape{
		Topic: input, Seed: seed, Keys: keys, Partitions: cmp.Or(tasks, pick(s.plan, 2, 3, 4)), BadOneIn: 20, Messy: true,
		Step: 7 * time.Minute / keys, Jitter: 20 * time.Minute,
	})
	s.must(err)
	s.options = stream.Options{
		Job: s.work.job, Group: group, Partitions: int32(s.work.book.Topics()[input]),
		Standbys: pick(s.plan, 0, 1), CacheBytes: pick(s.plan, 1, 64<<20, 64<<20),
		SessionTimeout:     2 * time.Second,
		TransactionTimeout: pick(s.plan, 3*time.Second, 10*time.Second),
		RequestTimeout:     pick(s.plan, 2*time.Second, 5*time.Second, 5*time.Second),
	}
	s.cluster, err = newCluster(pick[int32](s.plan, 3<<10, 1<<30))
	s.must(err)
	slog.Info("SIMULATOR begins", "standbys", s.options.Standbys, "cache", s.options.CacheBytes, "fetch", s.cluster.fetchBytes,
		"transaction_timeout", s.options.TransactionTimeout, "request_timeout", s.options.RequestTimeout, "topics", s.work.book.Topics())
	t.Cleanup(func() {
		s.processes.Wait() // the test's context has ended
		s.cluster.close()
		time.Sleep(time.Minute) // for the messages that are still held up
	})
	for topic, partitions := range s.work.book.Topics() {
		s.must(s.cluster.fake.CreateTopic(topic, int32(partitions), nil))
	}
	for _, name := range []string{"a", "b", "c"} {
		s.machines = append(s.machines, &machine{name: name, instance: s.newInstanceID(), folder: s.newFolder()})
	}
	return s
}

func (s *simulation) run(total tally) {
	const faultsBetweenChecks = 8
	s.send(keys)
	s.start(s.machines[0], nil)
	s.start(s.machines[1], nil)
	for i := 1; i <= faultsPerRun(); i++ {
		s.causeFault(total)
		if i%faultsBetweenChecks == 0 {
			s.settle()
			for _, m := range s.present() {
				m.backup = s.copyOf(m.folder)
			}
		}
	}
	// Wrong state on a disk shows in the results of more input. After that, so does wrong state in Kafka.
	s.send(3 * keys)
	s.checkState(s.settle())
	if lookup, ok := s.work.book.(*book.Lookup); ok { // no result shows that a change of its table is in
		time.Sleep(2 * s.options.TransactionTimeout)
		lookup.TableHasArrived()
	}
	for _, m := range s.present() {
		s.kill(m)
		m.folder = s.newFolder()
		s.start(m, nil)
	}
	s.send(3 * keys)
	s.checkState(s.settle())
	s.askForRow()
	for _, m := range s.present() {
		s.stop(m)
	}
	time.Sleep(s.options.TransactionTimeout)
	s.settle()
	s.checkAnswers()
}

// send writes the book's next records, now and then in a Kafka transaction.
func (s *simulation) send(count int) {
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = s.work.book.Next()
	}
	if s.load.IntN(5) != 0 {
		s.must(s.cluster.send(plainProducer, records))
		return
	}
	s.must(s.cluster.commit(s.sendUncommitted(records, time.Minute)))
}

func (s *simulation) sendUncommitted(records []*kgo.Record, timeout time.Duration) producer {
	s.strangers++
	by, err := s.cluster.sendUncommitted(fmt.Sprint("stranger-", s.strangers), timeout, records)
	s.must(err)
	return by
}

// underLoad sends input and asks questions until the time is up, or until a message is caught, which it returns.
func (s *simulation) underLoad(d time.Duration, caught <-chan *message) *message {
	const largestBurst, longestLull = 12, 1200 * time.Millisecond
	for end := time.After(d); ; {
		s.wantAllRunning()
		s.send(1 + s.load.IntN(largestBurst))
		s.askForRow()
		select {
		case m := <-caught:
			return m
		case <-end:
			return nil
		case <-time.After(upTo(s.load, longestLull)):
		}
	}
}

func (s *simulation) must(err error) {
	if err != nil {
		s.t.Helper()
		s.t.Fatal(err)
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// upTo picks a time of at most d. Half of them are a tenth as long, since races hide in the short ones.
func upTo(random *rand.Rand, d time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(d))) / pick[time.Duration](random, 1, 10)
}

// A tally counts faults by their kind.
type tally map[string]int

func (t tally) sum() (sum int) {
	for _, n := range t {
		sum += n
	}
	return sum
}

func (t tally) String() string {
	text := fmt.Sprint(t.sum(), " faults")
	for _, kind := range slices.Sorted(maps.Keys(t)) {
		text += fmt.Sprintf("\n%6d  %s", t[kind], kind)
	}
	return text
}
