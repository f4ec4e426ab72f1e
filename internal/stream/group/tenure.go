package group

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"bankbalance/internal/kafka"
)

// ErrTenureEnded means that another instance may have had this one's tasks.
var ErrTenureEnded = errors.New("the instance may have lost its tasks")

// A Generation is the instance's membership under one plan. Its exported fields never change.
type Generation struct {
	// Proof goes with each commit's offsets. The broker refuses it once the group has a newer generation.
	Proof  kafka.Generation
	Plan   Plan
	Self   Member
	Tenure *Tenure
	Began  time.Time

	replaced           chan struct{}
	released, outdated atomic.Bool
}

// Replaced is closed once the tenure has a later generation.
func (g *Generation) Replaced() <-chan struct{} { return g.replaced }

// Release says that the outgoing tasks have stopped: no open transaction has their work, and no query counts them as current.
func (g *Generation) Release() { g.released.Store(true) }

// AskForNewPlan starts a rebalance at the next heartbeat.
func (g *Generation) AskForNewPlan() { g.outdated.Store(true) }

// runs lists the tasks that the instance may still commit for.
func (g *Generation) runs() []int32 {
	if g.released.Load() {
		return g.Self.Staying()
	}
	return g.Self.Active
}

// continues reports whether no other instance can have had the tasks that this one has run since an earlier generation.
// Each generation has one plan, so it is enough that there was none in between, and that this one has all those tasks.
// The broker checks only a commit's generation, and not who owns a partition: this rule stands in for that.
func (g *Generation) continues(earlier *Generation, runs []int32) bool {
	lost := func(task int32) bool { return !slices.Contains(g.Self.Active, task) }
	return g.Proof.MemberID == earlier.Proof.MemberID && g.Proof.Number == earlier.Proof.Number+1 && !slices.ContainsFunc(runs, lost)
}

// A Tenure is a row of generations in which the instance has lost no task but those that it released.
// So a task that was restored in one of them may commit in any later one. Any goroutine may use a Tenure.
type Tenure struct {
	ctx    context.Context
	end    context.CancelFunc
	latest atomic.Pointer[Generation]
	lease  atomic.Pointer[time.Time]
}

// Latest returns the tenure's newest generation.
func (t *Tenure) Latest() *Generation { return t.latest.Load() }

// Context ends with the tenure.
func (t *Tenure) Context() context.Context { return t.ctx }

// Leased reports whether no other instance can yet have been given the tasks that this one runs.
// A rebalance does not void the lease, since no plan takes a task from a member that still runs it.
func (t *Tenure) Leased() bool {
	until := t.lease.Load()
	return until != nil && time.Now().Before(*until) && t.ctx.Err() == nil
}

// Use calls send with the latest generation's proof. If the broker refuses that, Use waits for the next generation and tries again.
func (t *Tenure) Use(ctx context.Context, send func(kafka.Generation) error) error {
	for {
		g := t.Latest()
		if err := send(g.Proof); !kafka.GenerationEnded(err) {
			return err
		}
		select {
		case <-g.replaced:
		case <-t.ctx.Done():
			return ErrTenureEnded
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
