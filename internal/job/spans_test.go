package job

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"bankbalance/internal/ledger"
	"bankbalance/internal/stream/jobapi"
)

const hour = ledger.Day / 24

// payment is a record of account A whose time is its timestamp.
func payment(at int64, amount string) jobapi.Record {
	return jobapi.Record{Key: []byte("A"), Value: []byte(`{"amount":` + amount + `}`), Timestamp: at}
}

// A plainSpan is a window or session in the models' terms.
type plainSpan struct{ start, end, count, in, out int64 }

func (s *plainSpan) merge(o plainSpan) {
	s.count, s.in, s.out = s.count+o.count, s.in+o.in, s.out+o.out
}

// A model keeps every window or session of one account in a list.
type model struct {
	BalanceOptions
	horizon int64
	spans   []plainSpan
}

func (m *model) expired(s plainSpan) bool {
	if m.SessionGap > 0 {
		return s.end+int64(m.SessionGap) < m.horizon
	}
	return s.end <= m.horizon
}

func (m *model) add(at, amount int64) jobapi.Outcome {
	m.horizon = max(m.horizon, at-int64(m.Retention))
	m.spans = slices.DeleteFunc(m.spans, m.expired)
	one, outcome := plainSpan{at, at, 1, max(amount, 0), max(-amount, 0)}, jobapi.CountedLate
	var fresh []plainSpan
	if m.SessionGap > 0 {
		fresh = append(fresh, one)
	}
	for start := at; m.SessionGap == 0 && start >= 0 && start+int64(m.Windows.Size) > at; start-- {
		if start%int64(m.Windows.Hop) == 0 {
			one.start, one.end = start, start+int64(m.Windows.Size)
			fresh = append(fresh, one)
		}
	}
	for _, s := range fresh {
		m.spans = slices.DeleteFunc(m.spans, func(old plainSpan) bool {
			gap := int64(m.SessionGap)
			same := (gap == 0 && old.start == s.start) || (gap > 0 && old.start-gap <= at && at <= old.end+gap)
			if same {
				s.start, s.end = min(s.start, old.start), max(s.end, old.end)
				s.merge(old)
			}
			return same
		})
		if !m.expired(s) {
			m.spans, outcome = append(m.spans, s), jobapi.Counted
		}
	}
	return outcome
}

func (m *model) between(from, to int64) (lines []string) {
	slices.SortFunc(m.spans, func(a, b plainSpan) int { return cmp.Compare(a.start, b.start) })
	for _, s := range m.spans {
		if s.start < to && (s.end > from || (s.end == from && m.SessionGap > 0)) {
			lines = append(lines, fmt.Sprintf("%d-%d: %d, %d = %d - %d", s.start, s.end, s.count, s.in-s.out, s.in, s.out))
		}
	}
	return lines
}

func (o *BalanceOptions) read(v View, r Range) Spans {
	if o.SessionGap > 0 {
		return must(ReadSessions(v, o.SessionGap, []byte("A"), r))
	}
	return must(ReadWindows(v, o.Windows, []byte("A"), r))
}

func spell(spans Spans) (lines []string) {
	for _, s := range spans.List {
		line := fmt.Sprintf("%d-%d: %d, %s = %s - %s", s.Start, s.End, s.Count, s.Balance(), s.In, s.Out)
		if s.Partial {
			line += ", partial"
		}
		lines = append(lines, line)
	}
	return lines
}

var allTime = Range{To: ledger.MaxTime + 1, Limit: 1 << 20}

func wantSpans(t *testing.T, spans Spans, want ...string) {
	t.Helper()
	if got := spell(spans); !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestWindowsAndSessionsFollowNaiveModels(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// rapid prefers small numbers and short lists, which would leave the tree flat.
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		width, records := int64(1)<<(4+random.IntN(10)), 1+random.Int64N(2000)
		m := model{Retention: ledger.Duration(1 + random.Int64N(2*width))}
		if hop := ledger.Duration(1 + random.IntN(6)); random.IntN(2) == 0 {
			m.SessionGap = hop
		} else {
			m.Windows = ledger.Windows{Size: hop + ledger.Duration(random.IntN(2)*random.IntN(12)), Hop: hop}
		}
		task, drift := newFakeTask(Balance(m.BalanceOptions)), random.Int64N(3)-1
		for i := range records {
			at := 2*width + drift*i*2*width/records + random.Int64N(width/(1+drift*drift*7))
			if drift == 0 {
				at -= 2 * width
			}
			amount := random.Int64N(200) - 100
			if got, _ := task.process(payment(at, fmt.Sprint(amount))); got != m.add(at, amount) {
				t.Fatalf("%+v: record %d at %d has the outcome %d", m.BalanceOptions, i, at, got)
			}
		}
		if got, want := spell(m.read(fakeView{task}, allTime)), m.between(0, 1<<40); !slices.Equal(got, want) {
			t.Fatalf("%+v:\ngot  %q\nwant %q", m.BalanceOptions, got, want)
		}
		from := random.Int64N(4 * width)
		r := Range{ledger.Time(from), ledger.Time(from + 1 + random.Int64N(width)), 1 + random.IntN(20)}
		want := m.between(from, int64(r.To))
		for first := true; first || r.From > 0; first = false {
			page := m.read(fakeView{task}, r)
			n := min(r.Limit, len(want))
			if got := spell(page); !slices.Equal(got, want[:n]) || (page.Next > 0) != (len(want) > n) {
				t.Fatalf("%+v, %+v:\ngot  %q, next %d\nwant %q", m.BalanceOptions, r, got, page.Next, want)
			}
			want, r.From = want[n:], page.Next
		}
	})
}

func TestWorkPerRecordIsBoundedInAnyOrder(t *testing.T) {
	const spans = 20_000
	orders := map[string][]int{"oldest first": make([]int, spans), "newest first": make([]int, spans), "random": rand.New(rand.NewPCG(1, 2)).Perm(spans)}
	for i := range spans {
		orders["oldest first"][i], orders["newest first"][i] = i, spans-1-i
	}
	for name, order := range orders {
		t.Run(name, func(t *testing.T) {
			options := BalanceOptions{SessionGap: 10, Retention: ledger.Day}
			task := newFakeTask(Balance(options))
			for pass, want := range []int{spans, 1} { // the second pass fills every gap
				for _, i := range order {
					task.process(payment(int64(20*i+10*pass), "1"))
					if task.lookups > 100 || task.writes > 12 || task.maxValue > maxPageBytes {
						t.Fatalf("%d lookups and %d writes, with values of up to %d bytes", task.lookups, task.writes, task.maxValue)
					}
				}
				if got := len(options.read(fakeView{task}, allTime).List); got != want {
					t.Fatalf("%d sessions, want %d", got, want)
				}
			}
			if len(task.state) > 6 {
				t.Fatalf("one session takes %d keys", len(task.state))
			}
		})
	}
}

func TestExpiredSpansLeaveTheState(t *testing.T) {
	task := newFakeTask(Balance(BalanceOptions{Windows: ledger.Windows{Size: 10, Hop: 5}, SessionGap: 3, Retention: 1000}))
	most := 0
	for i := range int64(20_000) {
		task.process(payment(i*10, "1"))
		most = max(most, len(task.state))
	}
	for range most {
		task.process(payment(int64(ledger.Day), "1"))
	}
	if most > 50 || len(task.state) != 4 {
		t.Fatalf("%d keys at most, and %d for one window and one session", most, len(task.state))
	}
}

func TestAWrongClockClosesNoWindows(t *testing.T) {
	options := BalanceOptions{Windows: ledger.Windows{Size: hour, Hop: hour}, Retention: ledger.Day}
	task := newFakeTask(Balance(options))
	task.process(payment(5, "0.1"))
	task.process(payment(6, `1,"time":"9999-12-31T23:59:59.999Z"`))
	task.process(payment(-1, `1,"time":"9999-12-31T23:00:00Z"`))
	task.process(jobapi.Record{Key: []byte("B"), Value: []byte(`{"amount":1}`), Timestamp: 100 * int64(ledger.Day)})
	if outcome, _ := task.process(payment(7, "0.2")); outcome != jobapi.Counted {
		t.Fatalf("outcome %d", outcome)
	}
	wantSpans(t, options.read(fakeView{task}, allTime), "0-3600000: 2, 0.3 = 0.3 - 0", "253402297200000-253402300799999: 2, 2 = 2 - 0")
}

func TestWideSumsStayExact(t *testing.T) {
	const widest = "99999999999999999999.999999999999999999"
	options := BalanceOptions{SessionGap: 1, Retention: hour}
	task := newFakeTask(Balance(options))
	var want []string
	for at := int64(0); at < 100; at += 10 {
		for range 10 {
			task.process(payment(at, widest))
			task.process(payment(at, "-"+widest))
		}
		want = append(want, fmt.Sprintf("%d-%[1]d: 20, 0 = %s - %[2]s", at, "999999999999999999999.99999999999999999"))
	}
	wantSpans(t, options.read(fakeView{task}, allTime), want...)
}

func TestSpansSaySinceWhenTheyAreWhole(t *testing.T) {
	on := BalanceOptions{Windows: ledger.Windows{Size: 10, Hop: 10}, Retention: hour}
	task := newFakeTask(Balance(on))
	if _, err := ReadWindows(fakeView{task}, on.Windows, []byte("A"), allTime); !errors.Is(err, ErrNotFound) {
		t.Fatalf("an account without records gives %v", err)
	}
	wantSince := func(want ledger.Time) {
		t.Helper()
		if got := on.read(fakeView{task}, allTime).WholeSince; got != want {
			t.Fatalf("whole since %d, want %d", got, want)
		}
	}
	task.process(payment(1, "1"))
	wantSince(0)
	task.restart(Balance(BalanceOptions{}))
	task.process(payment(14, "2"))
	task.restart(Balance(on))
	wantSince(15)
	task.process(payment(16, "4"))
	task.process(payment(20, "-8"))
	wantSince(15)
	wantSpans(t, on.read(fakeView{task}, allTime), "0-10: 1, 1 = 1 - 0, partial", "10-20: 1, 4 = 4 - 0, partial", "20-30: 1, -8 = 0 - 8")
}

func TestALongerRetentionReopensNothing(t *testing.T) {
	options := BalanceOptions{Windows: ledger.Windows{Size: 10, Hop: 10}, Retention: 20}
	task := newFakeTask(Balance(options))
	task.process(payment(1, "1"))
	task.process(payment(50, "2"))
	options.Retention = hour
	task.restart(Balance(options))
	if outcome, _ := task.process(payment(2, "4")); outcome != jobapi.CountedLate {
		t.Fatalf("outcome %d", outcome)
	}
	wantSpans(t, options.read(fakeView{task}, allTime), "50-60: 1, 2 = 2 - 0")
}

// A busyView lets a commit happen just before a scan.
type busyView struct {
	fakeView
	commit func()
}

func (v busyView) Scan(prefix, from []byte, limit int) ([]jobapi.Entry, error) {
	v.commit()
	return v.fakeView.Scan(prefix, from, limit)
}

func TestAWindowThatExpiresDuringAReadIsNotShownInPart(t *testing.T) {
	options := BalanceOptions{Windows: ledger.Windows{Size: 20, Hop: 10}, Retention: 100}
	task := newFakeTask(Balance(options))
	task.process(payment(5, "1"))
	task.process(payment(15, "2"))
	wantSpans(t, options.read(busyView{fakeView{task}, func() { task.process(payment(120, "4")) }}, allTime),
		"10-30: 1, 2 = 2 - 0", "110-130: 1, 4 = 4 - 0", "120-140: 1, 4 = 4 - 0")
}
