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

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/types"
	"github.com/expr-lang/expr/vm"

	"bankbalance/internal/decode"
)

const (
	maxSourceBytes = 16 << 10
	maxNodes       = 1000
)

// A Scope says what an expression has beside the record's key, value, json, headers and schema, and what it must give.
type Scope struct {
	// Texts name further variables. Each is text or nil, and "" beside a plus sign when it is nil.
	Texts []string
	// Condition says that the result must be true or false.
	Condition bool
}

// variables names all that are text or nil.
func (s Scope) variables() []string { return append([]string{"key", "value"}, s.Texts...) }

// A Program is a compiled expression. Goroutines may share it.
type Program struct {
	// Fields are those that the expression names, and the objects around them. Each path begins with json, headers or schema.
	Fields []decode.Path

	code      *vm.Program
	variables []string // as in the Scope; "" where the expression does not use one
	only      *field   // set if the expression is one field and nothing else
}

// Compile checks and compiles an expression. Its error points at the place, in one line.
func Compile(source string, scope Scope) (*Program, error) {
	program, err := compile(source, scope)
	if at, ok := errors.AsType[*file.Error](err); ok {
		const context = 40
		text := []rune(source)
		i := min(max(at.From, 0), len(text))
		return nil, fmt.Errorf("%s, at the ^ in: %s^%.*s", inOneLine(at), string(text[max(i-context, 0):i]), context, string(text[i:]))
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
	patch := newPatcher(source, scope)
	code, err := expr.Compile(source, slices.Concat(scope.options(types.Any), functionOptions(), []expr.Option{expr.Patch(patch)})...)
	if patch.err != nil {
		return nil, patch.err.Bind(file.NewSource(source))
	}
	if err != nil {
		return nil, err
	}
	p := &Program{code: code, variables: scope.variables(), only: patch.fields[code.Node()]}
	for i, name := range p.variables {
		if !patch.used[name] {
			p.variables[i] = ""
		}
	}
	p.Fields, err = findFields(source)
	return p, err
}

func (s Scope) options(text types.Type) []expr.Option {
	variables := types.Map{jsonVariable: types.Any, headersVariable: types.Any, schemaVariable: types.Any, runnerVariable: types.Any}
	for _, name := range s.variables() {
		variables[name] = text
	}
	return []expr.Option{
		expr.Env(variables), expr.MaxNodes(maxNodes),
		expr.Function("fail", fail, new(func(string) any)), expr.Function("decode", decodeText, new(func(any) any)),
		// A record must give the same result on every task that reads it, and an exact one.
		expr.DisableBuiltin("now"), expr.DisableBuiltin("log2"), expr.DisableBuiltin("median"),
	}
}

// goWords puts the Go types in the library's messages into the expression's own terms.
var goWords = strings.NewReplacer("<nil>", "nil", "expression.fraction", "float", "map[string]interface {}", "map", "[]interface {}", "array")

func inOneLine(at *file.Error) string {
	return fmt.Sprintf("%.300s (%d:%d)", goWords.Replace(at.Message), at.Line, at.Column+1)
}
