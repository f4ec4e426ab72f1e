package generate

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

type sent struct {
	Name   string
	Amount int
	Time   time.Time

	ID, Command, To, Of string
}

type recorder struct {
	t     *testing.T
	all   []sent
	stall map[int]time.Duration // by record
}

func (r *recorder) Send(_ context.Context, key, value []byte) error {
	var s sent
	if err := json.Unmarshal(value, &s); err != nil || s.Name != string(key) {
		r.t.Fatalf("key %s, value %s: %v", key, value, err)
	}
	time.Sleep(r.stall[len(r.all)])
	r.all = append(r.all, s)
	return nil
}

func generated(t *testing.T, plan Plan, stall map[int]time.Duration) []sent {
	t.Helper()
	r := &recorder{t: t, stall: stall}
	if err := Run(t.Context(), plan, r); err != nil || len(r.all) != int(plan.Count) {
		t.Fatalf("%d records, %v", len(r.all), err)
	}
	return r.all
}

func TestDefaultIsThreeAccountsInTurnEvery100Milliseconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, amounts := time.Now(), map[int]bool{}
		for i, s := range generated(t, Plan{Rate: DefaultRate, Count: 3000}, nil) {
			late := s.Time.Sub(start) - time.Duration(i)*100*time.Millisecond
			if s.Name != []string{"naver", "kakao", "line"}[i%3] || late.Abs() > time.Millisecond || s.Amount < 0 || s.Amount > 99 {
				t.Fatalf("record %d is %+v", i, s)
			}
			amounts[s.Amount] = true
		}
		if len(amounts) != 100 {
			t.Errorf("%d different amounts", len(amounts))
		}
	})
}

func TestAShortStallIsMadeUpAndALongOneIsNot(t *testing.T) {
	for stall, want := range map[time.Duration]time.Duration{500 * time.Millisecond: 2 * time.Second, time.Hour: time.Hour + 1900*time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			all := generated(t, Plan{Rate: 10, Count: 21}, map[int]time.Duration{0: stall})
			if took := all[20].Time.Sub(all[0].Time); (took - want).Abs() > time.Millisecond {
				t.Errorf("with a stall of %v it took %v, want %v", stall, took, want)
			}
		})
	}
}

func TestTheSeedFixesTheAmounts(t *testing.T) {
	same := func(a, b uint64) bool {
		return slices.EqualFunc(generated(t, Plan{Count: 50, Seed: a}, nil), generated(t, Plan{Count: 50, Seed: b}, nil),
			func(a, b sent) bool { return a.Amount == b.Amount })
	}
	if !same(1, 1) || same(1, 2) {
		t.Error("the amounts do not follow the seed")
	}
}

func TestRunEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Run(ctx, Plan{}, &recorder{t: t}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAccountsAreNamesOrANumber(t *testing.T) {
	for text, want := range map[string]string{
		`a"b, 김`: `a"b 김 a"b 김 a"b`,
		"4":      "naver kakao line account-4 naver",
		"1":      "naver naver naver naver naver",
		"7,8":    "7 8 7 8 7",
	} {
		plan := Plan{Count: 5}
		if err := plan.Accounts.UnmarshalText([]byte(text)); err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, s := range generated(t, plan, nil) {
			names = append(names, s.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
	for _, bad := range []string{"", "0", "-3", "a,,b", "\xff", strings.Repeat("a", 1025), "99999999999999999999"} {
		if new(Accounts).UnmarshalText([]byte(bad)) == nil {
			t.Errorf("%.20q was accepted", bad)
		}
	}
}

func TestAShareOfRecordsAreCommandsThatFitTogether(t *testing.T) {
	commands, ids := map[string]int{}, map[string]sent{}
	for range 2 { // a second run with the same seed must not repeat an id
		for _, s := range generated(t, Plan{Count: 2000, Commands: 0.5}, nil) {
			commands[s.Command]++
			_, repeated := ids[s.ID]
			settles := ids[s.Of].Command == "hold" && ids[s.Of].Name == s.Name
			if s.Command != "" && (s.ID == "" || repeated || s.To == s.Name || settles != (s.Amount == 0)) {
				t.Fatalf("%+v does not fit", s)
			}
			if s.Command != "" {
				ids[s.ID] = s
				delete(ids, s.Of)
			}
		}
	}
	if len(commands) != 6 || commands[""] < 1800 || commands[""] > 2200 {
		t.Errorf("the mix is %v", commands)
	}
}
