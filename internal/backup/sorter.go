package backup

import (
	"fmt"

	"bankbalance/internal/job"
	"bankbalance/internal/journal"
	"bankbalance/internal/kafka"
	"bankbalance/internal/snapshot"
	"bankbalance/internal/stream/layout"
)

// A sorter gives each item of a snapshot its home among the new job's tasks. It refuses one whose key it cannot tell.
type sorter struct {
	outline *job.Outline
	old     *snapshot.Header
	new     []*layout.Position
	put     func(kind snapshot.Kind, task int32, r *kafka.Record) error

	pagers map[int32]*journal.Pager
	hasher kafka.Hasher
}

func (s *sorter) home(key []byte) int32 { return s.hasher.Home(key, int32(len(s.new))) }

// sort places all items. It notes in the new positions where their journals end, and which messages they wait for.
func (s *sorter) sort(file *snapshot.File, each func(*snapshot.Item) error) error {
	s.old, s.pagers = &file.Header, map[int32]*journal.Pager{}
	err := file.Each(func(item *snapshot.Item) error {
		if err := each(item); err != nil {
			return err
		}
		return s.place(item)
	})
	for task, pager := range s.pagers {
		number, page, end := pager.Last()
		s.new[task].JournalEnd, s.new[task].Import.JournalEnd = end, end
		if err == nil {
			err = s.putPage(task, number, page)
		}
	}
	return err
}

func (s *sorter) place(item *snapshot.Item) error {
	var owner []byte
	switch {
	case item.Task < 0 || int(item.Task) >= len(s.old.Positions):
	case item.Kind == snapshot.Row && s.outline.Job.Table():
		owner = item.Key
	case item.Kind == snapshot.Transit && s.outline.Job.Keyed():
		if message, ok := layout.ReadMessage(&item.Record); ok && message.Key != nil {
			return s.placeMessage(item, &message)
		}
		stray, _ := layout.ReadStray(&item.Record)
		owner = stray.Key
		if s.new[0].Import.OtherOffsets { // its origin would name some other record
			stray.Record.Partition, stray.Record.Offset = layout.NoPartition, s.old.Serial(item)
			item.Headers = stray.AppendHeaders(nil, new([]byte))
		}
	case item.Kind != snapshot.State || len(item.Key) == 0:
	case item.Key[0] == layout.StateSpace:
		owner = s.outline.Owner(item.Key[1:])
	case item.Key[0] == layout.PageSpace && s.outline.MoveEntry != nil:
		return s.placeEntries(item)
	}
	if owner == nil {
		return fmt.Errorf("the snapshot holds state of a kind that this release does not know, under the key %.40q: use the release that wrote it", item.Key)
	}
	return s.put(item.Kind, s.home(owner), &item.Record)
}

// placeMessage numbers a message anew. The task that sent it is no more, so its new home counts as its sender.
func (s *sorter) placeMessage(item *snapshot.Item, m *layout.Message) error {
	m.From = s.home(m.Key)
	link := s.new[m.From].OpenLink(m.From)
	link.Send(item.Timestamp)
	m.Number = link.Sent
	item.Headers[0] = m.Header(new([]byte))
	return s.put(snapshot.Transit, m.From, &item.Record)
}

// placeEntries lays a page's entries into the journals of their homes. Each key's entries come from one task, so they keep their order.
func (s *sorter) placeEntries(item *snapshot.Item) error {
	number, page, err := layout.ParsePage(item.Key, item.Value)
	if err != nil {
		return fmt.Errorf("the snapshot has an unreadable page of the journal under %.20q", item.Key)
	}
	expires, pinned := page.Expiry()
	if pinned {
		expires = journal.Never
	}
	for e := range page.Entries(number) {
		if err := s.outline.MoveEntry(e, s.old.Positions[item.Task].Swept > 0); err != nil {
			return fmt.Errorf("the snapshot has an unreadable entry for %.80q: %w", e.Key, err)
		}
		task := s.home(e.Key)
		if s.pagers[task] == nil {
			s.pagers[task] = &journal.Pager{}
		}
		if number, full := s.pagers[task].Append(e, expires); full != nil {
			if err := s.putPage(task, number, full); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sorter) putPage(task int32, number uint32, page journal.Page) error {
	return s.put(snapshot.State, task, &kafka.Record{Key: layout.PageKey(number), Value: page})
}
