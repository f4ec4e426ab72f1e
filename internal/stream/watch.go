package stream

import (
	"errors"
	"log/slog"
	"slices"
	"time"

	"bankbalance/internal/kafka"
)

var errTopicsChanged = errors.New("the job's topics have changed")

// watch does a term's chores, and returns when the term should end.
func (t *term) watch() error {
	client := t.client.Fork(t.ctx) // so that a slow broker holds up no restore
	purged := map[kafka.Partition]int64{}
	for second := 1; sleep(t.ctx, time.Second); second++ {
		err := t.engine.store.Err()
		if err == nil && t.readyToTakeOver() {
			t.generation.end(errRejoin)
		}
		if err == nil && second%2 == 0 {
			err = t.checkTopics(client, second%10 == 0)
		}
		if err != nil {
			return err
		}
		if second%5 == 0 {
			for _, r := range t.engine.allReplicas() {
				r.logRestore()
			}
			t.purge(client, purged)
		}
	}
	return t.ctx.Err()
}

func (t *term) readyToTakeOver() bool {
	return slices.ContainsFunc(t.generation.self.Incoming, func(task int32) bool { return t.engine.replica(task).warm() })
}

func (t *term) checkTopics(client *kafka.Client, settingsToo bool) error {
	found, err := client.Topics(t.names()...)
	if err != nil {
		return err
	}
	for _, known := range t.topics() {
		now := topic{found[known.Name], known.Settings}
		if settingsToo && now.Topic == known.Topic {
			if now.Settings, err = client.Settings(known.Name); err != nil {
				return err
			}
		}
		if now != *known {
			return errTopicsChanged
		}
	}
	return nil
}

// purge deletes the strays that have been counted at home.
func (t *term) purge(client *kafka.Client, purged map[kafka.Partition]int64) {
	below := map[kafka.Partition]int64{}
	for _, task := range t.generation.self.Active {
		p := t.repartition.Partition(task)
		if next := t.engine.replica(task).committed(p); next > purged[p] {
			below[p], purged[p] = next, next
		}
	}
	if err := client.Purge(below); err != nil && t.ctx.Err() == nil {
		slog.Warn("could not purge the repartition topic", "error", err)
	}
}
