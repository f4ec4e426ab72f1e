// Package guard finds records that someone else has written to a running task's output, so that the task can publish the true rows again.
//
// A task knows the offsets of its own rows, and while they leave no room for others it counts them as checked.
// So the guard reads only where they did leave room, and past the end of a task that has gone quiet.
package guard

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/stream/layout"
	"bankbalance/internal/stream/replica"
)

const (
	period = 2 * time.Second
	// maxKeyBytes is about what the reports of one look may hold. The next look goes on from there.
	maxKeyBytes = 4 << 20
)

// A Report is a stretch of a task's output partition that has been read, and the keys of the outside records in it.
type Report struct {
	From, To int64
	Keys     map[string]bool
}

// A Guard serves one goroutine, for one term.
type Guard struct {
	Client   *kafka.Client
	Layout   *layout.Layout
	Replicas *replica.Set
	// Writer is the term's producer id, which a position lists only after its first commit.
	Writer int64

	lastEnds map[int32]int64 // of each task's rows, at the look before
}

// Run sends reports, by task, until ctx ends.
func (g *Guard) Run(ctx context.Context, to chan<- map[int32]*Report) {
	g.lastEnds = map[int32]int64{}
	for tick := time.Tick(period); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		reports, err := g.look()
		if err != nil && ctx.Err() == nil {
			slog.Debug("could not check the output", "error", err)
		}
		if len(reports) > 0 {
			select {
			case to <- reports:
			case <-ctx.Done():
			}
		}
	}
}

var errEnough = errors.New("enough for one look")

// look returns what it has read even beside an error.
func (g *Guard) look() (map[int32]*Report, error) {
	output, positions, checked := &g.Layout.Output, map[int32]*layout.Position{}, map[int32]int64{}
	var partitions []kafka.Partition
	for _, r := range g.Replicas.All() {
		position := r.Checkpoint().Position
		if position == nil || r.State() != replica.Running {
			continue
		}
		positions[r.Task], checked[r.Task] = position, r.OutputChecked()
		if checked[r.Task] < position.OutputEnd || g.lastEnds[r.Task] == position.OutputEnd {
			partitions = append(partitions, output.Partition(r.Task))
		}
		g.lastEnds[r.Task] = position.OutputEnd
	}
	spans, err := read.Spans(g.Client, output.Topic, kafka.StableEnd, partitions...)
	if err != nil {
		return nil, err
	}
	for i, span := range spans {
		spans[i].From = max(span.From, checked[span.Index])
	}
	reports, keyBytes := map[int32]*Report{}, 0
	return reports, read.Each(g.Client, read.Options{AheadBytes: 1 << 20}, spans, func(chunk *read.Chunk) error {
		task := chunk.Partition.Index
		if reports[task] == nil {
			reports[task] = &Report{From: checked[task], Keys: map[string]bool{}}
		}
		for _, batch := range chunk.Batches {
			own := batch.Writer == g.Writer || slices.Contains(positions[task].Writers, batch.Writer)
			for r := (kafka.Record{}); !own && batch.Next(&r); keyBytes += r.Size() - len(r.Value) {
				if r.Offset >= positions[task].AdoptedEnd {
					reports[task].Keys[string(r.Key)] = true
				}
			}
		}
		reports[task].To = chunk.Next
		if keyBytes > maxKeyBytes {
			return errEnough
		}
		return nil
	})
}
