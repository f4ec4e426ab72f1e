package backup

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"bankbalance/internal/job"
	"bankbalance/internal/kafka"
	"bankbalance/internal/snapshot"
	"bankbalance/internal/stream/layout"
	"bankbalance/internal/stream/restore"
)

// ImportOptions say what job to make. Names that are empty, and Partitions if it is 0, are as in the snapshot.
type ImportOptions struct {
	Names
	Partitions int32
	Start      Start
}

type importer struct {
	ImportOptions
	client   *kafka.Client
	file     *snapshot.File
	of       string // see layout.Import
	outline  job.Outline
	layout   *layout.Layout
	progress *progress

	usualTasks    int32 // without Partitions or an output; 0 is the input's count of partitions
	starts        map[kafka.Partition]int64
	renamedMillis int64
}

// Import makes a new job from a snapshot. A crash or an error leaves, after each step:
//
//  1. nothing: the whole file is checked first
//  2. the import topic, and perhaps the job's others; no job starts beside that topic without a position
//  3. an unfinished position for each task, on which a job halts
//  4. some of the state; the same import writes the same keys again
//  5. the job: the real positions are committed together, with nothing else
func Import(client *kafka.Client, file *snapshot.File, o ImportOptions) (Summary, error) {
	i := &importer{ImportOptions: o, client: client, file: file, of: file.Checksum, usualTasks: file.Tasks, progress: startProgress("importing")}
	defer i.progress.stop()
	return i.run()
}

func (i *importer) run() (summary Summary, err error) {
	if summary, err = i.checkFile(); err != nil {
		return summary, err
	}
	if err := i.placeStart(); err != nil {
		return summary, err
	}
	if err := i.prepare(); err != nil {
		return summary, err
	}
	summary.Tasks = i.layout.Tasks()
	if err := i.load(); err != nil {
		return summary, fmt.Errorf("the import has not finished, and can be run again: %w", err)
	}
	return summary, nil
}

// checkFile makes sure that each item has a home.
func (i *importer) checkFile() (summary Summary, err error) {
	first := i.file.Positions[0]
	inputs := i.Inputs
	if len(inputs) == 0 {
		inputs = topicNames(first.Inputs)
	}
	if len(inputs) != len(first.Inputs) {
		return summary, fmt.Errorf("--input-topic must name a topic for each of %.600q, in that order", topicNames(first.Inputs))
	}
	if i.outline, err = job.OutlineOf(first.Job, first.Settings, inputs, cmp.Or(i.Output, first.Output.Name)); err != nil {
		return summary, err
	}
	i.layout = layout.New(&i.outline.Job, cmp.Or(i.Group, i.file.Group))
	if i.renamedMillis, err = lastRenamed(i.file.Positions); err != nil {
		return summary, err
	}
	if err := i.layout.CheckNames(); err != nil {
		return summary, err
	}
	summary.Job = first.Job
	i.progress.begin("checking the file", 0)
	trial := sorter{outline: &i.outline, new: []*layout.Position{{}}, put: func(snapshot.Kind, int32, *kafka.Record) error { return nil }}
	err = trial.sort(i.file, func(item *snapshot.Item) error {
		summary.count(item)
		return i.progress.advance(i.client, 1)
	})
	i.progress.begin("making the topics", summary.Rows+summary.State+summary.InTransit)
	return summary, err
}

// prepare makes the topics of a job that does not exist.
func (i *importer) prepare() error {
	l := i.layout
	found, err := i.client.Topics(l.State.Name, l.Output.Name)
	if err != nil {
		return err
	}
	l.State.Topic, l.Output.Topic = cmp.Or(found[l.State.Name], l.State.Topic), cmp.Or(found[l.Output.Name], l.Output.Topic)
	if l.State.Partitions > 0 { // a transaction that an earlier try has left open would hold up the reading
		if err := i.identity().Fence(i.client); err != nil {
			return err
		}
	}
	begun, err := i.checkUnused()
	if err != nil {
		return err
	}
	if i.Partitions > 0 && l.Tasks() > 0 && i.Partitions != l.Tasks() {
		return fmt.Errorf("the topic %s has %d partitions, not the %d of --partitions", l.Output.Name, l.Tasks(), i.Partitions)
	}
	if err := l.PrepareImport(i.client, cmp.Or(i.Partitions, i.usualTasks)); err != nil || begun != nil {
		return err
	}
	return i.awaitEmptyGroup() // no instance can start from here on, but one may just have
}

// checkUnused refuses topics that hold anything but an earlier try of this import. It returns that try's positions.
func (i *importer) checkUnused() (begun []*layout.Position, err error) {
	l := i.layout
	if l.State.Partitions > 0 {
		if begun, err = restore.LatestPositions(i.client, l.State.Topic); err != nil {
			return nil, err
		}
	}
	begun = slices.DeleteFunc(begun, func(p *layout.Position) bool { return p == nil })
	for _, p := range begun {
		switch {
		case !p.Import.Unfinished && p.Import.Of == i.of:
			return nil, fmt.Errorf("the job with --group %s exists: this file has already been imported there, in full", l.Group)
		case !p.Import.Unfinished:
			return nil, fmt.Errorf("the job with --group %s exists: give the new job its own --group and --output-topic", l.Group)
		case p.Import.Of != i.of || p.Output.Name != l.Output.Name || (l.Tasks() > 0 && p.Tasks != l.Tasks()):
			return nil, fmt.Errorf("the group %s has an unfinished import of another file or into another output: finish that, or delete the topics %s and %.250s",
				l.Group, l.State.Name, p.Output.Name)
		}
	}
	if len(begun) > 0 {
		return begun, nil
	}
	for _, t := range []*layout.Topic{&l.State, &l.Output} {
		if t.Partitions == 0 || (t == &l.Output && !l.Job.Table()) {
			continue
		}
		if filled, err := t.HoldsRecords(i.client, kafka.HighWatermark); filled || err != nil {
			return nil, cmp.Or(err, fmt.Errorf("the topic %s already holds records: give the new job its own --group and --output-topic", t.Name))
		}
	}
	return nil, nil
}

// awaitEmptyGroup gives instances that have just been stopped the time to drop out.
func (i *importer) awaitEmptyGroup() error {
	const patience, pause = time.Minute, 200 * time.Millisecond
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); i.client.Sleep(pause) {
		group, err := i.client.Group(i.layout.Group)
		if err != nil || len(group.Members) == 0 {
			return err
		}
		i.progress.step.Store(new("waiting for the group's members to leave"))
	}
	return errors.New("the group " + i.layout.Group + " has members: stop them, or use another --group")
}

// firstPositions returns the new job's positions as far as they are known before its state is written.
// The snapshot's tasks are other ones, so only what holds for the whole job is carried over.
func (i *importer) firstPositions(begun []*layout.Position) []*layout.Position {
	common := layout.Position{Settings: map[string]string{}}
	for _, old := range i.file.Positions {
		maps.Copy(common.Settings, old.Settings)
		common.Horizon, common.Marked = max(common.Horizon, old.Horizon), common.Marked || old.Marked
	}
	if rules := i.file.Positions[0].Rules(); rules != nil {
		common.Mappings = []layout.Mapping{{Rules: rules}}
	}
	if len(begun) > 0 {
		common.Writers = begun[0].Writers
	}
	positions := make([]*layout.Position, i.layout.Tasks())
	for task := range i.layout.Tasks() {
		p := i.layout.FirstPosition(task)
		p.Settings, p.Mappings, p.Writers = common.Settings, common.Mappings, slices.Clone(common.Writers)
		p.Horizon, p.Marked = common.Horizon, common.Marked
		p.Import = layout.Import{Of: i.of, Unfinished: true, OtherOffsets: i.Start.Given(), RenamedMillis: i.renamedMillis}
		positions[task] = p
	}
	return positions
}
