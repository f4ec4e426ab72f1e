// Package restore owns the way from Kafka to a task's position: at a job's first start, and for every replica that is not running.
//
// Each such replica follows its task's state and output partitions. A standby does no more. A task that
// is to run has a finish line, which is the one way back to work after a start, a move or any failure:
//
//  1. Once the task's offsets are stable, no earlier owner can commit any more: its offsets
//     were either in a transaction that has now ended, or will be refused for their generation.
//  2. So all committed state lies below the high watermarks. The stable ends would not do:
//     anyone's open transaction can hold them below committed records.
//  3. Reading up to them gives the position, and the state that goes with it.
//
// All tasks share their requests, but none waits for another.
package restore

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/stream/layout"
	"bankbalance/internal/stream/parallel"
	"bankbalance/internal/stream/replica"
)

const (
	aheadBytes = 6 << 20
	// askAgainAfter is the pause of a task that waits for another instance's transaction, or for the job's first start.
	askAgainAfter = 20 * time.Millisecond
)

// Options say what to restore.
type Options struct {
	Layout *layout.Layout
	// Replicas are Restoring or Standby. Run is their one writer, until it sends one to Restored or returns.
	Replicas []*replica.Replica
	Restored chan<- []Restored
	// Count is told how many records have been loaded.
	Count func(records int)
}

// A restorer has the network's side of some replays. The maps are by task.
type restorer struct {
	options Options
	client  *kafka.Client
	replays map[int32]*replay

	// The reader of rows has only partitions that are known to hold more, so it never waits in a long poll.
	states, rows *read.Reader
	readingRows  map[int32]bool

	unfenced []int32 // tasks that are to run, and have yet to pass step 1
	askAt    time.Time
	mirror   map[kafka.Partition]kafka.GroupOffset // the group's offsets, as step 1 found them
	started  bool                                  // the job's first start is known to be committed
}

// Run works until ctx ends, or until there is no standby and every task is restored.
// The term must have taken a new producer epoch, so that this instance's last transaction is settled.
func Run(ctx context.Context, client *kafka.Client, o Options) error {
	client = client.Fork(ctx)
	defer client.Close()
	if err := parallel.Each(o.Replicas, func(_ int, r *replica.Replica) error { return r.Open(o.Layout.Tasks()) }); err != nil {
		return err
	}
	for {
		r := &restorer{
			options: o, client: client, replays: map[int32]*replay{},
			readingRows: map[int32]bool{}, mirror: map[kafka.Partition]kafka.GroupOffset{},
		}
		if err := r.run(ctx); !errors.Is(err, errAgain) {
			return err
		}
		o.Replicas = r.options.Replicas
	}
}

func (r *restorer) run(ctx context.Context) error {
	r.states = read.NewReader(r.client, read.Options{AheadBytes: aheadBytes})
	defer r.states.Close()
	r.rows = read.NewReader(r.client, read.Options{AheadBytes: aheadBytes})
	defer r.rows.Close()
	if err := r.begin(); err != nil {
		return err
	}
	for {
		if err := r.fence(); err != nil {
			return err
		}
		if err := r.finish(ctx); err != nil || len(r.replays) == 0 {
			return err
		}
		r.steerRows()
		if err := r.await(ctx); err != nil {
			return err
		}
	}
}

// begin starts each replay at its replica's checkpoint.
func (r *restorer) begin() error {
	l, partitions := r.options.Layout, []kafka.Partition(nil)
	for _, held := range r.options.Replicas {
		partitions = append(partitions, l.Changelogs(held.Task)...)
	}
	starts, ends, err := edges(r.client, partitions)
	if err != nil {
		return err
	}
	for _, held := range r.options.Replicas {
		state, output := l.State.Partition(held.Task), l.Output.Partition(held.Task)
		p, err := newReplay(l, held, stretch{starts[state], ends[state]}, stretch{starts[output], ends[output]})
		if err != nil {
			return err
		}
		r.replays[held.Task] = p
		r.states.Add(l.State.Topic, held.Task, p.state.next, kafka.UnknownEpoch)
		if held.State() == replica.Restoring {
			r.unfenced = append(r.unfenced, held.Task)
		}
	}
	return nil
}

// edges returns the partitions' first offsets and high watermarks.
func edges(client *kafka.Client, partitions []kafka.Partition) (starts, ends map[kafka.Partition]int64, err error) {
	if starts, err = client.Offsets(kafka.LogStart, partitions...); err != nil {
		return nil, nil, err
	}
	ends, err = client.Offsets(kafka.HighWatermark, partitions...)
	return starts, ends, err
}

// fence takes steps 1 and 2 for the tasks whose offsets are stable.
func (r *restorer) fence() error {
	if len(r.unfenced) == 0 || time.Now().Before(r.askAt) {
		return nil
	}
	l := r.options.Layout
	offsets, pending, err := r.client.StableGroupOffsets(l.Group, l.Sources(r.unfenced...)...)
	if err != nil {
		return err
	}
	maps.Copy(r.mirror, offsets)
	var stable, waiting []int32
	for _, task := range r.unfenced {
		if slices.ContainsFunc(pending, func(p kafka.Partition) bool { return l.Reader(p) == task }) {
			waiting = append(waiting, task)
			r.replays[task].report(errors.New("an open transaction that holds the task's offsets"))
		} else {
			stable = append(stable, task)
		}
	}
	r.unfenced, r.askAt = waiting, time.Now().Add(askAgainAfter)
	ends, err := r.client.Offsets(kafka.HighWatermark, l.Changelogs(stable...)...)
	if err != nil {
		return err
	}
	for _, task := range stable {
		r.replays[task].setFinalEnds(ends[l.State.Partition(task)], ends[l.Output.Partition(task)])
	}
	return nil
}

// finish hands over the tasks whose replays are done.
func (r *restorer) finish(ctx context.Context) error {
	var whole, blank []*replay
	for _, p := range r.replays {
		switch {
		case !p.done():
		case p.at.Position == nil:
			blank = append(blank, p)
		case time.Since(p.finalAt) > time.Second: // an outside record may have displaced a row while they were loaded
			p.final = false
			r.unfenced = append(r.unfenced, p.replica.Task)
		default:
			whole = append(whole, p)
		}
	}
	if err := r.awaitFirstStart(blank); err != nil || len(whole) == 0 {
		return err
	}
	restored, err := resume(r.client, whole, r.mirror)
	if err != nil {
		return err
	}
	for _, p := range whole {
		r.states.Remove(p.layout.State.Partition(p.replica.Task))
		r.stopRows(p.replica.Task)
		delete(r.replays, p.replica.Task)
	}
	r.options.Replicas = slices.DeleteFunc(slices.Clone(r.options.Replicas), func(c *replica.Replica) bool { return r.replays[c.Task] == nil })
	select {
	case r.options.Restored <- restored:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// awaitFirstStart sends replays that have found no position back to step 1. It halts if one should have been there.
func (r *restorer) awaitFirstStart(blank []*replay) (err error) {
	if len(blank) == 0 {
		return nil
	}
	l := r.options.Layout
	for _, p := range blank {
		if p.afterFirstStart {
			return stateLost(l, p.replica.Task)
		}
	}
	if !r.started {
		r.started, err = l.Started(r.client)
	}
	for _, p := range blank {
		p.final, p.afterFirstStart = false, r.started
		r.unfenced = append(r.unfenced, p.replica.Task)
	}
	return err
}

// steerRows makes the reader of rows read just those partitions whose replays can load more.
func (r *restorer) steerRows() {
	for task, p := range r.replays {
		switch wanted := p.output.next < p.rowLimit(); {
		case wanted && !r.readingRows[task]:
			r.readingRows[task] = true
			r.rows.Add(p.layout.Output.Topic, task, p.output.next, kafka.UnknownEpoch)
		case !wanted:
			r.stopRows(task)
		}
	}
}

func (r *restorer) stopRows(task int32) {
	if r.readingRows[task] {
		delete(r.readingRows, task)
		r.rows.Remove(r.options.Layout.Output.Partition(task))
	}
}

// await loads what comes next, or returns when it is time to ask for the offsets again.
func (r *restorer) await(ctx context.Context) error {
	var due <-chan time.Time
	if len(r.unfenced) > 0 {
		due = time.After(time.Until(r.askAt))
	}
	select {
	case <-r.states.Ready():
		return r.load(r.states, (*replay).loadState)
	case <-r.rows.Ready():
		// A replay leaves out what lies past its limit, so its partition must be read anew before that limit can rise.
		defer r.steerRows()
		return r.load(r.rows, (*replay).loadRows)
	case <-due:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// load gives the replays their chunks, side by side.
func (r *restorer) load(reader *read.Reader, into func(*replay, *read.Chunk) error) error {
	chunks, err := reader.Take()
	if err != nil {
		return err
	}
	byTask := map[int32][]read.Chunk{}
	for _, chunk := range chunks {
		byTask[chunk.Partition.Index] = append(byTask[chunk.Partition.Index], chunk)
	}
	return parallel.Each(slices.Collect(maps.Keys(byTask)), func(_ int, task int32) error {
		p := r.replays[task]
		for i := range byTask[task] {
			err := into(p, &byTask[task][i])
			r.options.Count(p.loaded)
			if err != nil {
				return err
			}
		}
		return nil
	})
}
