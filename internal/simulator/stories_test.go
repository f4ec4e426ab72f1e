package simulator

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"bankbalance/internal/store"
	"bankbalance/internal/stream"
	"bankbalance/internal/stream/jobapi"
)

// tell runs a story: a fixed course of events on the balance job, with the default timeouts.
func tell(t *testing.T, tasks, standbys int, story func(s *simulation, a, b, c *machine)) {
	keepLog(t)
	synctest.Test(t, func(t *testing.T) {
		s := newSimulation(t, "balance", 1, tasks)
		s.cluster.fetchBytes = 1 << 30
		o := &s.options
		o.Standbys, o.CacheBytes = standbys, 64<<20
		o.SessionTimeout, o.TransactionTimeout, o.RequestTimeout = 6*time.Second, 10*time.Second, 10*time.Second
		story(s, s.machines[0], s.machines[1], s.machines[2])
	})
}

func (s *simulation) meddle(with func(kmsg.Request, kmsg.Response)) { s.cluster.meddle.Store(&with) }

func (m *machine) status() stream.Status { return m.process.Load().engine.Status() }

func (m *machine) running() (tasks []int32) {
	for _, task := range m.status().Tasks {
		if task.State == stream.Running {
			tasks = append(tasks, task.Task)
		}
	}
	return tasks
}

const tick = 20 * time.Millisecond

// until sends a record at each tick, until done is true.
func (s *simulation) until(what string, done func() bool) {
	s.t.Helper()
	for began := time.Now(); !done(); time.Sleep(tick) {
		if time.Since(began) > 2*patience {
			s.t.Fatalf("still waiting until %s", what)
		}
		s.wantAllRunning()
		s.must(s.cluster.send(plainProducer, []*kgo.Record{s.work.book.Next()}))
	}
}

func TestTasksThatStayWorkThroughARebalance(t *testing.T) {
	const tasks, roundTrip = 60, 10 * time.Millisecond
	tell(t, tasks, 1, func(s *simulation, a, b, c *machine) {
		var epochs atomic.Int32
		s.meddle(func(request kmsg.Request, _ kmsg.Response) {
			time.Sleep(roundTrip)
			if kmsg.Key(request.Key()) == kmsg.InitProducerID {
				epochs.Add(1)
			}
		})
		s.start(a, nil)
		s.start(b, nil)
		s.until("two share the tasks", func() bool { return len(a.running()) == tasks/2 && len(b.running()) == tasks/2 })
		s.settle()

		epochs.Store(0)
		s.start(c, nil)
		paused := map[int32]time.Duration{}
		s.until("three share the tasks", func() bool {
			running := slices.Concat(a.running(), b.running(), c.running())
			for task := range int32(tasks) {
				if !slices.Contains(running, task) {
					paused[task] += tick
				}
			}
			return len(running) == tasks && len(c.running()) == tasks/3 && c.status().Ready
		})
		for task, pause := range paused {
			if moved := slices.Contains(c.running(), task); !moved || pause > time.Second {
				t.Errorf("task %d paused for %s (it moved: %v)", task, pause, moved)
			}
		}
		if epochs.Load() != 1 {
			t.Errorf("%d producer epochs were taken, want only the new instance's", epochs.Load())
		}
		s.settle()
	})
}

func TestARollingRestartThatWaitsForReadinessRefusesNoRead(t *testing.T) {
	tell(t, 6, 1, func(s *simulation, a, b, c *machine) {
		s.send(20 * keys)
		for _, m := range s.machines {
			s.start(m, nil)
		}
		s.settle()
		s.meddle(func(request kmsg.Request, _ kmsg.Response) {
			if fetch, ok := request.(*kmsg.FetchRequest); ok && slices.ContainsFunc(fetch.Topics, isOutput) {
				time.Sleep(1500 * time.Millisecond) // so that a standby takes time to warm up
			}
		})
		for _, m := range []*machine{a, b, c} {
			s.stop(m)
			m.folder = s.newFolder()
			s.start(m, nil)
			s.until(m.name+" is ready", func() bool {
				for _, asked := range s.present() {
					if reply := asked.process.Load().get("/v1/accounts?limit=1", withToken); asked != m && reply.Code != http.StatusOK {
						t.Fatalf("while %s restarts, %s answers %s", m.name, asked.name, reply.Body)
					}
				}
				return m.status().Ready
			})
		}
		s.settle()
	})
}

func isOutput(topic kmsg.FetchRequestTopic) bool { return topic.Topic == output }

// A deposed leader that has not heard of its successor answers as things stood when it was cut off.
func TestARestoreIsNotMisledByADeposedLeader(t *testing.T) {
	for name, wipe := range map[string]bool{"disk kept": false, "disk lost": true} {
		t.Run(name, func(t *testing.T) {
			tell(t, 2, 0, func(s *simulation, a, _, _ *machine) {
				s.send(keys)
				s.start(a, nil)
				s.settle()
				ends := s.changelogEnds()
				s.send(3 * keys)
				s.settle()
				s.stop(a)
				if wipe {
					a.folder = s.newFolder()
				}
				s.meddle(func(_ kmsg.Request, response kmsg.Response) { endLogsAt(ends, response) })
				s.start(a, nil)
				s.send(3 * keys)
				time.Sleep(5 * time.Second)
				s.cluster.meddle.Store(nil)
				s.settle()
			})
		})
	}
}

// A quota works as Kafka's does: the broker takes a request of any size, and then shuts the client out until it is back at its rate.
type quota struct {
	bytesPerSecond int

	mu        sync.Mutex
	taken     int
	paidUntil time.Time
}

func (q *quota) apply(request kmsg.Request, response kmsg.Response) {
	const window = 10 * time.Second
	produce, ok := request.(*kmsg.ProduceRequest)
	if !ok {
		return
	}
	q.mu.Lock()
	size, now := len(produce.AppendTo(nil)), time.Now()
	muted := q.paidUntil.Sub(now)
	if earliest := now.Add(-window); q.paidUntil.Before(earliest) {
		q.paidUntil = earliest
	}
	q.taken, q.paidUntil = q.taken+size, q.paidUntil.Add(time.Duration(size)*time.Second/time.Duration(q.bytesPerSecond))
	response.(*kmsg.ProduceResponse).ThrottleMillis = int32(max(q.paidUntil.Sub(now)-max(muted, 0), 0).Milliseconds())
	q.mu.Unlock()
	time.Sleep(muted)
}

func TestABacklogUnderAQuotaIsCommittedAtItsRate(t *testing.T) {
	tell(t, 2, 0, func(s *simulation, a, _, _ *machine) {
		q := &quota{bytesPerSecond: 50_000}
		s.meddle(q.apply)
		for range 20 {
			s.send(1000)
		}
		began := time.Now()
		s.start(a, nil)
		s.settle()
		var committed int
		for _, r := range slices.Concat(s.updates.records, s.deadLetters.records) {
			committed += len(r.Key) + len(r.Value)
		}
		took := time.Since(began)
		if q.taken < int(took.Seconds())*q.bytesPerSecond*6/10 || q.taken > 4*committed {
			t.Errorf("it sent %d bytes in %s, for %d bytes of results", q.taken, took, committed)
		}
	})
}

// hanging stands for a job whose lookups go to a disk that has stopped answering.
type hanging struct {
	jobapi.Runner
	disk *atomic.Pointer[chan struct{}]
}

func (h hanging) Apply(slot int, scope jobapi.Scope) (jobapi.Outcome, error) {
	if hung := h.disk.Load(); hung != nil {
		<-*hung
	}
	return h.Runner.Apply(slot, scope)
}

func TestAnInstanceWhoseDiskHangsGivesItsTasksUp(t *testing.T) {
	tell(t, 4, 1, func(s *simulation, a, b, _ *machine) {
		var disk atomic.Pointer[chan struct{}]
		s.start(b, nil)
		healthy := s.options.Job.Steps.NewRunner
		s.options.Job.Steps.NewRunner = func() jobapi.Runner { return hanging{healthy(), &disk} }
		s.start(a, nil)
		s.until("a has tasks", func() bool { return len(a.running()) == 2 })

		hung := make(chan struct{})
		disk.Store(&hung)
		s.send(keys)
		sick := a.process.Swap(nil)
		defer func() {
			close(hung)
			<-sick.ended
			if sick.err == nil || !strings.Contains(sick.err.Error(), "disk") {
				t.Errorf("once the disk is back, it ends with %v", sick.err)
			}
		}()
		defer sick.stop()
		time.Sleep(time.Minute)
		s.settle()
		if code := sick.get("/healthz", nil).Code; code != http.StatusServiceUnavailable || len(b.running()) != 4 {
			t.Errorf("/healthz gives %d, and the other runs %v", code, b.running())
		}
	})
}

func TestATaskWhoseCommitsKeepFailingIsStalled(t *testing.T) {
	tell(t, 2, 0, func(s *simulation, a, _, _ *machine) {
		s.start(a, nil)
		s.settle()
		s.meddle(func(_ kmsg.Request, response kmsg.Response) {
			if produced, ok := response.(*kmsg.ProduceResponse); ok {
				produced.Topics[0].Partitions[0].ErrorCode = kerr.NotEnoughReplicasAfterAppend.Code
			}
		})
		s.send(keys)
		time.Sleep(70 * time.Second)
		if status := a.status(); status.Ready || !strings.Contains(status.Tasks[0].Stalled, "commits") {
			t.Errorf("the status is %+v", status)
		}
		s.cluster.meddle.Store(nil)
		s.settle()
	})
}

func TestTheCopyOfATaskThatHasMovedIsDeletedInTheEnd(t *testing.T) {
	tell(t, 4, 0, func(s *simulation, a, b, _ *machine) {
		s.send(keys)
		s.start(a, nil)
		s.settle()
		time.Sleep(5 * time.Second) // for the store to be written
		s.start(b, nil)
		s.until("b has tasks", func() bool { return len(b.running()) == 2 })
		time.Sleep(12 * time.Minute)
		kept := a.running()
		s.stop(a)
		left, err := store.Open(filepath.Join(a.folder, group), 0)
		s.must(err)
		defer func() { s.must(left.Close(time.Minute)) }()
		if stored, err := left.Tasks(); err != nil || !slices.Equal(stored, kept) {
			t.Errorf("the disk holds the tasks %v (%v), want %v", stored, err, kept)
		}
	})
}
