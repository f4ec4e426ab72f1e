package book

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"
)

// A Spanner cuts an account's transactions into windows or sessions.
type Spanner struct {
	Route string // the last part of the API's path, and the field of its answer
	cut   func(byTime []entry) []flow
}

// A flow sums up the transactions of one window or session.
type flow struct{ start, end, count, in, out int64 }

func (f *flow) add(e entry) {
	f.count++
	f.in += max(e.cents, 0)
	f.out += max(-e.cents, 0)
}

// Windows have the given size, and start at every multiple of hop.
func Windows(size, hop time.Duration) Spanner {
	length, step := size.Milliseconds(), hop.Milliseconds()
	return Spanner{"windows", func(byTime []entry) []flow {
		windows := map[int64]flow{}
		for _, e := range byTime {
			for start := e.millis - e.millis%step; start+length > e.millis; start -= step {
				w := windows[start]
				w.start, w.end = start, start+length
				w.add(e)
				windows[start] = w
			}
		}
		return slices.SortedFunc(maps.Values(windows), func(a, b flow) int { return cmp.Compare(a.start, b.start) })
	}}
}

// Sessions run from a transaction to the last one that follows without a pause longer than gap.
func Sessions(gap time.Duration) Spanner {
	return Spanner{"sessions", func(byTime []entry) (sessions []flow) {
		for i, e := range byTime {
			if i == 0 || e.millis-byTime[i-1].millis > gap.Milliseconds() {
				sessions = append(sessions, flow{start: e.millis})
			}
			s := &sessions[len(sessions)-1]
			s.end = e.millis
			s.add(e)
		}
		return sessions
	}}
}

// A span is a window or session as the API spells it.
type span struct {
	Start   string      `json:"start"`
	End     string      `json:"end"`
	Count   int64       `json:"count"`
	Balance json.Number `json:"balance"`
	In      json.Number `json:"in"`
	Out     json.Number `json:"out"`
}

func (f *flow) span() span {
	money := func(cents int64) json.Number { return json.Number(appendMoney(nil, cents)) }
	return span{
		string(appendInstant(nil, f.start)), string(appendInstant(nil, f.end)),
		f.count, money(f.in - f.out), money(f.in), money(f.out),
	}
}

// CheckSpans holds each account's windows or sessions against the transactions that counted, so the
// audit must be complete. It calls get with a path of the HTTP API for the body of its answer.
func (a *BankAudit) CheckSpans(spanner Spanner, get func(path string) ([]byte, error)) error {
	for key, first := range a.bank.first {
		if first == 0 {
			continue
		}
		path := fmt.Sprintf("/v1/accounts/%s/%s", keyName(key), spanner.Route)
		body, err := get(path)
		if err != nil {
			return err
		}
		if err := compareSpans(body, spanner.Route, spanner.cut(a.countedByTime(first))); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

func (a *BankAudit) countedByTime(first int32) (counted []entry) {
	for i := first; i != 0; i = a.bank.entries[i].next {
		if a.counted[i] {
			counted = append(counted, a.bank.entries[i])
		}
	}
	slices.SortFunc(counted, func(a, b entry) int { return cmp.Compare(a.millis, b.millis) })
	return counted
}

func compareSpans(body []byte, field string, want []flow) error {
	var answer map[string]json.RawMessage
	if err := json.Unmarshal(body, &answer); err != nil {
		return fmt.Errorf("%.200q: %w", body, err)
	}
	var got []span
	if err := json.Unmarshal(answer[field], &got); err != nil {
		return fmt.Errorf("%.200q: %w", body, err)
	}
	for i := range min(len(got), len(want)) {
		if got[i] != want[i].span() {
			return fmt.Errorf("got %+v, want %+v", got[i], want[i].span())
		}
	}
	if len(got) != len(want) {
		return fmt.Errorf("got %d %s, want %d", len(got), field, len(want))
	}
	return nil
}
