package job

import (
	"fmt"

	"bankbalance/internal/job/expression"
)

// BadExpression is the reason of a record on which --where, --by or --value fails.
const BadExpression = "bad_expression"

// compileForRecords compiles an expression over a record's key and value.
func compileForRecords(flag, source string, condition bool) (*expression.Program, error) {
	return compile(flag, source, expression.Scope{Variables: []string{"key", "value"}, JSON: "value", Condition: condition})
}

func compile(flag, source string, scope expression.Scope) (*expression.Program, error) {
	program, err := expression.Compile(source, scope)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return program, nil
}
