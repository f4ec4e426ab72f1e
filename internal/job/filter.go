package job

import (
	"bankbalance/internal/decode"
	"bankbalance/internal/job/expression"
	"bankbalance/internal/stream/jobapi"
)

// Filter copies the records for which the expression is true, each as it came.
func Filter(from, to, where string, registry *decode.Registry) (jobapi.Job, error) {
	program, err := compile("--where", where, expression.Scope{Condition: true})
	return jobapi.Job{
		Name: "filter", Inputs: []string{from}, Output: to,
		Steps: jobapi.Stateless(func() jobapi.Transformer { return filter{program.Runner(), decode.NewRecord(registry)} }),
	}, err
}

type filter struct {
	where  *expression.Runner
	record *decode.Record
}

func (f filter) Transform(r *jobapi.Record, out jobapi.Output) error {
	switch passed, err := f.where.Test(reset(f.record, r)); {
	case err != nil:
		return failed("--where", err)
	case !passed:
		return jobapi.ErrSkip
	}
	out.Pass(r.Value, r.Headers)
	return nil
}
