package book

import (
	_ "embed"
	"encoding/binary"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// An EventFormat writes bank transactions as a payment system would: under its own names, with a direction and minor units,
// and now and then with a pending payment between them that must not count.
type EventFormat string

// The formats. The zero value stands for the balancer's own plain records.
const (
	JSONEvents     EventFormat = "json"
	AvroEvents     EventFormat = "avro"
	ProtobufEvents EventFormat = "protobuf"
)

// EventFlags tell the balancer how to read events.
var EventFlags = []string{
	"--where", `json.status == "POSTED"`,
	"--map", "name=json.account_id", "--map", "time=json.occurred_at", "--map", "id=nil",
	"--map", `amount={"CREDIT": 1, "DEBIT": -1}[json.direction] * json.amount_minor / 100`,
}

// The events' schemas.
var (
	//go:embed event.avsc
	AvroSchema string
	//go:embed event.proto
	ProtobufSchema string
)

// The ids that a registry must give the schemas.
const (
	AvroSchemaID     = 1
	ProtobufSchemaID = 2
)

const eventCurrency, pendingOneIn = "EUR", 20

var merchants = []string{"Corner Bakery", "Northern Rail", "Café São Bento", "City Power and Water"}

// An event has its enums and its bool as the numbers that Avro and Protobuf write.
type event struct {
	id, account, merchant                     string
	debit, minor, posted, millis, mcc, online int64
}

func (b *Bank) writeEvent(t transaction, pending bool) []byte {
	random := b.random.Uint64()
	e := event{
		id:      fmt.Sprintf("%08x-%04x-4%03x-8%03x-%012x", b.made, random>>48, random>>36&0xfff, random>>24&0xfff, random&(1<<48-1)),
		account: string(keyName(t.account)), merchant: merchants[random%uint64(len(merchants))],
		minor: max(t.cents, -t.cents), millis: t.millis, mcc: 5000 + int64(random%1000), online: int64(random >> 63),
	}
	if t.cents < 0 {
		e.debit = 1
	}
	if !pending {
		e.posted = 1
	}
	switch b.Events {
	case AvroEvents:
		return e.avro()
	case ProtobufEvents:
		return e.protobuf()
	default:
		return e.json()
	}
}

func (e *event) json() []byte {
	return fmt.Appendf(nil, `{"event_id":"%s","account_id":"%s","direction":"%s","amount_minor":%d,"currency":"%s",`+
		`"status":"%s","occurred_at":"%s","merchant":"%s","mcc":%d,"online":%t}`,
		e.id, e.account, []string{"CREDIT", "DEBIT"}[e.debit], e.minor, eventCurrency,
		[]string{"PENDING", "POSTED"}[e.posted], appendInstant(nil, e.millis), e.merchant, e.mcc, e.online == 1)
}

func frame(schemaID uint32) []byte {
	return binary.BigEndian.AppendUint32(append(make([]byte, 0, 128), 0), schemaID)
}

func (e *event) avro() []byte {
	out := frame(AvroSchemaID)
	number := func(n int64) { out = binary.AppendVarint(out, n) }
	text := func(s string) { out = append(binary.AppendVarint(out, int64(len(s))), s...) }
	text(e.id)
	text(e.account)
	number(e.debit)
	number(e.minor)
	text(eventCurrency)
	number(e.posted)
	number(e.millis)
	number(1) // the union's second branch
	text(e.merchant)
	number(e.mcc)
	return append(out, byte(e.online))
}

// A message is Protobuf being written. It leaves out a number that is 0, as proto3 does.
type message []byte

func (m message) number(field protowire.Number, n int64) message {
	if n == 0 {
		return m
	}
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(n))
}

func (m message) text(field protowire.Number, s string) message {
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), s)
}

func (e *event) protobuf() []byte {
	const firstMessage = 0
	timestamp := message{}.number(1, e.millis/1000).number(2, e.millis%1000*1e6)
	return message(append(frame(ProtobufSchemaID), firstMessage)).
		text(1, e.id).text(2, e.account).number(3, e.debit).number(4, e.minor).text(5, eventCurrency).
		number(6, e.posted).text(7, string(timestamp)).text(8, e.merchant).number(9, e.mcc).number(10, e.online)
}
