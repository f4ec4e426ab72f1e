package decode_test

import (
	"strings"
	"testing"

	"bankbalance/internal/decode"
	"bankbalance/internal/testkit"
)

func envelope(field, payload string) string {
	return `{"schema":{"type":"struct","fields":[{"field":"s","type":"string"},{"field":"v",` + field + `}]},"payload":{"s":"\"","v":` + payload + `}}`
}

const (
	connectDecimal = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`
	connectDate    = `"type":"int32","name":"org.apache.kafka.connect.data.Date"`
)

var connectCases = []struct{ field, payload, want string }{
	{connectDecimal, `"A+g="`, `10.00`},
	{connectDecimal, `"\/w=="`, `-0.01`},
	{connectDecimal, `12.5`, `12.5`},
	{connectDecimal, `null`, `null`},
	{connectDate, `19845`, `"2024-05-02"`},
	{`"type":"int64","name":"org.apache.kafka.connect.data.Timestamp"`, `1714640400000`, `"2024-05-02T09:00:00Z"`},
	{`"type":"int64","name":"io.debezium.time.NanoTimestamp"`, `1714640400000000001`, `"2024-05-02T09:00:00.000000001Z"`},
	{`"type":"int32","name":"date"`, `19845`, `19845`},
	{`"type":"bytes"`, `"A+g="`, `"A+g="`},
	{`"type":"struct","name":"io.debezium.data.VariableScaleDecimal"`, `{"scale":1,"value":"fQ=="}`, `12.5`},
	{`"type":"struct","fields":[{"field":"d",` + connectDecimal + `}]`, `{"x":["\n"], "d":"A+g=", "y":"\""}`, `{"x":["\n"],"d":10.00,"y":"\""}`},
	{`"type":"array","items":{` + connectDate + `}`, `[0, null]`, `["1970-01-01",null]`},
	{`"type":"map","keys":{"type":"string"},"values":{` + connectDecimal + `}`, `{"fee":"AQ=="}`, `{"fee":0.01}`},
	{`"type":"map","keys":{` + connectDate + `},"values":{` + connectDecimal + `}`, `[[1,"AQ=="]]`, `[["1970-01-02",0.01]]`},
}

func TestConnectEnvelope(t *testing.T) {
	d := decode.NewDecoder(nil)
	for _, c := range connectCases {
		expect(t, d, envelope(c.field, c.payload), `{"s":"\"","v":`+c.want+`}`)
	}
	expect(t, d, `{"payload":"A","schema":{"type":"string"}}`, `"A"`)
	expect(t, d, `{"schema":null,"payload":{"amount":1}}`, `{"amount":1}`)
	expect(t, d, envelope(connectDecimal, `"10.00"`), `bad_json: …field "v": the decimal "10.00" is not in base64`)
	expect(t, d, envelope(connectDate, `1.5`), `bad_json: …no whole number`)
	expect(t, d, envelope(`"type":"bytes","name":"org.apache.kafka.connect.data.Decimal"`, `"AQ=="`), `bad_schema: …scale is missing`)
	expect(t, d, envelope(strings.Repeat(`"type":"array","items":{`, 200)+strings.Repeat("}", 200), `[]`), `bad_schema: …nested more than 100 deep`)
}

func TestWhatOnlyLooksLikeAnEnvelopeStaysShut(t *testing.T) {
	for _, raw := range []string{
		`{"schema":"v1","payload":{"amount":1}}`,
		`{"schema":{"type":"payment"},"payload":{"amount":1}}`,
		`{"schema":{"type":"struct"},"payload":{"amount":1},"amount":2}`,
	} {
		expect(t, decode.NewDecoder(nil), raw, raw)
	}
}

const rowSchema = `{"properties":{"after":{"oneOf":[{"type":"null"},{"$ref":"#/definitions/row"}]}},"definitions":{"row":{"properties":{
		"amount":{"type":"number","title":"org.apache.kafka.connect.data.Decimal","connect.parameters":{"scale":"2"}},
		"days":{"type":"array","items":{"$ref":"day.json"}}, "parent":{"$ref":"#/definitions/row"}}}}}`

func TestJSONSchema(t *testing.T) {
	r := newRig(t)
	expect(t, r.Decoder, testkit.Frame(r.add("JSON", `{"type":"object"}`), `{"amount":0.10,"a":{"b":1}}`), `{"amount":0.10,"a":{"b":1}}`)
	expect(t, r.Decoder, testkit.Frame(1, `{"amount":`), `bad_json: …not valid JSON`)

	day := r.AddReference("day.json", testkit.Schema{Type: "JSON", Text: `{"type":"integer","title":"io.debezium.time.Date"}`})
	id := r.add("JSON", rowSchema, day)
	expect(t, r.Decoder, testkit.Frame(id, `{"after":{"amount":"A+g=","days":[19845],"parent":{"amount":"AQ=="}}}`),
		`{"after":{"amount":10.00,"days":["2024-05-02"],"parent":{"amount":0.01}}}`)
}
