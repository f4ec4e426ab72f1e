package task

import (
	"bankbalance/internal/kafka/write"
	"bankbalance/internal/stream/layout"
)

// outboxes hold what one task has written since they were last sent.
type outboxes struct {
	output, state, dead *write.Outbox
	// These are by partition, and nil until needed.
	strays, rekeyed, declined []*write.Outbox
	all                       []*write.Outbox
}

func newOutboxes(l *layout.Layout, task int32) *outboxes {
	o := &outboxes{}
	o.output, o.state, o.dead = o.open(&l.Output, task), o.open(&l.State, task), o.open(&l.Dead, task%l.Dead.Partitions)
	return o
}

func (o *outboxes) open(t *layout.Topic, index int32) *write.Outbox {
	box := write.NewOutbox(t.Partition(index), t.Settings)
	o.all = append(o.all, box)
	return box
}

// at returns one of a topic's outboxes from their list, and opens it if it is the first to be asked for.
func (o *outboxes) at(list *[]*write.Outbox, t *layout.Topic, index int32) *write.Outbox {
	if *list == nil {
		*list = make([]*write.Outbox, t.Partitions)
	}
	if (*list)[index] == nil {
		(*list)[index] = o.open(t, index)
	}
	return (*list)[index]
}
