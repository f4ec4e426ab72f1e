package api

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"bankbalance/internal/stream"
)

// A dead member's port may have passed to any other server.
func TestAStrangerAtAMembersAddressGivesNoAnswer(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	for name, stranger := range map[string]http.HandlerFunc{
		"redirect":    http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP,
		"404":         http.NotFound,
		"page":        func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>")) },
		"another job": func(w http.ResponseWriter, _ *http.Request) { fail(noRoute, "no accounts").write(w) },
		"other JSON":  func(w http.ResponseWriter, _ *http.Request) { ok([]byte(`{"count":1}`)).write(w) },
		"JSON 404":    func(w http.ResponseWriter, _ *http.Request) { fail(notFound, "no").write(w) },
	} {
		server, p := httptest.NewServer(stranger), newPeers(Options{Group: "g", Token: "secret"})
		got := p.ask(t.Context(), stream.Member{Instance: "i", Address: server.Listener.Addr().String()}, &question{path: "/v1/accounts/A"})
		if got.status != http.StatusServiceUnavailable {
			t.Errorf("%s: got %d %s", name, got.status, got.body)
		}
		server.Close()
	}
}
