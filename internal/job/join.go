package job

import (
	"encoding/binary"
	"errors"
	"unicode/utf8"

	"encoding/json/jsontext"

	"bankbalance/internal/decode"
	"bankbalance/internal/job/expression"
	"bankbalance/internal/stream"
)

// A JoinType says which sides a key needs to have a row.
type JoinType string

// The join types.
const (
	Inner JoinType = "inner" // both
	Left  JoinType = "left"
	Outer JoinType = "outer" // either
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
func Join(o JoinOptions) (stream.Job, error) {
	var program *expression.Program
	if o.Value != "" {
		var err error
		scope := expression.Scope{Texts: []string{"left", "right"}}
		if program, err = compile("--value", o.Value, scope); err != nil {
			return stream.Job{}, err
		}
	}
	return stream.Job{
		Name: "join", Inputs: []string{o.Left, o.Right}, Output: o.Output, Keyed: true, Ordered: true,
		Settings: []stream.Setting{{Name: "type", Value: string(o.Type)}, expressionSetting("value", o.Value)},
		NewProcessor: func() stream.Processor {
			j := &joiner{kind: o.Type, record: decode.NewRecord(o.Registry), row: []byte{}}
			if program != nil {
				j.value = program.Runner()
			}
			return j
		},
	}, nil
}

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

func (s *side) unpack(packed []byte) error {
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
func (s *side) outlasts(r *stream.Record) bool {
	return s.stored && s.partition != r.Partition && s.timestamp > r.Timestamp
}

type joiner struct {
	kind                      JoinType
	value                     *expression.Runner // nil for the default row
	row                       []byte             // never nil, since an empty row is no tombstone
	record                    *decode.Record
	key, packedValue, decoded []byte
}

func (j *joiner) sideKey(input int, key []byte) []byte {
	j.key = append(append(j.key[:0], "lr"[input]), key...)
	return j.key
}

// Foresee implements stream.Foreseer.
func (j *joiner) Foresee(f *stream.Foresight, key []byte) {
	f.Get(j.sideKey(0, key))
	f.Get(j.sideKey(1, key))
}

func (j *joiner) Process(t stream.Task, r *stream.Record) (stream.Outcome, error) {
	decoded, err := j.decode(r)
	if err != nil {
		return stream.Dead, err
	}
	if len(decoded) > 0 {
		plain := *r
		plain.Value, plain.Headers = decoded, nil
		r = &plain
	}
	if err := j.admit(t, r); err != nil {
		return stream.Dead, err
	}
	if !t.Owns(r.Key) {
		return t.Forward(r.Key, decoded)
	}
	reset(j.record, r)
	var sides [2]side
	for input := range sides {
		packed, err := t.Get(j.sideKey(input, r.Key))
		if packed != nil {
			err = sides[input].unpack(packed)
		}
		if err != nil {
			return stream.Dead, err
		}
	}
	own, other := &sides[r.Input], &sides[1-r.Input]
	if own.outlasts(r) {
		return stream.Skipped, nil
	}
	own.value, own.partition, own.timestamp = r.Value, r.Partition, r.Timestamp
	// The side takes the value even if no row can be made: the fault may be the other side's,
	// and the tables must not depend on the order in which the two came.
	hasRow, noRow := j.emitRow(t, r.Key, sides[0].value, sides[1].value)
	if _, rejected := errors.AsType[*stream.Rejection](noRow); noRow != nil && !rejected {
		return stream.Dead, noRow
	}
	if hadRow := own.toggle != other.toggle; hadRow && !hasRow {
		if err := t.Emit(r.Key, nil); err != nil {
			return stream.Dead, err
		}
	}
	own.toggle = other.toggle != hasRow
	j.packedValue = own.pack(j.packedValue[:0])
	t.Put(j.sideKey(r.Input, r.Key), j.packedValue)
	if noRow != nil && r.Value != nil { // a row that cannot do without a deleted side just ends
		return stream.Dead, noRow
	}
	return stream.Counted, nil
}

// decode returns as JSON a value that a schema registry's serializer wrote, and nothing for any other. A stray carries it.
func (j *joiner) decode(r *stream.Record) ([]byte, error) {
	if r.Message != nil || j.record.Registry() == nil || r.Value == nil {
		return r.Message, nil
	}
	if reset(j.record, r).Header(decode.ValueSchemaHeader) == nil && !decode.Framed(r.Value) {
		return nil, nil
	}
	document, err := j.record.Document()
	if err != nil {
		return nil, failed("--schema-registry", err)
	}
	j.decoded = document.AppendJSON(j.decoded[:0])
	return j.decoded, nil
}

// admit refuses what no table can hold, whatever the other side has.
func (j *joiner) admit(t stream.Task, r *stream.Record) error {
	switch {
	case r.Key == nil:
		return stream.Reject(stream.NoKey, "the record has no key to join by")
	case j.value == nil && !utf8.Valid(r.Value):
		return stream.Reject(NotText, "the value is not UTF-8, so a JSON row cannot hold it; give --value")
	}
	return t.Fits(1+len(r.Key), sideHeadBytes+len(r.Value))
}

// emitRow writes the key's row if it has one. A *stream.Rejection says why the row cannot be made.
func (j *joiner) emitRow(t stream.Task, key, left, right []byte) (written bool, err error) {
	if !j.kind.hasRow(left, right) {
		return false, nil
	}
	switch made, err := j.makeRow(left, right); {
	case err != nil:
		return false, failed("--value", err)
	case !made:
		return false, nil
	}
	err = t.Emit(key, j.row)
	return err == nil, err
}

func (j *joiner) makeRow(left, right []byte) (ok bool, err error) {
	if j.value != nil {
		j.row, ok, err = j.value.Append(j.row[:0], j.record, left, right)
		return ok, err
	}
	j.row = appendSide(append(j.row[:0], `{"left":`...), left)
	j.row = append(appendSide(append(j.row, `,"right":`...), right), '}')
	return true, nil
}

func appendSide(dst, value []byte) []byte {
	if value == nil {
		return append(dst, "null"...)
	}
	dst, _ = jsontext.AppendQuote(dst, value) // admit has checked that it is UTF-8
	return dst
}
