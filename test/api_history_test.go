package test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/internal/testkit"
)

func paymentWithID(account, amount, time, id string) *kgo.Record {
	return testkit.Record(account, fmt.Sprintf(`{"amount":%s,"time":%q,"id":%q}`, amount, time, id))
}

func TestHistoryIsServedByAnyInstance(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.Send(j.in, paymentWithID("a/b", "10.5", "2021-04-01", "1"), paymentWithID("a/b", "5", "2021-05-01", "x/y"),
		paymentWithID("a/b", "-0.25", "2021-04-15", ".."), paymentWithID("a/b", "10.5", "2021-04-01", "1"),
		paymentWithID("a/b", `"ten"`, "2021-04-01", "dead"),
		paymentWithID("gap", "1", "2021-04-01", "1"), payment("gap", "2", "2021-04-10"), paymentWithID("gap", "4", "2021-04-20", "2"))
	for _, i := range j.startSpread(2, 0) {
		c, path := i.caller(), accountPath("a/b")
		c.awaitCount(accountPath("gap"), 3)
		c.wantBody(path+"/transactions/x%2Fy",
			`{"name":"a/b","id":"x/y","amount":5,"time":"2021-05-01T00:00:00Z","count":2,"balance":15.5,"outcome":"counted","stale":false}`)
		c.awaitCount("/v1/accounts/-/transactions/-?name=a/b&id=..", 3)
		c.await(path+"/transactions/dead", func(a answer) bool { return a.Outcome == "dead" && a.Reason == "bad_amount" })

		var got []string
		for next := path + "/transactions?limit=2"; next != ""; {
			page := c.settled(next)
			for _, tx := range page.Transactions {
				got = append(got, fmt.Sprint(tx.ID, " ", tx.Balance, " ", page.Complete))
			}
			next = page.Next
		}
		if want := []string{".. 15.25 true", "x/y 15.5 true", "1 10.5 true"}; !slices.Equal(got, want) {
			t.Errorf("the history is %q, want %q", got, want)
		}
		if a := c.settled("/v1/accounts/gap/transactions"); a.Complete || len(a.Transactions) != 2 {
			t.Errorf("a history that lacks a transaction is %v", a)
		}

		c.wantBody(path+"?at=2021-04-01", `{"name":"a/b","at":"2021-04-01T00:00:00Z","count":0,"balance":0,"stale":false}`)
		c.wantBody(path+"?at=2021-05-01T09:00:00+09:00", `{"name":"a/b","at":"2021-05-01T00:00:00Z","count":2,"balance":10.25,"stale":false}`)
		c.wantProblem("/v1/accounts/gap?at=2021-04-05", http.StatusBadRequest, "not_kept")
		c.wantProblem(path+"/transactions?before=x", http.StatusBadRequest, "bad_request")
		for _, missing := range []string{"/v1/accounts/nobody?at=2021-04-01", "/v1/accounts/nobody/transactions", path + "/transactions/2?wait=50ms"} {
			c.wantProblem(missing, http.StatusNotFound, "not_found")
		}
	}
}

func TestABalanceIncludesThePaymentThatWasWaitedFor(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	all := j.startSpread(2, 1, "--session-timeout", "1m")
	for n := 1; n <= 30; n++ {
		answers := make(chan answer)
		go func() {
			a, _ := all[n%2].caller().try(fmt.Sprint("/v1/accounts/A/transactions/", n, "?wait=20s"))
			answers <- a
		}()
		j.Send(j.in, depositWithID("A", 1, fmt.Sprint(n)))
		if a := <-answers; a.Outcome != "counted" || a.Count != n {
			t.Fatalf("payment %d is %v", n, a)
		}
		if a := all[n/2%2].caller().settled("/v1/accounts/A"); a.Count != n {
			t.Fatalf("after payment %d the account is %v", n, a)
		}
	}

	// A standby has the payment, but cannot promise that the next owner's first answer will.
	all = ownerFirst(all, "A")
	all[0].Kill()
	all[1].caller().await("/v1/accounts/A/transactions", func(a answer) bool { return a.Stale && len(a.Transactions) == 30 })
	if a, err := all[1].caller().try("/v1/accounts/A/transactions/1"); a.status != http.StatusServiceUnavailable {
		t.Errorf("without the owner, a look-up gives %v %v", a, err)
	}
}

func (j *job) balances(flags ...string) *testkit.Process {
	return testkit.Run(j.t, "balancer", slices.Concat([]string{"balances"}, j.topicFlags(), flags)...)
}

func TestBalancesArePrintedWithoutAnInstance(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.Send(j.in, paymentWithID("=1+1", "-2.5", "2021-04-01", "1"), paymentWithID("b,\"c\"", "1", "2021-05-02", "1"),
		testkit.Record("euro", `{"amount":7,"time":"2021-04-03","currency":"eur"}`),
		paymentWithID("a", "10", "2021-05-01", "1"), paymentWithID("a", "0.25", "2021-04-02", "2"))
	a := j.start()
	a.caller().await("/v1/accounts", func(a answer) bool { return len(a.Accounts) == 4 && a.Accounts[1].Count == 2 })
	a.Stop()

	const heading, first = "name,count,balance,currency,time\n", "'=1+1,1,-2.5,,2021-04-01T00:00:00Z\n"
	const last = "euro,1,7,EUR,2021-04-03T00:00:00Z\n"
	for _, c := range []struct {
		flags       []string
		rows, total string
	}{
		{nil, "a,2,10.25,,2021-05-01T00:00:00Z\n" + `"b,""c""",1,1,,2021-05-02T00:00:00Z` + "\n", "8.75"},
		{[]string{"--at", "2021-05-01"}, "a,1,0.25,,2021-04-02T00:00:00Z\n" + `"b,""c""",0,0,,` + "\n", "-2.25"},
	} {
		p := j.balances(c.flags...)
		p.WantExit(0, "total: "+c.total+" without a currency, in 3 accounts\ntotal: 7 EUR, in 1 account\n")
		if want := heading + first + c.rows + last; p.Stdout() != want {
			t.Errorf("balances %v prints\n%s\nwant\n%s", c.flags, p.Stdout(), want)
		}
	}
	p := j.balances("--at", "2021-04-02")
	p.WantExit(1, `not known for 1 of the accounts, such as "euro"`)
	if p.Stdout() != "" {
		t.Errorf("a part of the list is printed: %s", p.Stdout())
	}
	j.balances("--at", "").WantExit(1, "give an ISO 8601 time")

	j.Send(j.in, testkit.Record("euro", `{"command":"hold","id":"h","amount":2,"time":"2021-04-03"}`))
	a.start().caller().await("/v1/accounts/euro/transactions/h", func(a answer) bool { return a.Outcome == "counted" })
	if got := j.balances().Stdout(); !strings.Contains(got, "time,held,floor\n") || !strings.HasSuffix(got, "euro,1,7,EUR,2021-04-03T00:00:00Z,2,0\n") {
		t.Errorf("with a hold, balances prints\n%s", got)
	}
}

// The command reads the whole journal, and the route searches it. Both are held to a plain sum.
func TestBalancesAtATimeAreWholeOrRefused(t *testing.T) {
	t.Parallel()
	const accounts, days, lastWithoutID = 5000, 40, 10
	j, random := newJob(t), rand.New(rand.NewPCG(16, 20))
	date := func(day int) string { return time.Date(2021, 1, 1+day, 0, 0, 0, 0, time.UTC).Format(time.RFC3339) }
	type sent struct{ amount, day int }
	book := map[string][]sent{}
	var records []*kgo.Record
	for n := range 4 * accounts {
		name, s := fmt.Sprintf("n%04d", n%accounts), sent{random.IntN(200) - 100, random.IntN(days)}
		record := paymentWithID(name, fmt.Sprint(s.amount), date(s.day), fmt.Sprint(n))
		if n < accounts && s.day <= lastWithoutID {
			record = payment(name, fmt.Sprint(s.amount), date(s.day))
		}
		book[name], records = append(book[name], s), append(records, record)
	}
	j.Send(j.in, records...)
	a := j.start()
	a.awaitMetric(equal(len(records)), "balancer_records_total", `outcome="counted"`)

	for _, day := range []int{lastWithoutID + 1, 25, days} {
		p := j.balances("--at", date(day), "--cache-size", "1MiB")
		p.WantExit(0)
		rows := strings.Split(p.Stdout(), "\n")[1:]
		for n := range accounts {
			name, count, sum, latest := fmt.Sprintf("n%04d", n), 0, 0, ""
			for _, s := range book[name] {
				if s.day < day {
					count, sum, latest = count+1, sum+s.amount, max(latest, date(s.day))
				}
			}
			if want := fmt.Sprintf("%s,%d,%d,,%s", name, count, sum, latest); rows[n] != want {
				t.Fatalf("before day %d the row is %s, want %s", day, rows[n], want)
			}
			if n%100 != 0 {
				continue
			}
			if got := a.caller().settled(accountPath(name) + "?at=" + url.QueryEscape(date(day))); got.Count != count || string(got.Balance) != fmt.Sprint(sum) {
				t.Fatalf("before day %d the route gives %v, want %d and %d", day, got, count, sum)
			}
		}
	}
	j.balances("--at", date(lastWithoutID)).WantExit(1, "the history lacks")
}
