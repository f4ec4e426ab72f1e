package restore

import (
	"bankbalance/internal/journal"
	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/stream/layout"
)

// ReadJournal visits, in each task's order, the entries that Kafka has of the journal as of the positions, which are by task.
// An entry comes with its page, and is good until visit returns. Entries that have expired may be among them.
func ReadJournal(client *kafka.Client, state kafka.Topic, positions []*layout.Position, visit func(task int32, _ journal.Page, _ *journal.Entry) error) error {
	spans, err := read.Spans(client, state, kafka.HighWatermark, state.All()...)
	if err != nil {
		return err
	}
	for task, p := range positions {
		if p.JournalEnd == 0 {
			spans[task].From = spans[task].To
		}
	}
	next := make([]journal.Address, len(positions)) // the last page comes again as it grows
	return read.Each(client, read.Options{}, spans, func(chunk *read.Chunk) error {
		task := chunk.Partition.Index
		for r := range chunk.Records() {
			if len(r.Key) == 0 || r.Key[0] != layout.PageSpace {
				continue
			}
			number, page, err := layout.ParsePage(r.Key, r.Value)
			if err != nil {
				return err
			}
			for e := range page.Entries(number) {
				if e.Address < next[task] || e.Address >= positions[task].JournalEnd {
					continue
				}
				next[task] = e.Address + 1
				if err := visit(task, page, e); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
