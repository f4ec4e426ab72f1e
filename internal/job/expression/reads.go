package expression

import (
	"slices"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"bankbalance/internal/decode"
)

// A fieldFinder lists the fields that an expression names, each as a path that begins with json, headers or schema.
type fieldFinder struct {
	variables map[string]ast.Node // what each let stands for
	found     []decode.Path
}

func findFields(source string) ([]decode.Path, error) {
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, err
	}
	f := &fieldFinder{variables: map[string]ast.Node{}}
	ast.Find(tree.Node, func(node ast.Node) bool {
		if let, ok := node.(*ast.VariableDeclaratorNode); ok {
			f.variables[let.Name] = let.Value
		}
		return false
	})
	ast.Walk(&tree.Node, f)
	return f.found, nil
}

// Visit implements ast.Visitor.
func (f *fieldFinder) Visit(node *ast.Node) {
	f.found = distinct(append(f.found, f.paths(*node, 0)...))
}

// paths lists the fields that a node may stand for: (json.after ?? json.before).account is either of two.
func (f *fieldFinder) paths(node ast.Node, lets int) []decode.Path {
	const maxLets = 4
	switch n := node.(type) {
	case *ast.IdentifierNode:
		if n.Value == jsonVariable || n.Value == headersVariable || n.Value == schemaVariable {
			return []decode.Path{{n.Value}}
		}
		if value := f.variables[n.Value]; value != nil && lets < maxLets {
			return distinct(f.paths(value, lets+1))
		}
	case *ast.ChainNode:
		return f.paths(n.Node, lets)
	case *ast.ConditionalNode:
		return append(f.paths(n.Exp1, lets), f.paths(n.Exp2, lets)...)
	case *ast.BinaryNode:
		if n.Operator == "??" {
			return append(f.paths(n.Left, lets), f.paths(n.Right, lets)...)
		}
	case *ast.MemberNode:
		if name, ok := n.Property.(*ast.StringNode); ok {
			paths := f.paths(n.Node, lets)
			for i, path := range paths {
				paths[i] = append(slices.Clip(path), name.Value)
			}
			return paths
		}
	}
	return nil
}

func distinct(paths []decode.Path) []decode.Path {
	slices.SortFunc(paths, slices.Compare)
	return slices.CompactFunc(paths, slices.Equal)
}
