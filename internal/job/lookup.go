package job

import (
	"cmp"

	"bankbalance/internal/stream/jobapi"
)

// The table is a lookup's first input, so that a change of it comes before a left record with the same timestamp.
const tableInput, streamInput = 0, 1

var tableCell = sideCells[1]

// A lookup enriches each left record with the right table's current value. It reads records, and makes rows, as a join does.
type lookup struct{ join *joiner }

func (l lookup) Read(r *jobapi.Record, decoded *decodedValue) ([]byte, error) {
	return l.join.Read(r, decoded)
}

func (l lookup) Apply(s jobapi.Scope, decoded *decodedValue) (jobapi.Outcome, error) {
	var right side
	if err := right.unpack(s.Get(tableCell)); err != nil {
		return 0, err
	}
	j, r := l.join, decoded.of(s.Record())
	if r.Input == tableInput {
		if right.outlasts(&r) {
			return 0, jobapi.ErrSkip
		}
		right = side{value: r.Value, partition: r.Partition, timestamp: r.Timestamp}
		j.packed = right.pack(j.packed[:0])
		s.Put(tableCell, j.packed)
		return jobapi.Counted, nil
	}
	reset(j.record, &r)
	row, err := j.makeRow(r.Value, right.value)
	if row == nil {
		return 0, cmp.Or(err, jobapi.ErrSkip)
	}
	s.Emit(row, r.Headers...)
	return jobapi.Counted, nil
}
