// Package backup turns a job's committed state into a snapshot file, and makes a new job from such a file.
// It works on Kafka alone: it needs no state folder, and joins no group.
package backup

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"bankbalance/internal/job"
	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/snapshot"
	"bankbalance/internal/stream/layout"
)

// Names say which job is meant. Inputs and Output may be left empty.
type Names struct {
	Group  string
	Inputs []string
	Output string
}

// A Summary counts what a snapshot holds.
type Summary struct {
	Job                    string
	Tasks                  int32
	Rows, State, InTransit int64
}

func (s *Summary) count(item *snapshot.Item) {
	switch item.Kind {
	case snapshot.Row:
		s.Rows++
	case snapshot.State:
		s.State++
	case snapshot.Transit:
		s.InTransit++
	}
}

func (s Summary) String() string {
	return fmt.Sprintf("a %s job of %d tasks, with %d rows, %d records of other state, and %d in transit", s.Job, s.Tasks, s.Rows, s.State, s.InTransit)
}

type exporter struct {
	client   *kafka.Client
	layout   *layout.Layout // State and Output have one partition for each task, even if they have grown
	draft    *snapshot.Draft
	progress *progress
	// next is how far each partition has been copied.
	next map[kafka.Partition]int64
}

// Export writes a job's committed state to a file. It is safe beside running instances.
//
// Compaction removes a key's record once there is a later one, also if that lies beyond the cut. So the export goes in rounds,
// each up to a newer cut, until one finds that nothing has been removed from its stretch. That is usually the second.
func Export(client *kafka.Client, names Names, path string) (summary Summary, err error) {
	e := &exporter{client: client, progress: startProgress("exporting"), next: map[kafka.Partition]int64{}}
	defer e.progress.stop()
	if err := e.findJob(names); err != nil {
		return summary, err
	}
	if e.draft, err = snapshot.NewDraft(filepath.Dir(path)); err != nil {
		return summary, fmt.Errorf("writing beside %s: %w", path, err)
	}
	defer e.draft.Close()

	var c *cut
	began := time.Now()
	for compacted := true; compacted; {
		if c, err = e.cutWithTransit(); err != nil {
			return summary, err
		}
		if compacted, err = e.copyUpTo(c); err != nil {
			return summary, err
		}
		if life := e.tombstoneLife(); time.Since(began) > life && c.hasDeleted(e.layout) {
			return summary, fmt.Errorf("the export has taken longer than the topics' delete.retention.ms of %s, so it may have missed a deletion: raise that setting", life)
		}
	}

	summary = Summary{Job: e.layout.Job.Name, Tasks: e.layout.Tasks()}
	e.progress.begin("writing the file", 0)
	header := snapshot.Header{Group: names.Group, Taken: c.taken.UTC(), Positions: c.positions}
	err = snapshot.Write(path, header, func(add func(*snapshot.Item) error) error {
		return e.draft.Each(func(item *snapshot.Item) error {
			if item.Kind == snapshot.Transit && item.Offset < c.source(e.layout.Repartition.Partition(item.Task)) {
				return nil // it was in transit at an earlier round's cut
			}
			summary.count(item)
			return cmp.Or(e.progress.advance(e.client, 1), add(item))
		})
	})
	return summary, err
}

func (e *exporter) tombstoneLife() time.Duration {
	life := e.layout.State.Settings.TombstoneLife
	if e.layout.Job.Table() {
		life = min(life, e.layout.Output.Settings.TombstoneLife)
	}
	return life
}

// findJob takes the job's kind and topics from its first task's position. Its input is not needed, and may be gone.
func (e *exporter) findJob(names Names) error {
	state, err := e.findTopic(layout.TopicID{Name: layout.StateTopic(names.Group), ID: kafka.UnknownID}, true)
	if err != nil {
		return fmt.Errorf("no job to export with --group %s: %w", names.Group, err)
	}
	first, err := e.anyPosition(state.Topic)
	if err != nil {
		return err
	}
	inputs := topicNames(first.Inputs)
	if (len(names.Inputs) > 0 && !slices.Equal(names.Inputs, inputs)) || (names.Output != "" && names.Output != first.Output.Name) {
		return fmt.Errorf("the group %s reads %.600q and writes %.250q: leave out --input-topic and --output-topic", names.Group, inputs, first.Output.Name)
	}
	outline, err := job.OutlineOf(first.Job, first.Settings, inputs, first.Output.Name)
	if err != nil {
		return err
	}
	l := layout.New(&outline.Job, names.Group)
	e.layout, l.State = l, state
	if l.Job.Table() {
		l.Output, err = e.findTopic(first.Output, true)
	}
	if err == nil && l.Job.Keyed() {
		l.Repartition, err = e.findTopic(first.Repartition, false)
	}
	l.Output.Partitions, l.State.Partitions, l.Repartition.Partitions = first.Tasks, first.Tasks, min(l.Repartition.Partitions, first.Tasks)
	return err
}

func topicNames(topics []layout.TopicID) (names []string) {
	for _, t := range topics {
		names = append(names, t.Name)
	}
	return names
}

// findTopic refuses a topic that may have lost some of the job's state.
func (e *exporter) findTopic(id layout.TopicID, compacted bool) (t layout.Topic, err error) {
	found, err := e.client.Topics(id.Name)
	t.Topic = found[id.Name]
	switch {
	case err != nil:
		return t, err
	case t.Partitions == 0:
		return t, fmt.Errorf("the topic %s does not exist", id.Name)
	case !kafka.SameID(id.ID, t.ID):
		return t, fmt.Errorf("the topic %s is not the one that the job has written: it was created again, or copied from another cluster", id.Name)
	case !compacted:
		return t, nil
	}
	t.Settings, err = e.client.Settings(id.Name)
	if err == nil && t.Settings.CleanupPolicy != "compact" {
		err = fmt.Errorf("the topic %s has cleanup.policy=%s, so it may have lost results: set cleanup.policy=compact if it has not", id.Name, t.Settings.CleanupPolicy)
	}
	return t, err
}

// copyUpTo adds the state and the rows below a cut to the draft, and reports whether compaction has been at any of them.
func (e *exporter) copyUpTo(c *cut) (compacted bool, err error) {
	spans, err := e.unread(e.layout.State.Topic, c.ends)
	if err == nil && e.layout.Job.Table() {
		var rows []read.Span
		rows, err = e.unread(e.layout.Output.Topic, c.ends)
		spans = append(spans, rows...)
	}
	if err != nil {
		return false, err
	}
	var total int64
	for _, span := range spans {
		p := span.Topic.Partition(span.Index)
		total += max(span.To-span.From, 0)
		compacted = compacted || span.From > e.next[p] // some brokers move a log's start when they compact it
		e.next[p] = span.From
	}
	e.progress.begin("reading the state", total)
	err = read.Each(e.client, read.Options{}, spans, func(chunk *read.Chunk) error {
		p, next := chunk.Partition, min(chunk.Next, c.ends[chunk.Partition])
		compacted = compacted || chunk.Compacted
		passed := next - e.next[p]
		e.next[p] = next
		return cmp.Or(e.copyChunk(chunk, c.positions[p.Index], next), e.progress.advance(e.client, passed))
	})
	if errors.Is(err, read.ErrOutOfRange) {
		return true, nil
	}
	return compacted, err
}

// unread returns what the topic still holds between the last round's ends and the new ones.
func (e *exporter) unread(topic kafka.Topic, ends map[kafka.Partition]int64) ([]read.Span, error) {
	spans, err := read.Spans(e.client, topic, kafka.HighWatermark, topic.All()...)
	for i := 0; i < len(spans) && err == nil; i++ {
		span, p := &spans[i], topic.Partition(spans[i].Index)
		if span.To < ends[p] {
			err = fmt.Errorf("%s ends at offset %d, but the job wrote up to %d: Kafka has lost committed records", p, span.To, ends[p])
		}
		span.From, span.To = max(span.From, e.next[p]), ends[p]
	}
	return spans, err
}

func (e *exporter) copyChunk(chunk *read.Chunk, position *layout.Position, end int64) error {
	item := snapshot.Item{Kind: snapshot.Row, Task: chunk.Partition.Index}
	if chunk.Partition.Topic == e.layout.State.Name {
		item.Kind = snapshot.State
	}
	for _, batch := range chunk.Batches {
		for batch.Next(&item.Record) && item.Offset < end {
			own := e.layout.Job.NewRows == nil || position.Vouches(batch.Writer, item.Offset)
			if item.Kind == snapshot.State {
				own = slices.Contains(position.Writers, batch.Writer)
			}
			if !own && item.Kind == snapshot.Row && item.Offset < position.OutputChecked {
				continue // the task has written the true row after it
			}
			if !own {
				return fmt.Errorf("another writer has put a record at offset %d of %s, which may have replaced one of the job's", item.Offset, chunk.Partition)
			}
			if item.Kind == snapshot.State && string(item.Key) == layout.PositionKey {
				continue
			}
			if err := e.draft.Add(&item); err != nil {
				return err
			}
		}
	}
	return nil
}
