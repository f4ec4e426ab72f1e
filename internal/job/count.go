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
			return &counter{grouper: newGrouper(program, registry)}
		}),
	}, nil
}

type counter struct {
	grouper *grouper
	count   tally
}

func (c *counter) Read(r *jobapi.Record, _ *jobapi.NoMessage) ([]byte, error) {
	return c.grouper.groupOf(r)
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

// A grouper runs --by.
type grouper struct {
	by     *expression.Runner
	record *decode.Record
	group  []byte // never nil, since empty text is a group and a null key is none
}

func newGrouper(by *expression.Program, registry *decode.Registry) *grouper {
	return &grouper{by.Runner(), decode.NewRecord(registry), []byte{}}
}

func (g *grouper) groupOf(r *jobapi.Record) (_ []byte, err error) {
	var ok bool
	g.group, ok, err = g.by.Append(g.group[:0], reset(g.record, r))
	switch {
	case err != nil:
		return nil, failed("--by", err)
	case !ok:
		return nil, jobapi.Reject(jobapi.NoKey, "--by: the result is nil")
	}
	return g.group, nil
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
