package decode_test

import (
	"testing"

	"bankbalance/internal/testkit"
)

// payments registers one event of ten fields in each format, and returns a record of each.
func payments(r rig) map[string][]byte {
	const (
		event, account, merchant = "8f14e45f-ceea-467f-a0e6-5b4c1d2e3f40", "ACC-0012345", "Corner Bakery"
		text                     = `{"event_id":"` + event + `","account_id":"` + account + `","direction":"DEBIT","amount_minor":1250,"currency":"EUR",` +
			`"status":"POSTED","occurred_at":"2024-05-02T09:00:00.123Z","merchant":"` + merchant + `","mcc":5462,"card_present":true}`
	)
	avroID := r.add("AVRO", `{"type":"record","name":"Payment","fields":[{"name":"event_id","type":"string"},{"name":"account_id","type":"string"},
		{"name":"direction","type":{"type":"enum","name":"Direction","symbols":["CREDIT","DEBIT"]}},{"name":"amount_minor","type":"long"},
		{"name":"currency","type":"string"},{"name":"status","type":{"type":"enum","name":"Status","symbols":["POSTED"]}},
		{"name":"occurred_at","type":{"type":"long","logicalType":"timestamp-millis"}},{"name":"merchant","type":["null","string"]},
		{"name":"mcc","type":"int"},{"name":"card_present","type":"boolean"}]}`)
	protoID := r.add("PROTOBUF", messageOf(`enum Status { NONE = 0; POSTED = 1; } string event_id = 1; string account_id = 2; Side direction = 3;
		int64 amount_minor = 4; string currency = 5; Status status = 6; google.protobuf.Timestamp occurred_at = 7; string merchant = 8; int32 mcc = 9; bool card_present = 10;`))
	return map[string][]byte{
		"JSON":       []byte(text),
		"JSONSchema": []byte(testkit.Frame(r.add("JSON", "{}"), text)),
		"Avro":       []byte(testkit.Frame(avroID, avro(event, account, 1, 1250, "EUR", 0, 1714640400123, 1, merchant, 5462, true))),
		"Protobuf": []byte(testkit.Frame(protoID,
			"\x00"+pb(1, event, 2, account, 3, 2, 4, 1250, 5, "EUR", 6, 1, 7, pb(1, 1714640400, 2, 123_000_000), 8, merchant, 9, 5462, 10, 1))),
	}
}

func TestEveryFormatGivesTheSameDocumentWithoutAllocating(t *testing.T) {
	r := newRig(t)
	records := payments(r)
	for format, raw := range records {
		expect(t, r.Decoder, string(raw), string(records["JSON"]))
		allocations := testing.AllocsPerRun(100, func() { _, _ = r.Decode(raw) })
		if allocations > 0 && !testkit.RaceDetector() { // which turns some of the compiler's optimizations off
			t.Errorf("%s: %v allocations a record", format, allocations)
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	r := newRig(b)
	for format, raw := range payments(r) {
		b.Run(format, func(b *testing.B) {
			for b.Loop() {
				if _, err := r.Decode(raw); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
