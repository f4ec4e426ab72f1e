package decode

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// builtInFiles declare the types that schemas import without a reference, because every registry knows them.
var builtInFiles = map[string]string{
	"google/protobuf/timestamp.proto": `package google.protobuf; message Timestamp { int64 seconds = 1; int32 nanos = 2; }`,
	"google/protobuf/duration.proto":  `package google.protobuf; message Duration { int64 seconds = 1; int32 nanos = 2; }`,
	"google/protobuf/any.proto":       `package google.protobuf; message Any { string type_url = 1; bytes value = 2; }`,
	"google/protobuf/empty.proto":     `package google.protobuf; message Empty {}`,
	"google/protobuf/wrappers.proto": `package google.protobuf;
		message DoubleValue { double value = 1; } message FloatValue { float value = 1; }
		message Int64Value { int64 value = 1; }   message UInt64Value { uint64 value = 1; }
		message Int32Value { int32 value = 1; }   message UInt32Value { uint32 value = 1; }
		message BoolValue { bool value = 1; }     message StringValue { string value = 1; } message BytesValue { bytes value = 1; }`,
	"google/protobuf/struct.proto": `package google.protobuf;
		message Struct { map<string, Value> fields = 1; } message ListValue { repeated Value values = 1; } enum NullValue { NULL_VALUE = 0; }
		message Value { oneof kind { NullValue null_value = 1; double number_value = 2; string string_value = 3;
			bool bool_value = 4; Struct struct_value = 5; ListValue list_value = 6; } }`,
	"google/type/date.proto":        `package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }`,
	"google/type/timeofday.proto":   `package google.type; message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }`,
	"google/type/decimal.proto":     `package google.type; message Decimal { string value = 1; }`,
	"google/type/money.proto":       `package google.type; message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }`,
	"confluent/type/decimal.proto":  confluentDecimalFile,
	"confluent/types/decimal.proto": confluentDecimalFile, // in Python's older serializers
}

const confluentDecimalFile = `package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`

// A knownReader makes the value of a well-known message from its slots.
type knownReader func(r *protoReader, m *protoMessage, slots []slot) Value

// knownReaderOf goes by the fields as well as the name, since a schema may bring its own copy of a well-known file.
func knownReaderOf(d protoreflect.MessageDescriptor) knownReader {
	var kinds []string
	for i := range d.Fields().Len() {
		field := d.Fields().Get(i)
		if field.IsList() {
			kinds = append(kinds, "repeated")
		}
		kinds = append(kinds, field.Kind().String())
	}
	name, fields := string(d.FullName()), "("+strings.Join(kinds, " ")+")"
	switch name + fields {
	case "google.protobuf.Timestamp(int64 int32)":
		return readTimestamp
	case "google.type.Date(int32 int32 int32)":
		return readDate
	case "google.type.Decimal(string)":
		return readGoogleDecimal
	case "google.type.Money(string int64 int32)":
		return readMoney
	case "confluent.type.Decimal(bytes uint32 int32)":
		return func(r *protoReader, _ *protoMessage, s []slot) Value { return r.slotDecimal(&s[0], &s[2]) }
	}
	switch {
	case d.Name() == "VariableScaleDecimal" && fields == "(int32 bytes)": // Connect declares it within the row's message
		return func(r *protoReader, _ *protoMessage, s []slot) Value { return r.slotDecimal(&s[1], &s[0]) }
	case d.FullName().Parent() == "google.protobuf" && (strings.HasSuffix(name, "Value") || d.Name() == "Struct"):
		return readWrapped
	}
	return nil
}

// readWrapped gives the one field that a wrapper has, or the one that is set.
func readWrapped(r *protoReader, m *protoMessage, slots []slot) Value {
	for i := range m.fields {
		if slots[i].seen || len(m.fields) == 1 {
			return r.field(&m.fields[i], &slots[i])
		}
	}
	return Value{}
}

const nanosPerSecond = 1_000_000_000

func readTimestamp(r *protoReader, _ *protoMessage, slots []slot) Value {
	// Connect writes a time before 1970 with negative nanos.
	carry, nanos := floorDivide(int64(int32(slots[1].number)), nanosPerSecond)
	return r.timestamp(int64(slots[0].number)+carry, nanos, instant)
}

// readDate keeps a zero for a year, month or day that is not stated.
func readDate(r *protoReader, _ *protoMessage, slots []slot) Value {
	start := r.openString()
	r.text = fmt.Appendf(r.text, "%04d-%02d-%02d", int32(slots[0].number), int32(slots[1].number), int32(slots[2].number))
	return r.closeString(start)
}

func readGoogleDecimal(r *protoReader, _ *protoMessage, slots []slot) Value {
	if len(slots[0].bytes) == 0 {
		return r.signed(0)
	}
	return r.decimalText(slots[0].bytes)
}

func (r *protoReader) slotDecimal(unscaled, scale *slot) Value {
	if len(unscaled.bytes) == 0 {
		return r.signed(0)
	}
	return r.decimal(unscaled.bytes, int32(scale.number))
}

// readMoney adds the member "value" to the message's own. A bare number would lose the currency.
func readMoney(r *protoReader, m *protoMessage, slots []slot) Value {
	units, nanos := int64(slots[1].number), int64(int32(slots[2].number))
	if nanos <= -nanosPerSecond || nanos >= nanosPerSecond || (units > 0 && nanos < 0) || (units < 0 && nanos > 0) {
		return r.fail("%d units and %d nanos are no valid Money", units, nanos)
	}
	start := r.open('{')
	r.members(m, slots)
	mark := r.key([]byte("value"))
	if units == 0 && nanos < 0 {
		r.text = append(r.text, '-')
	}
	r.signed(units)
	if nanos != 0 {
		r.text = append(r.text, '.')
	}
	for rest := max(nanos, -nanos); rest > 0; rest = rest % 1e8 * 10 {
		r.text = append(r.text, '0'+byte(rest/1e8))
	}
	r.add(mark, Value{Number, r.text[mark:]})
	return r.close(start)
}
