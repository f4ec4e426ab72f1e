package expression

import (
	"errors"
	"fmt"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/vm/runtime"
)

// A function's arguments have been counted by the check of the expression as it was written.
type function = func(arguments ...any) (any, error)

// functionPrefix keeps these names apart from all that an expression can spell.
const functionPrefix = "exact "

// maxTextBytes bounds text that is joined outside the library's own memory budget.
const maxTextBytes = 32 << 20

var errTooLong = fmt.Errorf("a text is past the limit of %d bytes", maxTextBytes)

// functions stand in for the operators and built-in functions of the same names.
// The library's own serve whatever is not a number: text, times and durations.
var functions = map[string]function{
	"+":  shortFirst(addDecimals, arithmetic(add, concatenate)),
	"-":  shortFirst(subtractDecimals, arithmetic(subtract, runtime.Subtract)),
	"*":  shortFirst(multiplyDecimals, arithmetic(multiply, runtime.Multiply)),
	"/":  shortFirst(divideDecimals, exactly(divide)),
	"%":  exactly(remainder),
	"**": exactly(power),
	"^":  exactly(power),
	"<":  comparison(-1, -1, runtime.Less),
	"<=": comparison(-1, 0, runtime.LessOrEqual),
	">=": comparison(0, 1, runtime.MoreOrEqual),
	">":  comparison(1, 1, runtime.More),

	"abs": rounding(abs), "ceil": rounding(ceil), "floor": rounding(floor), "round": rounding(round),
	"int": toInt, "float": toFloat, "exact": fromGo, "inRange": inRange,
	"sum": sum, "mean": mean, "min": extreme(-1), "max": extreme(1),

	"string": spelling(appendText), "toJSON": spelling(appendJSON), "fromJSON": fromJSON,
	"upper": changeCase(strings.ToUpper), "lower": changeCase(strings.ToLower),
	"keys":    inKeyOrder(func(key string, _ any) any { return key }),
	"values":  inKeyOrder(func(_ string, value any) any { return value }),
	"toPairs": inKeyOrder(func(key string, value any) any { return []any{key, value} }),
	"type":    func(a ...any) (any, error) { return typeName(a[0]), nil },

	"field": readField, jsonVariable: readWhole, "header": readHeader, headersVariable: readHeaders,
	schemaVariable: readSchema, "decode": decodeText,
}

func functionOptions() (options []expr.Option) {
	for name, f := range functions {
		options = append(options, expr.Function(functionPrefix+name, f))
	}
	return options
}

func typeName(v any) string {
	if _, ok := v.(fraction); ok {
		return "float"
	}
	return fmt.Sprint(builtin.Type(v))
}

func shortFirst(op decimalOperation, otherwise function) function {
	return func(a ...any) (any, error) {
		if result, exact := op.apply(a[0], a[1]); exact {
			return result, nil
		}
		return otherwise(a...)
	}
}

func exactly(op operation) function {
	return func(a ...any) (any, error) { return op.apply(a[0], a[1]) }
}

func arithmetic(op operation, otherwise func(a, b any) any) function {
	return func(a ...any) (any, error) {
		if isNumber(a[0]) && isNumber(a[1]) {
			return op.apply(a[0], a[1])
		}
		return otherwise(a[0], a[1]), nil
	}
}

// concatenate fails as the library's operators do, by a panic that its machine turns into an error.
func concatenate(a, b any) any {
	result := runtime.Add(a, b)
	if text, ok := result.(string); ok && len(text) > maxTextBytes {
		panic(errTooLong)
	}
	return result
}

func comparison(lowest, highest int, otherwise func(a, b any) bool) function {
	return func(a ...any) (any, error) {
		if isNumber(a[0]) && isNumber(a[1]) {
			order := compare(a[0], a[1])
			return lowest <= order && order <= highest, nil
		}
		return otherwise(a[0], a[1]), nil
	}
}

func inRange(a ...any) (any, error) {
	n, whole := a[0].(int)
	return whole && runtime.ToInt(a[1]) <= n && n <= runtime.ToInt(a[2]), nil
}

func rounding(change func(*big.Rat) *big.Rat) function {
	return func(a ...any) (any, error) {
		r, err := toRat(a[0])
		if err != nil {
			return nil, err
		}
		return fromRat(change(r))
	}
}

func toFloat(a ...any) (any, error) {
	if text, ok := a[0].(string); ok {
		return parseNumber(text)
	}
	if isNumber(a[0]) {
		return a[0], nil
	}
	if v := reflect.ValueOf(a[0]); v.CanInt() { // a month, a weekday or a duration
		return int(v.Int()), nil
	}
	return nil, fmt.Errorf("%s is not a number", typeName(a[0]))
}

func toInt(a ...any) (any, error) {
	n, err := toFloat(a...)
	if _, whole := n.(int); whole || err != nil {
		return n, err
	}
	return rounding(truncate)(n)
}

// fromGo takes in what a method of a time or duration returns.
func fromGo(a ...any) (any, error) {
	switch v := a[0].(type) {
	case int64:
		return int(v), nil
	case float64:
		return parseNumber(strconv.FormatFloat(v, 'f', -1, 64))
	}
	return a[0], nil
}

// numbers lists the numbers among the arguments, and in those that are lists.
func numbers(arguments []any) (all []any, err error) {
	for _, argument := range arguments {
		list := reflect.ValueOf(argument)
		if list.Kind() != reflect.Slice {
			all = append(all, argument)
			continue
		}
		for _, item := range list.Seq2() {
			all = append(all, item.Interface())
		}
	}
	if i := slices.IndexFunc(all, func(v any) bool { return !isNumber(v) }); i >= 0 {
		return nil, fmt.Errorf("%s is not a number", typeName(all[i]))
	}
	return all, nil
}

func sum(a ...any) (any, error) {
	all, err := numbers(a)
	var total any = 0
	for i := 0; i < len(all) && err == nil; i++ {
		total, err = operation(add).apply(total, all[i])
	}
	return total, err
}

var errNoNumbers = errors.New("the list has no numbers")

func mean(a ...any) (any, error) {
	all, err := numbers(a)
	if err != nil {
		return nil, err
	}
	total, err := sum(all...)
	if err != nil {
		return nil, err
	}
	return operation(divide).apply(total, len(all))
}

func extreme(sign int) function {
	return func(a ...any) (any, error) {
		all, err := numbers(a)
		if err != nil {
			return nil, err
		}
		if len(all) == 0 {
			return nil, errNoNumbers
		}
		return slices.MaxFunc(all, func(x, y any) int { return sign * compare(x, y) }), nil
	}
}

func spelling(appendValue func(dst []byte, v any) ([]byte, error)) function {
	return func(a ...any) (any, error) {
		text, err := appendValue(nil, a[0])
		return string(text), err
	}
}

func fromJSON(a ...any) (any, error) {
	switch text := a[0].(type) {
	case nil:
		return nil, nil
	case string:
		return parseJSON([]byte(text))
	default:
		return nil, fmt.Errorf("%s is not text", typeName(text))
	}
}

// changeCase refuses the bytes that package strings would turn into U+FFFD.
func changeCase(change func(string) string) function {
	return func(a ...any) (any, error) {
		text, ok := a[0].(string)
		if !ok || !utf8.ValidString(text) {
			return nil, fmt.Errorf("the %s is not text in UTF-8", typeName(a[0]))
		}
		return change(text), nil
	}
}

// inKeyOrder lists a map the same way each time.
func inKeyOrder(pick func(key string, value any) any) function {
	return func(a ...any) (any, error) {
		object, err := toObject(a[0])
		list := make([]any, 0, len(object))
		for _, key := range slices.Sorted(maps.Keys(object)) {
			list = append(list, pick(key, object[key]))
		}
		return list, err
	}
}
