package stream

import (
	"bytes"
	"encoding/json/jsontext"
	"log/slog"
	"slices"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
)

// A Mapper belongs to a job whose way of reading records, its mapping, is stored with each position. To the engine a mapping is just JSON.
type Mapper interface {
	// Choose returns the mapping by which a task reads from now on, or a *Halt. stored is nil for a new job, and for one
	// that format 1 stored, which upgrade tells apart. A notice that is not empty is for the log.
	Choose(stored jsontext.Value, upgrade bool) (chosen jsontext.Value, notice string, err error)
	// Check returns a *Halt if a sample of the unread input shows that the first mapping does not fit.
	Check(chosen jsontext.Value, sample []Record, upgrade bool) error
}

// A Mapping is a job's way of reading records, and the offsets from which a task has read by it.
type Mapping struct {
	Rules jsontext.Value `json:"rules"`
	// From has each Next at which the mapping took over. A partition that it lacks had not been read before.
	From []Progress `json:"from,omitempty"`
}

// MappingAt returns the index of the mapping by which the task reads a record, or -1 if the release of format 1 has read it.
func (p *Position) MappingAt(partition kafka.Partition, offset int64) int {
	for i, m := range slices.Backward(p.Mappings) {
		if at := findProgress(m.From, partition); at < 0 || offset >= m.From[at].Next {
			return i
		}
	}
	return -1
}

// mapping is the present one, or nil.
func (p *Position) mapping() jsontext.Value {
	if len(p.Mappings) == 0 {
		return nil
	}
	return p.Mappings[len(p.Mappings)-1].Rules
}

// remap makes the task read by the rules from where it stands.
func (p *Position) remap(rules jsontext.Value) {
	m := Mapping{Rules: rules}
	for _, s := range p.Sources {
		m.From = append(m.From, Progress{Topic: s.Topic, Partition: s.Partition, Next: s.Next})
	}
	p.Mappings = append(slices.Clip(p.Mappings), m)
}

// resumeMapping lets the job choose a running task's mapping, and reports whether that has changed.
func (t *term) resumeMapping(p *Position) (changed bool, err error) {
	if t.job.Mapper == nil {
		return false, nil
	}
	chosen, notice, err := t.job.Mapper.Choose(p.mapping(), false)
	if err != nil {
		return false, err
	}
	t.engine.logOnce(notice)
	if bytes.Equal(chosen, p.mapping()) {
		return false, nil
	}
	p.remap(chosen)
	return true, nil
}

// firstMapping returns the mapping of a job that has none yet, once it has passed the job's check. It is nil if the job needs none.
func (t *term) firstMapping(positions []*Position, upgrade bool) (jsontext.Value, error) {
	if t.job.Mapper == nil {
		return nil, nil
	}
	chosen, notice, err := t.job.Mapper.Choose(nil, upgrade)
	if err != nil {
		return nil, err
	}
	input := t.inputs[0].Topic
	spans, err := read.Spans(t.client, input, kafka.StableEnd, input.All()...)
	if err != nil {
		return nil, err
	}
	for i, span := range spans {
		sources := positions[span.Index%t.tasks()].Sources
		if at := findProgress(sources, input.Partition(span.Index)); at >= 0 {
			spans[i].From = max(span.From, sources[at].Next)
		}
	}
	sample, err := Sample(t.client, spans)
	if err != nil {
		return nil, err
	}
	if err := t.job.Mapper.Check(chosen, sample, upgrade); err != nil {
		return nil, err
	}
	t.engine.logOnce(notice)
	return chosen, nil
}

func (e *Engine) logOnce(notice string) {
	if _, logged := e.notices.LoadOrStore(notice, true); notice != "" && !logged {
		slog.Info(notice)
	}
}
