package stream

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/store"
	"bankbalance/internal/stream/group"
	"bankbalance/internal/stream/replica"
)

var errTopicsChanged = errors.New("the job's topics have changed")

// keepMoved is how long a plan must have stood before the disk's copies of other tasks are deleted. Until then a task may well return.
const keepMoved = 10 * time.Minute

// watch does a term's chores, and returns when the term should end.
func (t *term) watch(ctx context.Context) (err error) {
	e, client := t.engine, t.client.Fork(ctx) // so that a slow broker holds up no one else
	purged := map[kafka.Partition]int64{}
	for second := 1; err == nil && sleep(ctx, time.Second); second++ {
		g := t.tenure.Latest()
		e.replicas.WithStore(func(s *store.Store) { err = s.Err() })
		e.followStandbys(g)
		if err == nil && second%2 == 0 {
			err = t.checkTopics(client, second%10 == 0)
		}
		if second%5 == 0 {
			for _, r := range e.replicas.All() {
				r.LogProgress()
			}
			t.purge(ctx, client, purged)
		}
		if second%60 == 0 && time.Since(g.Began) > keepMoved {
			e.replicas.DropMoved()
		}
	}
	return err
}

func (t *term) checkTopics(client *kafka.Client, settingsToo bool) error {
	switch changed, err := t.layout.Changed(client, settingsToo); {
	case err != nil:
		return err
	case changed:
		return errTopicsChanged
	}
	return t.engine.checkJob(client, t.layout)
}

// followStandbys starts a rebalance once the instance's standbys have warmed up. If some take long, incoming tasks do not wait for them.
func (e *Engine) followStandbys(g *group.Generation) {
	const patience = 10 * time.Second
	allWarm := !slices.ContainsFunc(g.Self.Standby, e.cold)
	someIncoming := slices.ContainsFunc(g.Self.Incoming, func(task int32) bool { return !e.cold(task) })
	if g.Self.Warming && (allWarm || (someIncoming && time.Since(g.Began) > patience)) {
		g.AskForNewPlan()
	}
	if allWarm && g.Plan.Settled() {
		e.settled.Store(true)
	}
}

func (e *Engine) cold(task int32) bool {
	r := e.replicas.Get(task)
	return r == nil || !r.Warm()
}

// purge deletes the strays that have been counted at home.
func (t *term) purge(ctx context.Context, client *kafka.Client, purged map[kafka.Partition]int64) {
	below := map[kafka.Partition]int64{}
	for _, r := range t.engine.replicas.All() {
		if r.State() != replica.Running {
			continue
		}
		p, position := t.layout.Repartition.Partition(r.Task), r.Checkpoint().Position
		if position != nil && position.Source(p).Next > purged[p] {
			purged[p] = position.Source(p).Next
			below[p] = purged[p]
		}
	}
	if err := client.Purge(below); err != nil && ctx.Err() == nil {
		slog.Warn("could not purge the repartition topic", "error", err)
	}
}
