package ledger

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestWindowsHaveOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"1h": "1h", "60m/3600s": "1h", "1h/15m": "1h/15m", "24h": "1d", "1d12h": "36h", "1.5s": "1500ms", "30d/1d": "30d/1d", "1h/25m": "1h/25m",
		"24h[Europe/Berlin]": "1d[Europe/Berlin]", "1d/1h[+05:30]": "1d/1h[+05:30]", "1d[UTC]": "1d",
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
		"1d[Local]": "is not a zone", "1d[Mars/Olympus]": "is not a zone",
		"15m/1h": "the size comes first", "1d/1s": "86400 windows; the limit is 10000",
	} {
		if err := new(Windows).UnmarshalText([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

// sumWindows files transactions of 1 in their panes, as the job does, and lists the windows.
func sumWindows(w Windows, from Time, times ...Time) []Span {
	panes := map[Time]Span{}
	for _, at := range times {
		start, end := w.Pane(at)
		panes[end] = Span{start, end, Flow{Count: panes[end].Count + 1}}
	}
	var ordered []Span
	for _, end := range slices.Sorted(maps.Keys(panes)) {
		ordered = append(ordered, panes[end])
	}
	return slices.Collect(w.Sum(ordered, from))
}

func TestWindowsFollowTheirZonesClocks(t *testing.T) {
	for _, c := range []struct{ windows, at, start, length string }{
		{"1d[Europe/Berlin]", "2024-03-31T21:59:59Z", "2024-03-30T23:00:00Z", "23h"},
		{"1d[Europe/Berlin]", "2024-03-31T22:00:00Z", "2024-03-31T22:00:00Z", "1d"},
		{"1d[Europe/Berlin]", "2024-10-27T22:59:59Z", "2024-10-26T22:00:00Z", "25h"},
		{"1h[Europe/Berlin]", "2024-10-27T01:30:00Z", "2024-10-27T01:00:00Z", "1h"},
		{"1h[Asia/Kolkata]", "2024-05-02T09:00:00Z", "2024-05-02T08:30:00Z", "1h"},
		{"1d[America/Sao_Paulo]", "2018-11-04T03:00:00Z", "2018-11-04T03:00:00Z", "23h"}, // it had no midnight
		{"1d[America/Havana]", "2024-11-03T05:30:00Z", "2024-11-03T04:00:00Z", "25h"},    // it had two
		{"1d[Pacific/Apia]", "2011-12-30T10:00:00Z", "2011-12-30T10:00:00Z", "1d"},       // the day before it was left out
		{"1d[America/New_York]", "1970-01-01T00:00:00Z", "1970-01-01T00:00:00Z", "5h"},
		{"1d[Europe/Berlin]", "2400-12-31T12:00:00Z", "2400-12-30T23:00:00Z", "1d"},
	} {
		var w Windows
		at, err := ParseTime([]byte(c.at))
		if err != nil || w.UnmarshalText([]byte(c.windows)) != nil {
			t.Fatal(c)
		}
		got := sumWindows(w, 0, at)
		if len(got) != 1 || got[0].Start.String() != c.start || Duration(got[0].End-got[0].Start).String() != c.length {
			t.Errorf("%v: got %v", c, got)
		}
	}
}

// The twin finds each edge by watching the zone's clocks, a quarter of an hour at a time.
func TestZonedWindowsAgreeWithANaiveTwin(t *testing.T) {
	const step = 15 * minute
	changes := map[string]Time{ // shortly before the clocks changed
		"Europe/Berlin": 1711670400_000, "America/New_York": 1730419200_000, "America/Sao_Paulo": 1550188800_000,
		"Australia/Lord_Howe": 1712275200_000, "Antarctica/Troll": 1729814400_000, "Pacific/Apia": 1325030400_000,
	}
	rapid.Check(t, func(t *rapid.T) {
		zone := rapid.SampledFrom(slices.Sorted(maps.Keys(changes))).Draw(t, "zone")
		var w Windows
		if err := w.UnmarshalText([]byte(rapid.SampledFrom([]string{"1d", "2d/1d", "6h", "90m", "1d/5h", "3h/75m"}).Draw(t, "size") + "[" + zone + "]")); err != nil {
			t.Fatal(err)
		}
		base := changes[zone]
		within := rapid.Map(rapid.Int64Range(0, 4*day/step), func(n int64) Time { return base + Time(n)*step })
		times, from := rapid.SliceOfN(within, 1, 30).Draw(t, "times"), within.Draw(t, "from")

		location, _ := time.LoadLocation(zone)
		reached := map[Time]Time{} // by reading
		for at, shown := base-5*day, base-6*day; at < base+9*day; at += step {
			_, offset := time.UnixMilli(int64(at)).In(location).Zone()
			for ; shown <= at+Time(offset)*second; shown += step {
				reached[shown] = at
			}
		}
		var want []Span
		lastEnd := from
		for reading := (base - 4*day) / Time(w.Hop) * Time(w.Hop); reading < base+6*day; reading += Time(w.Hop) {
			s := Span{Start: reached[reading], End: reached[reading+Time(w.Size)]}
			s.Count = int64(len(slices.DeleteFunc(slices.Clone(times), func(at Time) bool { return at < s.Start || at >= s.End })))
			if s.End > lastEnd && s.Count > 0 {
				want = append(want, s)
			}
			lastEnd = max(lastEnd, s.End)
		}
		if got := sumWindows(w, from, times...); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("got  %v\nwant %v", got, want)
		}
	})
}
