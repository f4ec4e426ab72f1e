package decode

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"math"
	"strconv"
)

// The names that Connect and Debezium give their decimals, in every format.
const (
	connectDecimal  = "org.apache.kafka.connect.data.Decimal"
	variableDecimal = "io.debezium.data.VariableScaleDecimal"
)

var errTooDeep = fmt.Errorf("it is nested more than %d deep", maxDepth)

// A node is a part of a schema that is written in JSON. Any part may be a name, a list or an object, and what
// is asked of the wrong kind is empty.
type node struct{ value any }

func parseNode(text []byte) (node, error) {
	var n node
	err := json.Unmarshal(text, &n.value, jsontext.AllowDuplicateNames(true))
	return n, err
}

func (n node) members() map[string]any {
	members, _ := n.value.(map[string]any)
	return members
}

func (n node) get(name string) node { return node{n.members()[name]} }

func (n node) text() string {
	text, _ := n.value.(string)
	return text
}

func (n node) isList() bool {
	_, is := n.value.([]any)
	return is
}

func (n node) list() []node {
	values, _ := n.value.([]any)
	nodes := make([]node, len(values))
	for i, value := range values {
		nodes[i] = node{value}
	}
	return nodes
}

// whole reads a whole number, also from a string: Connect's parameters are strings.
func (n node) whole() (int32, bool) {
	if number, is := n.value.(float64); is {
		return int32(number), number == math.Trunc(number) && math.Abs(number) <= math.MaxInt32
	}
	number, err := strconv.ParseInt(n.text(), 10, 32)
	return int32(number), err == nil
}

func (n node) scale() (int32, error) {
	scale, ok := n.get("scale").whole()
	if !ok {
		return 0, errors.New("a decimal's scale is missing, or no whole number")
	}
	return scale, nil
}
