package api

import (
	"errors"
	"net/http"
	"time"

	"bankbalance/internal/job"
	"bankbalance/internal/ledger"
	"bankbalance/internal/stream"
)

const (
	defaultHistoryLimit = 100
	maxHistoryLimit     = 1000

	// longestWait leaves time to answer within the server's limit for writing.
	longestWait = 20 * time.Second
	maxWaiters  = 1000
	// A waiter asks again after a tenth of the time that it has waited, within these bounds.
	shortestPause, longestPause = 2 * time.Millisecond, 200 * time.Millisecond
)

// A transaction is an entry of the journal as the API gives it. What the entry does not know is left out.
type transaction struct {
	ID string `json:"id,omitzero"`
	// Amount is what it has added to the balance. Count and Balance are the account's after it.
	Amount  *ledger.Amount `json:"amount,omitzero"`
	Time    *ledger.Time   `json:"time,omitzero"`
	Count   *int64         `json:"count,omitzero"`
	Balance *ledger.Amount `json:"balance,omitzero"`
	Outcome string         `json:"outcome"`
	Reason  ledger.Reason  `json:"reason,omitzero"`

	Command   ledger.Command `json:"command,omitzero"`
	Requested *ledger.Amount `json:"requested,omitzero"`
	To        string         `json:"to,omitzero"`
	From      string         `json:"from,omitzero"`
	Of        string         `json:"of,omitzero"`
	Held      *ledger.Amount `json:"held,omitzero"`
	Floor     *ledger.Amount `json:"floor,omitzero"`
}

var outcomeNames = map[ledger.Outcome]string{
	ledger.Counted: "counted", ledger.Remembered: "counted", ledger.Dead: "dead",
	ledger.Declined: "declined", ledger.InTransit: "in_transit", ledger.Returned: "returned",
}

func describeEntry(e *ledger.Entry) transaction {
	t := transaction{ID: string(e.ID), Outcome: outcomeNames[e.Outcome], Reason: e.Reason}
	switch e.Outcome {
	case ledger.Dead:
		t.Time = &e.At
	case ledger.Remembered:
		t.Amount = &e.Amount
		if e.Time != ledger.NoTime {
			t.Time = &e.Time
		}
	default:
		t.Amount, t.Time, t.Count, t.Balance = new(e.Moved()), &e.At, &e.Count, &e.Balance
	}
	if e.Command != ledger.Plain {
		t.Command, t.To, t.From, t.Of, t.Held, t.Floor = e.Command, string(e.To), string(e.From), string(e.Of), &e.Held, &e.Floor
		if e.HasAmount() {
			t.Requested = &e.Amount
		}
	}
	return t
}

type historyPage struct {
	Transactions []transaction `json:"transactions"`
	Complete     bool          `json:"complete"`
	continuation
}

// history serves a page of an account's transactions, the last counted first.
func (s *Server) history(q *question, h home) reply {
	limit, err := q.limit(defaultHistoryLimit, maxHistoryLimit)
	if err != nil {
		return fail(badRequest, "%v", err)
	}
	return s.consultAtLength(q, h.task, func(v *stream.View) ([]byte, error) {
		found, err := job.ReadHistory(v, h.key, q.query.Get("before"), limit)
		if err != nil {
			return nil, asProblem(err)
		}
		page := historyPage{Transactions: make([]transaction, len(found.Entries)), Complete: found.Complete}
		for i := range found.Entries {
			page.Transactions[i] = describeEntry(&found.Entries[i])
		}
		if found.Next != "" {
			page.Next = new(q.with(q.ctx, "before", found.Next).link())
		}
		return merge(s.collection.identify(h.key), encode(page)), nil
	})
}

// asProblem turns a failure to read the history into what a reader returns.
func asProblem(err error) error {
	switch {
	case errors.Is(err, job.ErrNotFound):
		return nil
	case errors.Is(err, job.ErrBadCursor):
		return problem{badRequest, err.Error()}
	case errors.Is(err, job.ErrNotKept):
		return problem{notKept, err.Error()}
	}
	return err
}

type pastBalance struct {
	At       ledger.Time   `json:"at"`
	Count    int64         `json:"count"`
	Balance  ledger.Amount `json:"balance"`
	Currency string        `json:"currency,omitzero"`
}

// account serves an account as it is, or the sum of its transactions before a time.
func (s *Server) account(q *question, h home) reply {
	if !q.query.Has("at") {
		return s.row(q, h)
	}
	at, err := q.time("at", ledger.NoTime)
	switch {
	case err != nil:
		return fail(badRequest, "%v", err)
	case at == ledger.NoTime:
		return fail(badRequest, "at is empty; leave it out for the balance as it is now")
	}
	return s.consultAtLength(q, h.task, func(v *stream.View) ([]byte, error) {
		then, err := job.BalanceAt(v, h.key, at)
		if err != nil {
			return nil, asProblem(err)
		}
		return merge(s.collection.identify(h.key), encode(pastBalance{at, then.Count, then.Sum, string(then.Currency)})), nil
	})
}

// lookUp serves what came of the transaction with an id.
func (s *Server) lookUp(q *question, h home) reply {
	wait, err := q.wait()
	if err != nil {
		return fail(badRequest, "%v", err)
	}
	ask := func() reply { return s.consult(q, h.task, s.entryReader(h)) }
	if wait == 0 || q.forwarded() {
		return ask()
	}
	return s.await(q, wait, ask)
}

// entryReader answers only from the owner. A standby may be ahead of it, and the account as the owner gives it would then lack the transaction.
func (s *Server) entryReader(h home) reader {
	return func(v *stream.View) ([]byte, error) {
		if v.Stale {
			return nil, nil
		}
		e, err := job.FindTransaction(v, h.key, h.id)
		switch {
		case err != nil:
			return nil, err
		case e == nil:
			return nil, problem{notFound, "no record of this account with this id has been committed"}
		}
		return merge(s.collection.identify(h.key), encode(describeEntry(e))), nil
	}
}

// await asks until the answer is a 200 or the time is up. Asking anew each time, it follows a task that moves.
func (s *Server) await(q *question, wait time.Duration, ask func() reply) reply {
	start := time.Now()
	r := ask()
	if r.status == http.StatusOK {
		return r
	}
	defer s.waiters.Add(-1)
	if s.waiters.Add(1) > maxWaiters {
		return fail(unavailable, "%d requests are waiting here already", maxWaiters)
	}
	for waited := time.Since(start); waited < wait && r.status != http.StatusOK; waited = time.Since(start) {
		select {
		case <-q.ctx.Done():
			return r
		case <-time.After(min(max(waited/10, shortestPause), longestPause, wait-waited)):
			r = ask()
		}
	}
	return r
}

func (q *question) wait() (time.Duration, error) {
	text := q.query.Get("wait")
	if text == "" {
		return 0, nil
	}
	wait, err := time.ParseDuration(text)
	if err != nil || wait < 0 || wait > longestWait {
		return 0, errors.New("wait must be a duration such as 500ms or 5s, of at most " + longestWait.String())
	}
	return wait, nil
}
