package expression

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"encoding/json/jsontext"
)

// appendText spells a value: text as it is, a number in decimal, and a list or map as JSON.
func appendText(dst []byte, v any) ([]byte, error) {
	switch v := v.(type) {
	case nil:
		return dst, errors.New(`nil has no text; give it one with ??, as in json.name ?? ""`)
	case string:
		return append(dst, v...), nil
	case []byte:
		return append(dst, v...), nil
	case time.Time:
		return v.AppendFormat(dst, time.RFC3339Nano), nil
	case fmt.Stringer: // a duration, month, weekday or zone
		return append(dst, v.String()...), nil
	}
	return appendJSON(dst, v)
}

func appendJSON(dst []byte, v any) ([]byte, error) { return appendNested(dst, v, 0) }

func appendNested(dst []byte, v any, depth int) ([]byte, error) {
	if depth > maxNesting {
		return dst, errTooDeep
	}
	if len(dst) > maxTextBytes {
		return dst, errTooLong
	}
	switch v := v.(type) {
	case nil:
		return append(dst, "null"...), nil
	case bool:
		return strconv.AppendBool(dst, v), nil
	case int:
		return strconv.AppendInt(dst, int64(v), 10), nil
	case fraction:
		if strings.Contains(v.text, "/") {
			return dst, fmt.Errorf("%.60s has no exact decimal form; round it, as in round(x * 100) / 100", v.text)
		}
		return append(dst, v.text...), nil
	case string:
		return appendQuoted(dst, v)
	case []byte, fmt.Stringer:
		text, _ := appendText(nil, v) // it has no failing path for these
		return appendQuoted(dst, text)
	}
	if list := reflect.ValueOf(v); list.Kind() == reflect.Slice || list.Kind() == reflect.Array {
		return appendArray(dst, list, depth)
	}
	return appendObject(dst, v, depth)
}

// appendQuoted appends text as a JSON string. It refuses bytes that are not UTF-8.
func appendQuoted[T string | []byte](dst []byte, text T) ([]byte, error) {
	dst, err := jsontext.AppendQuote(dst, text)
	if err != nil {
		err = errors.New("JSON cannot hold bytes that are not UTF-8; toBase64 makes text of them")
	}
	return dst, err
}

func appendArray(dst []byte, list reflect.Value, depth int) (_ []byte, err error) {
	dst = append(dst, '[')
	for i := 0; i < list.Len() && err == nil; i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst, err = appendNested(dst, list.Index(i).Interface(), depth+1)
	}
	return append(dst, ']'), err
}

func appendObject(dst []byte, v any, depth int) ([]byte, error) {
	object, err := toObject(v)
	if err != nil {
		return dst, err
	}
	dst = append(dst, '{')
	for i, name := range slices.Sorted(maps.Keys(object)) {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = appendQuoted(dst, name); err != nil {
			return dst, err
		}
		if dst, err = appendNested(append(dst, ':'), object[name], depth+1); err != nil {
			return dst, err
		}
	}
	return append(dst, '}'), nil
}

// toObject gives a map text keys: those of groupBy and fromPairs may be any value.
func toObject(v any) (map[string]any, error) {
	if object, ok := v.(map[string]any); ok {
		return object, nil
	}
	pairs := reflect.ValueOf(v)
	if pairs.Kind() != reflect.Map {
		return nil, fmt.Errorf("%s is not a map", typeName(v))
	}
	object := map[string]any{}
	for key, value := range pairs.Seq2() {
		name, err := appendText(nil, key.Interface())
		if err != nil {
			return nil, err
		}
		object[string(name)] = value.Interface()
	}
	if len(object) < pairs.Len() {
		return nil, errors.New("two keys of a map have the same text")
	}
	return object, nil
}
