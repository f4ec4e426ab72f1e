package expression

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"bankbalance/internal/decode"
)

const mappedAmount = `{"CREDIT": 1, "DEBIT": -1}[json.type] * json.n / 100`

func eventRecord() *decode.Record {
	record := decode.NewRecord(nil)
	record.Reset([]byte("A"), []byte(`{"type":"DEBIT","n":1250,"f":0.5,"yes":true,"no":false,"list":[1]}`))
	return record
}

func drawSource(t *rapid.T, depth int) string {
	if depth == 0 || rapid.IntRange(0, 3).Draw(t, "leaf") == 0 {
		return rapid.SampledFrom([]string{
			"json.type", "json.n", "json.f", "json.yes", "json.no", "json.list", "json.missing", "json.n.x", "key", "nil", "0", "1250", "0.5", `"DEBIT"`,
		}).Draw(t, "part")
	}
	form := rapid.SampledFrom([]string{
		"(%s == %s)", "(%s != %s)", "(%s && %s)", "(%s || %s)", "(%s + %s)", "(%s * %s)", "(%s / %s)", "(%s < %s)", "max(%s, %s)",
		`({"DEBIT": -1, "A": true}[%s] == %s)`,
	}).Draw(t, "form")
	return fmt.Sprintf(form, drawSource(t, depth-1), drawSource(t, depth-1))
}

func TestDirectEvaluationAgreesWithTheMachine(t *testing.T) {
	record, direct := eventRecord(), 0
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			source := drawSource(t, 2)
			program, err := Compile(source, Scope{})
			if err != nil {
				continue
			}
			usual, machine := program.Runner(), program.Runner()
			machine.shortcut = nil
			got, want := fmt.Sprint(usual.run(record, nil)), fmt.Sprint(machine.run(record, nil))
			if got != want {
				t.Fatalf("%s gives %s, and on the machine %s", source, got, want)
			}
			if _, ok := usual.shortcut.try(); ok {
				direct++
			}
		}
	})
	if direct == 0 {
		t.Error("nothing was evaluated directly")
	}
}

func BenchmarkMapping(b *testing.B) {
	for _, source := range []string{mappedAmount, `json.type == "DEBIT"`} {
		program, err := Compile(source, Scope{})
		if err != nil {
			b.Fatal(err)
		}
		record, usual, machine := eventRecord(), program.Runner(), program.Runner()
		machine.shortcut = nil
		for name, runner := range map[string]*Runner{"direct": usual, "machine": machine} {
			b.Run(name+" "+source, func(b *testing.B) {
				for b.Loop() {
					if _, err := runner.Value(record); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
