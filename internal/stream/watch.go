package stream

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/store"
	"bankbalance/internal/stream/replica"
)

var errTopicsChanged = errors.New("the job's topics have changed")

// watch does a term's chores, and returns when the term should end.
func (t *term) watch(ctx context.Context) (err error) {
	client := t.client.Fork(ctx) // so that a slow broker holds up no one else
	purged := map[kafka.Partition]int64{}
	for second := 1; err == nil && sleep(ctx, time.Second); second++ {
		t.engine.replicas.WithStore(func(s *store.Store) { err = s.Err() })
		t.askForTasks()
		if err == nil && second%2 == 0 {
			var changed bool
			if changed, err = t.layout.Changed(client, second%10 == 0); changed {
				err = errTopicsChanged
			}
		}
		if second%5 == 0 {
			for _, r := range t.engine.replicas.All() {
				r.LogProgress()
			}
			t.purge(ctx, client, purged)
		}
	}
	return err
}

// askForTasks starts a rebalance once all incoming tasks are warm. If some take long, the others do not wait for them.
func (t *term) askForTasks() {
	const patience = 10 * time.Second
	g := t.tenure.Latest()
	cold := slices.DeleteFunc(slices.Clone(g.Self.Incoming), func(task int32) bool {
		r := t.engine.replicas.Get(task)
		return r != nil && r.Warm()
	})
	if len(cold) < len(g.Self.Incoming) && (len(cold) == 0 || time.Since(g.Began) > patience) {
		g.AskForNewPlan()
	}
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
