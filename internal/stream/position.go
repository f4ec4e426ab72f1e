package stream

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"encoding/json/v2"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/write"
)

// format is the version of the state topic's records and of checkpoints. docs/formats.md describes them.
const format = 2

// The first byte of a key says what it holds. A key is the same in the state topic and in the store.
const (
	rowSpace    = 'r' // in the store only: the output topic has the rows
	stateSpace  = 's'
	positionKey = "position"
)

// A spacedKey is a buffer for one such key at a time.
type spacedKey []byte

func (k *spacedKey) in(space byte, key []byte) []byte {
	*k = append(append((*k)[:0], space), key...)
	return *k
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

	// Mappings are the ways in which the task has read its input, the present one last.
	Mappings []Mapping `json:"mappings,omitempty"`

	// Sources are the partitions that the task reads.
	Sources []Progress `json:"sources"`
	// Strays has, for other tasks' input partitions, the offset below which this task has taken what they forwarded.
	Strays []Progress `json:"strays,omitempty"`
	// Lost are the gaps in the input that an operator accepted.
	Lost []Gap `json:"lost,omitempty"`

	// OutputEnd is the offset after the task's last row in the output. Those below AdoptedEnd are another application's.
	OutputEnd  int64 `json:"output_end"`
	AdoptedEnd int64 `json:"adopted_end,omitzero"`
	// Writers are the producer ids that have committed for the task.
	Writers []int64 `json:"writers"`

	DeadLetters int64 `json:"dead_letters,omitzero"`
	// Millis is when the position was committed, by its writer's clock.
	Millis int64 `json:"millis"`
}

// A TopicID names one incarnation of a topic.
type TopicID struct {
	Name string `json:"name"`
	ID   string `json:"id"`
}

func idOf(t kafka.Topic) TopicID { return TopicID{t.Name, t.ID} }

// Progress is the stretch of a partition that has been handled: from First up to, but without, Next.
type Progress struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	First     int64  `json:"first,omitzero"`
	Next      int64  `json:"next"`
	// Adopted is the offset below which another application handled the records.
	Adopted int64 `json:"adopted,omitzero"`
}

func findProgress(all []Progress, p kafka.Partition) int {
	return slices.IndexFunc(all, func(q Progress) bool { return q.Partition == p.Index && q.Topic == p.Topic })
}

// ParsePosition reads a state topic's record. It returns nil for one that is not a position.
func ParsePosition(key, value []byte) (*Position, error) {
	if string(key) != positionKey {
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
	case p.Format > format:
		return nil, halt(useNewRelease, "the state topic has the newer format %d, and this program knows %d", p.Format, format)
	case err != nil || p.Format < 1:
		return nil, halt(startOver, "the state topic has an unreadable position, %.80q", value)
	}
	return &p, nil
}

func (p *Position) clone() *Position {
	next := *p
	next.Sources, next.Strays = slices.Clone(p.Sources), slices.Clone(p.Strays)
	next.Lost, next.Writers, next.Settings = slices.Clone(p.Lost), slices.Clone(p.Writers), maps.Clone(p.Settings)
	return &next
}

// write stamps the position as written now by writer, and puts it in the outbox.
func (p *Position) write(box *write.Outbox, writer int64) error {
	if !slices.Contains(p.Writers, writer) {
		p.Writers = append(p.Writers, writer)
	}
	p.Format, p.Millis = format, time.Now().UnixMilli()
	value, err := json.Marshal(p, json.Deterministic(true))
	box.Add(&kafka.Record{Key: []byte(positionKey), Value: value, Timestamp: p.Millis})
	return err
}

// check halts unless the position was written by this job on these topics.
func (p *Position) check(l *layout) error {
	if p.Job != l.job.Name || len(p.Inputs) != len(l.inputs) {
		return halt("Give this job its own --group", "the group %s belongs to a %.40q job", l.group, p.Job)
	}
	had, has := append([]TopicID{p.Output, p.Repartition}, p.Inputs...), append([]topic{l.output, l.repartition}, l.inputs...)
	for i, was := range had {
		switch now := has[i]; {
		case was.Name != now.Name:
			return halt("Name the same topics as before, or give this job its own --group",
				"the group %s works with the topic %.250q, not %s", l.group, was.Name, now.Name)
		case !kafka.SameID(was.ID, now.ID):
			return halt(startOver, "the topic %s was deleted and created again", now.Name)
		}
	}
	if p.Tasks != l.tasks() {
		return halt(startOver, "the output topic %s has grown from %d to %d partitions, which moves keys' homes", l.output.Name, p.Tasks, l.tasks())
	}
	return p.checkSettings(l.job.Settings)
}

func (p *Position) checkSettings(settings []Setting) error {
	for _, s := range settings {
		was, known := p.Settings[s.Name]
		if s.Same != nil && s.Same(was, s.Value) {
			continue
		}
		if was != s.Value && (!s.Optional || (known && s.Value != "")) {
			return halt(fmt.Sprintf("Go on with --%s %q, or run the new setting as another job, with its own --group and output topic", s.Name, was),
				"the job's state was built with --%s %q, not %q", s.Name, was, s.Value)
		}
	}
	return nil
}

func (p *Position) noteSettings(settings []Setting) {
	for _, s := range settings {
		if s.Value != "" {
			if p.Settings == nil {
				p.Settings = map[string]string{}
			}
			p.Settings[s.Name] = s.Value
		}
	}
}

func (p Progress) partition() kafka.Partition {
	return kafka.Partition{Topic: p.Topic, Index: p.Partition}
}
