package token

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnOutageOfTheTokenServerCostsNothingWhileTheTokenLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			fetches atomic.Int32
			down    atomic.Bool
			errDown = errors.New("down")
		)
		source := NewSource(func(context.Context) (Token, error) {
			time.Sleep(time.Second)
			if down.Load() {
				return Token{}, errDown
			}
			return Token{fmt.Sprint("token ", fetches.Add(1)), time.Now().Add(100 * time.Second)}, nil
		})
		for _, step := range []struct {
			after int // seconds
			down  bool
			want  string
			waits bool
		}{
			{0, false, "token 1", true},
			{49, false, "token 1", false},
			{2, false, "token 1", false}, // this starts the renewal
			{2, false, "token 2", false},
			{60, true, "token 2", false},
			{20, true, "token 2", false},
			{20, true, "", true},
			{1, false, "token 3", true},
		} {
			time.Sleep(time.Duration(step.after) * time.Second)
			down.Store(step.down)
			start := time.Now()
			got, err := source.Get(t.Context())
			if got != step.want || errors.Is(err, errDown) != (got == "") || (time.Since(start) > 0) != step.waits {
				t.Fatalf("%+v: got %q, %v after %v", step, got, err, time.Since(start))
			}
		}
	})
}

func TestWhichAnswersOfATokenServerAreFinal(t *testing.T) {
	for status, final := range map[int]bool{307: true, 400: true, 401: true, 404: true, 429: false, 503: false} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/token" {
				t.Error("a redirect was followed")
			}
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			fmt.Fprint(w, `{"error":"invalid_client","error_description":"s3cret is wrong"}`)
		}))
		_, err := FromOAuth(ClientCredentials{URL: server.URL + "/token", ID: "a", Secret: "s3cret"}).Get(t.Context())
		server.Close()
		if errors.Is(err, ErrRefused) != final || !strings.Contains(fmt.Sprint(err), fmt.Sprintf(`%d "invalid_client"`, status)) || strings.Contains(fmt.Sprint(err), "s3cret") {
			t.Errorf("%d: got %v", status, err)
		}
	}
}

func TestATokenMayStateItsOwnEnd(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"e30.%s.x"}`, base64.RawURLEncoding.EncodeToString([]byte(`{"exp":4000000000}`)))
	}))
	defer server.Close()
	got, err := FromOAuth(ClientCredentials{URL: server.URL, ID: "a", Secret: "b"}).fetch(t.Context())
	if err != nil || got.Expires.Unix() != 4000000000 {
		t.Errorf("got %v, %v", got.Expires, err)
	}
}
