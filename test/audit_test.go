package test

import (
	"encoding/json"
	"fmt"
	"net/http"

	"bankbalance/internal/testkit"
)

// An update is an output value whose balance is whole.
type update struct{ Count, Balance int }

// updates returns each account's committed updates, oldest first.
func (j *job) updates() map[string][]update {
	j.t.Helper()
	all := map[string][]update{}
	for _, record := range j.Read(j.out) {
		var u update
		testkit.Must(j.t, json.Unmarshal(record.Value, &u))
		account := string(record.Key)
		if record.Partition != j.home(account) {
			j.t.Fatalf("%s has an update on partition %d, but its home is %d", account, record.Partition, j.home(account))
		}
		all[account] = append(all[account], u)
	}
	return all
}

// wantBalance waits for the account to reach the count. That update must be its last, have the sum,
// and end a run in which no count is skipped or repeated.
func (i *instance) wantBalance(account string, count, sum int) {
	t := i.job.t
	t.Helper()
	i.awaitReady()
	var history []update
	i.Eventually(func() error {
		if history = i.job.updates()[account]; len(history) < count && lastOf(history).Count < count {
			return fmt.Errorf("%s is at %v, want %v", account, lastOf(history), update{count, sum})
		}
		return nil
	})
	for n := 1; n < len(history); n++ {
		if history[n].Count != history[n-1].Count+1 {
			t.Fatalf("%s went from %v to %v", account, history[n-1], history[n])
		}
	}
	if want := (update{count, sum}); lastOf(history) != want {
		t.Fatalf("%s is at %v, want %v", account, lastOf(history), want)
	}
}

func lastOf(history []update) update {
	if len(history) == 0 {
		return update{}
	}
	return history[len(history)-1]
}

// served returns the API's answer for an account: zero for a 404, and an error for a 503.
func (i *instance) served(account string) (u update, err error) {
	status, body, err := i.get(accountPath(account))
	switch {
	case err != nil || status == http.StatusNotFound:
		return u, err
	case status != http.StatusOK:
		return u, fmt.Errorf("%s: %d %s", account, status, body)
	}
	return u, json.Unmarshal([]byte(body), &u)
}

// awaitServed waits until the API gives the count and sum, which may take a commit that is still to come.
func (i *instance) awaitServed(account string, count, sum int) {
	i.job.t.Helper()
	i.Eventually(func() error {
		got, err := i.served(account)
		if want := (update{count, sum}); err == nil && got != want {
			return fmt.Errorf("%s is served as %v, want %v", account, got, want)
		}
		return err
	})
}

// wantServed checks that the API's very first answer, 503 aside, gives the count and sum.
func (i *instance) wantServed(account string, count, sum int) {
	i.job.t.Helper()
	var got update
	i.Eventually(func() (err error) {
		got, err = i.served(account)
		return err
	})
	if want := (update{count, sum}); got != want {
		i.job.t.Fatalf("%s is served as %v, want %v", account, got, want)
	}
}

// A book holds, for each account, how many times each amount is yet to be counted.
type book map[string]map[int]int

// book reads the committed input, which must have whole amounts. It returns how many records should count.
func (j *job) book() (b book, total int) {
	j.t.Helper()
	b, seen := book{}, map[[2]string]bool{}
	for _, record := range j.Read(j.in) {
		var transaction struct {
			Name, ID string
			Amount   int
		}
		testkit.Must(j.t, json.Unmarshal(record.Value, &transaction))
		id := [2]string{transaction.Name, transaction.ID}
		if transaction.ID != "" && seen[id] {
			continue
		}
		seen[id] = true
		if b[transaction.Name] == nil {
			b[transaction.Name] = map[int]int{}
		}
		b[transaction.Name][transaction.Amount]++
		total++
	}
	return b, total
}

// wantExact waits until all the input is counted, and holds every committed update against it: each is
// its account's next count, and adds the amount of a record that no other update has used.
func (i *instance) wantExact() {
	j := i.job
	j.t.Helper()
	i.Eventually(func() error { return j.CaughtUp(j.group, j.in) })
	unused, total := j.book()
	checked := map[string]int{}
	i.Eventually(func() error {
		counted := 0
		for account, history := range j.updates() {
			for n := checked[account]; n < len(history); n++ {
				before := lastOf(history[:n])
				amount := history[n].Balance - before.Balance
				if history[n].Count != n+1 || unused[account][amount] == 0 {
					j.t.Fatalf("%s went from %v to %v, which no record explains", account, before, history[n])
				}
				unused[account][amount]--
			}
			checked[account] = len(history)
			counted += len(history)
		}
		if counted < total {
			return fmt.Errorf("%d of %d records are counted", counted, total)
		}
		return nil
	})
}

// wantExactAfterRebuild is wantExact, and again after a lost disk and more input, so that Kafka alone
// is shown to hold the right state.
func (i *instance) wantExactAfterRebuild() {
	i.job.t.Helper()
	i.wantExact()
	i.wipe().start()
	i.job.sendRound()
	i.wantExact()
}
