package job

import (
	"errors"

	"bankbalance/internal/decode"
	"bankbalance/internal/job/expression"
	"bankbalance/internal/stream/jobapi"
)

// FilterOptions set up the filter job. Each expression may be "".
type FilterOptions struct {
	From, To string
	// Where is the test that a record must pass. Key and Value replace those parts of it.
	Where, Key, Value string
	Registry          *decode.Registry
}

// Filter copies the records that pass the test, each as it came or reshaped.
func Filter(o FilterOptions) (jobapi.Job, error) {
	where, whereErr := compileIfGiven("--where", o.Where, expression.Scope{Condition: true})
	key, keyErr := compileIfGiven("--key", o.Key, expression.Scope{})
	value, valueErr := compileIfGiven("--value", o.Value, expression.Scope{})
	return jobapi.Job{
		Name: "filter", Inputs: []string{o.From}, Output: o.To,
		Steps: jobapi.Stateless(func() jobapi.Transformer {
			return &filter{where: runnerOf(where), key: newText("--key", key), value: newText("--value", value), record: decode.NewRecord(o.Registry)}
		}),
	}, errors.Join(whereErr, keyErr, valueErr)
}

// A filter's expressions are nil where they were not given.
type filter struct {
	where      *expression.Runner
	key, value *text
	record     *decode.Record
}

func (f *filter) Transform(r *jobapi.Record, out jobapi.Output) (err error) {
	record := reset(f.record, r)
	if f.where != nil {
		switch passed, err := f.where.Test(record); {
		case err != nil:
			return failed("--where", err)
		case !passed:
			return jobapi.ErrSkip
		}
	}
	value, headers := r.Value, r.Headers
	if f.value != nil {
		if value, err = f.value.of(record); err != nil {
			return err
		}
		headers = without(headers, decode.ValueSchemaHeader)
	}
	if f.key == nil {
		out.Pass(value, headers)
		return nil
	}
	key, err := f.key.of(record)
	out.Rekey(key, value, without(headers, decode.KeySchemaHeader))
	return err
}
