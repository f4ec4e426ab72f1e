package audit

import (
	"errors"
	"fmt"
	"slices"

	"bankbalance/internal/kafka"
	"bankbalance/internal/stream/jobapi"
	"bankbalance/internal/stream/layout"
	"bankbalance/internal/stream/restore"
)

// topics are a job's topics. One that does not exist has no partitions.
type topics struct{ input, output, state, repartition, dead kafka.Topic }

// A cut is a committed position of each task. They need not be of one moment.
type cut []*layout.Position

func (a *audit) findJob() (err error) {
	state, repartition, dead := layout.StateTopic(a.Group), layout.RepartitionTopic(a.Group), layout.DeadLetterTopic(a.Group)
	found, err := a.client.Topics(a.Input, a.Output, state, repartition, dead)
	if err != nil {
		return err
	}
	a.topics = topics{found[a.Input], found[a.Output], found[state], found[repartition], found[dead]}
	if a.state.Partitions == 0 {
		return fmt.Errorf("no job has started with --group %s, as the topic %s does not exist", a.Group, state)
	}
	if a.cut, err = a.latestCut(); err != nil {
		return err
	}
	return a.checkJob(a.cut[0])
}

func (a *audit) checkJob(p *layout.Position) error {
	if p.Job != "balance" || len(p.Inputs) != 1 {
		return fmt.Errorf("the group %s belongs to a %.40q job, not to a balance job", a.Group, p.Job)
	}
	if p.Inputs[0].Name != a.Input || p.Output.Name != a.Output {
		return fmt.Errorf("the group %s works with --input-topic %.250s --output-topic %.250s", a.Group, p.Inputs[0].Name, p.Output.Name)
	}
	for was, now := range map[layout.TopicID]kafka.Topic{p.Inputs[0]: a.input, p.Output: a.output, p.Repartition: a.repartition} {
		if !kafka.SameID(was.ID, now.ID) || now.Partitions == 0 {
			return fmt.Errorf("the topic %s that the job worked with has been deleted", was.Name)
		}
	}
	for _, t := range []kafka.Topic{a.output, a.state, a.repartition} {
		if t.Partitions != p.Tasks {
			return fmt.Errorf("the topic %s has grown from %d to %d partitions, which moves accounts' homes", t.Name, p.Tasks, t.Partitions)
		}
	}
	return nil
}

// latestCut returns positions that cover every transaction that had committed when it was called.
func (a *audit) latestCut() (cut, error) {
	c, err := restore.LatestPositions(a.client, a.state)
	if halt, ok := errors.AsType[*jobapi.Halt](err); ok {
		return nil, fmt.Errorf("%s: %s", a.state.Name, halt.Cause) // it is no halt of this process
	}
	switch missing := slices.Index(c, nil); {
	case err != nil:
		return nil, err
	case missing < 0:
		a.startAtBase(c)
		return c, nil
	case len(slices.Compact(c)) == 1:
		return nil, fmt.Errorf("the job with --group %s has not started, as %s holds no position", a.Group, a.state.Name)
	default:
		return nil, fmt.Errorf("%s holds no position: its state is lost, or the topic has grown", a.state.Partition(int32(missing)))
	}
}

// reader is the task that reads an input partition.
func (c cut) reader(partition int32) int32 { return partition % int32(len(c)) }

// source is how far a partition has been read: not at all, if its task has yet to find it.
func (c cut) source(p kafka.Partition) layout.Progress {
	return progressOn(c[c.reader(p.Index)].Sources, p)
}

func progressOn(all []layout.Progress, p kafka.Partition) layout.Progress {
	for _, progress := range all {
		if progress.Topic == p.Topic && progress.Partition == p.Index {
			return progress
		}
	}
	return layout.Progress{}
}

// settled returns, by task, the offset of an input partition below which the task has given each record
// that is its to judge an outcome. repartitionEnds must have been asked for after the cut was read.
func (c cut) settled(p kafka.Partition, repartitionEnds map[kafka.Partition]int64) []int64 {
	below := make([]int64, len(c))
	for task, position := range c {
		below[task] = progressOn(position.Strays, p).Next
		// A task with nothing left to take has had all that the reader forwarded. So a lost stray is not in flight for ever.
		strays := kafka.Partition{Topic: position.Repartition.Name, Index: int32(task)}
		if strays.Index == c.reader(p.Index) || c.source(strays).Next >= repartitionEnds[strays] {
			below[task] = max(below[task], c.source(p).Next)
		}
	}
	return below
}
