package main

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"bankbalance/internal/ledger"
)

// balancerPatience is how long a balancer may fail to answer, or to move on, before the wait for it ends.
const balancerPatience = time.Minute

// A balancerAPI asks one instance, which answers for the whole job.
type balancerAPI struct{ url string }

type jobStatus struct {
	Group      string   `json:"group"`
	Inputs     []string `json:"inputs"`
	Collection string   `json:"collection"`
}

// An account is the zero value until something has counted on it.
type account struct {
	count   int64
	balance ledger.Amount
	time    ledger.Time
}

var errNotNow = errors.New("the answer is not current")

func newBalancerAPI(address string) balancerAPI {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	return balancerAPI{strings.TrimSuffix(address, "/")}
}

// get decodes the answer, and reports false for a 404.
func (b balancerAPI) get(ctx context.Context, path string, answer any) (found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, b.url+path, nil)
	if err != nil {
		return false, err
	}
	if token := os.Getenv("BALANCER_API_TOKEN"); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return true, json.UnmarshalRead(io.LimitReader(response.Body, 16<<20), answer)
	case http.StatusNotFound:
		return false, nil
	case http.StatusServiceUnavailable:
		return false, errNotNow
	case http.StatusUnauthorized, http.StatusForbidden:
		return false, fmt.Errorf("it answers %s; set BALANCER_API_TOKEN to the balancer's token", response.Status)
	}
	return false, fmt.Errorf("it answers %s", response.Status)
}

// account waits for an answer that is not stale.
func (b balancerAPI) account(ctx context.Context, name string) (a account, err error) {
	var row struct {
		Count   int64          `json:"count"`
		Balance jsontext.Value `json:"balance"`
		Time    string         `json:"time"`
		Stale   bool           `json:"stale"`
	}
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		found, err := b.get(ctx, "/v1/accounts/-?name="+url.QueryEscape(name), &row)
		if found && err == nil && row.Stale {
			err = errNotNow
		}
		if found && err == nil {
			break
		}
		if !errors.Is(err, errNotNow) || time.Since(start) > balancerPatience {
			return a, err
		}
	}
	a.count = row.Count
	a.time, _ = ledger.ParseTime([]byte(row.Time)) // it only helps to explain a gap
	a.balance, err = ledger.ParseAmount(row.Balance)
	return a, err
}
