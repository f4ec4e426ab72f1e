package decode_test

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"bankbalance/internal/testkit"
)

var avro = testkit.Avro

func recordOf(fieldType string) string {
	return `{"type":"record","name":"R","namespace":"bank","fields":[{"name":"v","type":` + fieldType + `}]}`
}

func logical(base, name string) string {
	return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, base, name)
}

func connectNamed(base, name string) string {
	return fmt.Sprintf(`{"type":%q,"connect.name":%q}`, base, name)
}

func decimalType(scale int) string {
	return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":38,"scale":%d}`, scale)
}

const twoEvents = `[{"type":"record","name":"In","fields":[{"name":"n","type":"int"}]},{"type":"record","name":"Out","fields":[{"name":"n","type":"int"}]}]`

// avroCases give the type of a record's one field, its bytes, and its JSON.
var avroCases = []struct{ fieldType, payload, want string }{
	{`"null"`, "", `null`},
	{`"boolean"`, avro(true), `true`},
	{`"int"`, avro(math.MinInt32), `-2147483648`},
	{`"long"`, avro(math.MaxInt64), `9223372036854775807`},
	{`"float"`, avro(float32(0.1)), `0.1`},
	{`"double"`, avro(19.99), `19.99`},
	{`"double"`, avro(math.NaN()), `"NaN"`},
	{`"float"`, avro(float32(math.Inf(-1))), `"-Infinity"`},
	{`{"type":"string","avro.java.string":"String"}`, avro("José \"J\""), `"José \"J\""`},
	{`"bytes"`, avro("\x03\xe8"), `"A+g="`},
	{`{"type":"enum","name":"E","symbols":["CREDIT","DEBIT"]}`, avro(1), `"DEBIT"`},
	{`["null","string"], "default":"a default that does not fit"`, avro(0), `null`},
	{`["null","string","long"]`, avro(2, 7), `7`},
	{twoEvents, avro(1, 30), `{"@type":"bank.Out","n":30}`},
	{`["null","R"]`, avro(1, 1, 0), `{"v":{"v":null}}`},
	{`{"type":"array","items":"string"}`, avro(2, "a", "\n", -1, 2, "c", 0), `["a","\n","c"]`},
	{`{"type":"array","items":"int"}`, avro(0), `[]`},
	{`{"type":"map","values":` + logical("int", "date") + `}`, avro(1, "k\"", 19845, 0), `{"k\"":"2024-05-02"}`},

	{decimalType(2), avro("\x03\xe8"), `10.00`},
	{decimalType(2), avro("\xff"), `-0.01`},
	{decimalType(0), avro("\x00\x80"), `128`},
	{decimalType(-3), avro("\x05"), `5e3`},
	{decimalType(2000000000), avro("\x05"), `5e-2000000000`},
	{`{"type":"bytes","logicalType":"decimal","precision":4}`, avro("\x05"), `5`},
	{`{"type":"fixed","name":"F","size":16,"logicalType":"decimal","precision":38,"scale":4}`, strings.Repeat("\xff", 15) + "\xfe", `-0.0002`},
	{`"bytes", "logicalType":"decimal", "scale":2`, avro("\x03\xe8"), `10.00`},
	{logical("bytes", "big-decimal"), avro(avro("\x03\xe8", 1)), `100.0`},
	{`{"type":"bytes","connect.name":"org.apache.kafka.connect.data.Decimal","connect.parameters":{"scale":"3"}}`, avro("\x03\xe8"), `1.000`},
	{
		`{"type":"record","name":"VariableScaleDecimal","namespace":"io.debezium.data","fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}`,
		avro(2, "\x04\xe2"), `12.50`,
	},
	{`{"type":"fixed","name":"F","size":16,"logicalType":"uuid"}`, "0123456789abcdef", `"30313233-3435-3637-3839-616263646566"`},

	{logical("int", "date"), avro(19845), `"2024-05-02"`},
	{logical("int", "date"), avro(-1), `"1969-12-31"`},
	{`["null","int"], "logicalType":"date"`, avro(1, 19845), `"2024-05-02"`},
	{logical("int", "time-millis"), avro(32_400_001), `"09:00:00.001"`},
	{logical("long", "timestamp-millis"), avro(1714640400000), `"2024-05-02T09:00:00Z"`},
	{logical("long", "timestamp-millis"), avro(-1), `"1969-12-31T23:59:59.999Z"`},
	{logical("long", "timestamp-micros"), avro(1714640400000001), `"2024-05-02T09:00:00.000001Z"`},
	{logical("long", "timestamp-nanos"), avro(1714640400120000000), `"2024-05-02T09:00:00.120Z"`},
	{logical("long", "local-timestamp-millis"), avro(1714640400000), `"2024-05-02T09:00:00"`},
	{logical("long", "something-new"), avro(5), `5`},
	{connectNamed("int", "io.debezium.time.Date"), avro(19845), `"2024-05-02"`},
	{connectNamed("long", "io.debezium.time.MicroTimestamp"), avro(9223372036825200000), `"294247-01-10T04:00:25.200Z"`},
	{connectNamed("long", "io.debezium.time.MicroTime"), avro(-3020399000000), `"-838:59:59"`},
}

func TestAvroValues(t *testing.T) {
	r := newRig(t)
	for _, c := range avroCases {
		expect(t, r.Decoder, testkit.Frame(r.add("AVRO", recordOf(c.fieldType)), c.payload), `{"v":`+c.want+`}`)
	}
}

func TestAvroAtTheTopLevel(t *testing.T) {
	r := newRig(t)
	expect(t, r.Decoder, testkit.Frame(r.add("", `"string"`), avro("A")), `"A"`)
	expect(t, r.Decoder, testkit.Frame(r.add("", `"bytes"`), "\x03\xe8"), `"A+g="`)
	for schema, c := range map[string]struct{ payload, typeName string }{
		twoEvents:                       {avro(1, 30), "Out"},
		`{"type":"map","values":"int"}`: {avro(1, "n", 30, 0), ""},
	} {
		document, err := r.Decode([]byte(testkit.Frame(r.add("", schema), c.payload)))
		testkit.Must(t, err)
		if n, _ := document.Field("n"); string(n.Text) != "30" || document.Type != c.typeName {
			t.Errorf("%s: n is %q, and the type %q", schema, n.Text, document.Type)
		}
	}
}

func TestAvroReferences(t *testing.T) {
	r := newRig(t)
	currency := r.AddReference("money.Currency", testkit.Schema{Text: `{"type":"enum","name":"money.Currency","symbols":["EUR","JPY"]}`})
	money := r.AddReference("money.Money", testkit.Schema{
		Text:       `{"type":"record","name":"Money","namespace":"money","fields":[{"name":"currency","type":"Currency"}]}`,
		References: []testkit.Reference{currency},
	})
	id := r.add("AVRO", recordOf(`{"type":"array","items":["money.Money","money.Currency"]}`), money, currency)
	expect(t, r.Decoder, testkit.Frame(id, avro(2, 0, 1, 1, 0, 0)), `{"v":[{"currency":"JPY"},"EUR"]}`)
}

func TestAvroRefusals(t *testing.T) {
	r := newRig(t)
	doubling := `{"type":"record","name":"T0","fields":[]}`
	for i := 1; i < 45; i++ {
		doubling = fmt.Sprintf(`{"type":"record","name":"T%d","fields":[{"name":"a","type":%s},{"name":"b","type":"T%d"}]}`, i, doubling, i-1)
	}
	for _, c := range []struct{ fieldType, payload, want string }{
		{`"string"`, avro(5, []byte("abc")), `bad_avro: the value does not fit schema 1: field "v": 5 bytes should follow, and 3 do`},
		{`"string"`, avro(-1), `bad_avro: …-1 bytes`},
		{`"string"`, avro("\xff"), `bad_avro: …not UTF-8`},
		{`"long"`, "", `bad_avro: …cut off`},
		{`"long"`, avro(1, 2), `bad_avro: …1 bytes follow its end`},
		{`"int"`, avro(1 << 31), `bad_avro: …too large for an int`},
		{`"boolean"`, "\x02", `bad_avro: …neither 0 nor 1`},
		{`["null","int"]`, avro(-1), `bad_avro: …no branch number -1`},
		{`{"type":"enum","name":"E","symbols":["A"]}`, avro(1), `bad_avro: …no symbol number 1`},
		{decimalType(2), avro(""), `bad_avro: …a decimal has 0 bytes`},
		{decimalType(2), avro(strings.Repeat("x", 1001)), `bad_avro: …a decimal has 1001 bytes`},
		{`{"type":"array","items":"null"}`, avro(math.MaxInt64), `bad_avro: …as JSON it would have more than`},
		{doubling, "", `bad_avro: …as JSON it would have more than`},
		{`"R"`, "", `bad_avro: …nested more than 100 deep`},

		{`"Missing"`, "", `bad_schema: …"Missing" is not defined`},
		{`{`, "", `bad_schema: …`},
		{`{"type":"bytes","logicalType":"decimal","scale":1.5}`, "", `bad_schema: …scale`},
		{`{"type":"fixed","name":"F"}`, "", `bad_schema: …has no size`},
		{strings.Repeat("[", 200) + strings.Repeat("]", 200), "", `bad_schema: …nested more than 100 deep`},
	} {
		expect(t, r.Decoder, testkit.Frame(r.add("AVRO", recordOf(c.fieldType)), c.payload), c.want)
	}
}

func TestDecimalsAndTimestampsKeepTheirValues(t *testing.T) {
	r := newRig(t)
	id := r.add("AVRO", `{"type":"record","name":"R","fields":[{"name":"amount","type":`+logical("bytes", "big-decimal")+
		`},{"name":"time","type":`+logical("long", "timestamp-nanos")+`}]}`)
	rapid.Check(t, func(t *rapid.T) {
		unscaled := rapid.SliceOfN(rapid.Byte(), 1, 20).Draw(t, "unscaled")
		scale, nanos := rapid.IntRange(-5, 45).Draw(t, "scale"), rapid.Int().Draw(t, "nanos")
		want := big.NewRat(int64(int8(unscaled[0])), 1)
		for _, c := range unscaled[1:] {
			want.Add(want.Mul(want, big.NewRat(256, 1)), big.NewRat(int64(c), 1))
		}
		factor, _ := new(big.Rat).SetString(fmt.Sprint("1e", -scale))
		want.Mul(want, factor)

		text := outcome(r.Decode([]byte(testkit.Frame(id, avro(avro(string(unscaled), scale), nanos)))))
		var got struct {
			Amount jsontext.Value `json:"amount"`
			Time   time.Time      `json:"time"`
		}
		err := json.Unmarshal([]byte(text), &got)
		amount, _ := new(big.Rat).SetString(string(got.Amount))
		if err != nil || amount.Cmp(want) != 0 || !got.Time.Equal(time.Unix(0, int64(nanos))) {
			t.Fatalf("got %s (%v), want %s at %s", text, err, want, time.Unix(0, int64(nanos)).UTC())
		}
	})
}
