package layout

import (
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"bankbalance/internal/journal"
	"bankbalance/internal/kafka"
	"bankbalance/internal/stream/jobapi"
)

// Format is the version of the state topic's records and of checkpoints.
const Format = 2

// The first byte of a key says what it holds. A key is the same in the state topic and in the store.
const (
	RowSpace    = 'r' // in the store only: the output topic has the rows
	StateSpace  = 's'
	PositionKey = "position"
)

// Assignor names the engine's protocol in its consumer group.
const Assignor = "bank-balance"

// OffsetMetadata marks a group offset as this engine's, and says where the task's state partition ended with the same commit.
func OffsetMetadata(stateEnd int64) string { return Assignor + " " + strconv.FormatInt(stateEnd, 10) }

// ReadOffsetMetadata reads that. Format 1 gave no end, which is then 0.
func ReadOffsetMetadata(metadata string) (stateEnd int64, ours bool) {
	mark, number, _ := strings.Cut(metadata, " ")
	if mark != Assignor {
		return 0, false
	}
	stateEnd, _ = strconv.ParseInt(number, 10, 64)
	return stateEnd, true
}

// A Position is how far a task has come. Each commit writes one to the task's state
// partition, and it wins over the group's offsets, which expire and get reset.
type Position struct {
	Format      int               `json:"format"`
	Job         string            `json:"job"`
	Settings    map[string]string `json:"settings,omitempty"`
	Tasks       int32             `json:"tasks"`
	Inputs      []TopicID         `json:"inputs"`
	Output      TopicID           `json:"output"`
	Repartition TopicID           `json:"repartition,omitzero"`

	// Import is zero unless the job was made from a snapshot.
	Import Import `json:"import,omitzero"`

	// Mappings are the ways in which the task has read its input, the present one last.
	Mappings []Mapping `json:"mappings,omitempty"`

	// Sources are the partitions that the task reads.
	Sources []Progress `json:"sources"`
	// Strays has, for other tasks' input partitions, the offset below which this task has taken what they forwarded.
	Strays []Progress `json:"strays,omitempty"`
	// Links count the messages that its keys have sent and got, in the order of the other tasks.
	Links []Link `json:"links,omitempty"`
	// Lost are the gaps in the input that an operator accepted.
	Lost []Gap `json:"lost,omitempty"`

	// OutputEnd is the offset after the task's last row in the output. Those below AdoptedEnd are another application's.
	OutputEnd  int64 `json:"output_end"`
	AdoptedEnd int64 `json:"adopted_end,omitzero"`
	// OutputChecked is the offset below which the task has answered each record of another writer with the true row.
	OutputChecked int64 `json:"output_checked,omitzero"`
	// Unclaimed marks a first position, until it is known that no other job has started on the output at the same time.
	Unclaimed bool `json:"unclaimed,omitzero"`
	// Writers are the producer ids that have committed for the task.
	Writers []int64 `json:"writers"`

	// JournalEnd is the address after the journal's last entry. Entries expire behind the Horizon, and only pages below Swept have been deleted.
	JournalEnd journal.Address `json:"journal_end,omitzero"`
	Horizon    int64           `json:"horizon,omitzero"`
	Swept      uint32          `json:"swept,omitzero"`
	// Marked is the job's own bit. The balance job sets it at the task's first command.
	Marked bool `json:"marked,omitzero"`
	// Migrating says that cells of format 1 have yet to move into the journal.
	Migrating bool `json:"migrating,omitzero"`

	// DeadLetters and Deletions count the task's dead letters, and the tombstones in its state partition, since the job's first start.
	DeadLetters int64 `json:"dead_letters,omitzero"`
	Deletions   int64 `json:"deletions,omitzero"`
	// Declined counts its declined records likewise.
	Declined int64 `json:"declined,omitzero"`
	// Millis is when the position was committed, by its writer's clock.
	Millis int64 `json:"millis"`
}

// A TopicID names one incarnation of a topic.
type TopicID struct {
	Name string `json:"name"`
	ID   string `json:"id"`
}

// learn takes the topic's id, unless a real one is known. Some clusters give only zeros.
func (t *TopicID) learn(topic kafka.Topic) {
	if t.ID == "" || t.ID == kafka.UnknownID {
		*t = TopicID{topic.Name, topic.ID}
	}
}

// Progress is the stretch of a partition that has been handled: from First up to, but without, Next.
type Progress struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	First     int64  `json:"first,omitzero"`
	Next      int64  `json:"next"`
	// Epoch is the leader's epoch of the last record that was read. It shows when Kafka has replaced that record with another.
	Epoch kafka.Epoch `json:"epoch,omitzero"`
	// Adopted is the offset below which another application handled the records.
	Adopted int64 `json:"adopted,omitzero"`
}

// ID names the partition.
func (p Progress) ID() kafka.Partition { return kafka.Partition{Topic: p.Topic, Index: p.Partition} }

func findProgress(all []Progress, p kafka.Partition) int {
	return slices.IndexFunc(all, func(q Progress) bool { return q.ID() == p })
}

// ParsePosition reads a state topic's record. It returns nil for one that is not a position.
func ParsePosition(key, value []byte) (*Position, error) {
	if string(key) != PositionKey {
		return nil, nil //nolint:nilnil // most records are not positions
	}
	var (
		p   Position
		err = json.Unmarshal(value, &p)
	)
	if err != nil { // perhaps a later format changed a field's type
		var head struct {
			Format int `json:"format"`
		}
		_ = json.Unmarshal(value, &head)
		p.Format = head.Format
	}
	switch {
	case p.Format > Format:
		return nil, Halted(UseNewRelease, "the state topic has the newer format %d, and this program knows %d", p.Format, Format)
	case err != nil || p.Format < 1:
		return nil, Halted(StartOver, "the state topic has an unreadable position, %.80q", value)
	}
	return &p, nil
}

// FirstPosition returns a new job's position, with each source at offset 0.
func (l *Layout) FirstPosition(task int32) *Position {
	p := &Position{Job: l.Job.Name, Tasks: l.Tasks(), Inputs: make([]TopicID, len(l.Inputs))}
	l.Update(p, task)
	return p
}

// Update gives a task's position the topics' ids, the job's settings, and the sources that it lacks: the input may have grown.
func (l *Layout) Update(p *Position, task int32) {
	p.Output.learn(l.Output.Topic)
	p.Repartition.learn(l.Repartition.Topic)
	for i, input := range l.Inputs {
		p.Inputs[i].learn(input.Topic)
	}
	for _, source := range l.Sources(task) {
		if findProgress(p.Sources, source) < 0 {
			p.Sources = append(p.Sources, Progress{Topic: source.Topic, Partition: source.Index})
		}
	}
	if p.Settings == nil {
		p.Settings = map[string]string{}
	}
	for _, s := range l.Job.Settings {
		if s.Value != "" {
			p.Settings[s.Name] = s.Value
		}
	}
}

// Source is how far a partition has been read: not at all, if the position lacks it.
func (p *Position) Source(partition kafka.Partition) Progress {
	if i := findProgress(p.Sources, partition); i >= 0 {
		return p.Sources[i]
	}
	return Progress{}
}

// Vouches reports whether a record of the output is one of the task's own rows.
func (p *Position) Vouches(writer, offset int64) bool {
	return offset < p.OutputEnd && (offset < p.AdoptedEnd || slices.Contains(p.Writers, writer))
}

// Clone returns a copy that shares nothing that changes.
func (p *Position) Clone() *Position {
	next := *p
	next.Inputs, next.Sources, next.Strays = slices.Clone(p.Inputs), slices.Clone(p.Sources), slices.Clone(p.Strays)
	next.Lost, next.Writers, next.Settings = slices.Clone(p.Lost), slices.Clone(p.Writers), maps.Clone(p.Settings)
	next.Links = slices.Clone(p.Links)
	return &next
}

// Stamp marks the position as written now by writer, and returns it as a record of the state topic.
func (p *Position) Stamp(writer int64) (kafka.Record, error) {
	if !slices.Contains(p.Writers, writer) {
		p.Writers = append(p.Writers, writer)
	}
	p.Format, p.Millis = Format, time.Now().UnixMilli()
	value, err := json.Marshal(p, json.Deterministic(true))
	return kafka.Record{Key: []byte(PositionKey), Value: value, Timestamp: p.Millis}, err
}

// Check halts unless the position was written by this job on these topics.
func (l *Layout) Check(p *Position) error {
	if p.Import.Unfinished && l.Import.Name == "" {
		return Halted(importAgain, "the import into the group %s has not finished", l.Group)
	}
	if p.Job != l.Job.Name || len(p.Inputs) != len(l.Inputs) {
		return Halted("Give this job its own --group", "the group %s belongs to a %.40q job", l.Group, p.Job)
	}
	had, has := append([]TopicID{p.Output, p.Repartition}, p.Inputs...), append([]Topic{l.Output, l.Repartition}, l.Inputs...)
	for i, was := range had {
		switch now := has[i]; {
		case was.Name != now.Name:
			return Halted("Name the same topics as before, or give this job its own --group",
				"the group %s works with the topic %.250q, not %s", l.Group, was.Name, now.Name)
		case was.Name == "" || kafka.SameID(was.ID, now.ID):
		case l.Input(now.Name) >= 0:
			return Halted(MoveToNewInput, "the topic %s was deleted and created again, so its offsets are not those that the job has read", now.Name)
		default:
			return Halted(IfCopied+". "+StartOver, "the topic %s was deleted and created again, or copied from another cluster", now.Name)
		}
	}
	if p.Tasks != l.Tasks() {
		return Halted(Resize, "the output topic %s has grown from %d to %d partitions, which moves keys' homes", l.Output.Name, p.Tasks, l.Tasks())
	}
	return p.checkSettings(l.Job.Settings)
}

func (p *Position) checkSettings(settings []jobapi.Setting) error {
	for _, s := range settings {
		was, known := p.Settings[s.Name]
		if was == s.Value || (s.Same != nil && s.Same(was, s.Value)) {
			continue
		}
		if !s.Optional || (known && s.Value != "") {
			return Halted(fmt.Sprintf("Go on with --%s %q, or run the new setting as another job, with its own --group and output topic", s.Name, was),
				"the job's state was built with --%s %q, not %q", s.Name, was, s.Value)
		}
	}
	return nil
}

// MayHaveDeletedUncounted reports whether format 1, which has no Deletions, may have deleted state between two positions.
// Only jobs with an optional setting did.
func (l *Layout) MayHaveDeletedUncounted(from, to *Position) bool {
	optional := func(s jobapi.Setting) bool { return s.Optional && to.Settings[s.Name] != "" }
	return from.Format == 1 && !slices.Equal(from.Sources, to.Sources) && slices.ContainsFunc(l.Job.Settings, optional)
}

// A Checkpoint says how far into a task's state and output partitions its table is complete.
// Once it is applied, neither it nor what it points to changes.
type Checkpoint struct {
	Format     int       `json:"format"`
	StateID    string    `json:"state_id"`
	OutputID   string    `json:"output_id"`
	StateNext  int64     `json:"state_next"`
	OutputNext int64     `json:"output_next"`
	Position   *Position `json:"position,omitzero"`
	PositionAt int64     `json:"position_at,omitzero"` // its offset
	// StateWriters are the producer ids met in the state partition that no position has yet vouched for.
	StateWriters []int64 `json:"state_writers,omitempty"`
	// Replayed means that rows have come from the output since the task last committed here. Compaction may then
	// have dropped a true row in favour of another writer's record. OutsiderEnd is the offset after the last such record.
	Replayed    bool  `json:"replayed,omitzero"`
	OutsiderEnd int64 `json:"outsider_end,omitzero"`
	// Deletions is the position's count, plus the tombstones that the table has had since.
	Deletions int64 `json:"deletions,omitzero"`
	// Millis is a time before which the table has missed no deletion.
	Millis int64 `json:"millis"`
}

// MarshalBinary gives the stored form.
func (c Checkpoint) MarshalBinary() ([]byte, error) {
	return json.Marshal(&c, json.Deterministic(true))
}
