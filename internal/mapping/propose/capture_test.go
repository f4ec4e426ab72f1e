package propose

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"bankbalance/internal/ledger"
	"bankbalance/internal/mapping"
)

// A change is shaped like those of Debezium 3.8 on PostgreSQL, with fewer fields. A row is the members of a JSON object, or "".
type change struct {
	id            int // 0 for no key
	op            string
	lsn           int
	before, after string
}

// Connect writes these amounts in base64, as hundredths.
const (
	zero = `"AA=="`
	five = `"AfQ="`
	ten  = `"A+g="`
)

func row(account, amount string) string {
	return fmt.Sprintf(`"id":1,"account":%q,"amount":%s`, account, amount)
}

func captured(amountDefault string, changes ...change) (sample Sample) {
	columns := `"type":"struct","fields":[{"field":"amount","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}` + amountDefault + `}]`
	object := func(members string) string {
		if members == "" {
			return "null"
		}
		return "{" + members + "}"
	}
	for i, c := range changes {
		var key []byte
		if c.id != 0 {
			key = fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[{"type":"int32","field":"id"}]},"payload":{"id":%d}}`, c.id)
		}
		sample.Records = append(sample.Records, Record{Key: key, Value: fmt.Appendf(nil,
			`{"schema":{"type":"struct","fields":[{"field":"before",%s},{"field":"after",%[1]s}]},`+
				`"payload":{"before":%s,"after":%s,"source":{"ts_ms":%d,"lsn":%d},"op":%q,"ts_ms":%d}}`,
			columns, object(c.before), object(c.after), 1714640400000+c.lsn, c.lsn, c.op, 1714640500000+i)})
		if c.op == "d" {
			sample.Records = append(sample.Records, Record{Key: key})
		}
	}
	return sample
}

func TestProposalsForChangeCaptureGiveTheTablesSumsOrADeadLetter(t *testing.T) {
	snapshot := []change{{1, "r", 100, "", row("A", ten)}, {2, "r", 100, "", row("A", ten)}}
	then := func(changes ...change) Sample { return captured("", append(snapshot[:2:2], changes...)...) }
	entry := func(status, kind string) string {
		return fmt.Sprintf(`%s,"status":%q,"type":%q`, row("A", ten), status, kind)
	}
	for name, c := range map[string]struct {
		sample     Sample
		sums, dead string
	}{
		"a snapshot with equal rows":    {then(), "map[A:20]", ""},
		"a snapshot that starts again":  {then(change{1, "r", 150, "", row("A", ten)}), "map[A:20]", "was counted with the time"},
		"inserts, two by one COPY":      {then(change{3, "c", 200, "", row("B", five)}, change{4, "c", 200, "", row("B", five)}), "map[A:20 B:10]", ""},
		"a change captured twice":       {then(change{3, "c", 200, "", row("B", five)}, change{3, "c", 200, "", row("B", five)}), "map[A:20 B:5]", ""},
		"a delete":                      {then(change{1, "d", 200, row("A", ten), ""}), "map[A:10]", ""},
		"a new amount":                  {then(change{1, "u", 100, row("A", ten), row("A", five)}), "map[A:15]", ""},
		"a new amount after zero":       {then(change{3, "u", 200, row("A", zero), row("A", five)}), "map[A:25]", ""},
		"a new primary key":             {then(change{1, "d", 200, row("A", ten), ""}, change{9, "c", 200, "", row("A", ten)}), "map[A:20]", ""},
		"a new account":                 {then(change{1, "u", 200, row("A", ten), row("B", ten)}), "map[A:20]", "another account"},
		"a truncate":                    {then(change{0, "t", 200, "", ""}), "map[A:20]", "truncated"},
		"an update without the row":     {then(change{1, "u", 200, "", row("A", five)}), "map[A:20]", "REPLICA IDENTITY"},
		"a delete with zeros for a row": {then(change{1, "d", 200, row("A", zero), ""}), "map[A:20]", "REPLICA IDENTITY"},
		"a delete with nulls for a row": {then(change{1, "d", 200, `"account":null,"amount":null`, ""}), "map[A:20]", "REPLICA IDENTITY"},
		"a delete with defaults for a row": {
			captured(`,"default":`+five, snapshot[0], change{1, "d", 200, row("A", five), ""}), "map[A:10]", "REPLICA IDENTITY",
		},
		"no primary key": {captured("", change{0, "r", 100, "", row("A", ten)}, change{0, "r", 100, "", row("A", ten)}), "map[A:20]", ""},
		"a status and a direction": {captured("",
			change{1, "c", 1, "", entry("PENDING", "DEBIT")}, change{1, "u", 2, entry("PENDING", "DEBIT"), entry("POSTED", "DEBIT")},
			change{2, "c", 3, "", entry("POSTED", "CREDIT")}, change{2, "u", 4, entry("POSTED", "CREDIT"), entry("FAILED", "CREDIT")},
			change{3, "c", 5, "", entry("POSTED", "DEBIT")}, change{3, "d", 6, entry("POSTED", "DEBIT"), ""},
		), "map[A:-10]", ""},
	} {
		proposal, err := Flags(mapping.Spec{}, c.sample)
		if err != nil || proposal == nil {
			t.Fatalf("%s: no proposal (%v)", name, err)
		}
		sums, dead := map[string]ledger.Amount{}, ""
		for _, v := range proposal.Verdicts {
			if v.Refusal != nil {
				dead += v.Refusal.Detail
			} else if tx := v.Transaction; tx != nil && !v.Repeated {
				sums[string(tx.Account)] = sums[string(tx.Account)].Add(tx.Amount)
			}
		}
		if fmt.Sprint(sums) != c.sums || !strings.Contains(dead, c.dead) || (dead == "") != (c.dead == "") {
			t.Errorf("%s: %v, and dead letters %q, with %s", name, sums, dead, proposal.Spec)
		}
	}
}

func TestTheDocumentedRecipeIsTheProposedOne(t *testing.T) {
	page, err := os.ReadFile("../../../docs/schemas.md")
	if err != nil {
		t.Fatal(err)
	}
	recipe := regexp.MustCompile(`(?s)BALANCER_MAP='(.*?)'.*?--where '(.*?)'`).FindStringSubmatch(string(page))
	documented, err := mapping.NewSpec(recipe[2], recipe[1:2], nil)
	if err != nil {
		t.Fatal(err)
	}
	proposal, err := Flags(mapping.Spec{}, captured("", change{1, "r", 100, "", row("A", ten)}))
	if err != nil {
		t.Fatal(err)
	}
	if !proposal.Spec.Same(documented) {
		t.Errorf("proposed %s\ndocumented %s", proposal.Spec, documented)
	}
}
