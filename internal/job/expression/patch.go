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
	source  []rune
	scope   Scope
	used    map[string]bool
	texts   map[ast.Node]bool            // nodes that cannot be numbers
	numbers map[ast.Node]any             // nodes whose number is known, with that number
	json    map[ast.Node]*ast.StringNode // each use of json, with the one field that it asks for, or nil
	err     *file.Error
}

func newPatcher(source string, scope Scope) *patcher {
	return &patcher{
		source: []rune(source), scope: scope, used: map[string]bool{},
		texts: map[ast.Node]bool{}, numbers: map[ast.Node]any{}, json: map[ast.Node]*ast.StringNode{},
	}
}

// jsonFields lists the fields of json that the expression names, or nil if it uses json in any other way.
func (p *patcher) jsonFields() (fields []string) {
	for _, field := range p.json {
		if field == nil {
			return nil
		}
		fields = append(fields, field.Value)
	}
	return fields
}

// Visit implements ast.Visitor.
func (p *patcher) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		p.identifier(node, n)
	case *ast.StringNode:
		p.texts[n] = true
	case *ast.IntegerNode:
		p.numbers[n] = n.Value
	case *ast.FloatNode:
		exact, err := readFloat(p.source, n)
		if err != nil {
			p.err = &file.Error{Location: n.Location(), Message: err.Error()}
		}
		p.number(node, exact)
	case *ast.MemberNode:
		if _, ofJSON := p.json[n.Node]; ofJSON {
			p.json[n.Node], _ = n.Property.(*ast.StringNode)
		}
	case *ast.UnaryNode:
		if n.Operator == "-" {
			minusOne := &ast.IntegerNode{Value: -1}
			p.numbers[minusOne] = -1
			p.operate(node, "*", minusOne, n.Node)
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
		p.json[*node] = nil
	}
}

// readFloat reads a number as it was written: the node has only the nearest float64.
func readFloat(source []rune, n *ast.FloatNode) (any, error) {
	at := n.Location()
	return parseNumber(strings.ReplaceAll(string(source[at.From:at.To]), "_", ""))
}

// number puts a number in a node's place. The call hides its Go type from the library's check.
func (p *patcher) number(node *ast.Node, value any) {
	call(node, "float", &ast.ConstantNode{Value: value})
	p.numbers[*node] = value
}

// operate applies an operator. Arithmetic on known numbers is done here, not for each record.
func (p *patcher) operate(node *ast.Node, operator string, left, right ast.Node) {
	if a, b := p.numbers[left], p.numbers[right]; a != nil && b != nil {
		if result, err := functions[operator](a, b); err == nil && isNumber(result) {
			p.number(node, result)
			return
		}
	}
	call(node, operator, left, right)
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
		p.operate(node, n.Operator, n.Left, n.Right)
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
