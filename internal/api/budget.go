package api

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"bankbalance/internal/stream"
)

// A list can take megabytes to answer, and a slow client holds them until it has read them. These bound that memory.
// Questions about one row take next to none, and never wait.
const (
	listsAtOnce = 16
	scansAtOnce = 4
	// turnPatience is how long a question waits for its turn.
	turnPatience = time.Second

	maxUnsentBytes = 32 << 20
	// smallReplyBytes is a size that a connection's buffers take at once.
	smallReplyBytes = 16 << 10
)

var (
	errBusy = errors.New("too many long answers are being made or sent; ask again, or with a lower limit")
	tooBusy = fail(unavailable, "%v", errBusy)
)

// A budget is the memory that an instance spends on answers.
type budget struct {
	// Whoever has a turn among lists may wait for other instances. Whoever has one among scans does not,
	// so two instances never wait for each other's turns.
	lists, scans turns
	unsentBytes  atomic.Int64
}

func newBudget() *budget {
	return &budget{lists: make(turns, listsAtOnce), scans: make(turns, scansAtOnce)}
}

type turns chan struct{}

func (t turns) take(ctx context.Context) bool {
	select {
	case t <- struct{}{}:
		return true
	case <-ctx.Done():
	case <-time.After(turnPatience):
	}
	return false
}

func (t turns) giveBack() { <-t }

// inTurn answers a question whose answer may be long. Its reader must go through scanning.
func (b *budget) inTurn(q *question, answer func() reply) reply {
	if q.forwarded() { // it has its turn where it came from
		return answer()
	}
	if !b.lists.take(q.ctx) {
		return tooBusy
	}
	defer b.lists.giveBack()
	return answer()
}

// scanning makes a reader of many rows wait for its turn. It then fails with errBusy.
func (b *budget) scanning(q *question, read reader) reader {
	return func(v *stream.View) ([]byte, error) {
		if !b.scans.take(q.ctx) {
			return nil, errBusy
		}
		defer b.scans.giveBack()
		return read(v)
	}
}

// consultAtLength is consult for an answer that may be long.
func (s *Server) consultAtLength(q *question, task int32, read reader) reply {
	return s.budget.inTurn(q, func() reply { return s.consult(q, task, s.budget.scanning(q, read)) })
}

// send writes a reply, or a refusal if clients have yet to read too much.
func (b *budget) send(w http.ResponseWriter, r reply) {
	size := int64(len(r.body))
	if size > smallReplyBytes {
		before := b.unsentBytes.Add(size) - size
		defer b.unsentBytes.Add(-size)
		if before > maxUnsentBytes {
			r = tooBusy
		}
	}
	r.write(w)
}
