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
		Settings:     []stream.Setting{expressionSetting("by", program.Spelling)},
		NewRows:      func() stream.Rows { return countRows{} },
		NewProcessor: func() stream.Processor { return &counter{by: program.Runner(), group: []byte{}} },
	}, nil
}

type counter struct {
	by    *expression.Runner
	group []byte // never nil, since empty text is a group and a null key is none
	count tally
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
	row, err := t.Row(c.group)
	if c.count = 0; row != nil {
		c.count, err = unpackCount(row)
	}
	if err != nil {
		return stream.Dead, err
	}
	c.count++
	return stream.Counted, t.SetRow(c.group, &c.count)
}

// A tally is the row of one group.
type tally uint64

func (n tally) Pack(dst []byte) []byte       { return binary.AppendUvarint(dst, uint64(n)) }
func (n tally) AppendJSON(dst []byte) []byte { return strconv.AppendUint(dst, uint64(n), 10) }

func unpackCount(row []byte) (tally, error) {
	count, n := binary.Uvarint(row)
	if n <= 0 {
		return 0, errUnreadable
	}
	return tally(count), nil
}

type countRows struct{}

func (countRows) Render(dst, row []byte) ([]byte, error) {
	count, err := unpackCount(row)
	return count.AppendJSON(dst), err
}

func (countRows) Load(dst, published []byte) ([]byte, error) {
	count, err := strconv.ParseUint(string(published), 10, 63)
	return tally(count).Pack(dst), err
}
