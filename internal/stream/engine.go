package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/write"
	"bankbalance/internal/store"
)

// Options say which job an instance runs, and how.
type Options struct {
	Job   Job
	Kafka kafka.Config
	Group string
	// StateDir gets a folder named after the group.
	StateDir   string
	CacheBytes int
	// Address is where the group's other members reach this one's HTTP server.
	Address  string
	Standbys int
	// Partitions is for the topics that are missing. If zero, it is the input's count, or DefaultPartitions.
	Partitions int32
	Adopt      bool
	AcceptLost []Gap

	SessionTimeout, TransactionTimeout, RequestTimeout time.Duration
}

var legalTopic = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

func (o *Options) check() error {
	names := newLayout(o).names()
	if !legalTopic.MatchString(DeadLetterTopic(o.Group)) || slices.Contains([]string{"", ".", ".."}, o.Group) {
		return fmt.Errorf("the group %q names topics, so it may have up to 236 letters, digits, '.', '_' and '-'", o.Group)
	}
	for i, name := range names {
		if !legalTopic.MatchString(name) {
			return fmt.Errorf("%q is no topic name: those have up to 249 letters, digits, '.', '_' and '-'", name)
		}
		if slices.Contains(names[:i], name) {
			return fmt.Errorf("the topic %s is named for two purposes; the job's inputs, output and own topics must all differ", name)
		}
	}
	return nil
}

// An Engine is one instance of a job. Its queries may be called from any goroutine, also while it is not running.
type Engine struct {
	options     Options
	metrics     *metrics
	member      *kafka.Member
	generation  atomic.Pointer[generation] // the latest, which may have ended
	identity    *write.Identity
	departed    []string // instances to fence
	mustUpgrade bool     // the last term met format 1
	notices     sync.Map // those of the job's Mapper that have been logged

	// storeMu keeps the store open while a query uses it. Only Run changes store, and so reads it without the lock.
	storeMu sync.RWMutex
	store   *store.Store // nil once closed

	mu       sync.RWMutex
	replicas map[int32]*replica
}

// Open opens the state folder, which Run closes.
func Open(options Options) (*Engine, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	e := &Engine{options: options, metrics: newMetrics()}
	return e, e.openStore()
}

func (e *Engine) openStore() error {
	s, err := store.Open(filepath.Join(e.options.StateDir, e.options.Group), e.options.CacheBytes)
	if errors.Is(err, store.ErrNewerFormat) {
		return halt(useNewRelease+", or delete the state folder", "%v", err)
	}
	e.storeMu.Lock()
	defer e.storeMu.Unlock()
	e.store = s
	return err
}

// takeStore hides the store from queries, and hands it to the caller to close.
func (e *Engine) takeStore() *store.Store {
	e.storeMu.Lock()
	defer e.storeMu.Unlock()
	e.mu.Lock()
	defer e.mu.Unlock()
	s := e.store
	e.store, e.replicas = nil, nil
	return s
}

// Run works until ctx ends, when it commits what it holds and returns nil. It outlasts every
// failure that time can cure. It returns a *Halt where going on could give a wrong result.
func (e *Engine) Run(ctx context.Context) error {
	working, stop := context.WithCancel(ctx)
	client := kafka.Connect(working, e.options.Kafka)
	client.Timeout = e.options.RequestTimeout
	e.member = client.NewMember(kafka.MemberOptions{
		Group: e.options.Group, InstanceID: e.transactionalID(e.store.InstanceID), Assignor: Assignor, Session: e.options.SessionTimeout,
	})
	e.identity = e.identityOf(e.store.InstanceID)
	err := e.runTerms(working, client)
	stop()
	// With standbys the others take over at once. Without, a quick restart is cheaper than a restore elsewhere.
	if e.options.Standbys > 0 && err == nil && e.generation.Load() != nil {
		_ = e.member.Leave() // failing that, the session ends by itself
	}
	const flushPatience = 15 * time.Second
	if s := e.takeStore(); s != nil {
		err = cmp.Or(err, s.Close(flushPatience))
	}
	return err
}

func (e *Engine) runTerms(ctx context.Context, client *kafka.Client) error {
	const firstPause, longestPause, healthyTerm = 5 * time.Millisecond, 2 * time.Second, 5 * time.Second
	for pause := time.Duration(0); sleep(ctx, pause); {
		began := time.Now()
		err := client.WaitForBrokers()
		if err == nil {
			err = e.runTerm(ctx, client)
		}
		if ctx.Err() != nil {
			break
		}
		if time.Since(began) > healthyTerm {
			pause = 0
		}
		e.mustUpgrade = errors.Is(err, errUpgrade)
		if e.mustUpgrade || kafka.GenerationEnded(err) || errors.Is(err, errRejoin) || errors.Is(err, errTopicsChanged) {
			slog.Debug("starting a new term", "cause", err)
			continue
		}
		if err = e.survive(err); err != nil {
			return err
		}
		pause = min(max(2*pause, firstPause), longestPause)
	}
	return nil //nolint:nilerr // whatever the stop has cut short, the next start settles
}

// survive returns nil if a new term may cure the failure.
func (e *Engine) survive(err error) error {
	_, halted := errors.AsType[*Halt](err)
	switch {
	case halted || kafka.Permanent(err) || errors.Is(err, store.ErrDiskFull):
		return err
	case errors.Is(err, kafka.ErrTwin):
		return halt("Give each instance its own state folder, and delete the file instance-id from a copied one",
			"another process has joined the group as the instance %s, a twin with the same id", e.store.InstanceID)
	case errors.Is(err, store.ErrDamaged):
		slog.Warn("rebuilding the store from Kafka", "cause", err)
		if err := e.takeStore().Discard(); err != nil {
			return err
		}
		return e.openStore()
	}
	e.metrics.recoveries.Inc()
	slog.Warn("recovering from Kafka", "cause", err)
	return nil
}

// transactionalID also names the instance's static membership.
func (e *Engine) transactionalID(instance string) string { return e.options.Group + "-" + instance }

func (e *Engine) identityOf(instance string) *write.Identity {
	return &write.Identity{TransactionalID: e.transactionalID(instance), Group: e.options.Group, Timeout: e.options.TransactionTimeout}
}

// keepReplicas makes the replicas those that the member's part needs.
func (e *Engine) keepReplicas(self Member) {
	kept := map[int32]*replica{}
	for state, tasks := range map[State][]int32{Restoring: self.Active, Standby: self.Standby} {
		for _, task := range tasks {
			kept[task] = cmp.Or(e.replica(task), &replica{task: task})
			kept[task].setState(state)
		}
	}
	old := e.allReplicas()
	e.mu.Lock()
	e.replicas = kept
	e.mu.Unlock()
	for _, r := range old {
		if kept[r.task] == nil && r.table != nil {
			r.table.Release()
		}
	}
	e.store.Expect(len(kept))
}

// stopReplicas ends answers that count as current: the term's last commit may or may not have happened.
func (e *Engine) stopReplicas() {
	for _, r := range e.allReplicas() {
		if r.role == Running {
			r.setState(Restoring)
		}
	}
}

func (e *Engine) replica(task int32) *replica {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.replicas[task]
}

func (e *Engine) allReplicas() []*replica {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return slices.SortedFunc(maps.Values(e.replicas), func(a, b *replica) int { return int(a.task - b.task) })
}
