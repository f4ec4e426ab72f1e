// Package layout owns what a job keeps in Kafka: which topics it has, and the formats of its positions, checkpoints and strays.
// docs/formats.md describes them. A Layout never changes once it is prepared, so any goroutine may read it.
package layout

import (
	"fmt"
	"slices"
	"strings"

	"bankbalance/internal/kafka"
	"bankbalance/internal/stream/jobapi"
)

// DefaultPartitions is the partition count of an input topic that has to be created.
const DefaultPartitions = 6

// StateTopic names the topic that holds a group's positions and the state beside its rows.
func StateTopic(group string) string { return group + "-state" }

// RepartitionTopic names the topic through which a group's strays reach their homes.
func RepartitionTopic(group string) string { return group + "-repartition" }

// DeadLetterTopic names the topic that holds the records that a group has refused.
func DeadLetterTopic(group string) string { return group + "-dead-letters" }

// A Topic is one of a job's topics. It has no partitions if it does not exist.
type Topic struct {
	kafka.Topic
	Settings kafka.Settings
}

func (t *Topic) compacted() bool { return strings.Contains(t.Settings.CleanupPolicy, "compact") }

// Refuses says why the broker would not take a record, which would fail the same commit for ever. It is nil if the broker would.
func (t *Topic) Refuses(r *kafka.Record, now int64) *jobapi.Rejection {
	switch {
	case r.Size() > t.Settings.MaxRecordBytes():
		detail := fmt.Sprintf("a record of %d bytes does not fit the topic %s, whose max.message.bytes is %d", r.Size(), t.Name, t.Settings.MaxBatchBytes)
		return &jobapi.Rejection{Reason: jobapi.TooLarge, Detail: detail}
	case r.Key == nil && t.compacted():
		return &jobapi.Rejection{Reason: jobapi.NoKey, Detail: fmt.Sprintf("the record has no key, and the topic %s is compacted", t.Name)}
	case !t.TakesTimestamp(r.Timestamp, now):
		detail := fmt.Sprintf("the timestamp %d is further from the present than the topic %s allows", r.Timestamp, t.Name)
		return &jobapi.Rejection{Reason: jobapi.BadTimestamp, Detail: detail}
	}
	return nil
}

// TakesTimestamp leaves a tenth of the allowed range for the time that the record takes to arrive.
func (t *Topic) TakesTimestamp(millis, now int64) bool {
	return millis < 0 || (now-millis <= t.Settings.MaxBeforeMillis/10*9 && millis-now <= t.Settings.MaxAfterMillis/10*9)
}

// A Layout is a job's topics as they stand during one term, and what the operator allows on them.
type Layout struct {
	Job        *jobapi.Job
	Group      string
	Adopt      bool
	AcceptLost []Gap
	// NeedsDeclined says that the job has met a record to decline.
	NeedsDeclined bool

	Inputs                           []Topic
	Output, State, Repartition, Dead Topic // Repartition is zero unless the job is keyed
	Declined                         Topic // zero until the job has declined a record
	Import                           Topic // zero but for an import
}

// New returns a layout whose topics have only their names.
func New(job *jobapi.Job, group string) *Layout {
	l := &Layout{Job: job, Group: group, Inputs: make([]Topic, len(job.Inputs))}
	l.Output.Name, l.State.Name, l.Dead.Name = job.Output, StateTopic(group), DeadLetterTopic(group)
	if job.Keyed() {
		l.Repartition.Name = RepartitionTopic(group)
	}
	for i, name := range job.Inputs {
		l.Inputs[i].Name = name
	}
	return l
}

// Tasks is the count of the job's tasks.
func (l *Layout) Tasks() int32 { return l.Output.Partitions }

// Sources lists the partitions that the tasks read. A task's first is the same for the job's
// whole life, and each commit's offsets include it: the fence acts through it.
func (l *Layout) Sources(tasks ...int32) (sources []kafka.Partition) {
	for _, task := range tasks {
		if l.Job.Keyed() {
			sources = append(sources, l.Repartition.Partition(task))
		}
		for _, input := range l.Inputs {
			for p := task; p < input.Partitions; p += l.Tasks() {
				sources = append(sources, input.Partition(p))
			}
		}
	}
	return sources
}

// Reader returns the task that reads a source.
func (l *Layout) Reader(source kafka.Partition) int32 { return source.Index % l.Tasks() }

// Changelogs lists the partitions from which the tasks are restored.
func (l *Layout) Changelogs(tasks ...int32) (partitions []kafka.Partition) {
	for _, task := range tasks {
		partitions = append(partitions, l.State.Partition(task))
		if l.Job.NewRows != nil {
			partitions = append(partitions, l.Output.Partition(task))
		}
	}
	return partitions
}

// Input returns the index of the named input, or -1.
func (l *Layout) Input(name string) int { return slices.Index(l.Job.Inputs, name) }

func (l *Layout) topics() []*Topic {
	all := []*Topic{&l.Output, &l.State, &l.Dead}
	if l.Job.Keyed() {
		all = append(all, &l.Repartition)
	}
	if l.Declined.Name != "" {
		all = append(all, &l.Declined)
	}
	if l.Import.Name != "" {
		all = append(all, &l.Import)
	}
	for i := range l.Inputs {
		all = append(all, &l.Inputs[i])
	}
	return all
}

func (l *Layout) names() (names []string) {
	for _, t := range l.topics() {
		names = append(names, t.Name)
	}
	return names
}
