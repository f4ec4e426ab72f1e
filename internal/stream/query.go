package stream

import (
	"slices"

	"bankbalance/internal/kafka"
	"bankbalance/internal/stream/group"
	"bankbalance/internal/stream/jobapi"
	"bankbalance/internal/stream/layout"
	"bankbalance/internal/stream/replica"
)

// These belong to the engine's parts. They are named here too, so that whoever runs and queries an Engine needs no other package.
type (
	// A Job says what an Engine does.
	Job = jobapi.Job
	// A Halt ends Run because going on could give a wrong result.
	Halt = jobapi.Halt
	// A Gap is a range of offsets that Kafka deleted before they were read.
	Gap = layout.Gap
	// A Member is one instance's part in the group's plan.
	Member = group.Member
	// A View reads one task's committed state.
	View = replica.View
	// A TaskStatus is what an instance is doing with one task.
	TaskStatus = replica.Status
	// A State is that in one word.
	State = replica.State
)

// Running is the State of a task that handles records.
const Running = replica.Running

// ErrUnavailable means that this instance has no copy of the task that is fit to answer from.
var ErrUnavailable = replica.ErrUnavailable

// View calls read with a view of the task, which is good until read returns. It fails with ErrUnavailable.
func (e *Engine) View(task int32, read func(*View) error) error {
	return e.replicas.View(task, e.leased, read)
}

func (e *Engine) leased() bool {
	tenure := e.tenure.Load()
	return tenure != nil && tenure.Leased()
}

// generation is the latest that the instance knows. Until it has joined its group, that is the zero one.
func (e *Engine) generation() *group.Generation {
	if g := e.membership.Current(); g != nil {
		return g
	}
	return &group.Generation{}
}

// Tasks is the job's task count, or 0 until the instance has joined its group.
func (e *Engine) Tasks() int32 { return e.generation().Plan.Tasks }

// Members lists the group's instances. The caller must not change them.
func (e *Engine) Members() []Member { return e.generation().Plan.Members }

// Instance is this instance's id, once it has joined its group.
func (e *Engine) Instance() string { return e.generation().Self.Instance }

// Home returns the task that is key's home. It fails with ErrUnavailable until the instance has joined its group.
func (e *Engine) Home(key []byte) (int32, error) {
	tasks := e.Tasks()
	if tasks == 0 {
		return 0, ErrUnavailable
	}
	return new(kafka.Hasher).Home(key, tasks), nil
}

// A Placement says where a task is, by the latest plan that this instance knows.
type Placement struct {
	Task     int32
	Owner    Member
	Standbys []Member
}

// Placement says who has the task.
func (e *Engine) Placement(task int32) Placement {
	p := Placement{Task: task}
	for _, m := range e.Members() {
		if slices.Contains(m.Active, task) {
			p.Owner = m
		} else if slices.Contains(m.Standby, task) {
			p.Standbys = append(p.Standbys, m)
		}
	}
	return p
}

// A Status is what one instance is doing.
type Status struct {
	Job      string `json:"job"`
	Group    string `json:"group"`
	Instance string `json:"instance"`
	// Ready means that it belongs to its group, and that every task that it owns runs and is not stalled.
	// With standbys, it is first ready once all of the group's are warm, so that the next instance can be restarted.
	Ready bool `json:"ready"`
	// Records counts the input records whose outcome it has committed since it started.
	Records int64        `json:"records"`
	Tasks   []TaskStatus `json:"tasks"`
}

// Status reports on this instance.
func (e *Engine) Status() Status {
	self := e.generation().Self
	status := Status{Job: e.options.Job.Name, Group: e.options.Group, Instance: self.Instance, Ready: e.leased(), Records: e.metrics.settled.Load()}
	for _, r := range e.replicas.All() {
		status.Tasks = append(status.Tasks, r.Status())
	}
	if slices.ContainsFunc(status.Tasks, func(t TaskStatus) bool { return t.Stalled != "" }) || (e.options.Standbys > 0 && !e.settled.Load()) {
		status.Ready = false
	}
	for _, task := range self.Staying() {
		if r := e.replicas.Get(task); r == nil || r.State() != Running {
			status.Ready = false
		}
	}
	return status
}
