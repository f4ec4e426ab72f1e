package job

import (
	"encoding/binary"
	"strconv"

	"bankbalance/internal/decode"
	"bankbalance/internal/job/expression"
	"bankbalance/internal/stream/jobapi"
)

// Count keeps, for each result of the expression, how many records have given it.
func Count(from, to, by string, registry *decode.Registry) (jobapi.Job, error) {
	program, err := compile("--by", by, expression.Scope{})
	if err != nil {
		return jobapi.Job{}, err
	}
	return jobapi.Job{
		Name: "count", Inputs: []string{from}, Output: to,
		Settings: []jobapi.Setting{expressionSetting("by", by)},
		NewRows:  func() jobapi.Rows { return countRows{} },
		Steps: jobapi.Keyed(func() jobapi.Processor[jobapi.NoMessage] {
			return &counter{by: newText("--by", program), record: decode.NewRecord(registry)}
		}),
	}, nil
}

type counter struct {
	by     *text
	record *decode.Record
	count  tally
}

func (c *counter) Read(r *jobapi.Record, _ *jobapi.NoMessage) ([]byte, error) {
	return groupOf(c.by, reset(c.record, r))
}

func (c *counter) Apply(s jobapi.Scope, _ *jobapi.NoMessage) (_ jobapi.Outcome, err error) {
	c.count = 0
	if row := s.Row(); row != nil {
		c.count, err = unpackCount(row)
	}
	c.count++
	s.SetRow(&c.count)
	return jobapi.Counted, err
}

func groupOf(by *text, record *decode.Record) ([]byte, error) {
	group, err := by.of(record)
	if group == nil && err == nil {
		err = jobapi.Reject(jobapi.NoKey, "--by: the result is nil")
	}
	return group, err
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
