package layout

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/stream/jobapi"
)

var legalTopic = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// CheckNames refuses names that Kafka would, and a topic that is named twice.
func (l *Layout) CheckNames() error {
	names := l.names()
	if !legalTopic.MatchString(DeadLetterTopic(l.Group)) || slices.Contains([]string{"", ".", ".."}, l.Group) {
		return fmt.Errorf("the group %q names topics, so it may have up to 236 letters, digits, '.', '_' and '-'", l.Group)
	}
	for i, name := range names {
		if !legalTopic.MatchString(name) {
			return fmt.Errorf("%q is no topic name: those have up to 249 letters, digits, '.', '_' and '-'", name)
		}
		if slices.Contains(names[:i], name) {
			return fmt.Errorf("the topic %s is named for two purposes; the job's inputs, output and own topics must all differ", name)
		}
	}
	return nil
}

// Prepare finds the job's topics, and creates those that a new job lacks. If partitions is zero, they get the input's count.
func (l *Layout) Prepare(client *kafka.Client, partitions int32) error {
	if err := l.nameDeclined(client); err != nil {
		return err
	}
	if err := l.find(client, true); err != nil {
		return err
	}
	if err := l.checkSettings(); err != nil {
		return err
	}
	if err := l.checkImport(client); err != nil {
		return err
	}
	if slices.ContainsFunc(l.topics(), func(t *Topic) bool { return t.Partitions == 0 }) {
		if err := l.checkMayCreate(client); err != nil {
			return err
		}
		if err := l.create(client, partitions); err != nil {
			return err
		}
	}
	for _, t := range []Topic{l.State, l.Repartition} {
		if t.Name != "" && t.Partitions != l.Tasks() {
			return Halted(Resize, "the output topic %s has %d partitions and %s has %d; neither may grow, since that moves keys' homes",
				l.Output.Name, l.Tasks(), t.Name, t.Partitions)
		}
	}
	return nil
}

func (l *Layout) find(client *kafka.Client, settingsToo bool) error {
	found, err := client.Topics(l.names()...)
	for _, t := range l.topics() {
		if existing, ok := found[t.Name]; ok {
			t.Topic = existing
		}
		if err == nil && settingsToo && t.Partitions > 0 {
			t.Settings, err = client.Settings(t.Name)
		}
	}
	return err
}

// Changed reports whether Kafka's topics are no longer as the layout has them.
func (l *Layout) Changed(client *kafka.Client, settingsToo bool) (bool, error) {
	now := New(l.Job, l.Group)
	now.Declined.Name = l.Declined.Name
	err := now.find(client, settingsToo)
	same := func(a, b *Topic) bool { return a.Topic == b.Topic && (!settingsToo || a.Settings == b.Settings) }
	return err == nil && !slices.EqualFunc(l.topics(), now.topics(), same), err
}

func (l *Layout) checkSettings() error {
	for _, t := range l.topics() {
		changelog := t == &l.State || (t == &l.Output && l.Job.NewRows != nil)
		log := t == &l.Dead || t == &l.Declined || t == &l.Repartition || (l.Job.NeedsEveryRecord && l.Input(t.Name) >= 0)
		switch {
		case t.Partitions == 0:
		case changelog && t.Settings.CleanupPolicy != "compact":
			return Halted("Set cleanup.policy=compact on it, if it has lost nothing yet. "+StartOver,
				"the topic %s has cleanup.policy=%s, so retention would delete results that are kept nowhere else", t.Name, t.Settings.CleanupPolicy)
		case log && t.compacted():
			return Halted("Set cleanup.policy=delete on it", "the topic %s is compacted, which would drop records that must each count", t.Name)
		}
	}
	return nil
}

// checkMayCreate halts, before anything is created, where a topic is missing because it was lost.
func (l *Layout) checkMayCreate(client *kafka.Client) error {
	if l.Import.Name != "" { // an import has checks of its own
		return nil
	}
	if l.State.Partitions > 0 {
		started, err := l.Started(client)
		for _, t := range l.topics() {
			if started && t.Partitions == 0 && t != &l.Dead && t != &l.Declined {
				return Halted("If the name is mistyped, correct it. "+StartOver,
					"the topic %s does not exist, though the group %s has run before: it was deleted, or the job used another", t.Name, l.Group)
			}
		}
		return err
	}
	if l.Adopt {
		return nil
	}
	err := l.CheckOutputEmpty(client, kafka.StableEnd)
	if _, halted := errors.AsType[*jobapi.Halt](err); halted {
		if found, lookErr := client.Topics(l.State.Name); lookErr != nil || len(found) > 0 {
			return lookErr // another instance has just started the job
		}
	}
	return err
}

// CheckOutputEmpty halts if a new job would find rows below the edge.
func (l *Layout) CheckOutputEmpty(client *kafka.Client, upTo kafka.Edge) error {
	if l.Job.NewRows == nil {
		return nil
	}
	filled, err := l.Output.HoldsRecords(client, upTo)
	if !filled {
		return err
	}
	return Halted("Use the --group that wrote it, or another output topic. To take over from a stopped Kafka Streams application, add --adopt. "+StartOver,
		"the output topic %s already holds results, but %s has no position for them, so the input would count twice", l.Output.Name, l.State.Name)
}

// create makes the missing topics, the state topic last. If the cluster does not allow that, it names all that are left to make.
func (l *Layout) create(client *kafka.Client, partitions int32) (err error) {
	var wanted []kafka.TopicSpec
	ensure := func(t *Topic, spec kafka.TopicSpec) {
		if t.Name == "" || t.Partitions > 0 {
			return
		}
		spec.Name = t.Name
		if err == nil {
			t.Topic, err = client.CreateTopic(spec)
		}
		if err == nil {
			t.Settings, err = client.Settings(t.Name)
		} else {
			wanted, t.Partitions, t.Settings.MaxBatchBytes = append(wanted, spec), spec.Partitions, kafka.UsualMaxBatchBytes
		}
	}
	ensure(&l.Import, kafka.TopicSpec{Partitions: 1})
	var widest int32
	var largest int
	for i := range l.Inputs {
		input := &l.Inputs[i]
		ensure(input, kafka.TopicSpec{Partitions: cmp.Or(partitions, DefaultPartitions)})
		widest, largest = max(widest, input.Partitions), max(largest, input.Settings.MaxBatchBytes)
	}
	const headerRoom = 64 << 10 // so that the largest input record fits whole, with what is added to it
	largest += headerRoom
	ensure(&l.Output, kafka.TopicSpec{Partitions: cmp.Or(partitions, widest), Compacted: l.Job.Table(), MaxBatchBytes: largest})
	ensure(&l.Repartition, kafka.TopicSpec{Partitions: l.Tasks(), MaxBatchBytes: largest})
	ensure(&l.Dead, kafka.TopicSpec{Partitions: l.Tasks(), MaxBatchBytes: largest})
	ensure(&l.Declined, kafka.TopicSpec{Partitions: l.Tasks(), MaxBatchBytes: largest})
	ensure(&l.State, kafka.TopicSpec{Partitions: l.Tasks(), Compacted: true, MaxBatchBytes: largest})
	return kafka.AskForTopics(err, wanted...)
}

// Started reports whether the job's first start is committed. It does not wait for open transactions.
func (l *Layout) Started(client *kafka.Client) (bool, error) {
	return l.State.HoldsRecords(client, kafka.StableEnd)
}

var errFound = errors.New("found a record")

// HoldsRecords reports whether the topic has a committed record below the edge.
func (t *Topic) HoldsRecords(client *kafka.Client, upTo kafka.Edge) (bool, error) {
	spans, err := read.Spans(client, t.Topic, upTo, t.All()...)
	if err != nil {
		return false, err
	}
	err = read.Each(client, read.Options{AheadBytes: 256 << 10}, spans, func(chunk *read.Chunk) error {
		if len(chunk.Batches) > 0 {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) || errors.Is(err, read.ErrCorrupt) {
		return true, nil
	}
	return false, err
}
