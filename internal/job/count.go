package job

import (
	"encoding/binary"
	"strconv"

	"bankbalance/internal/job/expression"
	"bankbalance/internal/stream"
)

// Count keeps, for each result of the expression, how many records have given it.
func Count(from, to, by string) (stream.Job, error) {
	program, err := compileForRecords("--by", by, false)
	if err != nil {
		return stream.Job{}, err
	}
	return stream.Job{
		Name: "count", Inputs: []string{from}, Output: to, Keyed: true,
		Settings:     []stream.Setting{{Name: "by", Value: program.String()}},
		NewRows:      func() stream.Rows { return countRows{} },
		NewProcessor: func() stream.Processor { return &counter{by: program.Runner(), group: []byte{}} },
	}, nil
}

type counter struct {
	by    *expression.Runner
	group []byte // never nil, since empty text is a group and a null key is none
	row   []byte
}

func (c *counter) Process(t stream.Task, r *stream.Record) (_ stream.Outcome, err error) {
	var ok bool
	switch c.group, ok, err = c.by.Append(c.group[:0], r.Key, r.Value); {
	case err != nil:
		return stream.Dead, stream.Reject(BadExpression, "--by: %v", err)
	case !ok:
		return stream.Dead, stream.Reject(stream.NoKey, "--by: the result is nil")
	case len(c.group) > stream.MaxKeyBytes:
		return stream.Dead, stream.Reject(stream.TooLarge, "--by: the result has %d bytes; the limit is %d", len(c.group), stream.MaxKeyBytes)
	case !t.Owns(c.group):
		return t.Forward(c.group)
	}
	var count int64
	row, err := t.Row(c.group)
	if row != nil {
		count, err = unpackCount(row)
	}
	if err != nil {
		return stream.Dead, err
	}
	c.row = binary.AppendUvarint(c.row[:0], uint64(count+1))
	return stream.Counted, t.SetRow(c.group, c.row)
}

func unpackCount(row []byte) (int64, error) {
	count, n := binary.Uvarint(row)
	if n <= 0 {
		return 0, errUnreadable
	}
	return int64(count), nil
}

type countRows struct{}

func (countRows) Render(dst, row []byte) ([]byte, error) {
	count, err := unpackCount(row)
	return strconv.AppendInt(dst, count, 10), err
}

func (countRows) Load(dst, published []byte) ([]byte, error) {
	count, err := strconv.ParseUint(string(published), 10, 63)
	return binary.AppendUvarint(dst, count), err
}
