package simulator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"bankbalance/internal/testkit/book"
)

// patience is how long the job may take to recover once the faults have ended.
const patience = 2 * time.Minute

// settle sends nothing, and waits until every instance is ready and all input has its right results.
func (s *simulation) settle() book.Audit {
	audit := s.work.book.Audit()
	if s.work.skips {
		audit.(*book.BankAudit).AllowSkips()
	}
	updates, letters, declined := 0, 0, 0
	for began := time.Now(); ; time.Sleep(250 * time.Millisecond) {
		s.wantAllRunning()
		s.readResults()
		for ; updates < len(s.updates.records); updates++ {
			s.wantRight(audit.Update(s.updates.records[updates]))
		}
		for ; letters < len(s.deadLetters.records); letters++ {
			s.wantRight(audit.DeadLetter(s.deadLetters.records[letters]))
		}
		for ; declined < len(s.declined.records); declined++ {
			s.wantRight(audit.DeadLetter(s.declined.records[declined]))
		}
		missing := cmp.Or(audit.Complete(), s.unready())
		if missing == nil {
			s.started = true
			return audit
		}
		if time.Since(began) > patience {
			s.t.Fatalf("%s after the last fault: %v", patience, missing)
		}
		s.askForRow()
	}
}

func (s *simulation) wantRight(err error) {
	if err != nil {
		s.t.Fatalf("a wrong result: %v", err)
	}
}

func (s *simulation) readResults() {
	s.must(s.updates.catchUp(s.cluster))
	s.must(s.deadLetters.catchUp(s.cluster))
	s.must(s.declined.catchUp(s.cluster))
}

func (s *simulation) unready() error {
	for _, m := range s.present() {
		if status := m.process.Load().engine.Status(); !status.Ready {
			return fmt.Errorf("%s is not ready: %+v", m.name, status)
		}
	}
	return nil
}

// An answer is what an instance's API has said of a key.
type answer struct {
	machine, key string
	at           time.Time
	status       int
	body         string
}

var withToken = http.Header{"Authorization": {"Bearer " + token}}

// askForRow asks every instance for one of a few keys, and keeps the answers.
func (s *simulation) askForRow() {
	const watchedKeys = 4
	if s.work.rows == nil {
		return
	}
	key := s.work.rows.keyPrefix + strconv.Itoa(s.load.IntN(watchedKeys))
	for _, m := range s.present() {
		reply := m.process.Load().get(s.work.rows.path+key, withToken)
		if reply.Code != http.StatusServiceUnavailable {
			s.answers = append(s.answers, answer{m.name, key, time.Now(), reply.Code, reply.Body.String()})
		}
	}
}

// checkAnswers wants every answer to be a committed row, and none that is current to be older than one before it.
func (s *simulation) checkAnswers() {
	if s.work.rows == nil {
		return
	}
	history := map[string][]string{}
	for _, update := range s.updates.records {
		history[string(update.Key)] = append(history[string(update.Key)], ","+s.work.rows.fields(update.Value)+`,"stale"`)
	}
	reached := map[string]int{} // how many of a key's updates current answers have shown
	for _, a := range s.answers {
		if a.status == http.StatusNotFound && reached[a.key] == 0 {
			continue
		}
		current, from := !strings.Contains(a.body, `"stale":true`), 0
		if current {
			from = max(reached[a.key]-1, 0)
		}
		i := slices.IndexFunc(history[a.key][from:], func(fields string) bool { return strings.Contains(a.body, fields) })
		if i < 0 {
			s.t.Fatalf("at %s, %s answered %d %s, which is not update %d of %s or a later one",
				a.at.UTC().Format(clockFormat), a.machine, a.status, a.body, from+1, a.key)
		}
		if current {
			reached[a.key] = from + i + 1
		}
	}
	if len(reached) == 0 {
		s.t.Fatal("the API has given no current answer")
	}
}

// checkState compares what the job keeps beside its rows, as the API gives it, with the book and the updates.
func (s *simulation) checkState(complete book.Audit) {
	if s.work.spans != nil {
		s.wantRight(complete.(*book.BankAudit).CheckSpans(*s.work.spans, s.currentAnswer))
	}
	if s.work.history {
		s.checkHistories()
	}
}

// A standing is an account's count and balance, in an update or in an entry of its history.
type standing struct {
	Count   int
	Balance json.Number
}

// checkHistories wants each account's history to have one counted entry for each of its updates.
func (s *simulation) checkHistories() {
	updates := map[string][]standing{}
	for _, update := range s.updates.records {
		var row standing
		s.must(json.Unmarshal(update.Value, &row))
		updates[string(update.Key)] = append(updates[string(update.Key)], row)
	}
	for account, want := range updates {
		body, err := s.currentAnswer("/v1/accounts/" + account + "/transactions?limit=1000")
		s.must(err)
		var history struct {
			Transactions []standing
			Complete     bool
		}
		s.must(json.Unmarshal(body, &history))
		slices.Reverse(history.Transactions)
		if !history.Complete || !slices.Equal(history.Transactions, want) {
			s.t.Fatalf("the history of %s is %+v, but its updates are %v", account, history, want)
		}
	}
}

func (s *simulation) currentAnswer(path string) ([]byte, error) {
	p := s.present()[0].process.Load()
	for began := time.Now(); time.Since(began) < patience; time.Sleep(time.Second) {
		if body := p.get(path, withToken).Body; strings.Contains(body.String(), `"stale":false`) {
			return body.Bytes(), nil
		}
	}
	return nil, fmt.Errorf("%s has no current answer", path)
}
