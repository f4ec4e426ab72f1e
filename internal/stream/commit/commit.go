// Package commit owns a term's Kafka writer, and with it the one open transaction. Commit has the whole sequence.
package commit

import (
	"cmp"
	"context"
	"slices"
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/write"
	"bankbalance/internal/stream/group"
	"bankbalance/internal/stream/layout"
	"bankbalance/internal/stream/parallel"
	"bankbalance/internal/stream/task"
)

// A Committer writes the work of an instance's tasks in Kafka transactions, one after another.
// It serves the goroutine that owns the tasks. Any error ends the term; call Wait before the next one.
type Committer struct {
	ctx    context.Context // ends with the writer
	writer *write.Writer
	layout *layout.Layout
	tenure *group.Tenure
	opened time.Time // of the open transaction; zero if there is none
	room   int       // the bytes that it should hold at most

	// While a send is under way, its goroutine has the writer and these tasks' outboxes.
	sending []*task.Task
	sent    chan error
}

// New returns a Committer for tasks that are restored within the tenure.
func New(ctx context.Context, writer *write.Writer, l *layout.Layout, tenure *group.Tenure) *Committer {
	return &Committer{ctx: ctx, writer: writer, layout: l, tenure: tenure, sent: make(chan error, 1)}
}

// Commit ends the transaction, which must hold the work of just these tasks. A crash or an error leaves:
//
//	before step 3 is decided  an open transaction, which the next epoch or its time-out aborts
//	after it                  a store that is behind Kafka, and catches up from its checkpoint
//
// At no point does the store hold anything that Kafka has not committed.
func (c *Committer) Commit(tasks []*task.Task) error {
	seal := func(_ int, t *task.Task) error { return t.WriteChanges() }
	if err := cmp.Or(parallel.Each(tasks, seal), c.Wait()); err != nil {
		return err
	}
	// 1. The last outputs, the state and the positions. A position predicts where the output will
	// end; where someone else's record or marker has moved that, a second one corrects it.
	for unsure := slices.Clone(tasks); len(unsure) > 0; unsure = slices.DeleteFunc(unsure, (*task.Task).PositionHolds) {
		if err := c.sendPositions(unsure); err != nil {
			return err
		}
	}
	// 2. The fence. The broker checks the generation only here, and would commit even after refusing.
	offsets := mirror{}
	for _, t := range tasks {
		offsets.add(t.Position(), t.StateEnd())
	}
	if err := c.sendOffsets(offsets); err != nil {
		return err
	}
	// 3. The decision.
	if err := c.writer.Commit(); err != nil {
		return err
	}
	// 4. Only now do queries and the disk see the changes.
	c.opened = time.Time{}
	return parallel.Each(tasks, func(_ int, t *task.Task) error { return t.Committed() })
}

func (c *Committer) sendPositions(tasks []*task.Task) error {
	for _, t := range tasks {
		if err := t.WritePosition(c.writer.ID()); err != nil {
			return err
		}
	}
	if err := c.Send(tasks); err != nil {
		return err
	}
	return c.Wait()
}

// A mirror is positions as the group's offsets.
type mirror map[kafka.Partition]kafka.GroupOffset

func (m mirror) add(position *layout.Position, stateEnd int64) {
	metadata := layout.OffsetMetadata(stateEnd)
	for _, s := range position.Sources {
		m[s.ID()] = kafka.GroupOffset{Offset: s.Next, Metadata: metadata}
	}
}

// sendOffsets sends them again, under the new generation, if a rebalance has just ended.
func (c *Committer) sendOffsets(offsets mirror) error {
	return c.tenure.Use(c.ctx, func(proof kafka.Generation) error { return c.writer.SendOffsets(proof, offsets) })
}

// HoldOffsets keeps the positions' tasks from being restored anywhere until the transaction ends.
func (c *Committer) HoldOffsets(positions []*layout.Position) error {
	offsets := mirror{}
	for _, position := range positions {
		offsets.add(position, 0)
	}
	return c.sendOffsets(offsets)
}

// CommitPositions writes every task's position in one transaction, at a job's first start or upgrade.
func (c *Committer) CommitPositions(positions []*layout.Position) error {
	boxes := make([]*write.Outbox, len(positions))
	for i, position := range positions {
		record, err := position.Stamp(c.writer.ID())
		if err != nil {
			return err
		}
		boxes[i] = write.NewOutbox(c.layout.State.Partition(int32(i)), c.layout.State.Settings)
		boxes[i].Add(&record)
	}
	if positions[0].Unclaimed { // the commit's marker there claims the output
		if err := c.writer.Begin(c.layout.Output.All()[:1]); err != nil {
			return err
		}
	}
	if err := c.writer.Send(boxes); err != nil {
		return err
	}
	offsets := mirror{}
	for i, position := range positions {
		offsets.add(position, boxes[i].End)
	}
	if err := c.sendOffsets(offsets); err != nil {
		return err
	}
	return c.writer.Commit()
}

// Opened returns when the open transaction began, or the zero time if there is none.
func (c *Committer) Opened() time.Time { return c.opened }

// Room is how many bytes the transaction should hold, so that it ends in time even under a broker's quota.
func (c *Committer) Room() int {
	if c.opened.IsZero() {
		c.room = c.writer.Room()
	}
	return c.room
}

// Begin opens a transaction. That has to wait for the markers of the last.
func (c *Committer) Begin(tasks []*task.Task) error {
	if err := c.writer.Begin(c.usualPartitions(tasks)); err != nil {
		return err
	}
	c.opened = time.Now()
	return c.writer.BeginOffsets()
}

// usualPartitions lists the partitions that the tasks write to in most transactions. Adding them at once saves round trips.
func (c *Committer) usualPartitions(tasks []*task.Task) (partitions []kafka.Partition) {
	for _, t := range tasks {
		partitions = append(partitions, c.layout.Output.Partition(t.ID), c.layout.State.Partition(t.ID))
	}
	return partitions
}

// Send starts to write the tasks' outboxes, once the last send has ended. The tasks go on with fresh ones.
func (c *Committer) Send(tasks []*task.Task) error {
	if err := c.Wait(); err != nil {
		return err
	}
	var boxes []*write.Outbox
	for _, t := range tasks {
		boxes = append(boxes, t.TakeOutboxes()...)
	}
	c.sending = tasks
	partitions := c.usualPartitions(tasks)
	go func() {
		err := c.writer.Begin(partitions)
		if err == nil {
			err = c.writer.Send(boxes)
		}
		c.sent <- err
	}()
	return nil
}

// Wait returns once no send is under way.
func (c *Committer) Wait() error {
	if c.sending == nil {
		return nil
	}
	tasks := c.sending
	c.sending = nil
	if err := <-c.sent; err != nil {
		return err
	}
	for _, t := range tasks {
		t.Sent()
	}
	return nil
}
