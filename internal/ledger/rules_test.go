package ledger

import (
	"strings"
	"testing"
)

func parse(t *testing.T, value string) Transaction {
	t.Helper()
	tx, err := new(Parser).Parse([]byte("A"), []byte(value))
	if err != nil {
		t.Fatal(err)
	}
	return tx
}

func TestTheFieldsOfACommand(t *testing.T) {
	for fields, want := range map[string]string{
		`"command":"TRANSFER","amount":5,"to":17`:     `"amount":5,"id":"1","command":"transfer","to":"17"}`,
		`"command":"capture","of":"h","to":""`:        `{"name":"A","id":"1","command":"capture","of":"h"}`,
		`"command":"floor","amount":0`:                `"amount":0,"id":"1","command":"floor"}`,
		`"command":"","amount":-5,"to":"B","TO":{}`:   `"amount":-5,"id":"1"}`,
		`"command":"credit","amount":5`:               "bad_command",
		`"command":true,"amount":5`:                   "bad_command",
		`"command":"transfer","amount":5`:             "bad_command",
		`"command":"transfer","amount":5,"to":"A"`:    "bad_command",
		`"command":"transfer","amount":5,"to":["B"]`:  "bad_command",
		`"command":"hold","amount":5,"to":"B"`:        "bad_command",
		`"command":"withdraw","amount":5,"of":"h"`:    "bad_command",
		`"command":"release"`:                         "bad_command",
		`"command":"release","of":"h","amount":0`:     "bad_amount",
		`"command":"reverse","of":"h","amount":5`:     "bad_amount",
		`"command":"capture","of":"h","amount":0`:     "bad_amount",
		`"command":"withdraw","amount":-5`:            "bad_amount",
		`"command":"floor"`:                           "bad_amount",
		`"command":"reverse","of":"h","OF":"another"`: "duplicate_field",
	} {
		if got := describe("A", `{"id":1,`+fields+`}`); !strings.HasSuffix(got, want) {
			t.Errorf("%s gives %s, want %s", fields, got, want)
		}
	}
	if got := describe("A", `{"command":"withdraw","amount":5}`); got != "bad_id" {
		t.Errorf("a command without an id gives %s", got)
	}
}

func TestTheRules(t *testing.T) {
	const row = `{"count":1,"balance":100,"time":"1970-01-01T00:00:00Z","currency":"EUR","held":30,"floor":-10}`
	hold, payment := Reference{Known: true, Command: Hold, Amount: WholeAmount(30)}, Reference{Known: true, Amount: WholeAmount(500)}
	for _, c := range []struct {
		fields string
		of     Reference
		want   string // count, balance, held and floor, or a reason
	}{
		{`"amount":-500`, Reference{}, "2 -400 30 -10"},
		{`"command":"withdraw","amount":80`, Reference{}, "2 20 30 -10"},
		{`"command":"withdraw","amount":80.01`, Reference{}, "insufficient_funds"},
		{`"command":"transfer","amount":80,"to":"B"`, Reference{}, "2 20 30 -10"},
		{`"command":"transfer","amount":81,"to":"B"`, Reference{}, "insufficient_funds"},
		{`"command":"hold","amount":80`, Reference{}, "1 100 110 -10"},
		{`"command":"hold","amount":81`, Reference{}, "insufficient_funds"},
		{`"command":"hold","amount":1,"currency":"usd"`, Reference{}, "other_currency"},
		{`"command":"capture","of":"h"`, hold, "2 70 0 -10"},
		{`"command":"capture","of":"h","amount":25`, hold, "2 75 0 -10"},
		{`"command":"capture","of":"h","amount":30.01`, hold, "exceeds_hold"},
		{`"command":"capture","of":"h"`, payment, "unknown_reference"},
		{`"command":"capture","of":"h"`, Reference{Known: true, Command: Hold, Declined: true}, "unknown_reference"},
		{`"command":"release","of":"h"`, hold, "1 100 0 -10"},
		{`"command":"release","of":"h"`, Reference{Known: true, Command: Hold, Settled: true}, "already_settled"},
		{`"command":"reverse","of":"p"`, payment, "2 -400 30 -10"},
		{`"command":"reverse","of":"p"`, Reference{}, "unknown_reference"},
		{`"command":"reverse","of":"p"`, hold, "not_reversible"},
		{`"command":"reverse","of":"p"`, Reference{Known: true, Command: Transfer}, "not_reversible"},
		{`"command":"reverse","of":"p"`, Reference{Known: true, Command: Withdraw, Declined: true}, "not_reversible"},
		{`"command":"reverse","of":"p"`, Reference{Known: true, Command: Capture, Settled: true}, "already_settled"},
		{`"command":"floor","amount":1000`, Reference{}, "1 100 30 1000"},
	} {
		before, err := new(Parser).ParseBalance([]byte(row))
		if err != nil {
			t.Fatal(err)
		}
		tx := parse(t, `{"id":1,`+c.fields+`}`)
		after, declined := Decide(before, &tx, 7, c.of)
		got := strings.Join([]string{WholeAmount(after.Count).String(), after.Sum.String(), after.Held.String(), after.Floor.String()}, " ")
		if declined != nil {
			got = string(declined.Reason)
		}
		if got != c.want || (declined == nil && after.Time != 7) || (declined != nil && string(after.AppendJSON(nil)) != row) {
			t.Errorf("%s gives %s and %s, want %s", c.fields, got, after.AppendJSON(nil), c.want)
		}
	}
}

func TestEachFormOfARowSurvivesStorage(t *testing.T) {
	var unpacked Balance // reused, as the job does
	for _, rest := range []string{`,"currency":"EUR","held":0.5,"floor":-500`, `,"held":30`, `,"currency":"EUR"`, `,"floor":1`, ``} {
		row := `{"count":3,"balance":70,"time":"2021-04-14T12:00:00Z"` + rest + `}`
		balance, err := new(Parser).ParseBalance([]byte(row))
		if err == nil {
			err = unpacked.Unpack(balance.Pack(nil))
		}
		if got := string(unpacked.AppendJSON(nil)); err != nil || got != row {
			t.Errorf("%s comes back as %s, %v", row, got, err)
		}
	}
}

func TestAnIDThatComesAgainWithAnotherCommandIsAConflict(t *testing.T) {
	uses := []string{
		`"amount":5`, `"command":"withdraw","amount":5`, `"command":"transfer","amount":5,"to":"B"`, `"command":"transfer","amount":5,"to":"C"`,
		`"command":"capture","of":"h"`, `"command":"capture","of":"h","amount":5`, `"command":"capture","of":"g"`, `"command":"release","of":"h"`,
	}
	for _, first := range uses {
		for _, second := range uses {
			a, b := parse(t, `{"id":1,`+first+`}`), parse(t, `{"id":1,`+second+`}`)
			var travelled Transaction
			if err := travelled.Unpack(b.Pack(nil)); err != nil {
				t.Fatal(err)
			}
			if err := travelled.CheckRepeat(a.AppendReceipt(nil)); (err == nil) != (first == second) {
				t.Errorf("%s after %s gives %v", second, first, err)
			}
		}
	}
}
