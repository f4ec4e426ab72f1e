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

// RestoreProgress is how a restore is doing.
type RestoreProgress struct {
	Remaining int64
	// WaitsAt says where an open transaction holds the restore up, if one does.
	WaitsAt string
}

// SetSources keeps the slice.
func (r *Replica) SetSources(sources []SourceProgress) { r.update(func() { r.sources = sources }) }

// SetRestore notes a restore's progress.
func (r *Replica) SetRestore(p RestoreProgress) { r.update(func() { r.restore = p }) }

// Status reports on the task. Lag counts from what is committed.
func (r *Replica) Status() Status {
	r.mu.RLock()
	defer r.mu.RUnlock()
	status := Status{Task: r.Task, State: r.state, Remaining: r.restore.Remaining}
	if r.at.Position == nil {
		return status
	}
	status.DeadLetters, status.Declined = r.at.Position.DeadLetters, r.at.Position.Declined
	messages, since := r.at.Position.InTransit()
	status.InTransit, status.InTransitSince = messages, time.UnixMilli(since)
	for _, s := range r.sources {
		status.Lags = append(status.Lags, Lag{
			Topic: s.Partition.Topic, Partition: s.Partition.Index,
			Records: max(s.HighWatermark-r.at.Position.Source(s.Partition).Next, 0),
			Blocked: !s.WaitingSince.IsZero() && time.Since(s.WaitingSince) > blockedAfter,
		})
	}
	return status
}

// LogProgress tells of a task that is not yet at work.
func (r *Replica) LogProgress() {
	r.mu.RLock()
	state, restore := r.state, r.restore
	r.mu.RUnlock()
	switch {
	case state != Restoring:
	case restore.WaitsAt != "":
		slog.Warn("restoring waits for an open transaction", "task", r.Task, "remaining_records", restore.Remaining, "at", restore.WaitsAt)
	default:
		slog.Info("restoring", "task", r.Task, "remaining_records", restore.Remaining)
	}
}
