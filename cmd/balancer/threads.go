package main

import (
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"time"
)

// withSpareThreads gives Go more threads than cores while queries are coming, unless GOMAXPROCS is set.
// Under a backlog the tasks keep a thread for each core busy, and a query would wait for their round
// to end. Spare threads make garbage collections last longer, which costs a backlog a sixth of its speed.
func withSpareThreads(server http.Handler) http.Handler {
	const spare, keptFor = 3, 10 * time.Second
	if os.Getenv("GOMAXPROCS") != "" {
		return server
	}
	var lent, asked atomic.Bool
	lend := func() {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + spare)
		for asked.Swap(false) {
			time.Sleep(keptFor)
		}
		runtime.SetDefaultGOMAXPROCS()
		lent.Store(false)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/v1/") {
			if asked.Store(true); !lent.Swap(true) {
				go lend()
			}
		}
		server.ServeHTTP(w, r)
	})
}
