package stream

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"bankbalance/internal/kafka/read"
	"bankbalance/internal/stream/commit"
	"bankbalance/internal/stream/group"
	"bankbalance/internal/stream/guard"
	"bankbalance/internal/stream/parallel"
	"bankbalance/internal/stream/replica"
	"bankbalance/internal/stream/restore"
	"bankbalance/internal/stream/task"
)

// A transaction ends as soon as the input runs dry. Under a backlog it ends at one of these bounds, or at what a quota allows.
const (
	maxTransactionAge = 250 * time.Millisecond
	maxChangeBytes    = 16 << 20
)

const (
	// roundInputBytes is about the memory of one round's input. More is a little faster, and shows in the peak memory.
	roundInputBytes = 5 << 19
	// roundOutputBytes ends a round whose records write far more than they are.
	roundOutputBytes = 8 << 20
	// maxUnfinished is how many tasks may have input left from earlier rounds, before no more is taken.
	maxUnfinished = 8
)

// A loop is a term's main goroutine, which owns the running tasks. It works in rounds: while the
// workers handle one round's input, the reader fetches the next and the committer sends the results of the last.
type loop struct {
	term      *term
	committer *commit.Committer
	reader    *read.Reader
	workers   []*task.Worker // by core
	tasks     map[int32]*task.Task
	written   int // about how many bytes the open transaction holds

	generation  *group.Generation // whose plan it follows
	restored    chan []restore.Restored
	stopRestore func() // waits for the restore's goroutine
}

func newLoop(t *term, committer *commit.Committer) *loop {
	l := &loop{
		term: t, committer: committer, reader: read.NewReader(t.client, read.Options{AheadBytes: roundInputBytes}),
		tasks: map[int32]*task.Task{}, restored: make(chan []restore.Restored), stopRestore: func() {},
	}
	for range parallel.Cores {
		l.workers = append(l.workers, task.NewWorker(t.layout.Job.Steps))
	}
	return l
}

// run works until the term is to end, and then commits what it holds.
func (l *loop) run(ctx context.Context, checked <-chan map[int32]*guard.Report) error {
	defer l.reader.Close()
	defer func() {
		l.stopRestore()
		_ = l.committer.Wait()
	}()
	err := l.followPlan(ctx)
	for alarm := time.NewTimer(time.Hour); err == nil; {
		input := l.reader.Ready()
		if len(l.tasksThat((*task.Task).Due)) >= maxUnfinished {
			input = nil
		}
		alarm.Reset(l.patience())
		select {
		case <-ctx.Done():
			if errors.Is(context.Cause(ctx), group.ErrTenureEnded) {
				return nil // the broker would refuse the commit
			}
			return l.commit()
		case <-l.generation.Replaced():
			err = l.followPlan(ctx)
		case restored := <-l.restored:
			l.start(restored)
		case reports := <-checked:
			err = l.mend(reports)
		case <-input:
			err = l.takeInput(ctx)
		case <-alarm.C:
		}
		if err == nil {
			err = l.round(ctx)
		}
	}
	return err
}

// patience is how long the loop may wait for news.
func (l *loop) patience() time.Duration {
	wait := time.Hour
	if opened := l.committer.Opened(); !opened.IsZero() {
		wait = maxTransactionAge - time.Since(opened)
	}
	for _, t := range l.tasks {
		if t.Due() {
			return 0
		}
		if at := t.RetryAt(); !at.IsZero() {
			wait = min(wait, time.Until(at))
		}
	}
	return wait
}

// followPlan stops the tasks that the latest plan moves away, and restores those that it brings. The others run on.
func (l *loop) followPlan(ctx context.Context) error {
	last, g := l.generation, l.term.tenure.Latest()
	l.generation = g
	owned, standbys := g.Self.Staying(), slices.Concat(g.Self.Standby, g.Self.Outgoing)
	if last != nil && slices.Equal(owned, last.Self.Staying()) && slices.Equal(standbys, slices.Concat(last.Self.Standby, last.Self.Outgoing)) {
		g.Release()
		return nil
	}
	l.stopRestore()
	leaving := l.tasksThat(func(t *task.Task) bool { return !slices.Contains(owned, t.ID) })
	if len(leaving) > 0 {
		if err := l.commit(); err != nil {
			return err
		}
	}
	for _, t := range leaving {
		t.Stop(l.reader)
		delete(l.tasks, t.ID)
	}
	l.term.engine.replicas.Keep(owned, standbys)
	g.Release()
	if slices.Contains(owned, 0) && len(l.tasks) == 0 {
		if err := l.firstStart(); err != nil {
			return err
		}
	}
	l.startRestore(ctx)
	return nil
}

func (l *loop) firstStart() error {
	positions, err := restore.FirstPositions(l.term.client, l.term.layout)
	if err != nil || positions == nil {
		return err
	}
	return l.committer.CommitPositions(positions)
}

// startRestore hands every replica that is not running to a goroutine, until the plan changes.
func (l *loop) startRestore(ctx context.Context) {
	t, done := l.term, make(chan struct{})
	options := restore.Options{
		Layout: t.layout, Restored: l.restored, Count: func(records int) { t.engine.metrics.restored.Add(float64(records)) },
		Replicas: slices.DeleteFunc(t.engine.replicas.All(), func(r *replica.Replica) bool { return l.tasks[r.Task] != nil }),
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer close(done)
		t.fenceDeparted()
		if err := restore.Run(ctx, t.client, options); err != nil && ctx.Err() == nil {
			t.end(err)
		}
	}()
	l.stopRestore = func() {
		cancel()
		<-done
	}
}

func (l *loop) start(restored []restore.Restored) {
	for _, r := range restored {
		t := task.New(l.term.layout, r.Replica, r.Position, r.OutputTip, r.MustCommit)
		l.tasks[t.ID] = t
		r.Replica.SetState(replica.Running)
		t.Steer(l.reader)
	}
}

// mend hands the guard's reports to their tasks. Without a lease, what looks like an outsider may be the task's new owner.
func (l *loop) mend(reports map[int32]*guard.Report) error {
	for id, r := range reports {
		if t := l.tasks[id]; t != nil && l.term.tenure.Leased() {
			if err := t.Mend(r.From, r.To, r.Keys); err != nil {
				return err
			}
		}
	}
	return nil
}

// takeInput hands the chunks that have arrived to their tasks.
func (l *loop) takeInput(ctx context.Context) error {
	chunks, err := l.reader.Take()
	if err != nil && ctx.Err() == nil { // the reader ends with the term, which still commits
		return err
	}
	for _, chunk := range chunks {
		l.tasks[l.term.layout.Reader(chunk.Partition)].Push(chunk)
	}
	return nil
}

// round handles the input at hand. Then it commits if it is time to, and otherwise sends what has been written.
func (l *loop) round(ctx context.Context) error {
	if err := l.work(); err != nil {
		return err
	}
	touched := l.tasksThat((*task.Task).Touched)
	if len(touched) == 0 {
		return nil
	}
	if l.committer.Opened().IsZero() {
		if err := l.committer.Begin(touched); err != nil {
			return err
		}
		// What has arrived while the transaction was opened joins it, rather than wait for the next.
		if !l.behind() {
			if err := l.takeInput(ctx); err != nil {
				return err
			}
			return l.round(ctx)
		}
	}
	changeBytes := 0
	for _, t := range touched {
		changeBytes += t.ChangeBytes()
	}
	full := changeBytes > maxChangeBytes || l.written >= l.committer.Room()
	if !l.behind() || full || time.Since(l.committer.Opened()) >= maxTransactionAge {
		return l.commit()
	}
	return l.committer.Send(touched)
}

// work runs the tasks that are due, side by side. They come in a map's changing order, so none always finds the budget spent.
func (l *loop) work() error {
	var budget atomic.Int64
	allowed := min(l.committer.Room()-l.written, roundOutputBytes)
	budget.Store(int64(allowed))
	due := l.tasksThat((*task.Task).Due)
	err := parallel.Each(due, func(core int, t *task.Task) error { return l.workers[core].Work(t, &budget) })
	l.written += allowed - int(budget.Load())
	for _, t := range due {
		t.Steer(l.reader)
	}
	return err
}

func (l *loop) commit() error {
	touched, began := l.tasksThat((*task.Task).Touched), time.Now()
	if len(touched) == 0 {
		return nil
	}
	var all task.Tally
	for _, t := range touched {
		all.Add(t.Tally())
	}
	if err := l.committer.Commit(touched); err != nil {
		return err
	}
	l.written = 0
	l.term.engine.metrics.committed(all, time.Since(began))
	return nil
}

func (l *loop) behind() bool { return len(l.tasksThat((*task.Task).Behind)) > 0 }

func (l *loop) tasksThat(are func(*task.Task) bool) (tasks []*task.Task) {
	for _, t := range l.tasks {
		if are(t) {
			tasks = append(tasks, t)
		}
	}
	return tasks
}
