package job

import (
	"errors"
	"fmt"
	"slices"

	"bankbalance/internal/decode"
	"bankbalance/internal/job/expression"
	"bankbalance/internal/stream/jobapi"
)

// BadExpression is the reason of a record on which --where, --by or --value fails.
const BadExpression = decode.BadExpression

func compile(flag, source string, scope expression.Scope) (*expression.Program, error) {
	program, err := expression.Compile(source, scope)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return program, nil
}

// compileIfGiven returns nil for an expression that is "".
func compileIfGiven(flag, source string, scope expression.Scope) (program *expression.Program, err error) {
	if source != "" {
		program, err = compile(flag, source, scope)
	}
	return program, err
}

func runnerOf(program *expression.Program) *expression.Runner {
	if program == nil {
		return nil
	}
	return program.Runner()
}

// A text runs a flag's expression whose result becomes a key or a value.
type text struct {
	flag   string
	runner *expression.Runner
	result []byte
}

// newText returns nil if there is no program.
func newText(flag string, program *expression.Program) *text {
	if program == nil {
		return nil
	}
	return &text{flag, program.Runner(), []byte{}}
}

// of returns the result, which is good until the next call. It is nil only if the expression gives nil.
func (t *text) of(record *decode.Record, variables ...[]byte) (_ []byte, err error) {
	var given bool
	t.result, given, err = t.runner.Append(t.result[:0], record, variables...)
	switch {
	case err != nil:
		return nil, failed(t.flag, err)
	case !given:
		return nil, nil
	}
	return t.result, nil
}

// without leaves out a header that names the schema of bytes which have been replaced.
func without(headers []jobapi.Header, name string) []jobapi.Header {
	named := func(h jobapi.Header) bool { return string(h.Key) == name }
	if !slices.ContainsFunc(headers, named) {
		return headers
	}
	return slices.DeleteFunc(slices.Clone(headers), named)
}

func expressionSetting(name, source string) jobapi.Setting {
	return jobapi.Setting{Name: name, Value: source, Same: expression.Same}
}

// reset turns a decode.Record to the engine's record, and returns it.
func reset(record *decode.Record, r *jobapi.Record) *decode.Record {
	record.Reset(r.Key, r.Value)
	record.Headers = appendHeaders(record.Headers, r.Headers)
	return record
}

func appendHeaders(dst []decode.Header, headers []jobapi.Header) []decode.Header {
	for _, h := range headers {
		dst = append(dst, decode.Header(h))
	}
	return dst
}

// failed turns the error of a flag's expression into the engine's.
func failed(flag string, err error) error {
	failure, final := errors.AsType[*decode.Error](err)
	switch {
	case !final:
		return &jobapi.Delay{Cause: err}
	case failure.Reason == decode.BadJSON || failure.Reason == decode.DuplicateField: // these jobs take any bytes: it is the expression that wants JSON
		return jobapi.Reject(BadExpression, "%s: %v", flag, err)
	}
	return jobapi.Reject(failure.Reason, "%s: %v", flag, err)
}
