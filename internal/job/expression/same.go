package expression

import (
	"fmt"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
)

// Same reports whether two expressions differ at most in spacing, brackets, quotes and the spelling of numbers.
// It parses both, since the library's printed form changes between its releases.
func Same(a, b string) bool {
	x, okA := meaning(a)
	y, okB := meaning(b)
	return a == b || (okA && okB && x == y)
}

// meaning is equal for trees of one shape and with equal numbers.
func meaning(source string) (_ string, ok bool) {
	tree, err := parser.Parse(source)
	if err != nil {
		return "", false
	}
	ast.Walk(&tree.Node, exactNumbers(source))
	return ast.Dump(tree.Node), true
}

// exactNumbers is an expression's source. It puts each number's exact text in the number's place.
type exactNumbers []rune

// Visit implements ast.Visitor.
func (source exactNumbers) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IntegerNode:
		*node = &ast.IdentifierNode{Value: fmt.Sprint(n.Value)}
	case *ast.FloatNode:
		exact, _ := readFloat(source, n) // the patcher refuses one that is too wide
		*node = &ast.IdentifierNode{Value: fmt.Sprint(exact)}
	}
}
