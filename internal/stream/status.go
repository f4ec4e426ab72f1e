package stream

import "time"

// A Status is what one instance is doing.
type Status struct {
	Job      string `json:"job"`
	Group    string `json:"group"`
	Instance string `json:"instance"`
	// Ready means that it belongs to its group and runs every task that it owns.
	Ready bool `json:"ready"`
	// Records counts the input records whose outcome it has committed since it started.
	Records int64        `json:"records"`
	Tasks   []TaskStatus `json:"tasks"`
}

// A TaskStatus is what an instance is doing with one task.
type TaskStatus struct {
	Task  int32 `json:"task"`
	State State `json:"state"`
	// Remaining is the count of offsets that a restore has yet to read.
	Remaining int64 `json:"remaining"`
	// DeadLetters counts the task's dead letters since the job's first start.
	DeadLetters int64 `json:"dead_letters"`
	Lags        []Lag `json:"lags"`
}

// A Lag is how far a running task is from the end of a partition.
type Lag struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Records   int64  `json:"records"`
	// Blocked means that the task waits behind someone's open transaction.
	Blocked bool `json:"blocked"`

	highWatermark int64
	waitingSince  time.Time
}

// blockedAfter is longer than a healthy producer's transaction stays open.
const blockedAfter = 2 * time.Second

func (w *worker) publishLags() {
	lags := make([]Lag, len(w.feeds))
	for i, s := range w.feeds {
		lags[i] = Lag{Topic: s.partition.Topic, Partition: s.partition.Index, highWatermark: s.highWatermark}
		if s.fetched >= s.stableEnd && s.fetched < s.highWatermark {
			lags[i].waitingSince = s.stableSince
		}
	}
	w.update(func() { w.lags = lags })
}

// Status reports on this instance.
func (e *Engine) Status() Status {
	g := e.generation.Load()
	status := Status{
		Job: e.options.Job.Name, Group: e.options.Group, Instance: e.Instance(),
		Ready: g != nil && g.leased(), Records: e.metrics.settled.Load(),
	}
	running := 0
	for _, r := range e.allReplicas() {
		task := r.status()
		if status.Tasks = append(status.Tasks, task); task.State == Running {
			running++
		}
	}
	status.Ready = status.Ready && running == len(g.self.Active)
	return status
}

func (r *replica) status() TaskStatus {
	r.mu.RLock()
	defer r.mu.RUnlock()
	status := TaskStatus{Task: r.task, State: r.role, Remaining: r.remaining}
	if r.at.Position == nil {
		return status
	}
	status.DeadLetters = r.at.Position.DeadLetters
	for i, lag := range r.lags { // in the order of the position's sources, of which the newest may not be committed yet
		if lag.Records = lag.highWatermark; i < len(r.at.Position.Sources) {
			lag.Records -= r.at.Position.Sources[i].Next
		}
		lag.Records = max(lag.Records, 0)
		lag.Blocked = !lag.waitingSince.IsZero() && time.Since(lag.waitingSince) > blockedAfter
		status.Lags = append(status.Lags, lag)
	}
	return status
}
