package ledger

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/big"
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func describe(key, value string) string {
	t, err := new(Parser).Parse([]byte(key), []byte(value))
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return string(refusal.Reason)
	}
	return string(t.AppendJSON(nil))
}

func TestAmounts(t *testing.T) {
	widest := strings.Repeat("9", 20) + "." + strings.Repeat("9", 18)
	for text, want := range map[string]string{
		"0": "0", "-0": "0", "-0.0e5": "0", "0e999999999999999999999": "0", "100": "100", "12.50": "12.5",
		"1e2": "100", "1.5E+3": "1500", "15e-1": "1.5", "0.05": "0.05", "100e-20": "0.000000000000000001",
		"0.001e22": "10000000000000000000", `"19.99"`: "19.99", `"\u0031e1"`: "10", widest: widest, "-" + widest: "-" + widest,
		"1." + strings.Repeat("0", 500): "1", "1" + strings.Repeat("0", 500) + "e-500": "1",
		"1e20": "", "1e-19": "", "9" + widest: "", widest + "9": "", "1e999999999999999999999": "",
		`""`: "", `"+1"`: "", `"01"`: "", `".5"`: "", `"5."`: "", `" 5"`: "", `"1e"`: "", `"1e+-1"`: "", `"NaN"`: "",
		"true": "", "null": "", "[1]": "", "{}": "",
	} {
		want = `{"name":"a","amount":` + want + "}"
		if strings.HasSuffix(want, ":}") {
			want = string(BadAmount)
		}
		if got := describe("a", `{"amount":`+text+"}"); got != want {
			t.Errorf("%.50s: got %s, want %s", text, got, want)
		}
	}
}

func TestTimes(t *testing.T) {
	for text, want := range map[string]string{
		`"2021-04-14"`: "2021-04-14T00:00:00Z", `"2021-04-14 12:30"`: "2021-04-14T12:30:00Z",
		`"2021-04-14T12:00:00.9999999999999Z"`: "2021-04-14T12:00:00.999Z", `"2021-04-14t12:00:00,12z"`: "2021-04-14T12:00:00.120Z",
		`"2021-04-14T12:00:00+09"`: "2021-04-14T03:00:00Z", `"2021-04-14 12:00:00 -0530"`: "2021-04-14T17:30:00Z",
		`"20210414T120000Z"`: "2021-04-14T12:00:00Z", `"2024-02-29T24:00:00"`: "2024-03-01T00:00:00Z",
		`"2016-12-31T23:59:60Z"`: "2016-12-31T23:59:59Z", `"9999-12-31T23:59:59.999Z"`: "9999-12-31T23:59:59.999Z",
		"0": "1970-01-01T00:00:00Z", "1618401600.5": "2021-04-14T12:00:00.500Z", "1.6184016e12": "2021-04-14T12:00:00Z",
		"99999999999": "5138-11-16T09:46:39Z", "100000000000": "1973-03-03T09:46:40Z",
		`"2023-02-29"`: "", `"2021-00-01"`: "", `"2021-0414"`: "", `"2021-04-14T"`: "", `"2021-04-14T24:00:01"`: "",
		`"2021-04-14T12:00:00."`: "", `"2021-04-14T12:00:00 "`: "", `"2021-04-14T12:00:00Z0"`: "", `"1969-12-31"`: "",
		`"1970-01-01T00:00:00+01:00"`: "", `"9999-12-31T23:59:59-01:00"`: "", `""`: "",
		"-0.0001": "", "1e19": "", "true": "", "19845": "", "20240502": "", `"19845"`: "", `"20240502090000"`: "",
		`"20240502"`: "2024-05-02T00:00:00Z", `"1618401600"`: "2021-04-14T12:00:00Z", `"1618401600.25"`: "2021-04-14T12:00:00.250Z",
		`"1618401600120"`: "2021-04-14T12:00:00.120Z", "1618401600120999": "2021-04-14T12:00:00.120Z",
		"1618401600120999999": "2021-04-14T12:00:00.120Z", `"1618401600120999999"`: "2021-04-14T12:00:00.120Z",
		"253402300799999": "9999-12-31T23:59:59.999Z", "253402300800000": "1978-01-11T21:31:40.800Z",
		`"2021-04-14T21:00+09:00[Asia/Seoul]"`: "2021-04-14T12:00:00Z", `"2021-04-14T21:00:00[Asia/Seoul]"`: "2021-04-14T12:00:00Z",
		`"2021-04-14T12:00Z[UTC]"`: "2021-04-14T12:00:00Z", `"2021-04-14T12:00[Mars/Olympus]"`: "", `"2021-04-14T12:00[Local]"`: "", `"]"`: "",
	} {
		want = `{"name":"a","amount":1,"time":"` + want + `"}`
		if strings.HasSuffix(want, `""}`) {
			want = string(BadTime)
		}
		if got := describe("a", `{"amount":1,"time":`+text+"}"); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestRecords(t *testing.T) {
	longest := strings.Repeat("x", MaxNameBytes)
	for _, c := range []struct{ key, value, want string }{
		{"", ` { "NAME" : "\uB124" , "\u0041mount" : 1 , "time" : null } ` + "\r\n", `{"name":"네","amount":1}`},
		{"k", `{"name":7,"amount":1,"Id":12,"x":{"amount":2},"x":0}`, `{"name":"k","amount":1,"id":"12"}`},
		{longest, `{"amount":1,"id":""}`, `{"name":"` + longest + `","amount":1}`},
		{longest + "x", `{"amount":1}`, "bad_account"},
		{"", `{"name":"","amount":1}`, "bad_account"},
		{"", `{"name":7,"amount":1}`, "bad_account"},
		{"k", `{"amount":1,"id":"x` + longest + `"}`, "bad_id"},
		{"k", `{"amount":1,"id":true}`, "bad_id"},
		{"k", `{"amount":null,"AMOUNT":1}`, "duplicate_field"},
		{"k", `{"amount":1}{"amount":2}`, "bad_json"},
		{"k", `{"amount":1,}`, "bad_json"},
		{"k", `{"amount":1`, "bad_json"},
		{"k", `[{"amount":1}]`, "bad_json"},
		{"k", "{\"amount\":1,\"x\":\"\xff\"}", "bad_json"},
		{"k", `{"amount":1,"x":` + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000) + "}", "bad_json"},
		{"k", "", "bad_json"},
		{"k", `{"amount":1,"Currency":"eur ","row_digest":"0000000100000002"}`, `{"name":"k","amount":1,"currency":"EUR","row_digest":"0000000100000002"}`},
		{"k", `{"amount":1,"currency":"","row_digest":"something else !"}`, `{"name":"k","amount":1}`},
		{"k", `{"amount":1,"currency":{"code":"EUR"}}`, "bad_currency"},
	} {
		if got := describe(c.key, c.value); got != c.want {
			t.Errorf("%.60s: got %.80s, want %.80s", c.value, got, c.want)
		}
	}
}

func TestRepeats(t *testing.T) {
	first := Transaction{Amount: WholeAmount(10), Time: 5, ID: []byte("t")}
	receipt := first.AppendReceipt(nil)
	for _, c := range []struct {
		amount   int64
		at       Time
		conflict bool
	}{{10, 5, false}, {10, NoTime, false}, {11, 5, true}, {10, 6, true}} {
		again := Transaction{Amount: WholeAmount(c.amount), Time: c.at}
		if _, conflict := errors.AsType[*Refusal](again.CheckRepeat(receipt)); conflict != c.conflict {
			t.Errorf("%+v: conflict is %v", c, conflict)
		}
	}
}

func TestOneIDOnTwoRowsOfOneLayoutIsAConflict(t *testing.T) {
	receipt := (&Transaction{Layout: 1, Description: 1}).AppendReceipt(nil)
	for again, conflict := range map[[2]uint32]bool{{1, 1}: false, {1, 2}: true, {2, 2}: false, {0, 0}: false} {
		if err := (&Transaction{Layout: again[0], Description: again[1]}).CheckRepeat(receipt); (err != nil) != conflict {
			t.Errorf("layout and description %v: %v", again, err)
		}
	}
}

func TestFormat1IsReadAsItsReleaseDid(t *testing.T) {
	for value, want := range map[string]string{
		`{"amount":1,"time":19845,"currency":[]}`: `{"name":"a","amount":1,"time":"1970-01-01T05:30:45Z"}`,
		`{"amount":1,"time":1618401600120999}`:    "", `{"amount":1,"time":"1618401600"}`: "", "\uFEFF" + `{"amount":1}`: "",
	} {
		got := ""
		if tx, err := new(Parser).ParseFormat1([]byte("a"), []byte(value)); err == nil {
			got = string(tx.AppendJSON(nil))
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", value, got, want)
		}
	}
}

// The model is math/big and package time. Between steps the balance passes through each stored form.
func TestBalanceMatchesNaiveModel(t *testing.T) {
	amounts := rapid.StringMatching(`-?(0|[1-9][0-9]{0,19}|9{20})(\.[0-9]{1,18})?`)
	rapid.Check(t, func(t *rapid.T) {
		var (
			parser  Parser
			balance Balance
			sum     big.Rat
			latest  int64
		)
		for i, text := range rapid.SliceOfN(amounts, 1, 40).Draw(t, "amounts") {
			millis := rapid.Int64Range(0, int64(MaxTime)-day).Draw(t, "millis")
			zone := time.FixedZone("", rapid.IntRange(-14*60, 14*60).Draw(t, "zone")*60)
			stamp := time.UnixMilli(millis).Add(999).In(zone).Format(time.RFC3339Nano)
			tx, err := parser.Parse([]byte("a"), fmt.Appendf(nil, `{"amount":%s,"time":%q}`, text, stamp))
			must(t, err)
			balance.Add(tx.Amount, tx.Time)
			must(t, balance.Unpack(balance.Pack(nil)))
			if i%3 == 0 {
				balance, err = parser.ParseBalance(balance.AppendJSON(nil))
				must(t, err)
			}

			amount, _ := new(big.Rat).SetString(text)
			sum.Add(&sum, amount)
			latest = max(latest, millis)
			want := fmt.Sprintf(`{"count":%d,"balance":%s,"time":%q}`, i+1,
				strings.TrimSuffix(strings.TrimRight(sum.FloatString(18), "0"), "."),
				strings.Replace(time.UnixMilli(latest).UTC().Format("2006-01-02T15:04:05.000Z"), ".000", "", 1))
			if got := string(balance.AppendJSON(nil)); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	})
}

func must(t *rapid.T, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

// Whatever is accepted is JSON, has the amount that math/big reads, and reads the same when written again.
func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"name":"kakao","amount":42,"time":"2021-04-14T12:00:00.123456Z"}`))
	f.Add([]byte(`{"Name":"\u00e9","amount":"-1.50e3","time":1618401600.5,"id":7,"x":[{}]}`))
	f.Fuzz(func(t *testing.T, value []byte) {
		original := bytes.Clone(value)
		tx, err := new(Parser).Parse(nil, value)
		if !bytes.Equal(value, original) {
			t.Fatal("the value was changed")
		}
		if err != nil {
			if _, ok := errors.AsType[*Refusal](err); !ok {
				t.Fatalf("%v is no refusal", err)
			}
			return
		}
		var naive struct{ Amount json.Number }
		if err := json.Unmarshal(value, &naive); err != nil {
			t.Fatal(err)
		}
		got, _ := new(big.Rat).SetString(tx.Amount.String())
		if want, ok := new(big.Rat).SetString(string(naive.Amount)); ok && got.Cmp(want) != 0 {
			t.Fatalf("amount %s was read as %s", naive.Amount, tx.Amount)
		}
		if again := string(tx.AppendJSON(nil)); describe("", again) != again {
			t.Fatalf("%s reads as %s", again, describe("", again))
		}
	})
}

func BenchmarkParse(b *testing.B) {
	var parser Parser
	key, value := []byte("kakao"), []byte(`{"name":"kakao","amount":42,"time":"2021-04-14T12:00:00.123Z"}`)
	for b.Loop() {
		if _, err := parser.Parse(key, value); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkUpdateBalance(b *testing.B) {
	var balance Balance
	packed, out := balance.Pack(nil), []byte(nil)
	for b.Loop() {
		_ = balance.Unpack(packed)
		balance.Add(WholeAmount(42), 1_618_401_600_123)
		packed, out = balance.Pack(packed[:0]), balance.AppendJSON(out[:0])
	}
}
