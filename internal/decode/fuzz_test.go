package decode_test

import (
	"bytes"
	"testing"

	"bankbalance/internal/decode"
)

func FuzzAvro(f *testing.F) {
	for _, c := range avroCases {
		f.Add(recordOf(c.fieldType), []byte(c.payload))
	}
	f.Fuzz(func(t *testing.T, schema string, payload []byte) { decode.CheckRecord(t, "AVRO", schema, payload) })
}

func FuzzProtobuf(f *testing.F) {
	for _, c := range protoCases {
		f.Add(messageOf(c.body), []byte("\x00"+c.payload))
	}
	f.Add(structDescriptor(f), []byte("\x00"+pb(1, pb(1, "k", 2, pb(3, "x")))))
	f.Fuzz(func(t *testing.T, schema string, payload []byte) { decode.CheckRecord(t, "PROTOBUF", schema, payload) })
}

// FuzzProtobufRecords keeps to valid schemas, which changes at random seldom give.
func FuzzProtobufRecords(f *testing.F) {
	r := newRig(f)
	for _, c := range protoCases {
		f.Add(uint8(r.add("PROTOBUF", messageOf(c.body))-1), []byte("\x00"+c.payload))
	}
	f.Fuzz(func(t *testing.T, index uint8, payload []byte) {
		raw := append([]byte{0, 0, 0, 0, 1 + index%uint8(len(protoCases))}, payload...)
		before := bytes.Clone(raw)
		document, err := r.Decode(raw)
		decode.CheckOutcome(t, document, err)
		if !bytes.Equal(raw, before) {
			t.Fatal("the record was changed")
		}
	})
}

func FuzzJSONSchema(f *testing.F) {
	f.Add(rowSchema, []byte(`{"after":{"amount":"A+g=","days":[19845],"parent":{"amount":"AQ=="}}}`))
	f.Fuzz(func(t *testing.T, schema string, payload []byte) { decode.CheckRecord(t, "JSON", schema, payload) })
}

func FuzzEnvelope(f *testing.F) {
	for _, c := range connectCases {
		f.Add([]byte(envelope(c.field, c.payload)))
	}
	d := decode.NewDecoder(nil)
	f.Fuzz(func(t *testing.T, raw []byte) {
		document, err := d.Decode(raw)
		decode.CheckOutcome(t, document, err)
	})
}
