package read

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"bankbalance/internal/kafka"
)

// findLeaders gives a leader to each cursor that has none, until the Reader ends.
// It also confirms the topics' ids, since older brokers take only names.
func (r *Reader) findLeaders() {
	const freshFor = time.Second
	var (
		topics      map[string]kafka.Topic
		describedAt time.Time
	)
	for retry := time.NewTimer(0); ; {
		select {
		case <-r.client.Context().Done():
			return
		case <-r.lost:
		case <-retry.C:
		}
		lost, names, failed := r.lostCursors(retry)
		unheard := func(name string) bool { return topics[name].Name == "" }
		var err error
		if len(lost) > 0 && (failed || time.Since(describedAt) > freshFor || slices.ContainsFunc(names, unheard)) {
			topics, err = r.quick.TopicsOnce(names)
			describedAt = time.Now()
		}
		r.mu.Lock()
		for _, c := range lost {
			if err != nil {
				r.fail(c, err)
			} else if err := c.follow(topics[c.topic.Name], r.client.Leader(c.at.Partition)); err != nil {
				r.fail(c, err)
			}
		}
		r.mu.Unlock()
		kafka.Signal(r.changed)
	}
}

// lostCursors returns those that are due for a leader, and whether any of them has failed. It sets retry for the next.
func (r *Reader) lostCursors(retry *time.Timer) (lost []*cursor, topics []string, failed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	names, now, soonest := map[string]bool{}, time.Now(), time.Hour
	for _, c := range r.cursors {
		names[c.topic.Name] = true
		switch {
		case c.leader.Addr != "":
		case c.retryAt.After(now):
			soonest = min(soonest, c.retryAt.Sub(now))
		default:
			lost, failed = append(lost, c), failed || !c.retryAt.IsZero()
		}
	}
	retry.Reset(soonest)
	return lost, slices.Collect(maps.Keys(names)), failed
}

// follow makes the leader the cursor's, unless it cannot be the present one.
func (c *cursor) follow(topic kafka.Topic, leader kafka.Leader) error {
	switch {
	case !kafka.SameID(topic.ID, c.topic.ID):
		return ErrTopicReplaced
	case leader.Addr == "":
		return sarama.ErrLeaderNotAvailable
	case leader.Epoch != kafka.UnknownEpoch && leader.Epoch < c.at.Epoch:
		return fmt.Errorf("the brokers name a leader of epoch %d, but records of epoch %d were read", leader.Epoch.Number(), c.at.Epoch.Number())
	}
	if c.topic.ID == kafka.UnknownID {
		c.topic.ID = topic.ID
	}
	c.leader, c.checked = leader, c.at.Epoch == kafka.UnknownEpoch || c.at.Epoch >= leader.Epoch
	return nil
}
