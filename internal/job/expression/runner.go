package expression

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"

	"bankbalance/internal/decode"
)

// A Runner runs a program for one goroutine. Each method takes the record, and the values of the Scope's Texts.
//
// A *decode.Error is final: the record could not be decoded, or the expression has failed on it.
// Any other error comes from the schema registry, and may pass with time.
type Runner struct {
	program *Program
	machine vm.VM
	env     map[string]any
	decoder *decode.Decoder // nil until decode() is called
	text    []byte

	// Of the run in hand.
	record *decode.Record
	whole  any   // json, once it has been built
	later  error // why the record cannot be decoded yet
}

// Runner returns a new runner.
func (p *Program) Runner() *Runner {
	r := &Runner{program: p, text: []byte{}}
	r.env = map[string]any{runnerVariable: r}
	return r
}

// Test runs a condition.
func (r *Runner) Test(record *decode.Record, texts ...[]byte) (bool, error) {
	result, err := r.run(record, texts)
	if err != nil {
		return false, err
	}
	passed, ok := result.(bool)
	if !ok {
		return false, failure(fmt.Errorf("the result is %s, not true or false", typeName(result)))
	}
	return passed, nil
}

// Append runs the program and appends its result as text. If the result is nil, ok is false.
func (r *Runner) Append(dst []byte, record *decode.Record, texts ...[]byte) (_ []byte, ok bool, err error) {
	result, err := r.run(record, texts)
	if err != nil || result == nil {
		return dst, false, err
	}
	dst, err = appendText(dst, result)
	return dst, true, failure(err)
}

// Value runs the program and returns its result, which is good until the next run or record.
// A program that is one field gives that field as the record spells it.
func (r *Runner) Value(record *decode.Record) (decode.Value, error) {
	if only := r.program.only; only != nil {
		return only.read(record)
	}
	result, err := r.run(record, nil)
	if err != nil {
		return decode.Value{}, err
	}
	value, err := toValue(r.text[:0], result)
	if value.Text != nil {
		r.text = value.Text
	}
	return value, failure(err)
}

// run's result may share the record's bytes, so it must not outlive the caller.
func (r *Runner) run(record *decode.Record, texts [][]byte) (any, error) {
	r.record, r.whole, r.later = record, nil, nil
	r.set(0, record.Key)
	r.set(1, record.Value)
	for i, text := range texts {
		r.set(2+i, text)
	}
	result, err := r.machine.Run(r.program.code, r.env)
	switch {
	case err == nil:
		return result, nil
	case r.later != nil:
		return nil, r.later
	case record.Err() != nil && errors.Is(err, record.Err()):
		return nil, record.Err()
	}
	return nil, failure(err)
}

func (r *Runner) set(variable int, text []byte) {
	if name := r.program.variables[variable]; name != "" {
		r.env[name] = textOrNil(text)
	}
}

// failure gives an expression's own failure the reason decode.BadExpression.
func failure(err error) error {
	if err == nil {
		return nil
	}
	detail := err.Error()
	if at, ok := errors.AsType[*file.Error](err); ok {
		detail = inOneLine(at)
	}
	return &decode.Error{Reason: decode.BadExpression, Detail: detail}
}

// borrow returns bytes as a string, without a copy. It is good while they do not change.
func borrow(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }
