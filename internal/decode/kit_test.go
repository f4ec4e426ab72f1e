package decode_test

import (
	"errors"
	"strings"
	"testing"

	"bankbalance/internal/decode"
	"bankbalance/internal/testkit"
)

// A rig is a decoder with a fake registry.
type rig struct {
	*testkit.Registry
	*decode.Decoder
}

func newRig(t testing.TB) rig {
	fake := testkit.NewRegistry(t)
	return rig{fake, newDecoder(t, decode.RegistryOptions{URL: fake.URL})}
}

func newDecoder(t testing.TB, options decode.RegistryOptions) *decode.Decoder {
	registry, err := decode.NewRegistry(options)
	testkit.Must(t, err)
	return decode.NewDecoder(registry)
}

func (r rig) add(kind, text string, references ...testkit.Reference) int {
	return r.Add(testkit.Schema{Type: kind, Text: text, References: references})
}

// outcome is the document as JSON, or "REASON: detail" for a refusal, or "later: error".
func outcome(document *decode.Document, err error) string {
	if refusal, final := errors.AsType[*decode.Error](err); final {
		return refusal.Reason + ": " + refusal.Detail
	}
	if err != nil {
		return "later: " + err.Error()
	}
	return string(document.AppendJSON(nil))
}

// expect takes want as the whole outcome. Only an error may leave parts out, with "…".
func expect(t *testing.T, d *decode.Decoder, raw, want string) {
	t.Helper()
	got := outcome(d.Decode([]byte(raw)))
	if !matches(got, want) {
		t.Errorf("got  %.600s\nwant %s", got, want)
	}
}

func matches(got, want string) bool {
	if !strings.Contains(want, "…") {
		return got == want
	}
	for i, part := range strings.Split(want, "…") {
		before, after, found := strings.Cut(got, part)
		if !found || (i == 0 && before != "") {
			return false
		}
		got = after
	}
	return true
}
