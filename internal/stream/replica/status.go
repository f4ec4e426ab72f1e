package replica

import (
	"log/slog"
	"time"

	"bankbalance/internal/kafka"
)

// A Status is what an instance is doing with one task.
type Status struct {
	Task  int32 `json:"task"`
	State State `json:"state"`
	// Stalled says why the task makes no progress, if it makes none.
	Stalled string `json:"stalled,omitzero"`
	// Remaining is the count of offsets that a restore has yet to read.
	Remaining int64 `json:"remaining"`
	// DeadLetters counts the task's dead letters since the job's first start.
	DeadLetters int64 `json:"dead_letters"`
	// Declined counts its declined records likewise.
	Declined int64 `json:"declined,omitzero"`
	// InTransit counts the messages that it has sent, and that are not known to have arrived. None was sent before InTransitSince.
	InTransit      int64     `json:"in_transit,omitzero"`
	InTransitSince time.Time `json:"-"`
	Lags           []Lag     `json:"lags"`
}

// A Lag is how far a running task is from the end of a partition.
type Lag struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Records   int64  `json:"records"`
	// Blocked means that the task waits behind someone's open transaction.
	Blocked bool `json:"blocked"`
}

// blockedAfter is longer than a healthy producer's transaction stays open.
const blockedAfter = 2 * time.Second

// SourceProgress is what a running task knows of a partition that it reads.
type SourceProgress struct {
	Partition     kafka.Partition
	HighWatermark int64
	// WaitingSince is when an open transaction began to hold the task up, if one does.
	WaitingSince time.Time
}

// RunProgress is how a running task is doing.
type RunProgress struct {
	Sources []SourceProgress
	// Trouble says why a record cannot be read or handled, if one cannot.
	Trouble     error
	Uncommitted bool
}

// A task is stalled after this long with trouble, or with work that it does not get committed.
const troubleAllowed, commitAllowed = 10 * time.Second, 60 * time.Second

// RestoreProgress is how a restore or a standby is doing.
type RestoreProgress struct {
	Remaining int64
	// Obstacle is what holds it up, if anything does.
	Obstacle error
}

// SetRun notes a running task's progress.
func (r *Replica) SetRun(p RunProgress) {
	r.update(func() {
		if p.Trouble != nil && r.run.Trouble == nil {
			r.troubleSince = time.Now()
		}
		if p.Uncommitted && r.uncommittedSince.IsZero() {
			r.uncommittedSince = time.Now()
		}
		r.run = p
	})
}

// stalled says why the task makes no progress, or is "". It needs the lock.
func (r *Replica) stalled() string {
	switch {
	case r.run.Trouble != nil && time.Since(r.troubleSince) > troubleAllowed:
		return r.run.Trouble.Error()
	case r.state != Standby && !r.uncommittedSince.IsZero() && time.Since(r.uncommittedSince) > commitAllowed:
		return "its commits have not succeeded for " + time.Since(r.uncommittedSince).Round(time.Second).String()
	}
	return ""
}

// SetRestore notes a restore's progress.
func (r *Replica) SetRestore(p RestoreProgress) { r.update(func() { r.restore = p }) }

// Status reports on the task. Lag counts from what is committed.
func (r *Replica) Status() Status {
	r.mu.RLock()
	defer r.mu.RUnlock()
	status := Status{Task: r.Task, State: r.state, Remaining: r.restore.Remaining, Stalled: r.stalled()}
	if r.at.Position == nil {
		return status
	}
	status.DeadLetters, status.Declined = r.at.Position.DeadLetters, r.at.Position.Declined
	messages, since := r.at.Position.InTransit()
	status.InTransit, status.InTransitSince = messages, time.UnixMilli(since)
	for _, s := range r.run.Sources {
		status.Lags = append(status.Lags, Lag{
			Topic: s.Partition.Topic, Partition: s.Partition.Index,
			Records: max(s.HighWatermark-r.at.Position.Source(s.Partition).Next, 0),
			Blocked: !s.WaitingSince.IsZero() && time.Since(s.WaitingSince) > blockedAfter,
		})
	}
	return status
}

// LogProgress tells of a task that is restored or held up.
func (r *Replica) LogProgress() {
	r.mu.RLock()
	state, restore, trouble, stalled := r.state, r.restore, r.run.Trouble, r.stalled()
	r.mu.RUnlock()
	switch {
	case stalled != "":
		slog.Warn("a task makes no progress", "task", r.Task, "cause", stalled)
	case trouble != nil:
		slog.Warn("a task waits", "task", r.Task, "cause", trouble)
	case state != Running && restore.Obstacle != nil:
		slog.Warn("restoring waits", "task", r.Task, "remaining_records", restore.Remaining, "cause", restore.Obstacle)
	case state == Restoring:
		slog.Info("restoring", "task", r.Task, "remaining_records", restore.Remaining)
	}
}
