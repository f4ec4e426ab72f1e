// Package task owns a running task's uncommitted work: the input that waits, and the changes, output and position that it has led to.
// It has no network and starts no goroutine. A Worker runs the job on a Task; package commit takes the results to Kafka.
package task

import (
	"cmp"
	"slices"
	"time"

	"bankbalance/internal/journal"
	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/kafka/write"
	"bankbalance/internal/store"
	"bankbalance/internal/stream/jobapi"
	"bankbalance/internal/stream/layout"
	"bankbalance/internal/stream/replica"
)

// retryPause is how long a task waits before it tries a delayed record again.
const retryPause = 500 * time.Millisecond

// A Task is one task from its restore until it stops, or its term ends. It serves one goroutine at a time.
type Task struct {
	ID int32

	layout  *layout.Layout
	replica *replica.Replica

	sources []*source
	waiting []input // taken from the sources, and not yet handled
	delayed error   // why the first waiting record cannot be handled yet, if it cannot
	retryAt time.Time
	pending bool // there may be records to handle

	// The messages of all pages below arrivedBelow have arrived. It moves on to lastMark once those sent until then have.
	arrivedBelow uint32
	lastMark     pageMark

	// What the open transaction holds.
	position     *layout.Position
	lastStray    int // the index in position.Strays that was last used
	changes      store.Changes
	journal      *journal.Writer
	migrated     []byte // the cell from which the migration goes on
	out, sending *outboxes
	owed         map[int32]int64 // the tasks that are to get a receipt, and when each sent its last message
	tally        Tally
	touched      bool
	stateChanged bool

	// Where the acknowledged rows and state end, and the offset that the next row should get.
	outputEnd, stateEnd, outputTip int64
	// The output holds no unanswered outside record below outputChecked, and only the task's own from ownFrom to outputEnd.
	outputChecked, ownFrom int64
}

// An input is a record as it lies in a source.
type input struct {
	record kafka.Record
	epoch  kafka.Epoch
	source *source
}

// A Tally counts records by what came of them.
type Tally struct {
	Applied                            [jobapi.Repeated + 1]int // by outcome
	Skipped, Forwarded, Dead, Declined int
	Counters                           [jobapi.MaxCounters]int // the job's own
}

// Add adds another tally to this one.
func (t *Tally) Add(other Tally) {
	for outcome, n := range other.Applied {
		t.Applied[outcome] += n
	}
	t.Skipped, t.Forwarded, t.Dead = t.Skipped+other.Skipped, t.Forwarded+other.Forwarded, t.Dead+other.Dead
	t.Declined += other.Declined
	for counter, n := range other.Counters {
		t.Counters[counter] += n
	}
}

// New returns a task that goes on from the position. It becomes the replica's writer. outputTip is where its output partition ends.
func New(l *layout.Layout, r *replica.Replica, position *layout.Position, outputTip int64, mustCommit bool) *Task {
	t := &Task{
		ID: r.Task, layout: l, replica: r, position: position, touched: mustCommit, journal: r.Journal().Writer(),
		out: newOutboxes(l, r.Task), sending: newOutboxes(l, r.Task),
		outputEnd: position.OutputEnd, outputTip: outputTip, ownFrom: outputTip,
	}
	t.setOutputChecked(position.OutputChecked)
	for i := range position.Sources {
		s := &source{topic: &l.Repartition, input: l.Input(position.Sources[i].Topic), progress: &position.Sources[i], fetched: -1}
		if s.input >= 0 {
			s.topic = &l.Inputs[s.input]
		}
		t.sources = append(t.sources, s)
	}
	return t
}

// Steer tells the feed what the task wants fetched. Call it at the start, and after a Worker has had the task.
func (t *Task) Steer(feed Feed) {
	reports := make([]replica.SourceProgress, len(t.sources))
	trouble := t.delayed
	for i, s := range t.sources {
		s.steer(feed, t.delayed == nil)
		reports[i], trouble = s.report(), cmp.Or(trouble, s.stuck)
	}
	t.replica.SetRun(replica.RunProgress{Sources: reports, Trouble: trouble, Uncommitted: t.touched})
}

// Stop ends the task's fetching. Its work must be committed.
func (t *Task) Stop(feed Feed) {
	for _, s := range t.sources {
		s.steer(feed, false)
	}
}

// Push gives the task the next chunk of one of its sources.
func (t *Task) Push(chunk read.Chunk) {
	for _, s := range t.sources {
		if s.progress.ID() == chunk.Partition {
			s.push(chunk)
			t.pending = true
		}
	}
}

// Due reports whether the task has records that a Worker could handle now.
func (t *Task) Due() bool {
	return (t.pending || t.position.Migrating) && (t.retryAt.IsZero() || time.Now().After(t.retryAt))
}

// RetryAt is when a delayed record becomes due. It is zero if there is none.
func (t *Task) RetryAt() time.Time { return t.retryAt }

// Behind reports whether more input is at hand, or known to be in Kafka.
func (t *Task) Behind() bool { return t.Due() || slices.ContainsFunc(t.sources, (*source).behind) }

// Touched reports whether the task has anything to commit.
func (t *Task) Touched() bool { return t.touched }

// ChangeBytes is about the memory that the uncommitted changes fill.
func (t *Task) ChangeBytes() int { return t.changes.Bytes() + t.journal.Bytes() }

// Tally counts the uncommitted records.
func (t *Task) Tally() Tally { return t.tally }

// Position is how far the uncommitted work has come. The caller must not change it.
func (t *Task) Position() *layout.Position { return t.position }

// fill takes records from the sources, as far as their order allows, until a Worker has enough to read ahead.
func (t *Task) fill() {
	pick := first
	if t.layout.Job.Ordered {
		pick = earliest
	}
	sources := t.sources
	if end := t.position.Import.TransitEnd; end > 0 && sources[0].progress.Next < end {
		sources = sources[:1] // the repartition topic
	}
	for len(t.waiting) < jobapi.ReadAhead {
		s, batch := pick(sources)
		if s == nil {
			return
		}
		t.waiting = append(t.waiting, input{source: s, epoch: batch.Epoch})
		batch.Next(&t.waiting[len(t.waiting)-1].record)
	}
}

// rest notes that all is handled, which moves the position past markers and aborted records too.
func (t *Task) rest() {
	t.pending = false
	for _, s := range t.sources {
		if s.drained.Next > s.progress.Next {
			s.progress.Next, s.progress.Epoch, t.touched = s.drained.Next, s.drained.Epoch, true
		}
	}
}

// delay keeps a copy of the first waiting record. All that came after it is fetched again later, so a long wait holds no memory.
func (t *Task) delay(cause error) {
	kept := t.waiting[0]
	kept.record = kept.record.Clone()
	t.delayed = &read.Error{Partition: kept.source.progress.ID(), Offset: kept.record.Offset, Cause: cause}
	t.waiting, t.retryAt = []input{kept}, time.Now().Add(retryPause)
	for _, s := range t.sources {
		s.forget()
	}
}

// change sets a key's value, and returns the size of its record unless the transaction has changed that key before.
func (t *Task) change(key, value []byte) int {
	before := t.changes.Len()
	t.changes.Put(key, value)
	if t.changes.Len() == before {
		return 0
	}
	return (&kafka.Record{Key: key, Value: value}).Size()
}

// WriteChanges puts each changed key's last value in the outboxes, unless it was published at once.
func (t *Task) WriteChanges() (err error) {
	job, now := t.layout.Job, time.Now().UnixMilli()
	t.writeReceipts(now)
	if err := t.sealJournal(); err != nil || (!t.stateChanged && !job.LatestOnly) {
		return err
	}
	var (
		rows      jobapi.Rows
		published []byte
	)
	if job.LatestOnly {
		rows = job.NewRows()
	}
	for key, value := range t.changes.All() {
		switch {
		case key[0] == layout.StateSpace:
			t.out.state.Add(&kafka.Record{Key: key, Value: value, Timestamp: now})
			if value == nil {
				t.position.Deletions++
			}
		case job.LatestOnly:
			if published, err = rows.Render(published[:0], value); err != nil {
				return err
			}
			if err := t.publish(&kafka.Record{Key: key[1:], Value: published, Timestamp: now}); err != nil {
				return err
			}
		}
	}
	return nil
}

// publish halts on a row that is too large: the fault is the topic's, and a dead letter would leave the record uncounted.
func (t *Task) publish(row *kafka.Record) error {
	if output := &t.layout.Output; row.Size() > output.Settings.MaxRecordBytes() {
		return layout.Halted("Raise that limit", "a result of %d bytes does not fit the max.message.bytes of %s", row.Size(), output.Name)
	}
	t.out.output.Add(row)
	return nil
}

// WritePosition puts the position in the outboxes, after all else. It predicts where the unsent rows will end.
func (t *Task) WritePosition(writer int64) error {
	t.position.OutputEnd = t.outputEnd
	if rows := t.out.output.Len(); rows > 0 && t.layout.Job.Table() {
		t.position.OutputEnd = t.outputTip + int64(rows)
	}
	t.position.OutputChecked = t.outputChecked
	if t.outputChecked >= t.ownFrom {
		t.position.OutputChecked = max(t.outputChecked, t.position.OutputEnd)
	}
	record, err := t.position.Stamp(writer)
	t.out.state.Add(&record)
	return err
}

// StateEnd is the offset after the last position that was sent.
func (t *Task) StateEnd() int64 { return t.stateEnd }

// PositionHolds reports whether the rows that were sent end where the position has predicted.
func (t *Task) PositionHolds() bool { return t.position.OutputEnd == t.outputEnd }

// TakeOutboxes lends out what has been written, until Sent is called.
func (t *Task) TakeOutboxes() []*write.Outbox {
	t.out, t.sending = t.sending, t.out
	return t.sending.all
}

// Sent notes where Kafka has put the outboxes that were taken.
func (t *Task) Sent() {
	if box := t.sending.output; box.Len() > 0 && t.layout.Job.Table() {
		if box.End != t.outputTip+int64(box.Len()) {
			t.ownFrom = box.End
		}
		t.outputEnd, t.outputTip = box.End, box.End
	}
	t.stateEnd = t.sending.state.End
	for _, box := range t.sending.all {
		box.Reset()
	}
}

// Committed moves the changes into the replica, once Kafka has committed them with the position.
func (t *Task) Committed() error {
	at, position := t.replica.Checkpoint(), t.position.Clone()
	records := max(t.changes.Len(), int(position.OutputEnd-at.OutputNext))
	at.OutputNext, at.StateNext = max(at.OutputNext, position.OutputEnd), t.stateEnd
	at.StateID, at.OutputID = t.layout.State.ID, t.layout.Output.ID
	at.Position, at.PositionAt = position, t.stateEnd-1
	at.Millis, at.Deletions = position.Millis, position.Deletions
	at.Replayed, at.OutsiderEnd = false, 0
	t.setOutputChecked(position.OutputChecked)
	t.outputTip++ // the commit's marker
	t.touched, t.stateChanged, t.tally = false, false, Tally{}
	err := t.replica.Commit(t.journal, &t.changes, at, records)
	t.replica.CaughtUp(position)
	return err
}
