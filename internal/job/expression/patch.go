package expression

import (
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"

	"bankbalance/internal/decode"
)

const (
	jsonVariable    = "json"
	headersVariable = "headers"
	schemaVariable  = "schema"
	runnerVariable  = "the runner" // which no expression can spell
)

// A patcher replaces what the library would get wrong with calls to functions.
// It sees children before their parents, and the b of a < b < c twice, the second time with its own changes.
type patcher struct {
	source  []rune
	scope   Scope
	used    map[string]bool
	texts   map[ast.Node]bool   // nodes that cannot be numbers
	numbers map[ast.Node]any    // nodes whose number is known, with that number
	wholes  map[ast.Node]string // nodes that are all of json or of headers, with that name
	fields  map[ast.Node]*field // nodes that are one field of json
	err     *file.Error
}

func newPatcher(source string, scope Scope) *patcher {
	return &patcher{
		source: []rune(source), scope: scope, used: map[string]bool{},
		texts: map[ast.Node]bool{}, numbers: map[ast.Node]any{}, wholes: map[ast.Node]string{}, fields: map[ast.Node]*field{},
	}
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
		if !n.Optional {
			p.member(node, n)
		}
	case *ast.ChainNode: // a ?. skips the rest of its chain, so only the last can become part of a field
		if last, ok := n.Node.(*ast.MemberNode); ok && p.fields[last.Node] != nil {
			p.member(node, last)
		}
	case *ast.MapNode:
		p.table(node, n)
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
		p.function(node, n)
	}
}

func (p *patcher) identifier(node *ast.Node, n *ast.IdentifierNode) {
	p.used[n.Value], p.texts[n] = true, slices.Contains(p.scope.variables(), n.Value)
	switch n.Value {
	case "$env":
		p.err = &file.Error{Location: n.Location(), Message: "unknown name $env"}
	case jsonVariable, headersVariable, schemaVariable:
		call(node, n.Value, runner())
		p.wholes[*node] = n.Value
	}
}

func runner() ast.Node { return &ast.IdentifierNode{Value: runnerVariable} }

// member turns json.a.b and headers.a into one call each, which reads only that part of the record.
func (p *patcher) member(node *ast.Node, n *ast.MemberNode) {
	name, named := n.Property.(*ast.StringNode)
	var within decode.Path
	switch outer := p.fields[n.Node]; {
	case !named || n.Method:
		return
	case p.wholes[n.Node] == headersVariable:
		call(node, "header", runner(), name)
		return
	case outer != nil && !outer.optional:
		within = outer.path
	case p.wholes[n.Node] != jsonVariable:
		return
	}
	f := &field{path: append(slices.Clip(within), name.Value), optional: n.Optional}
	call(node, "field", runner(), &ast.ConstantNode{Value: f})
	p.fields[*node] = f
}

// table builds a map of known numbers or booleans, such as {"CREDIT": 1, "DEBIT": -1}, here and not for each record.
func (p *patcher) table(node *ast.Node, n *ast.MapNode) {
	table := map[string]any{}
	for _, entry := range n.Pairs {
		pair := entry.(*ast.PairNode)
		name, named := pair.Key.(*ast.StringNode)
		value := p.numbers[pair.Value]
		if truth, ok := pair.Value.(*ast.BoolNode); ok {
			value = truth.Value
		}
		if !named || value == nil || table[name.Value] != nil {
			return
		}
		table[name.Value] = value
	}
	ast.Patch(node, &ast.ConstantNode{Value: table})
}

func (p *patcher) function(node *ast.Node, n *ast.CallNode) {
	switch callee := n.Callee.(type) {
	case *ast.MemberNode:
		call(node, "exact", n)
	case *ast.IdentifierNode:
		if callee.Value == "decode" {
			call(node, "decode", runner(), n.Arguments[0])
		}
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
	if n, ok := node.(*ast.IdentifierNode); ok && slices.Contains(p.scope.Texts, n.Value) {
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
