package job

import (
	"errors"
	"fmt"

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
