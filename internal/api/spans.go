package api

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"bankbalance/internal/job"
	"bankbalance/internal/ledger"
	"bankbalance/internal/stream"
)

// maxSpans is also the default: it holds 30 days of windows that start every five minutes.
const maxSpans = 10_000

// spanSettings are the balance job's windows and sessions. Each is off when zero.
type spanSettings struct {
	windows ledger.Windows
	gap     ledger.Duration
}

func readSpanSettings(j stream.Job) (s spanSettings, err error) {
	for _, setting := range j.Settings {
		switch {
		case setting.Value == "":
		case setting.Name == "window":
			err = errors.Join(err, s.windows.UnmarshalText([]byte(setting.Value)))
		case setting.Name == "session-gap":
			err = errors.Join(err, s.gap.UnmarshalText([]byte(setting.Value)))
		}
	}
	return s, err
}

type span struct {
	Start   ledger.Time   `json:"start"`
	End     ledger.Time   `json:"end"`
	Count   int64         `json:"count"`
	Balance ledger.Amount `json:"balance"`
	In      ledger.Amount `json:"in"`
	Out     ledger.Amount `json:"out"`
	Partial bool          `json:"partial,omitzero"`
}

// coverage says from when on the spans can be relied on. Null is from the account's first record.
type coverage struct {
	WholeSince *ledger.Time `json:"whole_since"`
	KeptSince  *ledger.Time `json:"kept_since"`
}

func (s *Server) windows(q *question, h home) reply { return s.spans(q, h.task, h.key, "windows") }

func (s *Server) sessions(q *question, h home) reply { return s.spans(q, h.task, h.key, "sessions") }

// spans serves an account's "windows" or "sessions".
func (s *Server) spans(q *question, task int32, account []byte, kind string) reply {
	wanted, err := q.timeRange()
	switch {
	case err != nil:
		return fail(badRequest, "%v", err)
	case kind == "windows" && s.spanSettings.windows.Size == 0:
		return fail(notKept, "the job keeps no windows; start it with --window")
	case kind == "sessions" && s.spanSettings.gap == 0:
		return fail(notKept, "the job keeps no sessions; start it with --session-gap")
	}
	return s.consultAtLength(q, task, func(v *stream.View) (object []byte, err error) {
		var found job.Spans
		if kind == "windows" {
			found, err = job.ReadWindows(v, s.spanSettings.windows, account, wanted)
		} else {
			found, err = job.ReadSessions(v, s.spanSettings.gap, account, wanted)
		}
		if errors.Is(err, job.ErrNotFound) {
			return nil, nil
		}
		return merge(s.collection.identify(account), describeSpans(q, kind, &found)), err
	})
}

func describeSpans(q *question, kind string, found *job.Spans) []byte {
	list := make([]span, len(found.List))
	for i, s := range found.List {
		list[i] = span{s.Start, s.End, s.Count, s.Balance(), s.In, s.Out, s.Partial}
	}
	var more continuation
	if found.Next != 0 {
		next := q.with(q.ctx, "from", min(found.Next, ledger.MaxTime).String())
		if found.Next > ledger.MaxTime { // the last windows end past the last time that can be written
			next = next.with(q.ctx, "resume", strconv.FormatInt(int64(found.Next), 10))
		}
		more.Next = new(next.link())
	}
	return merge(encode(map[string][]span{kind: list}), encode(coverage{unlessZero(found.WholeSince), unlessZero(found.KeptSince)}), encode(more))
}

func unlessZero(t ledger.Time) *ledger.Time {
	if t == 0 {
		return nil
	}
	return &t
}

func (q *question) timeRange() (r job.Range, err error) {
	from, badFrom := q.time("from", 0)
	to, badTo := q.time("to", ledger.MaxTime+1)
	limit, badLimit := q.limit(maxSpans, maxSpans)
	resume, badResume := strconv.ParseInt(cmp.Or(q.query.Get("resume"), "0"), 10, 64)
	if badResume != nil {
		badResume = errors.New("resume must be as a page's next gives it")
	}
	err = cmp.Or(badFrom, badTo, badLimit, badResume)
	if err == nil && from > to {
		err = errors.New("from is later than to")
	}
	return job.Range{From: max(from, ledger.Time(resume)), To: to, Limit: limit}, err
}

func (q *question) time(name string, fallback ledger.Time) (ledger.Time, error) {
	text := q.query.Get(name)
	if text == "" {
		return fallback, nil
	}
	// The + of an offset, typed as it is, arrives as a space.
	if i := strings.LastIndexByte(text, ' '); i > len("2006-01-02") {
		text = text[:i] + "+" + text[i+1:]
	}
	t, err := ledger.ParseTime([]byte(text))
	if err != nil {
		return 0, fmt.Errorf("%s must be an ISO 8601 time from 1970 on, such as 2021-04-14T12:00:00Z, or a date", name)
	}
	return t, nil
}
