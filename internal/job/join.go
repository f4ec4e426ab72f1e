package job

import (
	"cmp"
	"encoding/binary"
	"errors"
	"unicode/utf8"

	"encoding/json/jsontext"

	"bankbalance/internal/decode"
	"bankbalance/internal/job/expression"
	"bankbalance/internal/stream/jobapi"
)

// A JoinType says which sides a key needs to have a row.
type JoinType string

// The join types.
const (
	Inner JoinType = "inner" // both
	Left  JoinType = "left"
	Outer JoinType = "outer" // either
	// Lookup has no rows: the left side is a stream, and each of its records is written once, with the right side's value.
	Lookup JoinType = "lookup"
)

func (j JoinType) hasRow(left, right []byte) bool {
	return (left != nil && (right != nil || j != Inner)) || (right != nil && j == Outer)
}

// NotText is the reason of a value that the default row, which is JSON, cannot hold.
const NotText = "not_text"

// JoinOptions set up the join job.
type JoinOptions struct {
	Left, Right, Output string
	Type                JoinType
	// Value is the expression that makes a row; without one a row is {"left":…,"right":…}.
	Value string
	// Registry, if set, turns the values that it has schemas for into JSON.
	Registry *decode.Registry
}

// Join keeps the latest value of each key in two topics, and writes the key's row at each change.
func Join(o JoinOptions) (jobapi.Job, error) {
	program, err := compileIfGiven("--value", o.Value, expression.Scope{Texts: []string{"left", "right"}})
	newJoiner := func() *joiner {
		return &joiner{kind: o.Type, value: newText("--value", program), record: decode.NewRecord(o.Registry)}
	}
	job := jobapi.Job{
		Name: "join", Inputs: []string{o.Left, o.Right}, Output: o.Output, Ordered: true, UsualCells: sideCells[:],
		Settings: []jobapi.Setting{{Name: "type", Value: string(o.Type)}, expressionSetting("value", o.Value)},
		Steps:    jobapi.Keyed(func() jobapi.Processor[decodedValue] { return newJoiner() }),
	}
	if o.Type == Lookup {
		job.Inputs, job.Events, job.UsualCells = []string{tableInput: o.Right, streamInput: o.Left}, true, []jobapi.Cell{tableCell}
		job.Steps = jobapi.Keyed(func() jobapi.Processor[decodedValue] { return lookup{newJoiner()} })
	}
	return job, err
}

// sideCells hold a key's left and right side.
var sideCells = [2]jobapi.Cell{jobapi.Single('l'), jobapi.Single('r')}

// A side is a key's latest record in one topic. A delete is kept too, so that
// an older record that comes by another partition cannot bring the key back.
type side struct {
	value     []byte
	partition int32
	timestamp int64
	stored    bool
	// The output has a row for the key when the two sides' toggles differ. So a change writes only its own side.
	toggle bool
}

// The flags in a stored side's first byte.
const (
	sideHasValue = 1 << iota
	sideToggle
)

const sideHeadBytes = 1 + 4 + 8

func (s *side) pack(dst []byte) []byte {
	var flags byte
	if s.value != nil {
		flags |= sideHasValue
	}
	if s.toggle {
		flags |= sideToggle
	}
	dst = binary.BigEndian.AppendUint32(append(dst, flags), uint32(s.partition))
	return append(binary.BigEndian.AppendUint64(dst, uint64(s.timestamp)), s.value...)
}

// unpack takes nil for a side that has had no record.
func (s *side) unpack(packed []byte) error {
	if packed == nil {
		return nil
	}
	if len(packed) < sideHeadBytes {
		return errUnreadable
	}
	s.stored, s.toggle = true, packed[0]&sideToggle != 0
	s.partition, s.timestamp = int32(binary.BigEndian.Uint32(packed[1:])), int64(binary.BigEndian.Uint64(packed[5:]))
	if packed[0]&sideHasValue != 0 {
		s.value = packed[sideHeadBytes:]
	}
	return nil
}

// outlasts reports whether the side stays as it is. A partition's records come in order; between two, the timestamps decide.
func (s *side) outlasts(r *jobapi.Record) bool {
	return s.stored && s.partition != r.Partition && s.timestamp > r.Timestamp
}

// A decodedValue is the join's message: as JSON, a value that a schema registry's serializer wrote. It is empty for any other.
type decodedValue struct{ json []byte }

func (d *decodedValue) Pack(dst []byte) []byte { return append(dst, d.json...) }

func (d *decodedValue) Unpack(packed []byte) error {
	d.json = append(d.json[:0], packed...)
	return nil
}

// of returns the record as the join sees it.
func (d *decodedValue) of(r *jobapi.Record) jobapi.Record {
	plain := *r
	if len(d.json) > 0 {
		plain.Value, plain.Headers = d.json, without(r.Headers, decode.ValueSchemaHeader)
	}
	return plain
}

type joiner struct {
	kind        JoinType
	value       *text // nil for the default row
	record      *decode.Record
	row, packed []byte
}

// Read refuses what no table can hold, whatever the other side has.
func (j *joiner) Read(r *jobapi.Record, decoded *decodedValue) ([]byte, error) {
	decoded.json = decoded.json[:0]
	if j.record.Registry() != nil && r.Value != nil && (reset(j.record, r).Header(decode.ValueSchemaHeader) != nil || decode.Framed(r.Value)) {
		document, err := j.record.Document()
		if err != nil {
			return nil, failed("--schema-registry", err)
		}
		decoded.json = document.AppendJSON(decoded.json)
	}
	switch {
	case r.Key == nil:
		return nil, jobapi.Reject(jobapi.NoKey, "the record has no key to join by")
	case j.value == nil && !utf8.Valid(decoded.of(r).Value):
		return nil, jobapi.Reject(NotText, "the value is not UTF-8, so a JSON row cannot hold it; give --value")
	}
	return r.Key, nil
}

func (j *joiner) Apply(s jobapi.Scope, decoded *decodedValue) (jobapi.Outcome, error) {
	var sides [2]side
	if err := cmp.Or(sides[0].unpack(s.Get(sideCells[0])), sides[1].unpack(s.Get(sideCells[1]))); err != nil {
		return 0, err
	}
	r := decoded.of(s.Record())
	own, other := &sides[r.Input], &sides[1-r.Input]
	if own.outlasts(&r) {
		return 0, jobapi.ErrSkip
	}
	own.value, own.partition, own.timestamp = r.Value, r.Partition, r.Timestamp
	reset(j.record, &r)
	hasRow, err := j.emitRow(s, sides[0].value, sides[1].value)
	// The side takes the value even if no row can be made: the fault may be the other side's,
	// and the tables must not depend on the order in which the two came.
	noRow, rejected := errors.AsType[*jobapi.Rejection](err)
	if err != nil && !rejected {
		return 0, err
	}
	if rejected && r.Value != nil { // a row that cannot do without a deleted side just ends
		s.Report(noRow)
	}
	if hadRow := own.toggle != other.toggle; hadRow && !hasRow {
		s.Emit(nil)
	}
	own.toggle = other.toggle != hasRow
	j.packed = own.pack(j.packed[:0])
	s.Put(sideCells[r.Input], j.packed)
	return jobapi.Counted, nil
}

// emitRow writes the key's row if it has one. A *jobapi.Rejection says why the row cannot be made.
func (j *joiner) emitRow(s jobapi.Scope, left, right []byte) (written bool, err error) {
	if !j.kind.hasRow(left, right) {
		return false, nil
	}
	row, err := j.makeRow(left, right)
	if row == nil {
		return false, err
	}
	if why := s.CheckEmit(row); why != nil {
		return false, why
	}
	s.Emit(row)
	return true, nil
}

// makeRow returns nil if --value gives that.
func (j *joiner) makeRow(left, right []byte) ([]byte, error) {
	if j.value != nil {
		return j.value.of(j.record, left, right)
	}
	j.row = appendSide(append(j.row[:0], `{"left":`...), left)
	j.row = append(appendSide(append(j.row, `,"right":`...), right), '}')
	return j.row, nil
}

func appendSide(dst, value []byte) []byte {
	if value == nil {
		return append(dst, "null"...)
	}
	dst, _ = jsontext.AppendQuote(dst, value) // Read has checked that it is UTF-8
	return dst
}
