package inspect

import (
	"bytes"
	"testing"
	"unicode/utf8"

	"encoding/json/jsontext"

	"bankbalance/internal/ledger"
)

func TestCorrectableJSON(t *testing.T) {
	for _, c := range []struct{ key, value, want string }{
		{"kakao", `{"amount":"1,50"}`, `{"name":"kakao","amount":"1,50"}`},
		{"kakao", "{ \"NAME\": \"other\",\n \"amount\": 1.10, \"n\\u0061me\": {\"name\": 1} }", `{"name":"kakao","amount":1.10}`},
		{"kakao", `{"amount":1,"amount":2,"x":{"name":[1, 2]}}`, `{"name":"kakao","amount":1,"amount":2,"x":{"name":[1,2]}}`},
		{"", `{"name":"line","amount":123456789012345678901234}`, `{"name":"line","amount":123456789012345678901234}`},
		{"", `{}`, `{}`},
		{`a"b`, `{}`, `{"name":"a\"b"}`},
		{"kakao", "{\"amount\":1\n", `{"name":"kakao","value":"{\"amount\":1\n"}`},
		{"kakao", `{"amount":1} x`, `{"name":"kakao","value":"{\"amount\":1} x"}`},
		{"", `[1]`, `{"value":"[1]"}`},
		{"kakao", "{\"x\":\"\xff\"}", `{"name":"kakao","value_base64":"eyJ4Ijoi/yJ9"}`},
		{"\xff", `{"name":"line","amount":1}`, `{"key_base64":"/w==","value":"{\"name\":\"line\",\"amount\":1}"}`},
	} {
		if got := (DeadLetter{key: []byte(c.key), value: []byte(c.value)}).CorrectableJSON(); string(got) != c.want {
			t.Errorf("%q, %q:\n got %s\nwant %s", c.key, c.value, got, c.want)
		}
	}
}

// Sent again as it is, a line must never count for another account or with another amount.
func FuzzCorrectableJSONKeepsTheMeaning(f *testing.F) {
	f.Add([]byte("kakao"), []byte(`{"Name":"line", "amount":"1.50","id":7}`))
	f.Add([]byte{}, []byte(`{"name":"line","amount":1,"amount":2}`))
	f.Add([]byte("kakao"), []byte(`5`))
	f.Fuzz(func(t *testing.T, key, value []byte) {
		letter := DeadLetter{key: key, value: value}
		line := letter.CorrectableJSON()
		for _, printed := range []jsontext.Value{line, letter.FullJSON()} {
			if !printed.IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) || !utf8.Valid(printed) || bytes.ContainsAny(printed, "\r\n") {
				t.Fatalf("%q is not one line of JSON", printed)
			}
		}
		before, err := new(ledger.Parser).Parse(key, value)
		if err != nil || !utf8.Valid(key) {
			return
		}
		after, err := new(ledger.Parser).Parse(nil, line)
		if err != nil || !bytes.Equal(before.AppendJSON(nil), after.AppendJSON(nil)) {
			t.Errorf("%s: %v", line, err)
		}
	})
}
