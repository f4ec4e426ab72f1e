package job

import (
	"fmt"

	"bankbalance/internal/job/expression"
	"bankbalance/internal/stream"
)

// BadExpression is the reason of a record on which --where, --by or --value fails.
const BadExpression = "bad_expression"

// compileForRecords compiles an expression over a record's key and value.
func compileForRecords(flag, source string, condition bool) (*expression.Program, error) {
	return compile(flag, source, expression.Scope{Variables: []string{"key", "value"}, JSON: "value", Condition: condition})
}

func compile(flag, source string, scope expression.Scope) (*expression.Program, error) {
	program, err := expression.Compile(source, scope)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return program, nil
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
