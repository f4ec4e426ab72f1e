package backup

import (
	"errors"
	"fmt"
	"io"
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/write"
	"bankbalance/internal/snapshot"
	"bankbalance/internal/stream/layout"
)

const (
	maxTransactionBytes = 16 << 20
	transactionTimeout  = 30 * time.Second
	copyPieceBytes      = 256 << 10
)

// A loader writes records in transactions of bounded size.
type loader struct {
	writer *write.Writer
	boxes  map[*layout.Topic][]*write.Outbox
	bytes  int // in the boxes
	room   int
	now    int64
	// ends are the offsets after the last records that have been committed.
	ends map[kafka.Partition]int64
}

func (i *importer) identity() *write.Identity {
	return &write.Identity{TransactionalID: i.layout.Group + "-import", Group: i.layout.Group, Timeout: transactionTimeout}
}

// load takes steps 3 to 5 of an import.
func (i *importer) load() error {
	l := i.layout
	writer, err := i.identity().NewWriter(i.client)
	if err != nil {
		return err
	}
	to := &loader{writer: writer, boxes: map[*layout.Topic][]*write.Outbox{}, ends: map[kafka.Partition]int64{}, now: time.Now().UnixMilli()}
	begun, err := i.checkUnused() // only now is it sure that nothing more gets committed
	if err != nil {
		return err
	}
	positions := i.firstPositions(begun)
	if err := to.commitPositions(&l.State, positions); err != nil {
		return err
	}
	// What an earlier try, or an earlier job, has left in these topics is passed over.
	starts, err := i.client.Offsets(kafka.HighWatermark, append(l.Repartition.All(), l.Import.Partition(0))...)
	if err != nil {
		return err
	}
	if err := i.loadItems(to, positions); err != nil {
		return err
	}
	if err := to.copyFile(&l.Import, i.file.Bytes()); err != nil {
		return err
	}
	for task, p := range positions {
		for n := range p.Sources {
			s := &p.Sources[n]
			s.Next = max(i.starts[s.ID()], starts[s.ID()])
			s.First = s.Next
		}
		p.OutputEnd = to.ends[l.Output.Partition(int32(task))]
		p.OutputChecked = p.OutputEnd
		p.Import.Unfinished, p.Import.TransitEnd = false, to.ends[l.Repartition.Partition(int32(task))]
		p.Import.CopyFrom, p.Import.CopyTo = starts[l.Import.Partition(0)], to.ends[l.Import.Partition(0)]
	}
	return to.commitPositions(&l.State, positions)
}

func (i *importer) loadItems(to *loader, positions []*layout.Position) error {
	l := i.layout
	i.progress.begin("writing the state", i.progress.total.Load())
	s := sorter{outline: &i.outline, new: positions, put: func(kind snapshot.Kind, task int32, r *kafka.Record) error {
		switch kind {
		case snapshot.Row:
			return to.add(&l.Output, task, r)
		case snapshot.State:
			return to.add(&l.State, task, r)
		default:
			return to.add(&l.Repartition, task, r)
		}
	}}
	return s.sort(i.file, func(*snapshot.Item) error { return i.progress.advance(i.client, 1) })
}

// copyFile keeps the snapshot in Kafka, where verify finds it, and commits all that is left.
func (to *loader) copyFile(topic *layout.Topic, file io.Reader) error {
	piece := make([]byte, min(copyPieceBytes, topic.Settings.MaxRecordBytes()/2))
	for {
		n, err := io.ReadFull(file, piece)
		if errors.Is(err, io.EOF) {
			return to.commit()
		}
		if err == nil || errors.Is(err, io.ErrUnexpectedEOF) {
			err = to.add(topic, 0, &kafka.Record{Value: piece[:n], Timestamp: to.now})
		}
		if err != nil {
			return err
		}
	}
}

func (to *loader) box(topic *layout.Topic, index int32) *write.Outbox {
	boxes := to.boxes[topic]
	if boxes == nil {
		for _, p := range topic.All() {
			boxes = append(boxes, write.NewOutbox(p, topic.Settings))
		}
		to.boxes[topic] = boxes
	}
	return boxes[index]
}

// add keeps the record's timestamp if the topic takes it.
func (to *loader) add(topic *layout.Topic, index int32, r *kafka.Record) error {
	if r.Timestamp <= 0 || !topic.TakesTimestamp(r.Timestamp, to.now) {
		r.Timestamp = to.now
	}
	if why := topic.Refuses(r, to.now); why != nil {
		return fmt.Errorf("the key %.80q: %s", r.Key, why.Detail)
	}
	to.box(topic, index).Add(r)
	to.bytes += r.Size()
	if to.bytes < to.room {
		return nil
	}
	return to.commit()
}

func (to *loader) commitPositions(state *layout.Topic, positions []*layout.Position) error {
	for task, p := range positions {
		record, err := p.Stamp(to.writer.ID())
		if err != nil {
			return err
		}
		to.box(state, int32(task)).Add(&record)
	}
	return to.commit()
}

func (to *loader) commit() error {
	var filled []*write.Outbox
	for _, boxes := range to.boxes {
		for _, box := range boxes {
			if box.Len() > 0 {
				filled = append(filled, box)
			}
		}
	}
	if len(filled) == 0 {
		return nil
	}
	if err := to.writer.Send(filled); err != nil {
		return err
	}
	for _, box := range filled {
		to.ends[box.Partition] = box.End
		box.Reset()
	}
	to.bytes, to.room, to.now = 0, min(to.writer.Room(), maxTransactionBytes), time.Now().UnixMilli()
	return to.writer.Commit()
}
