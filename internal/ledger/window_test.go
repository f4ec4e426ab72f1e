package ledger

import (
	"strings"
	"testing"
)

func TestWindowsHaveOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"1h": "1h", "60m/3600s": "1h", "1h/15m": "1h/15m", "24h": "1d", "1d12h": "36h", "1.5s": "1500ms", "30d/1d": "30d/1d", "1h/25m": "1h/25m",
	} {
		var w Windows
		if err := w.UnmarshalText([]byte(text)); err != nil || w.String() != want {
			t.Errorf("%s is read as %q (%v), want %s", text, w, err, want)
		}
	}
}

func TestBadWindowsAreRefused(t *testing.T) {
	const noDuration = "is not a duration"
	for text, want := range map[string]string{
		"": noDuration, "0s": noDuration, "-1h": noDuration, "1d-1h": noDuration, "10": noDuration, "1.5d": noDuration, "d": noDuration,
		"1500us": noDuration, "36501d": noDuration, "1h/": noDuration, "1h/1m/1s": noDuration,
		"15m/1h": "the size comes first", "1d/1s": "86400 windows; the limit is 10000",
	} {
		if err := new(Windows).UnmarshalText([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}
