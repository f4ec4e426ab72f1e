package task

import (
	"testing"
	"testing/synctest"
	"time"

	"bankbalance/internal/journal"
	"bankbalance/internal/journal/journaltest"
	"bankbalance/internal/stream/layout"
)

func TestNoPageIsSweptWhileItsMessageIsInTransit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, err := journal.Open(journaltest.NewDisk(), 1)
		if err != nil {
			t.Fatal(err)
		}
		defer j.Close()
		task := &Task{position: &layout.Position{}, journal: j.Writer()}
		link := task.position.OpenLink(1)
		sentAt := map[int64]int64{}
		// Each round sends one message from a page of its own. Receipts trail by two rounds, and stop for a while.
		for page := range int64(20) {
			time.Sleep(time.Second)
			task.journal.Append(&journal.Entry{Key: []byte("k"), Data: make([]byte, 5000)}, 0)
			link.Send(time.Now().UnixMilli())
			sentAt[link.Sent] = time.Now().UnixMilli()
			if page >= 2 && (page < 8 || page > 12) {
				link.Confirm(&layout.Message{Number: link.Sent - 2, Timestamp: sentAt[link.Sent-2]})
			}
			pages := int64(task.sweepable(100))
			if pages > link.Confirmed || (page == 19 && pages < 10) {
				t.Fatalf("round %d may sweep %d pages, when the messages of %d have arrived", page, pages, link.Confirmed)
			}
		}
	})
}
