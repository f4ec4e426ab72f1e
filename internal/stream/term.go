package stream

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/write"
)

// A term is a stretch of work under one generation, one producer epoch and one layout.
type term struct {
	*layout
	engine     *Engine
	generation *generation
	ctx        context.Context // ends when the term should; its cause says why
	client     *kafka.Client   // ends with ctx
	writer     *write.Writer   // outlives ctx, for the last commit
}

// lastCommitPatience bounds the commit with which a term ends.
const lastCommitPatience = 5 * time.Second

// runTerm works until something changes or fails, and returns what that was.
func (e *Engine) runTerm(ctx context.Context, client *kafka.Client) error {
	l, err := prepare(client, &e.options)
	if err != nil {
		return err
	}
	g, err := e.belong(ctx, l)
	if err != nil {
		return err
	}
	e.keepReplicas(g.self)
	defer e.stopReplicas()

	t := &term{layout: l, engine: e, generation: g}
	var end context.CancelCauseFunc
	t.ctx, end = context.WithCancelCause(g.ctx)
	defer end(nil)
	t.client = client.Fork(t.ctx)
	writing := client.Fork(context.WithoutCancel(ctx))
	defer writing.Close()
	context.AfterFunc(t.ctx, func() { time.AfterFunc(lastCommitPatience, writing.Close) })
	if t.writer, err = e.identity.NewWriter(writing); err == nil {
		err = t.run(end)
	}
	if errors.Is(err, context.Canceled) && t.ctx.Err() != nil {
		err = context.Cause(t.ctx)
	}
	// An instance that has lost its tasks unawares sees their new owner's work, and takes it for an outsider's.
	if _, halted := errors.AsType[*Halt](err); halted {
		if doubt := e.heartbeat(g); doubt != nil {
			return doubt
		}
	}
	return err
}

func (t *term) run(end context.CancelCauseFunc) error {
	t.fenceDeparted()
	if t.engine.mustUpgrade {
		if err := t.upgrade(); err != nil {
			return err
		}
	}
	if slices.Contains(t.generation.self.Active, 0) {
		if err := t.firstStart(); err != nil {
			return err
		}
	}
	var background sync.WaitGroup
	defer background.Wait()
	defer end(nil)
	restored := make(chan *worker, len(t.generation.self.Active))
	for _, r := range t.engine.allReplicas() {
		background.Go(func() {
			if r.role == Standby {
				end(t.follow(r))
			} else if w, err := t.restore(r); err != nil {
				end(err)
			} else {
				restored <- w
			}
		})
	}
	background.Go(func() { end(t.watch()) })
	if err := t.pump(restored); err != nil {
		return err
	}
	return context.Cause(t.ctx)
}

// fenceDeparted aborts the open transactions of instances that have left, which would otherwise
// hold up their tasks until they time out. One that comes back just takes a new epoch.
func (t *term) fenceDeparted() {
	e := t.engine
	for _, instance := range e.departed {
		if err := e.identityOf(instance).Fence(t.client); err != nil {
			slog.Debug("could not fence a departed instance", "instance", instance, "error", err)
		}
	}
	e.departed = nil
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
