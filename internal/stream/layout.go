package stream

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
)

// DefaultPartitions is the partition count of an input topic that has to be created.
const DefaultPartitions = 6

// StateTopic names the topic that holds a group's positions and the state beside its rows.
func StateTopic(group string) string { return group + "-state" }

// RepartitionTopic names the topic through which a group's strays reach their homes.
func RepartitionTopic(group string) string { return group + "-repartition" }

// DeadLetterTopic names the topic that holds the records that a group has refused.
func DeadLetterTopic(group string) string { return group + "-dead-letters" }

type topic struct {
	kafka.Topic
	kafka.Settings
}

func (t *topic) compacted() bool { return strings.Contains(t.CleanupPolicy, "compact") }

// A layout is a job's topics as they stand during one term.
type layout struct {
	job   *Job
	group string

	inputs                           []topic
	output, state, repartition, dead topic // repartition is zero unless the job is keyed
}

func (l *layout) tasks() int32 { return l.output.Partitions }

// sources lists the partitions that a task reads. The first is the same for the job's
// whole life, and each commit's offsets include it: the fence acts through it.
func (l *layout) sources(task int32) (sources []kafka.Partition) {
	if l.job.Keyed {
		sources = append(sources, l.repartition.Partition(task))
	}
	for _, input := range l.inputs {
		for p := task; p < input.Partitions; p += l.tasks() {
			sources = append(sources, input.Partition(p))
		}
	}
	return sources
}

// input returns the index of the named input, or -1.
func (l *layout) input(name string) int { return slices.Index(l.job.Inputs, name) }

func (l *layout) topics() []*topic {
	all := []*topic{&l.output, &l.state, &l.dead}
	if l.job.Keyed {
		all = append(all, &l.repartition)
	}
	for i := range l.inputs {
		all = append(all, &l.inputs[i])
	}
	return all
}

func (l *layout) names() (names []string) {
	for _, t := range l.topics() {
		names = append(names, t.Name)
	}
	return names
}

func newLayout(o *Options) *layout {
	l := &layout{job: &o.Job, group: o.Group, inputs: make([]topic, len(o.Job.Inputs))}
	l.output.Name, l.state.Name, l.dead.Name = o.Job.Output, StateTopic(o.Group), DeadLetterTopic(o.Group)
	if o.Job.Keyed {
		l.repartition.Name = RepartitionTopic(o.Group)
	}
	for i, name := range o.Job.Inputs {
		l.inputs[i].Name = name
	}
	return l
}

// prepare finds the job's topics, and creates those that a new job lacks.
func prepare(client *kafka.Client, o *Options) (*layout, error) {
	l := newLayout(o)
	found, err := client.Topics(l.names()...)
	if err != nil {
		return nil, err
	}
	for _, t := range l.topics() {
		if existing, ok := found[t.Name]; ok {
			t.Topic = existing
			if t.Settings, err = client.Settings(t.Name); err != nil {
				return nil, err
			}
		}
	}
	if err := l.checkSettings(); err != nil {
		return nil, err
	}
	if len(found) < len(l.topics()) {
		if err := l.checkMayCreate(client, o.Adopt); err != nil {
			return nil, err
		}
		if err := l.create(client, o.Partitions); err != nil {
			return nil, err
		}
	}
	for _, t := range []topic{l.state, l.repartition} {
		if t.Name != "" && t.Partitions != l.tasks() {
			return nil, halt(startOver, "the output topic %s has %d partitions and %s has %d; neither may grow, since that moves keys' homes",
				l.output.Name, l.tasks(), t.Name, t.Partitions)
		}
	}
	return l, nil
}

func (l *layout) checkSettings() error {
	for _, t := range l.topics() {
		changelog := t == &l.state || (t == &l.output && l.job.NewRows != nil)
		log := t == &l.dead || t == &l.repartition || (l.job.NeedsEveryRecord && l.input(t.Name) >= 0)
		switch {
		case t.Partitions == 0:
		case changelog && t.CleanupPolicy != "compact":
			return halt("Set cleanup.policy=compact on it, if it has lost nothing yet. "+startOver,
				"the topic %s has cleanup.policy=%s, so retention would delete results that are kept nowhere else", t.Name, t.CleanupPolicy)
		case log && t.compacted():
			return halt("Set cleanup.policy=delete on it", "the topic %s is compacted, which would drop records that must each count", t.Name)
		}
	}
	return nil
}

// checkMayCreate halts, before anything is created, where a topic is missing because it was lost.
func (l *layout) checkMayCreate(client *kafka.Client, adopt bool) error {
	if l.state.Partitions > 0 {
		started, err := holdsRecords(client, kafka.StableEnd, l.state.Topic, l.state.All()...)
		for _, t := range l.topics() {
			if started && t.Partitions == 0 && t != &l.dead {
				return halt("If the name is mistyped, correct it. "+startOver,
					"the topic %s does not exist, though the group %s has run before: it was deleted, or the job used another", t.Name, l.group)
			}
		}
		return err
	}
	if adopt {
		return nil
	}
	err := l.checkOutputEmpty(client, kafka.StableEnd)
	if _, halted := errors.AsType[*Halt](err); halted {
		if found, lookErr := client.Topics(l.state.Name); lookErr != nil || len(found) > 0 {
			return lookErr // another instance has just started the job
		}
	}
	return err
}

func (l *layout) checkOutputEmpty(client *kafka.Client, upTo kafka.Edge) error {
	if l.job.NewRows == nil {
		return nil
	}
	filled, err := holdsRecords(client, upTo, l.output.Topic, l.output.All()...)
	if !filled {
		return err
	}
	return halt("Use the --group that wrote it, or another output topic. To take over from a stopped Kafka Streams application, add --adopt. "+startOver,
		"the output topic %s already holds results, but %s has no position for them, so the input would count twice", l.output.Name, l.state.Name)
}

// create makes the missing topics, the state topic last.
func (l *layout) create(client *kafka.Client, partitions int32) (err error) {
	ensure := func(t *topic, spec kafka.TopicSpec) {
		if spec.Name = t.Name; err == nil && t.Name != "" && t.Partitions == 0 {
			if t.Topic, err = client.CreateTopic(spec); err == nil {
				t.Settings, err = client.Settings(t.Name)
			}
		}
	}
	var widest int32
	var largest int
	for i := range l.inputs {
		input := &l.inputs[i]
		ensure(input, kafka.TopicSpec{Partitions: cmp.Or(partitions, DefaultPartitions)})
		widest, largest = max(widest, input.Partitions), max(largest, input.MaxBatchBytes)
	}
	const headerRoom = 64 << 10 // so that the largest input record fits whole, with what is added to it
	largest += headerRoom
	ensure(&l.output, kafka.TopicSpec{Partitions: cmp.Or(partitions, widest), Compacted: l.job.Keyed, MaxBatchBytes: largest})
	ensure(&l.repartition, kafka.TopicSpec{Partitions: l.tasks(), MaxBatchBytes: largest})
	ensure(&l.dead, kafka.TopicSpec{Partitions: l.tasks(), MaxBatchBytes: largest})
	ensure(&l.state, kafka.TopicSpec{Partitions: l.tasks(), Compacted: true, MaxBatchBytes: largest})
	return err
}

var errFound = errors.New("found a record")

// holdsRecords reports whether any of the topic's given partitions has a committed record below the edge.
func holdsRecords(client *kafka.Client, upTo kafka.Edge, t kafka.Topic, partitions ...kafka.Partition) (bool, error) {
	spans, err := read.Spans(client, t, upTo, partitions...)
	if err != nil {
		return false, err
	}
	return spansHoldRecords(client, spans...)
}

func spansHoldRecords(client *kafka.Client, spans ...read.Span) (bool, error) {
	err := read.Each(client, read.Options{AheadBytes: 256 << 10}, spans, func(chunk *read.Chunk) error {
		if len(chunk.Batches) > 0 {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}
