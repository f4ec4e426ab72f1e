package expression

import (
	"fmt"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
)

// A Spelling is an expression without its writer's spacing and choice of quotes.
type Spelling struct {
	// Printed is the library's. It prints (a + b)[:2] as a + b[:2], and numbers as float64 has them.
	Printed string
	// Exact is Printed, or the source itself where that would mean something else.
	Exact string
}

func spell(source string) (Spelling, error) {
	tree, err := parser.Parse(source)
	if err != nil {
		return Spelling{}, err
	}
	printed := tree.Node.String()
	if again, err := parser.Parse(printed); err == nil && meaning(again, printed) == meaning(tree, source) {
		return Spelling{printed, printed}, nil
	}
	return Spelling{printed, strings.TrimSpace(source)}, nil
}

// meaning is equal for trees of one shape and with equal numbers. It changes the tree.
func meaning(tree *parser.Tree, source string) string {
	ast.Walk(&tree.Node, exactNumbers(source))
	return ast.Dump(tree.Node)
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
