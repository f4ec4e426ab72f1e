package stream

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/stream/commit"
	"bankbalance/internal/stream/group"
	"bankbalance/internal/stream/guard"
	"bankbalance/internal/stream/layout"
	"bankbalance/internal/stream/replica"
	"bankbalance/internal/stream/restore"
)

// lastCommitPatience bounds the commit with which a term ends.
const lastCommitPatience = 5 * time.Second

// A term is a stretch of work under one layout, one tenure and one producer epoch. Its fields never change.
type term struct {
	engine *Engine
	layout *layout.Layout
	tenure *group.Tenure
	client *kafka.Client           // ends when the term should
	end    context.CancelCauseFunc // any of its goroutines may end it
}

// runTerm works until something changes or fails, and returns what that was.
func (e *Engine) runTerm(ctx context.Context, client *kafka.Client) error {
	l := layout.New(&e.options.Job, e.options.Group)
	l.Adopt, l.AcceptLost = e.options.Adopt, e.options.AcceptLost
	l.NeedsDeclined = e.needsDeclined
	if err := l.Prepare(client, e.options.Partitions); err != nil {
		return err
	}
	// An instance that was given another job's group halts before it joins, and so disturbs no one.
	if err := e.checkJob(client, l); err != nil {
		return err
	}
	g, err := e.membership.Await(ctx, workOf(l))
	if err != nil {
		return err
	}
	e.tenure.Store(g.Tenure)

	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer context.AfterFunc(g.Tenure.Context(), func() { end(group.ErrTenureEnded) })()
	t := &term{engine: e, layout: l, tenure: g.Tenure, client: client.Fork(ctx), end: end}
	err = t.run(ctx)
	if ctx.Err() != nil && (err == nil || errors.Is(err, context.Canceled)) {
		err = context.Cause(ctx)
	}
	if errors.Is(err, read.ErrDiverged) {
		err = layout.Lost("%v", err)
	}
	// An instance that has lost its tasks unawares sees their new owner's work, and takes it for an outsider's.
	if _, halted := errors.AsType[*Halt](err); halted {
		if doubt := e.membership.Confirm(g.Tenure.Latest()); doubt != nil {
			return doubt
		}
	}
	return err
}

// checkJob does nothing once the job has passed. It fails only with a halt: each restore checks the same, but later.
func (e *Engine) checkJob(client *kafka.Client, l *layout.Layout) error {
	if e.jobChecked.Load() {
		return nil
	}
	started, err := restore.CheckJob(client, l)
	if _, halted := errors.AsType[*Halt](err); halted {
		return err
	}
	e.jobChecked.Store(started)
	return nil
}

func workOf(l *layout.Layout) group.Work {
	work := group.Work{Topics: slices.Clone(l.Job.Inputs)}
	if l.Job.Keyed() {
		work.Topics = append(work.Topics, l.Repartition.Name)
	}
	for task := range l.Tasks() {
		work.Sources = append(work.Sources, l.Sources(task))
	}
	return work
}

// run starts the term's goroutines, and returns when all have ended.
func (t *term) run(ctx context.Context) error {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer t.end(context.Canceled)

	// The writer outlives the term by a little, for the last commit.
	writing, stopWriting := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWriting()
	helpers.Go(func() {
		<-ctx.Done()
		sleep(writing, lastCommitPatience)
		stopWriting()
	})
	writer, err := t.engine.identity.NewWriter(t.client.Fork(writing))
	if err != nil {
		return err
	}
	committer := commit.New(writing, writer, t.layout, t.tenure)
	t.fenceDeparted()
	if err := t.upgrade(committer); err != nil {
		return err
	}
	helpers.Go(func() { t.end(t.watch(ctx)) })
	checked := make(chan map[int32]*guard.Report)
	if t.layout.Job.NewRows != nil {
		g := &guard.Guard{Client: t.client.Fork(ctx), Layout: t.layout, Replicas: t.engine.replicas, Writer: writer.ID()}
		helpers.Go(func() { g.Run(ctx, checked) })
	}

	// Once the term has ended, no answer counts as current: its last commit may or may not have happened.
	defer func() {
		for _, r := range t.engine.replicas.All() {
			if r.State() == replica.Running {
				r.SetState(replica.Restoring)
			}
		}
	}()
	return newLoop(t, committer).run(ctx, checked)
}

// upgrade moves a job of format 1 to the present one, if the last term has found that it must.
func (t *term) upgrade(committer *commit.Committer) error {
	if !t.engine.mustUpgrade {
		return nil
	}
	positions, err := restore.UpgradedPositions(t.client, t.layout, func(positions []*layout.Position) error {
		err := committer.HoldOffsets(positions)
		for _, m := range t.tenure.Latest().Plan.Members {
			if err == nil && m.Instance != t.engine.replicas.Instance {
				err = t.engine.identityOf(m.Instance).Fence(t.client)
			}
		}
		return err
	})
	if err != nil || positions == nil {
		return err
	}
	if err := committer.CommitPositions(positions); err != nil {
		return err
	}
	slog.Info("upgraded the job's stored format; instances of the old release now halt", "group", t.layout.Group, "format", layout.Format)
	return nil
}

// fenceDeparted aborts the open transactions of instances that have left, which would otherwise
// hold up their tasks until they time out. One that comes back just takes a new epoch.
func (t *term) fenceDeparted() {
	for _, instance := range t.engine.membership.TakeDeparted() {
		if err := t.engine.identityOf(instance).Fence(t.client); err != nil {
			slog.Debug("could not fence a departed instance", "instance", instance, "error", err)
		}
	}
}
