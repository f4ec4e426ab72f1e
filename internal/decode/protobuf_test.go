package decode_test

import (
	"encoding/base64"
	"math"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/known/structpb"

	"bankbalance/internal/testkit"
)

// pb writes pairs of a field's number and its value: an int as a varint, a string with its length, the others at their width.
func pb(pairs ...any) string {
	var encoded []byte
	for i := 0; i < len(pairs); i += 2 {
		number := protowire.Number(pairs[i].(int))
		switch v := pairs[i+1].(type) {
		case int:
			encoded = protowire.AppendVarint(protowire.AppendTag(encoded, number, protowire.VarintType), uint64(v))
		case string:
			encoded = protowire.AppendString(protowire.AppendTag(encoded, number, protowire.BytesType), v)
		case uint32:
			encoded = protowire.AppendFixed32(protowire.AppendTag(encoded, number, protowire.Fixed32Type), v)
		case uint64:
			encoded = protowire.AppendFixed64(protowire.AppendTag(encoded, number, protowire.Fixed64Type), v)
		}
	}
	return string(encoded)
}

func messageOf(body string) string {
	return `syntax = "proto3"; package bank;
		import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto"; import "google/protobuf/struct.proto";
		import "google/type/date.proto"; import "google/type/decimal.proto"; import "google/type/money.proto"; import "google/type/latlng.proto";
		import "confluent/type/decimal.proto"; import "confluent/meta.proto"; import "buf/validate/validate.proto";
		message M { ` + body + ` } enum Side { option allow_alias = true; NONE = 0; DEBIT = 2; DBIT = 2; }`
}

// protoCases give a message's body, its bytes, and the outcome.
var protoCases = []struct{ body, payload, want string }{
	{`string account_id = 1; int64 n = 2; bool b = 3; Side s = 4; bytes y = 5; double d = 6;`, "", `{"account_id":"","n":0,"b":false,"s":"NONE","y":"","d":0}`},
	{`optional int64 n = 1; M m = 2; repeated int32 l = 3; map<string, int32> p = 4;`, "", `{"n":null,"m":null,"l":[],"p":{}}`},
	{`optional int64 n = 1 [(buf.validate.field).int64.gte = 0];`, pb(1, 0), `{"n":0}`},
	{`int32 a = 1; int64 b = 2; sint32 c = 3; sint64 d = 4; uint64 e = 5;`, pb(1, -1, 2, -2, 3, 5, 4, 7, 5, -1), `{"a":-1,"b":-2,"c":-3,"d":-4,"e":18446744073709551615}`},
	{`sfixed32 a = 1; fixed32 b = 2; sfixed64 c = 3;`, pb(1, uint32(math.MaxUint32), 2, uint32(math.MaxUint32), 3, uint64(math.MaxUint64)), `{"a":-1,"b":4294967295,"c":-1}`},
	{`float f = 1; double d = 2;`, pb(1, math.Float32bits(19.99), 2, math.Float64bits(0.1)), `{"f":19.99,"d":0.1}`},
	{`Side a = 1; Side b = 2;`, pb(1, 2, 2, 9), `{"a":"DEBIT","b":9}`},
	{`int32 late = 700; int32 early = 1;`, pb(1, 1, 5, "not in the schema", 700, 2, 1, 3), `{"late":2,"early":3}`},
	{`oneof kind { int32 in = 1; int32 out = 2; }`, pb(1, 5, 2, 0), `{"in":null,"out":0}`},
	{`repeated int32 l = 1; repeated string s = 2;`, pb(1, "\x01\x02", 2, "a", 1, 3, 1, 4, 2, "b"), `{"l":[1,2,3,4],"s":["a","b"]}`},
	{`message N { int32 a = 1; int32 b = 2; } N n = 1; int32 x = 2;`, pb(1, pb(1, 5), 2, 9, 1, pb(2, 6)), `{"n":{"a":5,"b":6},"x":9}`},
	{`map<int32, string> p = 1;`, pb(1, pb(1, -7, 2, "x"), 1, ""), `{"p":{"-7":"x","0":""}}`},
	{`repeated PEntry p = 1; message PEntry { option map_entry = true; string key = 1; int32 value = 2; }`, pb(1, pb(1, "k", 2, 1)), `{"p":{"k":1}}`},

	{`google.protobuf.Timestamp t = 1;`, pb(1, pb(1, 1714640400, 2, 5000)), `{"t":"2024-05-02T09:00:00.000005Z"}`},
	{`.google.type.Date d = 1;`, pb(1, pb(1, 2024, 2, 5, 3, 2)), `{"d":"2024-05-02"}`},
	{`google.protobuf.Int64Value a = 1; google.protobuf.StringValue b = 2; google.protobuf.BoolValue c = 3;`, pb(1, "", 2, pb(1, "x")), `{"a":0,"b":"x","c":null}`},
	{`confluent.type.Decimal d = 1;`, pb(1, pb(1, "\xfb\x1e", 2, 4, 3, 2)), `{"d":-12.50}`},
	{
		`repeated google.type.Decimal d = 1;`, pb(1, pb(1, "12.50"), 1, pb(1, "+.5"), 1, pb(1, "-007.e2"), 1, pb(1, "00"), 1, ""),
		`{"d":[12.50,0.5,-7e2,0,0]}`,
	},
	{`google.type.Money m = 1;`, pb(1, pb(1, "EUR", 2, 12, 3, 50_000_000)), `{"m":{"currency_code":"EUR","units":12,"nanos":50000000,"value":12.05}}`},
	{`google.type.Money m = 1;`, pb(1, pb(3, -1)), `{"m":{"currency_code":"","units":0,"nanos":-1,"value":-0.000000001}}`},
	{`VariableScaleDecimal d = 1; message VariableScaleDecimal { int32 scale = 1; bytes value = 2; }`, pb(1, pb(1, 1, 2, "\x7d")), `{"d":12.5}`},
	{`int32 d = 1 [(confluent.field_meta) = {params: [{value: "io.debezium.time.Date", key: "connect.name"}]}];`, pb(1, 19845), `{"d":"2024-05-02"}`},
	{`google.type.LatLng where = 1; google.type.LatLng nowhere = 2;`, pb(1, "\x03\xe8"), `{"where":"A+g=","nowhere":null}`},

	{`int64 amount = 1;`, pb(1, "12"), `bad_protobuf: …amount is written as another type`},
	{`string s = 1;`, pb(1, "abc")[:4], `bad_protobuf: …field number 1 is cut off`},
	{`string s = 1;`, "\x00", `bad_protobuf: …tag`},
	{`string s = 1;`, pb(1, "\xff"), `bad_protobuf: …field "s": a string is not UTF-8`},
	{`google.type.Decimal d = 1;`, pb(1, pb(1, "1,000")), `bad_protobuf: …"1,000" is not a decimal`},
	{`google.type.Money m = 1;`, pb(1, pb(2, 1, 3, -1)), `bad_protobuf: …no valid Money`},
	{`Missing m = 1;`, "", `bad_schema: …Missing is not defined`},
	{`int32 a = 1; int32 b = 1;`, "", `bad_schema: …`},
	{`int32 a =`, "", `bad_schema: …syntax error`},
}

func TestProtobufValues(t *testing.T) {
	r := newRig(t)
	for _, c := range protoCases {
		expect(t, r.Decoder, testkit.Frame(r.add("PROTOBUF", messageOf(c.body)), "\x00"+c.payload), c.want)
	}
}

func TestProtobufSyntaxes(t *testing.T) {
	r := newRig(t)
	proto2 := r.add("PROTOBUF", `syntax = "proto2"; enum Side { CREDIT = 1; DEBIT = 2; }
		message M { required int32 a = 1; optional int32 b = 2 [default = -5]; optional int32 c = 3;
		optional group G = 4 { optional int32 n = 1; } optional Side s = 5 [default = DEBIT]; }`)
	expect(t, r.Decoder, testkit.Frame(proto2, "\x00"+pb(1, 1)+"\x23"+pb(1, 7)+"\x24"), `{"a":1,"b":-5,"c":null,"g":{"n":7},"s":"DEBIT"}`)
	expect(t, r.Decoder, testkit.Frame(proto2, "\x00"), `bad_protobuf: …required field a is missing`)
	edition := r.add("PROTOBUF", `edition = "2023"; message M { int32 a = 1; int32 b = 2 [features.field_presence = IMPLICIT]; }`)
	expect(t, r.Decoder, testkit.Frame(edition, "\x00"), `{"a":null,"b":0}`)
}

func TestProtobufIndexesAndImports(t *testing.T) {
	r := newRig(t)
	common := r.AddReference("common/party.proto", testkit.Schema{Type: "PROTOBUF", Text: `syntax = "proto3"; package common; message Party { string iban = 1; }`})
	id := r.add("PROTOBUF", `syntax = "proto3"; package bank; import "common/party.proto";
		message First { int32 first = 1; } message Second { message A {} message B { common.Party to = 1; } }`, common)
	expect(t, r.Decoder, testkit.Frame(id, avro(1, 0)+pb(1, 1)), `{"first":1}`)
	expect(t, r.Decoder, testkit.Frame(id, avro(2, 1, 1)+pb(1, pb(1, "DE89"))), `{"to":{"iban":"DE89"}}`)
	for _, indexes := range []string{"", avro(1, 2), avro(2, 1), avro(-1), avro(1, -1), avro(math.MaxInt64, 0, 0)} {
		expect(t, r.Decoder, testkit.Frame(id, indexes), `bad_protobuf: …lead to no message`)
	}

	document, err := r.DecodeWithHeader([]byte(pb(1, "")), []byte(testkit.GUIDHeader(id)+avro(2, 1, 1)))
	if got := outcome(document, err); got != `{"to":{"iban":""}}` || document.Type != "bank.Second.B" {
		t.Errorf("with the indexes in the header: %s", got)
	}
}

func structDescriptor(t testing.TB) string {
	descriptor, err := proto.Marshal(protodesc.ToFileDescriptorProto(structpb.File_google_protobuf_struct_proto))
	testkit.Must(t, err)
	return base64.StdEncoding.EncodeToString(descriptor)
}

// Both the descriptor and the record come from Google's library.
func TestProtobufSchemaAsDescriptor(t *testing.T) {
	r := newRig(t)
	value, err := structpb.NewStruct(map[string]any{"list": []any{1.5, "x", nil, true, map[string]any{}}})
	testkit.Must(t, err)
	payload, err := proto.Marshal(value)
	testkit.Must(t, err)
	id := r.add("PROTOBUF", structDescriptor(t))
	expect(t, r.Decoder, testkit.Frame(id, "\x00"+string(payload)), `{"list":[1.5,"x",null,true,{}]}`)
}

func TestProtobufLimits(t *testing.T) {
	r := newRig(t)
	id := r.add("PROTOBUF", messageOf(`repeated M m = 1; int32 `+strings.Repeat("long", 250)+` = 2;`))
	nested := ""
	for range 200 {
		nested = pb(1, nested)
	}
	expect(t, r.Decoder, testkit.Frame(id, "\x00"+nested), `bad_protobuf: …nested more than 100 deep`)
	expect(t, r.Decoder, testkit.Frame(id, "\x00"+strings.Repeat(pb(1, ""), 2000)), `bad_protobuf: …as JSON it would have more than`)
	for _, body := range []string{
		strings.Repeat("message N {", 1000) + strings.Repeat("}", 1000),
		"option (o) = " + strings.Repeat("{a", 100_000) + ":1" + strings.Repeat("}", 100_000) + ";",
	} {
		expect(t, r.Decoder, testkit.Frame(r.add("PROTOBUF", messageOf(body)), "\x00"), `bad_schema: …nested more than 100 deep`)
	}
}
