package inspect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/stream/layout"
)

const (
	tailSession = 10 * time.Second
	// farewellGrace is the time, after a signal, in which to commit and leave the group.
	farewellGrace = 3 * time.Second
)

// refuseJobGroup keeps a tail from taking a job's partitions, or moving its offsets while it is stopped.
// A job's offsets carry its assignor's name as their metadata.
func refuseJobGroup(client *kafka.Client, name string) error {
	var isJob bool
	err := client.Persist(func() error {
		group, err := client.Group(name)
		if err != nil {
			return err
		}
		offsets, err := client.GroupOffsets(name)
		isJob = group.Assignor == layout.Assignor
		for _, offset := range offsets {
			_, ours := layout.ReadOffsetMetadata(offset.Metadata)
			isJob = isJob || ours
		}
		return err
	})
	if isJob {
		return fmt.Errorf("group %s belongs to a balancer job, which tail would disturb: pick another --group, or none", name)
	}
	return err
}

func (t *tail) runInGroup(ctx context.Context) error {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(farewellGrace, cancel) })()
	// Under the name "range", a tail shares a group with Kafka's console consumer and kcat.
	member := t.client.Fork(lasting).NewMember(kafka.MemberOptions{Group: t.Group, Assignor: "range", Session: tailSession})
	defer member.Leave() //nolint:errcheck // else the session's end does it

	for ctx.Err() == nil {
		generation, share, err := member.Join(kafka.Subscription{Topics: []string{t.Topic}}, t.assignRanges)
		switch {
		case errors.Is(err, kafka.ErrOtherProtocol):
			return fmt.Errorf("group %s is in use by another kind of application: pick another --group, or none", t.Group)
		case err == nil:
			err = t.runGeneration(ctx, member, generation, share.Partitions)
		case !kafka.Permanent(err):
			err = t.client.WaitForBrokers()
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// runGeneration returns nil when the member should join again. Offsets are committed
// only after their records were written, so a crash repeats records and skips none.
func (t *tail) runGeneration(ctx context.Context, member *kafka.Member, generation kafka.Generation, partitions []kafka.Partition) error {
	current, end := context.WithCancel(ctx)
	defer end()
	go sendHeartbeats(current, end, member, generation)
	if err := t.resume(partitions); err != nil {
		return err
	}
	var committed map[kafka.Partition]int64
	commit := func() (err error) {
		if !maps.Equal(committed, t.next) {
			if err = member.CommitOffsets(generation, t.next); err == nil {
				committed = maps.Clone(t.next)
			}
		}
		return err
	}
	err := t.follow(current, func() error { return onlyPermanent(commit()) })
	uncommitted := commit()
	switch leaving := ctx.Err() != nil || errors.Is(err, errDone); {
	case leaving && uncommitted != nil:
		// Not wrapped: the end of the grace is a cancellation, which would pass for a clean stop.
		return fmt.Errorf("the last offsets were not committed, so the group will see some records again: %s", uncommitted.Error())
	case !leaving && errors.Is(err, context.Canceled):
		return nil
	}
	return err
}

func onlyPermanent(err error) error {
	if kafka.Permanent(err) {
		return err
	}
	return nil
}

// sendHeartbeats runs beside the printing, which a pager can hold up for longer than a session.
func sendHeartbeats(ctx context.Context, end func(), member *kafka.Member, generation kafka.Generation) {
	defer end()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(tailTick):
		}
		if err := member.Heartbeat(generation); kafka.GenerationEnded(err) || kafka.Permanent(err) {
			return
		}
	}
}

func (t *tail) resume(partitions []kafka.Partition) error {
	known := map[kafka.Partition]int64{}
	err := t.client.Persist(func() error {
		offsets, err := t.client.GroupOffsets(t.Group)
		for p, at := range offsets {
			known[p] = at.Offset
		}
		return err
	})
	if err != nil {
		return err
	}
	return t.seek(partitions, known)
}

// assignRanges gives each subscriber of a topic a run of its partitions.
func (t *tail) assignRanges(members map[string]kafka.Subscription) (map[string]kafka.Share, error) {
	subscribers, shares := map[string][]string{}, map[string]kafka.Share{}
	for _, id := range slices.Sorted(maps.Keys(members)) {
		shares[id] = kafka.Share{}
		for _, topic := range members[id].Topics {
			subscribers[topic] = append(subscribers[topic], id)
		}
	}
	topics, err := t.client.Topics(slices.Collect(maps.Keys(subscribers))...)
	for name, topic := range topics {
		for i, p := range topic.All() {
			id := subscribers[name][i*len(subscribers[name])/int(topic.Partitions)]
			shares[id] = kafka.Share{Partitions: append(shares[id].Partitions, p)}
		}
	}
	return shares, err
}
