package test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"bankbalance/internal/testkit"
)

// A caller asks one instance, and holds every answer to docs/openapi.yaml.
type caller struct {
	t           *testing.T
	base        string
	token, host string
	transport   http.RoundTripper
}

func callerAt(t *testing.T, address string) caller {
	return caller{t: t, base: "http://" + address, transport: http.DefaultTransport}
}

func (i *instance) caller() caller { return callerAt(i.job.t, i.listen) }

// An answer has the fields of all routes.
type answer struct {
	status int
	body   string

	Code, Message       string
	Name, Escaped       string
	Count               int
	Balance             json.Number
	Stale               bool
	AgeSeconds          *float64 `json:"age_seconds"`
	Accounts            []answer
	Next                string
	Partition           int32
	Owner               string
	Standbys            []string
	Windows, Sessions   json.RawMessage
	WholeSince          string `json:"whole_since"`
	Job, Collection     string
	DeadLetters         int `json:"dead_letters"`
	Ready               bool
	Instances           []instanceAnswer
	Transactions        []answer
	ID, Outcome, Reason string
	Complete            bool
	Records             []refusedAnswer
}

type refusedAnswer struct {
	Reason, Key, Value string
	Truncated          bool
}

type instanceAnswer struct {
	Address, Error string
	KafkaError     string `json:"kafka_error"`
	Tasks          []struct {
		Task  int32
		State string
	}
}

func (a answer) String() string { return fmt.Sprint(a.status, " ", strings.TrimSpace(a.body)) }

// try leaves a failure to connect to its caller. Any goroutine may call it.
func (c caller) try(path string) (a answer, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), testkit.Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base+path, nil)
	if err != nil {
		return a, err
	}
	if request.Host = c.host; c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return a, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return a, err
	}
	if err := checkAgainstSpec(request, response, body); err != nil {
		c.t.Errorf("GET %s: %d %s\nis not as docs/openapi.yaml says: %v", path, response.StatusCode, body, err)
	}
	a.status, a.body = response.StatusCode, string(body)
	if path == "/metrics" {
		return a, nil
	}
	return a, json.Unmarshal(body, &a)
}

// await polls until an answer is good.
func (c caller) await(path string, good func(answer) bool) (a answer) {
	c.t.Helper()
	testkit.Eventually(c.t, func() (err error) {
		if a, err = c.try(path); err == nil && !good(a) {
			return fmt.Errorf("GET %s%s still gives %v", c.base, path, a)
		}
		return err
	})
	return a
}

// settled returns the first answer that is neither 503 nor stale.
func (c caller) settled(path string) answer {
	c.t.Helper()
	return c.await(path, func(a answer) bool { return a.status != http.StatusServiceUnavailable && !a.Stale })
}

func (c caller) awaitCount(path string, count int) answer {
	c.t.Helper()
	return c.await(path, func(a answer) bool { return a.Count == count && !a.Stale })
}

func (c caller) wantProblem(path string, status int, code string) {
	c.t.Helper()
	if a := c.settled(path); a.status != status || a.Code != code {
		c.t.Errorf("GET %s: %v, want %d %s", path, a, status, code)
	}
}

func (c caller) wantBody(path, want string) {
	c.t.Helper()
	c.await(path, func(a answer) bool { return a.body == want+"\n" })
}

var apiSpec = sync.OnceValues(func() (*openapi3.T, error) {
	spec, err := openapi3.NewLoader().LoadFromFile(testkit.Path("docs/openapi.yaml"))
	if err != nil {
		return nil, err
	}
	return spec, spec.Validate(context.Background())
})

var (
	idInPath      = regexp.MustCompile(`/transactions/[^/]*$`)
	accountInPath = regexp.MustCompile(`^/v1/accounts/[^/]*`)
	keyInPath     = regexp.MustCompile(`^(/v1/(?:counts|sums))/[^/]*`)
)

func checkAgainstSpec(request *http.Request, response *http.Response, body []byte) error {
	spec, err := apiSpec()
	if err != nil {
		return err
	}
	template := keyInPath.ReplaceAllString(accountInPath.ReplaceAllString(request.URL.EscapedPath(), "/v1/accounts/{name}"), "$1/{key}")
	template = idInPath.ReplaceAllString(template, "/transactions/{id}")
	item := spec.Paths.Value(template)
	if item == nil {
		if response.StatusCode == http.StatusOK {
			return fmt.Errorf("it lacks the path %s", template)
		}
		item = spec.Paths.Value("/v1/status") // for the form of errors
	}
	return openapi3filter.ValidateResponse(request.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, Route: &routers.Route{Spec: spec, Operation: item.Get}},
		Status:                 response.StatusCode,
		Header:                 response.Header,
		Body:                   io.NopCloser(bytes.NewReader(body)),
		Options:                &openapi3filter.Options{IncludeResponseStatus: true},
	})
}

// awaitSpread waits until the job has n instances, its tasks run evenly spread, and each has its standbys.
func (c caller) awaitSpread(n, tasks, standbys int) {
	c.t.Helper()
	c.await("/v1/status", func(a answer) bool {
		copies := 0
		for _, i := range a.Instances {
			running := i.tasksIn("running")
			if copies += i.tasksIn("standby"); running < tasks/n || running > (tasks+n-1)/n {
				return false
			}
		}
		return a.Ready && len(a.Instances) == n && copies == tasks*standbys
	})
}

func (i instanceAnswer) tasksIn(state string) (n int) {
	for _, task := range i.Tasks {
		if task.State == state {
			n++
		}
	}
	return n
}

// startSpread starts n instances, and waits until they share the tasks.
func (j *job) startSpread(n, standbys int, flags ...string) (all []*instance) {
	j.t.Helper()
	for range n {
		all = append(all, j.start(append(flags, "--standbys", fmt.Sprint(standbys))...))
	}
	for _, i := range all {
		i.caller().awaitSpread(n, j.partitions, standbys)
	}
	return all
}

// ownerFirst reorders the instances: the account's owner, its standbys, the rest.
func ownerFirst(all []*instance, account string) (ordered []*instance) {
	placement := all[0].caller().settled(accountPath(account) + "/owner")
	addresses := append([]string{placement.Owner}, placement.Standbys...)
	rank := func(i *instance) uint { return uint(slices.Index(addresses, i.listen)) } // -1 comes last
	return slices.SortedFunc(slices.Values(all), func(a, b *instance) int { return cmp.Compare(rank(a), rank(b)) })
}
