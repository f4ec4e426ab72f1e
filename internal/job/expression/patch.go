package expression

import (
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
)

const (
	jsonVariable     = "json"
	documentVariable = "unparsed json"
)

// A patcher replaces what the library would get wrong with calls to functions.
// It sees children before their parents, and the b of a < b < c twice, the second time with its own changes.
type patcher struct {
	source []rune
	scope  Scope
	used   map[string]bool
	texts  map[ast.Node]bool // nodes that cannot be numbers
	err    *file.Error
}

func newPatcher(source string, scope Scope) *patcher {
	return &patcher{source: []rune(source), scope: scope, used: map[string]bool{}, texts: map[ast.Node]bool{}}
}

// Visit implements ast.Visitor.
func (p *patcher) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		p.identifier(node, n)
	case *ast.StringNode:
		p.texts[n] = true
	case *ast.FloatNode:
		at := n.Location()
		exact, err := parseNumber(strings.ReplaceAll(string(p.source[at.From:at.To]), "_", ""))
		if err != nil {
			p.err = &file.Error{Location: at, Message: err.Error()}
		}
		call(node, "float", &ast.ConstantNode{Value: exact})
	case *ast.UnaryNode:
		if n.Operator == "-" {
			call(node, "*", &ast.IntegerNode{Value: -1}, n.Node)
		}
	case *ast.BinaryNode:
		p.binary(node, n)
	case *ast.BuiltinNode:
		if n.Name == "sum" && len(n.Arguments) == 2 {
			call(node, "sum", &ast.BuiltinNode{Name: "map", Arguments: n.Arguments})
		} else if functions[n.Name] != nil {
			call(node, n.Name, n.Arguments...)
		}
	case *ast.CallNode:
		if _, method := n.Callee.(*ast.MemberNode); method {
			call(node, "exact", n)
		}
	}
}

func (p *patcher) identifier(node *ast.Node, n *ast.IdentifierNode) {
	p.used[n.Value], p.texts[n] = true, slices.Contains(p.scope.Variables, n.Value)
	switch {
	case n.Value == "$env":
		p.err = &file.Error{Location: n.Location(), Message: "unknown name $env"}
	case n.Value == jsonVariable && p.scope.JSON != "":
		call(node, "parsed", &ast.IdentifierNode{Value: documentVariable})
	}
}

func (p *patcher) binary(node *ast.Node, n *ast.BinaryNode) {
	text := p.texts[n.Left] || p.texts[n.Right]
	switch {
	case n.Operator == "in":
		membership(node, n)
	case n.Operator == "??":
		p.texts[n] = p.texts[n.Left] && p.texts[n.Right]
	case n.Operator == "+" && text:
		p.texts[n], n.Left, n.Right = true, p.orBlank(n.Left), p.orBlank(n.Right)
	case functions[n.Operator] == nil || text:
	case isInt(n.Left) && isInt(n.Right) && strings.ContainsAny(n.Operator, "<>"):
	default:
		call(node, n.Operator, n.Left, n.Right)
	}
}

// membership keeps a range from being listed for each record, and a list from
// being optimized into a set of strings, which fails on a number and takes nil for "".
func membership(node *ast.Node, n *ast.BinaryNode) {
	switch right := n.Right.(type) {
	case *ast.ArrayNode:
		call(&n.Right, "exact", right)
	case *ast.BinaryNode:
		if right.Operator == ".." {
			call(node, "inRange", n.Left, right.Left, right.Right)
		}
	}
}

func (p *patcher) orBlank(node ast.Node) ast.Node {
	if n, ok := node.(*ast.IdentifierNode); ok && slices.Contains(p.scope.Blank, n.Value) {
		return &ast.BinaryNode{Operator: "??", Left: n, Right: &ast.StringNode{}}
	}
	return node
}

func isInt(node ast.Node) bool {
	if n, ok := node.(*ast.BuiltinNode); ok {
		return n.Name == "len"
	}
	_, ok := node.(*ast.IntegerNode)
	return ok
}

func call(node *ast.Node, function string, arguments ...ast.Node) {
	ast.Patch(node, &ast.CallNode{Callee: &ast.IdentifierNode{Value: functionPrefix + function}, Arguments: arguments})
}
