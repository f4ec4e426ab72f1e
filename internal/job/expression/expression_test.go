package expression

import (
	"fmt"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"bankbalance/internal/decode"
)

func record(key, value []byte) *decode.Record {
	r := decode.NewRecord(nil)
	r.Reset(key, value)
	r.Headers = []decode.Header{{Key: []byte("id"), Value: []byte("old")}, {Key: []byte("id"), Value: []byte("7")}, {Key: []byte("no-value")}}
	return r
}

// evaluate runs an expression on a record without a key, and returns its text, "nil" or its error.
func evaluate(source, value string) string {
	program, err := Compile(source, Scope{})
	if err != nil {
		return "refused: " + err.Error()
	}
	switch text, ok, err := program.Runner().Append(nil, record(nil, []byte(value))); {
	case err != nil:
		return "failed: " + err.Error()
	case !ok:
		return "nil"
	default:
		return string(text)
	}
}

const sample = `{"big":9007199254740993,"a":0.1,"b":0.20,"hundred":1.0e2,"list":[0.1,0.2,3],"text":"12.50","o":{"z":null,"y":"é"}}`

func TestResults(t *testing.T) {
	for source, want := range map[string]string{
		`json.big > 9007199254740992`:                                  "true",
		`json.big == 9007199254740992.0`:                               "false",
		`json.big + 0.5`:                                               "9007199254740993.5",
		`json.a + json.b == 0.3`:                                       "true",
		`"é" != "" && 0.1 + 0.2 == .3`:                                 "true",
		`0.30000000000000000001 > 0.3`:                                 "true",
		`9223372036854775807 + 1`:                                      "9223372036854775808",
		`-(-9223372036854775807 - 1)`:                                  "9223372036854775808",
		`json.hundred in [1, 100]`:                                     "true",
		`json.hundred in 1..100`:                                       "true",
		`json.b in [0.2, 5]`:                                           "true",
		`json.b in [0, 1]`:                                             "false",
		`0 < json.a <= 0.1`:                                            "true",
		`0.5 < -json.a + sum(json.list, # * 0.5) < 1.56`:               "true",
		`[json.a in ["x"], json.hundred in ["x"], key in [""]]`:        "[false,false,false]",
		`[json.a not in [0.1], json.o.z in [0]]`:                       "[false,false]",
		`count(json.list, # < 1) > 1.5`:                                "true",
		`sum(map(1..3, # / 2)) + sum(1..3)`:                            "9",
		`sort([2, 1]) == [1, 2.0]`:                                     "true",
		`[json.big in 1..json.big, json.a in 0..1, 3 not in 1..2]`:     "[true,false,true]",
		`json.o.y in ["é", "x"]`:                                       "true",
		`1 / 3 * 3`:                                                    "1",
		`1 / 3 < 0.3333333333333333333334`:                             "true",
		`[7 / 2, -7 % 2, json.b % 1, 2 ** -2, 1.1 ^ 2]`:                "[3.5,-1,0.2,0.25,1.21]",
		`[round(2.5), round(-2.5), floor(-0.1), ceil(.1)]`:             "[3,-3,-1,1]",
		`[abs(-json.a), int(-1.9), int("007"), 1_0.0]`:                 "[0.1,-1,7,10]",
		`[sum(json.list), mean(json.list), sum([])]`:                   "[3.3,1.1,0]",
		`sum(json.list, # * 2)`:                                        "6.6",
		`[min(json.list), max(json.a, 0.05)]`:                          "[0.1,0.1]",
		`reduce(json.list, #acc + #)`:                                  "3.3",
		`json.list | filter(# > 0.1) | len()`:                          "2",
		`uniq([0.5, 0.50, 1 / 2])`:                                     "[0.5]",
		`groupBy(json.list, # > 1)`:                                    `{"false":[0.1,0.2],"true":[3]}`,
		`json.list[1 + 1]`:                                             "3",
		`float(json.text) * 2`:                                         "25",
		`let x = json.a; x + x`:                                        "0.2",
		`[type(json.a), type(json.hundred)]`:                           `["float","int"]`,
		`json.o`:                                                       `{"y":"é","z":null}`,
		`string([key, json.b])`:                                        "[null,0.2]",
		`keys(json.o)`:                                                 `["y","z"]`,
		`toJSON(fromJSON(value).big)`:                                  "9007199254740993",
		`upper(json.o.y) + json.text[:2]`:                              "É12",
		`json.text + json.text`:                                        "12.5012.50",
		`json.text < json.o.y`:                                         "true",
		`json.missing?.deeper ?? key ?? "none"`:                        "none",
		`[json.a, len(json), "big" in json]`:                           "[0.1,7,true]",
		`[json.a, json["te" + "xt"], json?.b, json["o"].y]`:            `[0.1,"12.50",0.2,"é"]`,
		`let j = json; [json.a, j.b]`:                                  "[0.1,0.2]",
		`-1 < -json.a < -0.05 * 1`:                                     "true",
		`[headers.id, headers["no-value"], headers.x, len(headers)]`:   `["7",null,null,2]`,
		`[json.o?.y, json.o.z?.y, json.o.z?.y.x, json.x?.y?.z]`:        `["é",null,null,null]`,
		`{"a": 1, "b": -0.5}["b"] * 1250 / 100`:                        "-6.25",
		`decode('"A"') + decode('{"id":"B"}').id`:                      "AB",
		`json.a > 0 ? "fine" : fail("negative")`:                       "fine",
		`[1 / 1000000000000000000 / 100, 0.0000000001 * 0.0000000001]`: "[0.00000000000000000001,0.00000000000000000001]",
		`json.missing`:                                                 "nil",
		`date("2021-04-14") + duration("1h") * 2`:                      "2021-04-14T02:00:00Z",
		`duration("90m").Hours() == 1.5`:                               "true",
		`date("2021-04-14").Unix() + 0.5`:                              "1618358400.5",
		`int(date("2021-04-14").Month())`:                              "4",
	} {
		if got := evaluate(source, sample); got != want {
			t.Errorf("%s gives %s, want %s", source, got, want)
		}
	}
}

func TestFailures(t *testing.T) {
	nested := strings.Repeat("[", 200) + strings.Repeat("]", 200)
	for _, c := range []struct{ source, value, want string }{
		{`string(key)`, "", "nil has no text"},
		{`key + "x"`, "", "nil + string"},
		{`join([key, "x"])`, "", "nil"},
		{`json.a > 1`, `{}`, "nil > int"},
		{`json.a > 1`, `{"a":"2"}`, "string > int"},
		{`json.a + ""`, `{"a":0.5}`, "float + string"},
		{`json`, `{"a":1} x`, "not valid JSON"},
		{`json`, `[1,]`, "not valid JSON"},
		{`json`, ``, "not valid JSON"},
		{`json`, "\"\xff\"", "not valid JSON"},
		{`json`, `{"a":1,"a":2}`, "twice"},
		{`json`, nested, "limit of 128"},
		{`json`, strings.Repeat("[", 1<<20), "not valid JSON"},
		{`json.b`, `{"a":1,"b":{"c":1,"\u0063":2}}`, `"c" is given twice`},
		{`json.b.c`, `{"a":1,"b":{"c":1,"\u0063":2}}`, `"c" is given twice`},
		{`json.a.b`, `{}`, "cannot fetch b from nil"},
		{`json.a?.b`, `{"a":1}`, "cannot fetch b from a number"},
		{`{"a": 1}[json.a] * 2`, `{"a":"b"}`, "nil * int"},
		{`fail("no " + value)`, `luck`, "no luck"},
		{`json.a`, `{"a":1,"b":[1,]}`, "not valid JSON"},
		{`json.a`, `{"a":1,`, "not valid JSON"},
		{`json.a`, `{"a":1,2:3}`, "not valid JSON"},
		{`json.a`, "{\"a\":1,\"b\":\"\xff\"}", "not valid JSON"},
		{`json.a`, `{"a":` + nested + "}", "limit of 128"},
		{`json.a`, `{"a":1,"b":` + strings.Repeat("[", 1<<20), "not valid JSON"},
		{`1 / 0`, ``, "division by zero"},
		{`json`, `1e999999999999999999999`, "1000 digits"},
		{`json`, strings.Repeat("9", 1<<20), "1000 digits"},
		{`json ** 99999999`, `2`, "1000 digits"},
		{`reduce(1..99, #acc * #acc, 2)`, "", "1000 digits"},
		{`reduce(1..99, #acc + #acc, "x")`, "", "past the limit"},
		{`reduce(1..99, [#acc, #acc], value)`, "some text to repeat", "past the limit"},
		{`json ** 0.5`, `2`, "whole exponent"},
		{`1 / json`, `0`, "division by zero"},
		{`1 / json`, `3`, "round it"},
		{`json.list[0.5]`, `{"list":[1]}`, "float"},
		{`int(value)`, `0x10`, "not a number"},
		{`sum(json)`, `[1,null]`, "nil is not a number"},
		{`sort(json)`, `[0.5,0.25]`, "float"},
		{`upper(value)`, "\xff", "UTF-8"},
		{`[value]`, "\xff", "UTF-8"},
	} {
		if got := evaluate(c.source, c.value); !strings.HasPrefix(got, "failed: ") || !strings.Contains(got, c.want) || strings.Contains(got, "<nil>") {
			t.Errorf("%s on %.40q gives %.200q, want a failure with %q", c.source, c.value, got, c.want)
		}
	}
}

func TestRefusalsPointAtThePlace(t *testing.T) {
	scope := Scope{Condition: true}
	for source, want := range map[string]string{
		`len(valu) >= 5`:                   "unknown name valu (1:5), at the ^ in: len(^valu) >= 5",
		`len(value) >=`:                    "(1:13)",
		`value > 5`:                        "mismatched types string and int) (1:7)",
		`value matches "("`:                "regexp",
		`len(value)`:                       "expected bool",
		`now() == nil`:                     "unknown name now",
		`$env.json == nil`:                 "unknown name $env (1:1)",
		`json > 1e-9999`:                   "1000 digits (1:8)",
		strings.Repeat("1+", 2000) + "1>0": "nodes",
		strings.Repeat("(", 1<<20):         "the limit is 16384",
	} {
		if _, err := Compile(source, scope); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s gives %.200v, want %q", source, err, want)
		}
	}
}

func TestJSONIsParsedOnlyWhenItIsReached(t *testing.T) {
	if got := evaluate(`value startsWith "{" && json.a > 1`, "plain"); got != "false" {
		t.Fatal(got)
	}
}

func TestARunnerForgetsTheLastRecord(t *testing.T) {
	runner := compiled(t, `key != nil ? true : json?.a`).Runner()
	var got []string
	for _, r := range [][2][]byte{{{}, nil}, {nil, []byte(`{"a":false}`)}, {nil, nil}, {nil, []byte(`{"a":true}`)}} {
		got = append(got, fmt.Sprint(runner.Test(record(r[0], r[1]))))
	}
	if got, want := strings.Join(got, "; "), "true <nil>; false <nil>; false the result is nil, not true or false; true <nil>"; got != want {
		t.Fatal(got)
	}
}

func TestAFieldIsForgottenWithItsRecord(t *testing.T) {
	runner, got := compiled(t, `json.a ?? "-"`).Runner(), []byte{}
	for _, value := range []string{`{"a":"x"}`, `{"b":{"a":"y"}}`, `{"\u0061":{"b":1}}`, `{}`} {
		got, _, _ = runner.Append(got, record(nil, []byte(value)))
	}
	if string(got) != `x-{"b":1}-` {
		t.Fatal(string(got))
	}
}

// A job halts unless its expression is the same as the stored one, which the first release stored as the library printed it.
func TestSameIgnoresOnlyTheSpelling(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{`key+'-'+ value[ :2]`, `key + "-" + value[:2]`}:                 true,
		{`json.a * 2.0`, `json.a * 2`}:                                   true,
		{`0 < json['a'] < 1.50 * 2.0`, `0 < json.a && json.a < 1.5 * 2`}: true,
		{`(key + value)[:2]`, `key + value[:2]`}:                         false,
		{`(json.ok ? json.a : json.b).c`, `json.ok ? json.a : json.b.c`}: false,
		{`json > 0.30000000000000000001`, `json > 0.3`}:                  false,
		{`key`, ``}: false,
	} {
		if Same(pair[0], pair[1]) != want {
			t.Errorf("%s and %s: want %v", pair[0], pair[1], want)
		}
	}
}

func TestFieldsAreThoseThatAreNamed(t *testing.T) {
	for source, want := range map[string]string{
		`key + value`:                                          "[]",
		`{"a": 1}[json.type] * json["a b"].c`:                  "[json json.a b json.a b.c json.type]",
		`(json.after ?? json.before)?.account + headers.id`:    "[headers headers.id json json.after json.after.account json.before json.before.account]",
		`let row = json.ok ? json.a : json; row.b + json[key]`: "[json json.a json.a.b json.b json.ok]",
	} {
		if got := fmt.Sprint(compiled(t, source).Fields); got != want {
			t.Errorf("%s names %s, want %s", source, got, want)
		}
	}
}

func compiled(t testing.TB, source string) *Program {
	program, err := Compile(source, Scope{})
	if err != nil {
		t.Fatal(err)
	}
	return program
}

func BenchmarkTest(b *testing.B) {
	key, value := []byte("kakao"), []byte(`{"name":"kakao","amount":142.25,"time":"2021-04-14T12:00:00.123456Z"}`)
	for _, source := range []string{`len(value) >= 5`, `json.amount > 100`, `json.amount > -0.5`, `json.name == key`, `len(json) == 3`,
		`{"kakao": 1, "line": -1}[json.name] * json.amount / 100 != 0`} {
		b.Run(source, func(b *testing.B) {
			runner := compiled(b, source).Runner()
			b.ReportAllocs()
			r := record(nil, nil)
			for b.Loop() {
				r.Reset(key, value)
				if passed, err := runner.Test(r); !passed {
					b.Fatal(passed, err)
				}
			}
		})
	}
}

func TestArithmeticMatchesBigRationals(t *testing.T) {
	number := rapid.StringMatching(`-?(0|[1-9][0-9]{0,21})(\.[0-9]{1,20})?(e-?[0-9])?`)
	rapid.Check(t, func(t *rapid.T) {
		a, b := number.Draw(t, "a"), number.Draw(t, "b")
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		spell := func(r *big.Rat) string {
			return strings.TrimSuffix(strings.TrimRight(r.FloatString(80), "0"), ".")
		}
		want := fmt.Sprintf("[%s,%s,%s,%s,%t,%t,true]", spell(new(big.Rat).Quo(x, big.NewRat(100, 1))), spell(new(big.Rat).Add(x, y)), spell(new(big.Rat).Sub(x, y)),
			spell(new(big.Rat).Mul(x, y)), x.Cmp(y) < 0, x.Cmp(y) == 0)
		if got := evaluate(`let a = json[0]; let b = json[1]; [a / 100, a + b, a - b, a * b, a < b, a == b, a + b - b == a]`, "["+a+","+b+"]"); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}
