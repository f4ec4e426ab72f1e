package stream

import (
	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/write"
)

// outboxes hold what one worker has written since they were last sent.
type outboxes struct {
	layout              *layout
	output, state, dead *write.Outbox
	strays              []*write.Outbox // by home; nil until needed
	all                 []*write.Outbox
}

func newOutboxes(l *layout, task int32) *outboxes {
	o := &outboxes{layout: l}
	o.output, o.state, o.dead = o.open(&l.output, task), o.open(&l.state, task), o.open(&l.dead, task%l.dead.Partitions)
	return o
}

func (o *outboxes) open(t *topic, index int32) *write.Outbox {
	box := write.NewOutbox(t.Partition(index), t.Settings)
	o.all = append(o.all, box)
	return box
}

func (o *outboxes) stray(home int32) *write.Outbox {
	if o.strays == nil {
		o.strays = make([]*write.Outbox, o.layout.tasks())
	}
	if o.strays[home] == nil {
		o.strays[home] = o.open(&o.layout.repartition, home)
	}
	return o.strays[home]
}

// admit returns a *Rejection for a record that the broker would refuse, which would fail the same commit for ever.
func (t *topic) admit(r *kafka.Record, now int64) error {
	switch {
	case r.Size() > t.MaxRecordBytes():
		return Reject(TooLarge, "a record of %d bytes does not fit the topic %s, whose max.message.bytes is %d", r.Size(), t.Name, t.MaxBatchBytes)
	case r.Key == nil && t.compacted():
		return Reject(NoKey, "the record has no key, and the topic %s is compacted", t.Name)
	case !t.takesTimestamp(r.Timestamp, now):
		return Reject(BadTimestamp, "the timestamp %d is further from the present than the topic %s allows", r.Timestamp, t.Name)
	}
	return nil
}

// takesTimestamp leaves a tenth of the allowed range for the time that the record takes to arrive.
func (t *topic) takesTimestamp(millis, now int64) bool {
	return millis < 0 || (now-millis <= t.MaxBeforeMillis/10*9 && millis-now <= t.MaxAfterMillis/10*9)
}
