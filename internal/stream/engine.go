// Package stream runs a job over Kafka topics exactly once. It knows nothing of money.
//
// This package owns the engine's goroutines: it starts each, and waits for it. Its sub-packages own the data,
// and docs/architecture.md has a picture of them all.
//
// A job is N tasks, one for each partition of its output. An instance works in terms: under one producer epoch,
// it restores the tasks that the group's plan gives it, and runs them. A rebalance only adds and removes tasks.
// Whatever goes wrong ends the term, and the next one starts the same way.
package stream

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/write"
	"bankbalance/internal/store"
	"bankbalance/internal/stream/group"
	"bankbalance/internal/stream/layout"
	"bankbalance/internal/stream/replica"
	"bankbalance/internal/stream/restore"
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
	// Partitions is for the topics that are missing. If zero, it is the input's count, or layout.DefaultPartitions.
	Partitions int32
	Adopt      bool
	AcceptLost []Gap

	SessionTimeout, TransactionTimeout, RequestTimeout time.Duration
}

// An Engine is one instance of a job. Its queries may be called from any goroutine, also while it is not running.
type Engine struct {
	options    Options
	metrics    *metrics
	replicas   *replica.Set
	membership *group.Membership
	tenure     atomic.Pointer[group.Tenure] // that of the latest term
	client     atomic.Pointer[kafka.Client] // nil before Run

	jobChecked atomic.Bool // the group is known to be this job's
	settled    atomic.Bool // all standbys have been warm since the instance started
	hung       atomic.Bool

	// Only Run's goroutine uses these.
	identity      *write.Identity
	mustUpgrade   bool // the last term met format 1
	needsDeclined bool // some term had a record to decline, and no topic for it
}

// Open opens the state folder, which Run closes.
func Open(o Options) (*Engine, error) {
	if err := layout.New(&o.Job, o.Group).CheckNames(); err != nil {
		return nil, err
	}
	replicas, err := replica.Open(filepath.Join(o.StateDir, o.Group), o.CacheBytes)
	if err != nil {
		return nil, err
	}
	e := &Engine{options: o, metrics: newMetrics(&o.Job), replicas: replicas}
	e.identity = e.identityOf(replicas.Instance)
	e.membership = group.New(group.Options{
		Group: o.Group, Instance: replicas.Instance, Address: o.Address, Standbys: o.Standbys, Session: o.SessionTimeout, Holdings: e.holdings,
	})
	return e, nil
}

func (e *Engine) identityOf(instance string) *write.Identity {
	o := &e.options
	return &write.Identity{TransactionalID: group.StaticID(o.Group, instance), Group: o.Group, Timeout: o.TransactionTimeout}
}

// Run works until ctx ends, when it commits what it holds and returns nil. It outlasts every
// failure that time can cure. It returns a *Halt where going on could give a wrong result.
func (e *Engine) Run(ctx context.Context) error {
	// The membership outlives the terms, since their last commit may have to wait for a rebalance.
	belonging, leave := context.WithCancel(context.WithoutCancel(ctx))
	working, stop := context.WithCancel(ctx)
	defer stop()
	client := kafka.Connect(working, e.options.Kafka)
	client.Timeout = e.options.RequestTimeout
	e.client.Store(client)

	var (
		helpers  sync.WaitGroup
		expelled error
	)
	helpers.Go(func() {
		expelled = e.explain(e.membership.Run(belonging, client))
		stop()
		if e.hung.Load() {
			e.membership.Leave()
		}
	})
	helpers.Go(func() {
		if e.replicas.AwaitHang(belonging) {
			slog.Error("giving the tasks up", "cause", errHung)
			e.hung.Store(true)
			leave()
		}
	})
	err := e.runTerms(working, client)
	leave()
	helpers.Wait()

	// With standbys the others take over at once. Without, a quick restart is cheaper than a restore elsewhere.
	err = cmp.Or(expelled, err, e.Health())
	if e.options.Standbys > 0 && err == nil {
		e.membership.Leave()
	}
	return cmp.Or(err, e.replicas.Close())
}

var errHung = errors.New("the state disk has stopped answering")

// Health returns an error once the instance has given its tasks up because its disk hangs. Run may then never return.
func (e *Engine) Health() error {
	if e.hung.Load() {
		return errHung
	}
	return nil
}

// explain turns the reasons for which the instance cannot stay in its group into halts.
func (e *Engine) explain(err error) error {
	switch {
	case errors.Is(err, kafka.ErrTwin):
		return layout.Halted("Give each instance its own state folder, and delete the file instance-id from a copied one",
			"another process has joined the group as the instance %s, a twin with the same id", e.replicas.Instance)
	case errors.Is(err, kafka.ErrOtherProtocol):
		return layout.Halted("Stop that application first, or give this job its own --group",
			"the group %s still has members of another application, such as Kafka Streams", e.options.Group)
	}
	return err
}

func (e *Engine) runTerms(ctx context.Context, client *kafka.Client) error {
	const firstPause, longestPause, healthyTerm = 5 * time.Millisecond, 2 * time.Second, 5 * time.Second
	var lossSince time.Time // the end of the first of the terms that have all met a loss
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
		switch loss, lost := errors.AsType[*layout.Loss](err); {
		case !lost:
			lossSince = time.Time{}
		case lossSince.IsZero():
			lossSince = time.Now()
		case time.Since(lossSince) > e.options.RequestTimeout:
			return loss.Halt
		}
		e.mustUpgrade = errors.Is(err, restore.ErrUpgrade)
		declines := errors.Is(err, layout.ErrNoDeclinedTopic)
		e.needsDeclined = e.needsDeclined || declines
		if e.mustUpgrade || declines || errors.Is(err, group.ErrTenureEnded) || errors.Is(err, errTopicsChanged) {
			slog.Debug("starting a new term", "cause", err)
			continue
		}
		if err := e.survive(err); err != nil {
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
	case halted || kafka.Permanent(err) || errors.Is(err, store.ErrUnusable):
		return err
	case errors.Is(err, store.ErrDamaged):
		slog.Warn("rebuilding the store from Kafka", "cause", err)
		return e.replicas.Rebuild()
	}
	e.metrics.recoveries.Inc()
	slog.Warn("recovering from Kafka", "cause", err)
	return nil
}

// holdings tells the group's leader what this instance has of each task.
func (e *Engine) holdings() map[int32]group.Holding {
	holds := map[int32]group.Holding{}
	e.replicas.WithStore(func(s *store.Store) {
		stored, _ := s.Tasks() // a store that cannot be read holds nothing worth a move
		for _, task := range stored {
			holds[task] = group.HoldsPart
		}
	})
	for _, r := range e.replicas.All() {
		switch {
		case !r.Warm():
			holds[r.Task] = group.HoldsPart
		case r.State() == replica.Standby:
			holds[r.Task] = group.HoldsCopy
		default:
			holds[r.Task] = group.HoldsTask
		}
	}
	return holds
}

// sleep reports whether it slept the whole time.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
