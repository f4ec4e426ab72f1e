package job

import (
	"bankbalance/internal/decode"
	"bankbalance/internal/job/expression"
	"bankbalance/internal/stream"
)

// Filter copies the records for which the expression is true, each as it came.
func Filter(from, to, where string, registry *decode.Registry) (stream.Job, error) {
	program, err := compile("--where", where, expression.Scope{Condition: true})
	return stream.Job{
		Name: "filter", Inputs: []string{from}, Output: to,
		NewProcessor: func() stream.Processor { return filter{program.Runner(), decode.NewRecord(registry)} },
	}, err
}

type filter struct {
	where  *expression.Runner
	record *decode.Record
}

func (f filter) Process(t stream.Task, r *stream.Record) (stream.Outcome, error) {
	switch passed, err := f.where.Test(reset(f.record, r)); {
	case err != nil:
		return stream.Dead, failed("--where", err)
	case !passed:
		return stream.Skipped, nil
	}
	return stream.Counted, t.Pass()
}
