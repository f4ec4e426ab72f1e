package mapping

import (
	"errors"
	"strings"
	"testing"

	"bankbalance/internal/decode"
	"bankbalance/internal/ledger"
)

// flags reads "where=…", "ignore=…" and assignments of --map.
func flags(t testing.TB, given ...string) Spec {
	var where string
	var assignments, ignore []string
	for _, flag := range given {
		switch name, value, _ := strings.Cut(flag, "="); name {
		case "where":
			where = value
		case "ignore":
			ignore = append(ignore, value)
		default:
			assignments = append(assignments, flag)
		}
	}
	spec, err := NewSpec(where, assignments, ignore)
	if err != nil {
		t.Fatal(err)
	}
	return spec
}

func newReader(t testing.TB, spec Spec) *Reader {
	compiled, err := Compile(spec)
	if err != nil {
		t.Fatal(err)
	}
	return compiled.Reader()
}

func describe(r *Reader, key, value string) string {
	record := decode.NewRecord(nil)
	record.Reset([]byte(key), []byte(value))
	record.Headers = []decode.Header{{Key: []byte("trace"), Value: []byte("x")}}
	var tx ledger.Transaction
	counts, err := r.Read(record, &tx)
	if refusal, ok := errors.AsType[*ledger.Refusal](err); ok {
		return string(refusal.Reason) + ": " + refusal.Detail
	}
	if !counts {
		return "skipped"
	}
	return string(tx.AppendJSON(nil))
}

func TestOnlyAFlagThatReadsTheFieldSettlesItsDoubt(t *testing.T) {
	const counts, doubt = `{"name":"A","amount":`, "needs_mapping"
	for _, c := range []struct {
		value string
		flags []string
		want  string
	}{
		{`{"amount":5,"type":"debit"}`, nil, `--map 'amount={"debit": -1, "credit": 1}[string(json.type)] * json.amount'`},
		{`{"amount":5,"CreditDebitIndicator":"DBIT"}`, nil, `{"DBIT": -1, "CRDT": 1}`},
		{`{"amount":5,"event_type":"MoneyWithdrawn"}`, nil, doubt},
		{`{"amount":5,"direction":"DIRECTION_OUT"}`, nil, doubt},
		{`{"amount":5,"is_debit":true}`, nil, doubt},
		{`{"amount":5,"is_debit":false,"type":"deposit","card_type":"debit","note":"debit"}`, nil, counts + "5"},
		{`{"amount":-5,"type":"debit"}`, nil, counts + "-5"},
		{`{"cents":500,"type":"debit"}`, []string{"amount=json.cents/100"}, doubt},
		{`{"cents":500,"type":"debit"}`, []string{"amount=json.cents/100", `where=json.type != ""`}, doubt},
		{`{"cents":500,"type":"debit"}`, []string{"amount=json.cents/100", "ignore=json.type"}, counts + "5"},
		{`{"amount":5,"type":"debit"}`, []string{`amount=let t = json; t.type == "debit" ? -t.amount : t.amount`}, counts + "-5"},
		{`{"data":{"amount":5,"type":"debit"}}`, []string{"amount=json.data.amount"}, doubt},
		{`{"data":{"amount":5,"type":"debit"}}`, []string{"amount=json.data.amount", "ignore=data.type"}, counts + "5"},
		{`{"amount":5,"card":{"type":"debit"}}`, nil, counts + "5"},

		{`{"amount":5,"State":"Pending"}`, nil, `--where 'string(json.State ?? "") != "Pending"'`},
		{`{"amount":5,"type":"payment.failed"}`, nil, doubt},
		{`{"amount":5,"__deleted":"true"}`, nil, doubt},
		{`{"amount":5,"deleted_at":"2024-05-02"}`, nil, doubt},
		{`{"amount":5,"deleted_at":null,"__deleted":"false","status":"completed","state":"CA"}`, nil, counts + "5"},
		{`{"amount":5,"status":"failed"}`, []string{"where=json.amount > 0"}, doubt},
		{`{"amount":5,"status":"failed"}`, []string{`where=json.status != "failed"`}, "skipped"},
		{`{"op":"u","after":{"amount":5}}`, []string{"amount=json.after.amount"}, doubt},
		{`{"op":"d","before":{"amount":5}}`, []string{"amount=(json.after?.amount ?? 0) - (json.before?.amount ?? 0)"}, counts + "-5"},

		{`{"amount":5,"eventId":"e"}`, nil, "--map id=json.eventId"},
		{`{"amount":5,"eventId":"e"}`, []string{"id=nil"}, counts + "5}"},
		{`{"amount":5,"eventId":"e"}`, []string{"id=json.other"}, doubt},
		{`{"amount":5,"eventId":"e","id":1,"user_id":7}`, nil, `"id":"1"`},
		{`{"amount":{"value":5,"currency":"usd"}}`, []string{"amount=json.amount.value"}, "--map currency=json.amount.currency"},
		{`{"amount":5,"currency":"usd"}`, []string{"currency=nil"}, counts + "5}"},
		{`{"amount":5,"command":"sell"}`, nil, "bad_command"},
		{`{"amount":5,"command":"sell"}`, []string{"command=nil"}, counts + "5}"},
		{`{"amount":5,"id":1,"command":"withdraw","type":"debit","status":"pending"}`, nil, `"command":"withdraw"`},
		{`{"amount":5,"event_id":1,"command":"withdraw"}`, nil, "--map id=json.event_id"},
		{`{"amount":5,"id":1,"op":"pay","payee":{"id":"B"}}`, []string{`command={"pay": "transfer"}[json.op]`, "to=json.payee.id"}, `"command":"transfer","to":"B"`},
		{`{"amount":5,"to":"B","To":"C"}`, []string{"of=json.hold.id"}, counts + "5}"},
		{`{"amount":5,"id":1,"command":"transfer","to":"B","To":"C"}`, nil, "duplicate_field"},

		{`{"amount":5,"account":12}`, []string{"name=json.account"}, `{"name":"12"`},
		{`{"amount":5}`, []string{"name=json.account"}, "bad_account: --map name"},
		{`{"amount":5}`, []string{"amount=1/3"}, "bad_expression: --map amount: 1/3 has no exact decimal form"},
		{`{"amount":5`, []string{"where=json.amount > 0"}, "bad_json"},
		{`{"amount":5,"AMOUNT":6}`, nil, "duplicate_field"},
		{`12.5`, []string{"amount=json"}, counts + "12.5"},
		{"\x00\x00\x00\x00\x01\x02", nil, "--schema-registry"},
	} {
		reader := newReader(t, flags(t, c.flags...))
		describe(reader, "A", `{"x":1,"amount":1,"status":"ok"}`) // what it remembers of another record must not matter
		if got := describe(reader, "A", c.value); !strings.Contains(got, c.want) || strings.Contains(got, "skipped") != (c.want == "skipped") {
			t.Errorf("%s with %q:\n got %s\nwant %s", c.value, c.flags, got, c.want)
		}
	}
}

func TestKeysThatMayNotBeTheAccount(t *testing.T) {
	reader := newReader(t, Spec{})
	for _, c := range []struct {
		key, value string
		inDoubt    bool
	}{
		{`"A"`, `{"amount":1}`, true}, {`null`, `{"amount":1}`, true}, {`{"id":1}`, `{"amount":1}`, true}, {`Struct{id=1}`, `{"amount":1}`, true},
		{"\x00\x01", `{"amount":1,"name":"A"}`, true}, {"17", `{"amount":1,"name":"A","id":17}`, true}, {"17", `{"amount":1,"account_id":"A","id":17}`, true},
		{"\x00\x01", `{"amount":1}`, false}, {"17", `{"amount":1,"id":17}`, false}, {"17", `{"amount":1,"name":"17","id":17}`, false},
		{"A", `{"amount":1,"name":"Alice"}`, false}, {`"`, `{"amount":1}`, false},
	} {
		if got := describe(reader, c.key, c.value); strings.HasPrefix(got, "needs_mapping") != c.inDoubt {
			t.Errorf("the key %q with %s gives %s", c.key, c.value, got)
		}
	}
}

func TestSpecsAsPeopleTypeThem(t *testing.T) {
	spec := flags(t, "name = json.a\r\n\namount=json.b ==\n  1 ? 1 : 2\n", "where=key != 'x'")
	if got, want := spec.String(), `--where 'key != '\''x'\''' --map name=json.a --map 'amount=json.b ==`+"\n"+`  1 ? 1 : 2'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if !spec.Same(flags(t, `amount=json["b"]==1?1:2.0`, "name=json.a", `where=key != "x"`)) || spec.Same(flags(t, "name=json.a")) {
		t.Error("the spelling matters, or the meaning does not")
	}
	for _, bad := range [][]string{{"account=key"}, {"name"}, {"name="}, {"id=1", "id=2"}} {
		if _, err := NewSpec("", bad, nil); err == nil {
			t.Errorf("--map %q is accepted", bad)
		}
	}
}

// With no flags, whatever counts is what the ledger's own parser reads.
func FuzzRead(f *testing.F) {
	f.Add("A", `{"Amount":"1.5","time":1714640400,"id":1,"currency":"eur","type":"x"}`)
	f.Add("", `{"name":"A","amount":1,"status":{"a":[]},"op":"c"}`)
	reader := newReader(f, Spec{})
	f.Fuzz(func(t *testing.T, key, value string) {
		got := describe(reader, key, value)
		if !strings.HasPrefix(got, "{") || strings.HasPrefix(value, "\uFEFF") || strings.Contains(value, "payload") {
			return
		}
		if tx, err := new(ledger.Parser).Parse([]byte(key), []byte(value)); err != nil || string(tx.AppendJSON(nil)) != got {
			t.Fatalf("got %s, but the parser gives %s (%v)", got, tx.AppendJSON(nil), err)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for _, c := range []struct {
		name, value string
		flags       []string
	}{
		{"plain", `{"name":"kakao","amount":42,"time":"2021-04-14T12:00:00.123Z"}`, nil},
		{"mapped", `{"event_id":"e1","account_id":"A","type":"DEBIT","amount_minor":1250,"currency":"EUR","status":"POSTED","occurred_at":"2024-05-02T09:00:00Z"}`,
			[]string{`where=json.status == "POSTED"`, "name=json.account_id", "id=json.event_id", "time=json.occurred_at",
				`amount={"CREDIT": 1, "DEBIT": -1}[json.type] * json.amount_minor / 100`}},
	} {
		b.Run(c.name, func(b *testing.B) {
			reader, record, key, value := newReader(b, flags(b, c.flags...)), decode.NewRecord(nil), []byte("kakao"), []byte(c.value)
			var tx ledger.Transaction
			b.ReportAllocs()
			for b.Loop() {
				record.Reset(key, value)
				if counts, err := reader.Read(record, &tx); !counts {
					b.Fatal(err)
				}
			}
		})
	}
}
