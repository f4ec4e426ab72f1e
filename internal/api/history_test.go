package api

import (
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitsAreBoundedInTimeAndNumber(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Server
		q, start := &question{ctx: t.Context()}, time.Now()
		missing := func() reply { return fail(notFound, "not yet") }
		var waiters sync.WaitGroup
		for range maxWaiters {
			waiters.Go(func() {
				if r := s.await(q, time.Second, missing); r.status != http.StatusNotFound || time.Since(start) != time.Second {
					t.Errorf("a wait of 1s gives %d after %s", r.status, time.Since(start))
				}
			})
		}
		synctest.Wait()
		if r := s.await(q, time.Second, missing); r.status != http.StatusServiceUnavailable || time.Since(start) != 0 {
			t.Errorf("one waiter too many gets %d after %s", r.status, time.Since(start))
		}
		if r := s.await(q, time.Second, func() reply { return ok(nil) }); r.status != http.StatusOK {
			t.Errorf("an answer that is there is refused with %d", r.status)
		}
		waiters.Wait()
		if r := s.await(q, time.Second, missing); r.status != http.StatusNotFound {
			t.Errorf("once the others have gone, a waiter gets %d", r.status)
		}
	})
}
