package api

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A slowClient takes a minute to read each write.
type slowClient struct{ *httptest.ResponseRecorder }

func (slowClient) Write(body []byte) (int, error) {
	time.Sleep(time.Minute)
	return len(body), nil
}

func TestUnreadAnswersKeepOnlyLongOnesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, long := newBudget(), ok(make([]byte, maxUnsentBytes/2+1))
		statusOf := func(r reply) int {
			recorder := httptest.NewRecorder()
			b.send(recorder, r)
			return recorder.Code
		}
		var readers sync.WaitGroup
		for range 2 {
			readers.Go(func() { b.send(slowClient{httptest.NewRecorder()}, long) })
		}
		synctest.Wait()
		if long, short := statusOf(long), statusOf(ok([]byte("{}"))); long != http.StatusServiceUnavailable || short != http.StatusOK {
			t.Errorf("a long answer gets %d, and a short one %d", long, short)
		}
		readers.Wait()
		if status := statusOf(long); status != http.StatusOK {
			t.Errorf("once the others are read, a long answer gets %d", status)
		}
	})
}

func TestListsPastTheLimitWaitAndThenGet503(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, statuses := newBudget(), make(chan int)
		for range 3 * listsAtOnce {
			go func() {
				statuses <- b.inTurn(&question{ctx: t.Context()}, func() reply {
					time.Sleep(turnPatience * 2 / 3)
					return ok(nil)
				}).status
			}()
		}
		counts := map[int]int{}
		for range 3 * listsAtOnce {
			counts[<-statuses]++
		}
		if counts[http.StatusOK] != 2*listsAtOnce || counts[http.StatusServiceUnavailable] != listsAtOnce {
			t.Errorf("the statuses are %v", counts)
		}
	})
}
