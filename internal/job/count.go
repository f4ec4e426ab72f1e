package job

import (
	"encoding/binary"
	"strconv"

	"bankbalance/internal/decode"
	"bankbalance/internal/job/expression"
	"bankbalance/internal/stream"
)

// Count keeps, for each result of the expression, how many records have given it.
func Count(from, to, by string, registry *decode.Registry) (stream.Job, error) {
	program, err := compile("--by", by, expression.Scope{})
	if err != nil {
		return stream.Job{}, err
	}
	return stream.Job{
		Name: "count", Inputs: []string{from}, Output: to, Keyed: true,
		Settings: []stream.Setting{expressionSetting("by", by)},
		NewRows:  func() stream.Rows { return countRows{} },
		NewProcessor: func() stream.Processor {
			return &counter{by: program.Runner(), record: decode.NewRecord(registry), group: []byte{}}
		},
	}, nil
}

type counter struct {
	by     *expression.Runner
	record *decode.Record
	group  []byte // never nil, since empty text is a group and a null key is none
	count  tally
}

// read sets the record's group. A stray carries it.
func (c *counter) read(r *stream.Record) (err error) {
	ok := true
	if r.Message != nil {
		c.group = append(c.group[:0], r.Message...)
	} else {
		c.group, ok, err = c.by.Append(c.group[:0], reset(c.record, r))
	}
	switch {
	case err != nil:
		return failed("--by", err)
	case !ok:
		return stream.Reject(stream.NoKey, "--by: the result is nil")
	case len(c.group) > stream.MaxKeyBytes:
		return stream.Reject(stream.TooLarge, "--by: the result has %d bytes; the limit is %d", len(c.group), stream.MaxKeyBytes)
	}
	return nil
}

func (c *counter) Process(t stream.Task, r *stream.Record) (stream.Outcome, error) {
	if err := c.read(r); err != nil {
		return stream.Dead, err
	}
	if !t.Owns(c.group) {
		return t.Forward(c.group, c.group)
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
