package test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/internal/testkit"
)

var oddNames = []string{
	"a/b", "/", "//", "a/owner", "a/../b", ".", "..", "-", "김민준", "김민준/저축", "a b+c", "100%", "%2F", "?x=1&y#z",
	`"\`, "<b>x</b>", "line\nbreak", "nul\x00", strings.Repeat("한", 341),
}

func payment(account, amount, time string) *kgo.Record {
	return testkit.Record(account, fmt.Sprintf(`{"amount":%s,"time":%q}`, amount, time))
}

func TestAnyInstanceAnswersForAnyAccount(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	const wide = "99999999999999999999.000000000000000001"
	for _, name := range oddNames {
		j.Send(j.in, payment(name, wide, depositTime))
	}
	j.deposit("A", 10, 20)
	all := j.startSpread(2, 0)
	for _, i := range all {
		c := i.caller()
		c.wantBody("/v1/accounts/A", `{"name":"A","count":2,"balance":30,"time":"2021-04-14T12:00:00Z","stale":false}`)
		for _, name := range oddNames {
			for _, path := range []string{accountPath(name), "/v1/accounts/-?name=" + url.QueryEscape(name)} {
				if a := c.awaitCount(path, 1); a.Name != name || a.Balance != wide {
					t.Errorf("%q is served as %v", name, a)
				}
			}
			if a := c.settled(accountPath(name) + "/owner"); a.Partition != j.home(name) || (a.Owner != all[0].listen && a.Owner != all[1].listen) {
				t.Errorf("%q, at home in partition %d, is placed as %v", name, j.home(name), a)
			}
		}
		for partition := range int32(j.partitions) {
			c.wantProblem(accountPath(j.accountAt(partition)), http.StatusNotFound, "not_found")
		}
	}
}

func TestListIsInOrderAcrossInstances(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	names := slices.Clone(oddNames)
	for n := range 40 {
		names = append(names, fmt.Sprint("n", n))
	}
	for _, name := range names {
		j.Send(j.in, payment(name, "1", depositTime))
	}
	slices.Sort(names)
	all := j.startSpread(2, 0, "--session-timeout", "1m")
	c := all[1].caller()
	c.await("/v1/accounts", func(a answer) bool { return len(a.Accounts) == len(names) })

	for query, want := range map[string][]string{
		"limit=7":                        names,
		"limit=1":                        names,
		"limit=1000":                     names,
		"prefix=n3&after=n33&limit=3":    {"n34", "n35", "n36", "n37", "n38", "n39"},
		"prefix=n4&after=a":              {"n4"},
		"prefix=" + url.QueryEscape("김"): {"김민준", "김민준/저축"},
		"prefix=nobody":                  nil,
	} {
		var got []string
		for path := "/v1/accounts?" + query; path != ""; {
			page := c.settled(path)
			if len(page.Accounts) == 0 && want != nil {
				t.Errorf("GET %s: %v", path, page)
			}
			for _, account := range page.Accounts {
				got = append(got, account.Name)
			}
			path = page.Next
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s lists %q, want %q", query, got, want)
		}
	}

	all[0].Kill()
	if a, err := c.try("/v1/accounts"); a.status != http.StatusServiceUnavailable || !strings.Contains(a.Message, all[0].listen) {
		t.Errorf("without half of the tasks, the list is %v %v", a, err)
	}
	c.await("/v1/status", func(a answer) bool {
		return !a.Ready && slices.ContainsFunc(a.Instances, func(i instanceAnswer) bool {
			return i.Address == all[0].listen && i.Error != "" && i.tasksIn("unknown") == 2
		})
	})
}

func TestBadRequestsAreNamed(t *testing.T) {
	t.Parallel()
	c := newJob(t).start().awaitReady().caller()
	for _, path := range []string{
		"/v1/accounts?limit=0", "/v1/accounts?limit=1001", "/v1/accounts?limit=x", "/v1/accounts?after=%zz", "/v1/accounts/", "/v1/accounts/a/b",
		"/v1/accounts/A/windows?from=yesterday", "/v1/accounts/A/sessions?from=2021-02-01&to=2021-01-01", "/v1/accounts/A/windows?limit=10001",
		"/v1/accounts?limt=1", "/v1/accounts?task=0", "/v1/accounts?limit=1&limit=2", "/v1/accounts/A?date=2021-01-01", "/v1/accounts/A?name=B",
		"/v1/accounts/A/owner?limit=1", "/v1/status?x", "/v1/dead-letters?limit=201", "/v1/dead-letters?before=x", "/v1/dead-letters?reason=x",
		"/v1/accounts/A?at=", "/v1/accounts/A?at=yesterday", "/v1/accounts/A/transactions?limit=1001", "/v1/accounts/A/transactions?before=x",
		"/v1/accounts/A/transactions/", "/v1/accounts/A/transactions/a/b", "/v1/accounts/A/transactions/1?wait=5", "/v1/accounts/A/transactions/1?wait=21s",
	} {
		c.wantProblem(path, http.StatusBadRequest, "bad_request")
	}
	for _, path := range []string{"/v1/accounts/A/windows", "/v1/accounts/A/sessions"} {
		c.wantProblem(path, http.StatusBadRequest, "not_kept")
	}
	for _, path := range []string{"/v1/counts/A", "/v2/accounts", "/v1/", "/../page.go"} {
		c.wantProblem(path, http.StatusNotFound, "no_route")
	}
	response, err := http.Post(c.base+"/v1/accounts/A", "application/json", strings.NewReader("{}"))
	testkit.Must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusMethodNotAllowed {
		t.Errorf("POST gives %s", response.Status)
	}
}

func TestWindowsAndSessionsAreServed(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.Send(j.in, payment("early", "1", "2021-04-14T12:10:00Z"))
	first := j.start()
	first.caller().awaitCount(accountPath("early"), 1)
	first.Stop()
	j.emptyGroup()

	j.Send(j.in, payment("early", "2", "2021-04-14T12:20:00Z"), payment("a/b", "10.5", "2021-04-14T12:00:00Z"),
		payment("a/b", "-0.25", "2021-04-14T12:05:00Z"), payment("a/b", "7", "2021-04-14T14:30:00Z"))
	const (
		noon      = `{"start":"2021-04-14T12:00:00Z","end":"2021-04-14T13:00:00Z","count":2,"balance":10.25,"in":10.5,"out":0.25}`
		afternoon = `{"start":"2021-04-14T14:00:00Z","end":"2021-04-14T15:00:00Z","count":1,"balance":7,"in":7,"out":0}`
		session   = `{"start":"2021-04-14T12:00:00Z","end":"2021-04-14T12:05:00Z","count":2,"balance":10.25,"in":10.5,"out":0.25}`
	)
	for _, i := range j.startSpread(2, 0, "--window", "1h", "--session-gap", "10m") {
		c, path := i.caller(), accountPath("a/b")
		c.awaitCount(path, 3)
		c.awaitCount(accountPath("early"), 2)
		for route, want := range map[string]string{
			"/windows":                                 noon + "," + afternoon,
			"/windows?from=2021-04-14T13:00:00Z":       afternoon,
			"/windows?to=2021-04-14T23:00:00+09:00":    noon,
			"/windows?from=2021-04-15":                 "",
			"/windows?limit=1":                         noon,
			"/sessions?to=2021-04-14T14:00:00%2B00:00": session,
		} {
			if a := c.settled(path + route); string(a.Windows)+string(a.Sessions) != "["+want+"]" || a.WholeSince != "" {
				t.Errorf("GET %s: %v, want %s", route, a, want)
			}
		}
		if a := c.settled(c.settled(path + "/windows?limit=1").Next); string(a.Windows) != "["+afternoon+"]" || a.Next != "" {
			t.Errorf("the second page of windows is %v", a)
		}
		if a := c.settled("/v1/accounts/early/windows"); a.WholeSince != "2021-04-14T12:10:00.001Z" || !strings.Contains(a.body, `"partial":true`) {
			t.Errorf("windows that were turned on late are %v", a)
		}
		c.wantProblem("/v1/accounts/nobody/sessions", http.StatusNotFound, "not_found")
	}
}

// startOther starts an instance of a job other than the balance job.
func (j *job) startOther(args ...string) *instance {
	i := j.instance()
	i.Process = testkit.Start(j.t, "balancer", append(args,
		"--bootstrap-server", j.Addr, "--to", j.out, "--group", j.group, "--state-dir", i.dir, "--listen", i.listen)...)
	return i
}

func TestCountsAreServed(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	for _, word := range []string{"marvin", "zaphod", "marvin", "b\xffd", ""} {
		j.Send(j.in, testkit.Record("", word))
	}
	count := []string{"count", "--from", j.in, "--by", "value"}
	for _, i := range []*instance{j.startOther(count...), j.startOther(count...)} {
		c := i.caller()
		c.awaitSpread(2, j.partitions, 0)
		c.wantBody("/v1/counts/marvin", `{"key":"marvin","count":2,"stale":false}`)
		c.wantBody("/v1/counts/b%FFd", `{"key":"b�d","escaped":"b%FFd","count":1,"stale":false}`)
		c.wantBody("/v1/counts?limit=1", `{"counts":[{"key":"","count":1}],"next":"/v1/counts?from=%00&limit=1","stale":false}`)
		c.wantBody("/v1/counts?from=%00&limit=1", `{"counts":[{"key":"b�d","escaped":"b%FFd","count":1}],"next":"/v1/counts?after=b%FFd&from=%00&limit=1","stale":false}`)
		c.wantBody("/v1/counts?after=b%FFd&limit=1", `{"counts":[{"key":"marvin","count":2}],"next":"/v1/counts?after=marvin&limit=1","stale":false}`)
		if a := c.settled("/v1/counts/marvin/owner"); a.Partition != j.home("marvin") || a.Owner == "" {
			t.Errorf("marvin is placed as %v", a)
		}
		c.wantProblem("/v1/counts/arthur", http.StatusNotFound, "not_found")
		c.wantProblem("/v1/accounts/marvin", http.StatusNotFound, "no_route")
	}
}

func TestStatusOfAJobWithoutRows(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.Send(j.in, testkit.Record("k", "not JSON"))
	c := j.startOther("filter", "--from", j.in, "--where", "json.amount > 1").caller()
	if a := c.await("/v1/status", func(a answer) bool { return a.Ready && a.DeadLetters == 1 }); a.Job != "filter" || a.Collection != "" {
		t.Errorf("the status is %v", a)
	}
	c.wantProblem("/v1/accounts", http.StatusNotFound, "no_route")
}

func TestEveryDescribedPathIsServed(t *testing.T) {
	t.Parallel()
	balances, counts, sums := newJob(t), newJob(t), newJob(t)
	balances.Send(balances.in, depositWithID("A", 1, "A"))
	counts.deposit("A", 1)
	sums.deposit("A", 1)
	ofBalances := balances.start("--window", "1h/15m", "--session-gap", "1m").caller()
	ofCounts := counts.startOther("count", "--from", counts.in, "--by", "key").caller()
	ofSums := sums.startOther("sum", "--from", sums.in, "--by", "key", "--of", "json.amount").caller()
	spec, err := apiSpec()
	testkit.Must(t, err)
	for template := range spec.Paths.Map() {
		c := ofBalances
		if strings.HasPrefix(template, "/v1/counts") {
			c = ofCounts
		} else if strings.HasPrefix(template, "/v1/sums") {
			c = ofSums
		}
		c.await(strings.NewReplacer("{name}", "A", "{id}", "A", "{key}", "A").Replace(template), func(a answer) bool { return a.status == http.StatusOK })
	}
}

func TestNothingIsDeniedBeforeTheGroupIsJoined(t *testing.T) {
	t.Parallel()
	c := newJob(t).start("--bootstrap-server", testkit.FreeAddr(t)).caller()
	a := c.await("/v1/status", func(a answer) bool { return a.Instances[0].KafkaError != "" })
	if a.Ready || len(a.Instances) != 1 || !strings.Contains(a.Instances[0].KafkaError, "refused") {
		t.Errorf("without a broker the status is %v", a)
	}
	for _, path := range []string{"/readyz", "/v1/accounts", "/v1/accounts/A", "/v1/accounts/A/owner", "/v1/dead-letters"} {
		if a, err := c.try(path); a.Code != "unavailable" {
			t.Errorf("GET %s without a broker: %v %v", path, a, err)
		}
	}
}
