package layout

import (
	"encoding/json/jsontext"
	"slices"
	"time"

	"bankbalance/internal/kafka"
)

// A Mapping is a job's way of reading records, and the offsets from which a task has read by it.
type Mapping struct {
	Rules jsontext.Value `json:"rules"`
	// From has each Next at which the mapping took over. A partition that it lacks had not been read before.
	From []Progress `json:"from,omitempty"`
	// Millis is when it took over.
	Millis int64 `json:"millis,omitzero"`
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

// Rules are those of the present mapping, or nil.
func (p *Position) Rules() jsontext.Value {
	if len(p.Mappings) == 0 {
		return nil
	}
	return p.Mappings[len(p.Mappings)-1].Rules
}

// Remap makes the task read by the rules from where it stands.
func (p *Position) Remap(rules jsontext.Value) {
	m := Mapping{Rules: rules, Millis: time.Now().UnixMilli()}
	for _, s := range p.Sources {
		m.From = append(m.From, Progress{Topic: s.Topic, Partition: s.Partition, Next: s.Next})
	}
	p.Mappings = append(slices.Clip(p.Mappings), m)
}
