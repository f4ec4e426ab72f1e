// Package expression runs users' expr-lang expressions over records, with exact numbers.
//
// A value is nil, a bool, a string, an int, a fraction, a list or a map of those, or one of expr's times
// and durations. The library computes in float64 and wraps ints, so patch.go swaps its arithmetic for number.go's.
package expression

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/types"
	"github.com/expr-lang/expr/vm"
)

const (
	maxSourceBytes = 16 << 10
	maxNodes       = 1000
)

// A Scope names the variables that an expression has. Each is text, or nil.
type Scope struct {
	Variables []string
	// JSON is the variable whose parsed form is `json`, if any.
	JSON string
	// Blank variables are "" beside a plus sign when they are nil.
	Blank []string
	// Condition says that the result must be true or false.
	Condition bool
}

// A Program is a compiled expression. Goroutines may share it.
type Program struct {
	code      *vm.Program
	variables []string // by position; "" where the expression does not use one
	jsonAt    int      // the position of the text behind `json`, or -1
	fields    []string // see document
	Spelling  Spelling
}

// Compile checks and compiles an expression. Its error points at the place, in one line.
func Compile(source string, scope Scope) (*Program, error) {
	program, err := compile(source, scope)
	if at, ok := errors.AsType[*file.Error](err); ok {
		const context = 40
		text := []rune(source)
		i := min(max(at.From, 0), len(text))
		return nil, fmt.Errorf("%w, at the ^ in: %s^%.*s", inOneLine(err), string(text[max(i-context, 0):i]), context, string(text[i:]))
	}
	return program, err
}

func compile(source string, scope Scope) (*Program, error) {
	if len(source) > maxSourceBytes {
		return nil, fmt.Errorf("the expression has %d bytes; the limit is %d", len(source), maxSourceBytes)
	}
	// Types are checked on the expression as it was written: the patched one has lost them.
	checks := scope.options(types.String)
	if scope.Condition {
		checks = append(checks, expr.AsBool())
	}
	if _, err := expr.Compile(source, checks...); err != nil {
		return nil, err
	}
	spelled, err := spell(source)
	if err != nil {
		return nil, err
	}
	patch := newPatcher(source, scope)
	code, err := expr.Compile(source, slices.Concat(scope.options(types.Any), functionOptions(), []expr.Option{expr.Patch(patch)})...)
	if patch.err != nil {
		return nil, patch.err.Bind(file.NewSource(source))
	}
	if err != nil {
		return nil, err
	}
	p := &Program{code: code, variables: make([]string, len(scope.Variables)), jsonAt: -1, fields: patch.jsonFields(), Spelling: spelled}
	for i, name := range scope.Variables {
		if patch.used[name] {
			p.variables[i] = name
		}
		if name == scope.JSON && patch.used[jsonVariable] {
			p.jsonAt = i
		}
	}
	return p, nil
}

func (s Scope) options(text types.Type) []expr.Option {
	variables := types.Map{}
	for _, name := range s.Variables {
		variables[name] = text
	}
	if s.JSON != "" {
		variables[jsonVariable], variables[documentVariable] = types.Any, types.Any
	}
	// A record must give the same result on every task that reads it, and an exact one.
	return []expr.Option{
		expr.Env(variables), expr.MaxNodes(maxNodes),
		expr.DisableBuiltin("now"), expr.DisableBuiltin("log2"), expr.DisableBuiltin("median"),
	}
}

// A Runner runs a program for one goroutine.
type Runner struct {
	program  *Program
	machine  vm.VM
	env      map[string]any
	document document
}

// Runner returns a new runner.
func (p *Program) Runner() *Runner {
	r := &Runner{program: p, document: document{fields: p.fields, picked: map[string]any{}}}
	r.env = map[string]any{documentVariable: &r.document}
	return r
}

// Test runs a condition. The arguments are the scope's variables.
func (r *Runner) Test(arguments ...[]byte) (bool, error) {
	result, err := r.run(arguments)
	if err != nil {
		return false, err
	}
	passed, ok := result.(bool)
	if !ok {
		return false, fmt.Errorf("the result is %s, not true or false", typeName(result))
	}
	return passed, nil
}

// Append runs the program and appends its result as text. If the result is nil, ok is false.
func (r *Runner) Append(dst []byte, arguments ...[]byte) (_ []byte, ok bool, err error) {
	result, err := r.run(arguments)
	if err != nil || result == nil {
		return dst, false, err
	}
	dst, err = appendText(dst, result)
	return dst, true, err
}

// run's result may share the arguments' bytes, so it must not outlive the call of Test or Append.
func (r *Runner) run(arguments [][]byte) (any, error) {
	for i, name := range r.program.variables {
		switch {
		case name == "":
		case arguments[i] == nil:
			r.env[name] = nil
		default:
			r.env[name] = borrow(arguments[i])
		}
	}
	if i := r.program.jsonAt; i >= 0 {
		r.document.reset(arguments[i])
	}
	result, err := r.machine.Run(r.program.code, r.env)
	if err != nil {
		return nil, inOneLine(err)
	}
	return result, nil
}

// borrow returns bytes as a string, without a copy. It is good while they do not change.
func borrow(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

// goWords puts the Go types in the library's messages into the expression's own terms.
var goWords = strings.NewReplacer("<nil>", "nil", "expression.fraction", "float", "map[string]interface {}", "map", "[]interface {}", "array")

func inOneLine(err error) error {
	if at, ok := errors.AsType[*file.Error](err); ok {
		return fmt.Errorf("%.300s (%d:%d)", goWords.Replace(at.Message), at.Line, at.Column+1)
	}
	return err
}
