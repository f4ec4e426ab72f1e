package expression

import (
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/vm/runtime"
)

// A direct evaluates a part of an expression without the library's machine, whose stack and buffers cost more than the
// work of a usual mapping. It calls the same functions as the machine does. It reports no errors: where anything fails
// it gives up, and the machine runs the expression again and says why.
type direct func() (value any, ok bool)

// try also gives up on a panic, which is how the library's operators fail.
func (d direct) try() (value any, ok bool) {
	if d == nil {
		return nil, false
	}
	defer func() { _ = recover() }()
	return d()
}

// direct returns nil if the patched expression has any other parts than those below.
func (r *Runner) direct(node ast.Node) direct {
	switch n := node.(type) {
	case *ast.ConstantNode:
		return constant(n.Value)
	case *ast.IntegerNode:
		return constant(n.Value)
	case *ast.StringNode:
		return constant(n.Value)
	case *ast.NilNode:
		return constant(nil)
	case *ast.IdentifierNode:
		if n.Value == runnerVariable {
			return constant(r)
		}
		return func() (any, bool) { return r.env[n.Value], true }
	case *ast.CallNode:
		return r.directCall(n)
	case *ast.MemberNode:
		return r.directLookup(n)
	case *ast.BinaryNode:
		return directOperator(n.Operator, r.direct(n.Left), r.direct(n.Right))
	}
	return nil
}

func constant(value any) direct { return func() (any, bool) { return value, true } }

func (r *Runner) directCall(n *ast.CallNode) direct {
	callee, named := n.Callee.(*ast.IdentifierNode)
	if !named {
		return nil
	}
	name, own := strings.CutPrefix(callee.Value, functionPrefix)
	if !own || name == "decode" { // which must not wait twice for a registry
		return nil
	}
	parts := make([]direct, len(n.Arguments))
	for i, argument := range n.Arguments {
		parts[i] = r.direct(argument)
		if parts[i] == nil {
			return nil
		}
	}
	function, arguments := functions[name], make([]any, len(parts))
	return func() (_ any, ok bool) {
		for i, part := range parts {
			arguments[i], ok = part()
			if !ok {
				return nil, false
			}
		}
		result, err := function(arguments...)
		return result, err == nil
	}
}

// directLookup serves a table such as {"CREDIT": 1, "DEBIT": -1}[json.type].
func (r *Runner) directLookup(n *ast.MemberNode) direct {
	known, isConstant := n.Node.(*ast.ConstantNode)
	key := r.direct(n.Property)
	if !isConstant || key == nil {
		return nil
	}
	table, _ := known.Value.(map[string]any)
	return func() (any, bool) {
		value, ok := key()
		name, isText := value.(string)
		entry, found := table[name]
		return entry, ok && isText && found
	}
}

func directOperator(operator string, left, right direct) direct {
	if left == nil || right == nil {
		return nil
	}
	switch operator {
	case "==", "!=":
		wantEqual := operator == "=="
		return func() (any, bool) {
			a, okA := left()
			b, okB := right()
			return runtime.Equal(a, b) == wantEqual, okA && okB
		}
	case "&&", "||":
		decisive := operator == "||"
		return func() (any, bool) {
			a, ok := left()
			if !ok || a.(bool) == decisive {
				return a, ok
			}
			return right()
		}
	}
	return nil
}
