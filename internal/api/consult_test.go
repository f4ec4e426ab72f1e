package api

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"bankbalance/internal/stream"
)

// A script says after how long an instance gives which status.
type script struct {
	after  time.Duration
	status int
}

func TestAskInTurn(t *testing.T) {
	const soon = time.Millisecond
	well, lacking, down, frozen := script{soon, 200}, script{soon, 404}, script{soon, 503}, script{time.Hour, 200}
	for name, c := range map[string]struct {
		owner, first, second script
		from                 string
		status               int
		took                 time.Duration
	}{
		"owner answers":              {well, well, well, "owner", 200, soon},
		"owner has no such key":      {lacking, well, well, "owner", 404, soon},
		"owner is down":              {down, down, well, "second", 200, 2 * soon},
		"owner is frozen":            {frozen, well, frozen, "first", 200, ownerHeadStart + soon},
		"owner is slow, and the one": {script{time.Second, 200}, down, down, "owner", 200, time.Second},
		"all are down":               {down, down, down, "owner", 503, 2 * soon},
		"no one answers":             {frozen, down, frozen, "first", 503, peerPatience},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				scripts := map[string]script{"owner": c.owner, "first": c.first, "second": c.second}
				placement := stream.Placement{Owner: stream.Member{Instance: "owner"}, Standbys: []stream.Member{{Instance: "first"}, {Instance: "second"}}}
				began := time.Now()
				got := askInTurn(t.Context(), placement, func(ctx context.Context, m stream.Member) reply {
					select {
					case <-time.After(scripts[m.Instance].after):
						return reply{scripts[m.Instance].status, []byte(m.Instance)}
					case <-ctx.Done():
						return reply{http.StatusServiceUnavailable, []byte(m.Instance)}
					}
				})
				if took := time.Since(began); got.status != c.status || string(got.body) != c.from || took != c.took {
					t.Errorf("got %d from %s after %v, want %d from %s after %v", got.status, got.body, took, c.status, c.from, c.took)
				}
			})
		})
	}
}
