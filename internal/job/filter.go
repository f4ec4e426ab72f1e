package job

import (
	"bankbalance/internal/job/expression"
	"bankbalance/internal/stream"
)

func expressionSetting(name string, s expression.Spelling) stream.Setting {
	return stream.Setting{Name: name, Value: s.Exact, Loose: s.Printed}
}

// Filter copies the records for which the expression is true, each as it came.
func Filter(from, to, where string) (stream.Job, error) {
	program, err := compileForRecords("--where", where, true)
	return stream.Job{
		Name: "filter", Inputs: []string{from}, Output: to,
		NewProcessor: func() stream.Processor { return filter{program.Runner()} },
	}, err
}

type filter struct{ where *expression.Runner }

func (f filter) Process(t stream.Task, r *stream.Record) (stream.Outcome, error) {
	switch passed, err := f.where.Test(r.Key, r.Value); {
	case err != nil:
		return stream.Dead, stream.Reject(BadExpression, "--where: %v", err)
	case !passed:
		return stream.Skipped, nil
	}
	return stream.Counted, t.Pass()
}
