package api

import (
	"context"
	"slices"
	"sync"
	"time"

	"bankbalance/internal/stream"
)

// statusPatience is short, so that a frozen instance does not stop the page's charts.
const statusPatience = 700 * time.Millisecond

// A groupStatus is what all instances of the job are doing.
type groupStatus struct {
	Job    string   `json:"job"`
	Group  string   `json:"group"`
	Inputs []string `json:"inputs"`
	Output string   `json:"output"`
	// Collection is the path of the job's rows under /v1, if it has any.
	Collection  string           `json:"collection,omitzero"`
	Spans       spanLengths      `json:"spans,omitzero"`
	Tasks       int32            `json:"tasks"`
	Ready       bool             `json:"ready"`
	Lag         int64            `json:"lag"`
	DeadLetters int64            `json:"dead_letters"`
	Instances   []instanceStatus `json:"instances"`
}

type spanLengths struct {
	WindowMillis     int64 `json:"window_millis,omitzero"`
	HopMillis        int64 `json:"hop_millis,omitzero"`
	SessionGapMillis int64 `json:"session_gap_millis,omitzero"`
}

type instanceStatus struct {
	Instance string `json:"instance"`
	Address  string `json:"address"`
	// Error says why the instance did not answer.
	Error string `json:"error,omitzero"`
	// KafkaError says why it cannot reach Kafka.
	KafkaError string              `json:"kafka_error,omitzero"`
	Ready      bool                `json:"ready"`
	Records    int64               `json:"records"`
	Tasks      []stream.TaskStatus `json:"tasks"`
}

// unknown is the state of a task whose instance did not answer.
const unknown stream.State = "unknown"

func (s *Server) status(q *question) reply {
	if q.forwarded() {
		return ok(encode(s.ownStatus()))
	}
	windows := s.spanSettings.windows
	status := groupStatus{
		Job: s.job.Name, Group: s.peers.group, Inputs: s.job.Inputs, Output: s.job.Output,
		Spans: spanLengths{int64(windows.Size), int64(windows.Hop), int64(s.spanSettings.gap)},
		Tasks: s.engine.Tasks(), Instances: s.askEveryone(q),
	}
	if s.collection != nil {
		status.Collection = s.collection.name
	}
	status.sumUp()
	return ok(encode(status))
}

func (s *Server) ownStatus() instanceStatus {
	trouble, own := s.probe.trouble(), s.engine.Status()
	return instanceStatus{Instance: own.Instance, Address: s.address, KafkaError: trouble, Ready: own.Ready, Records: own.Records, Tasks: own.Tasks}
}

func (s *Server) askEveryone(q *question) []instanceStatus {
	own, members := s.ownStatus(), s.engine.Members()
	ctx, cancel := context.WithTimeoutCause(q.ctx, statusPatience, errSilent)
	defer cancel()
	if !slices.ContainsFunc(members, func(m stream.Member) bool { return m.Instance == own.Instance }) {
		return []instanceStatus{own}
	}
	statuses := make([]instanceStatus, len(members))
	var askers sync.WaitGroup
	for i, m := range members {
		if statuses[i] = own; m.Instance != own.Instance {
			askers.Go(func() { statuses[i] = s.askStatus(ctx, m, q) })
		}
	}
	askers.Wait()
	return statuses
}

func (s *Server) askStatus(ctx context.Context, m stream.Member, q *question) instanceStatus {
	status, err := decodeReply[instanceStatus](s.peers.ask(ctx, m, q))
	if err == nil {
		return status
	}
	status = instanceStatus{Instance: m.Instance, Address: m.Address, Error: err.Error()}
	for _, task := range m.Active {
		status.Tasks = append(status.Tasks, stream.TaskStatus{Task: task, State: unknown})
	}
	return status
}

// sumUp counts each task once, though several instances may have a copy.
func (g *groupStatus) sumUp() {
	deadLetters, lags, running := map[int32]int64{}, map[int32]int64{}, map[int32]bool{}
	for _, instance := range g.Instances {
		for _, t := range instance.Tasks {
			var lag int64
			for _, l := range t.Lags {
				lag += l.Records
			}
			deadLetters[t.Task], lags[t.Task] = max(deadLetters[t.Task], t.DeadLetters), max(lags[t.Task], lag)
			running[t.Task] = running[t.Task] || (t.State == stream.Running && instance.Ready)
		}
	}
	g.Ready = g.Tasks > 0
	for task := range g.Tasks {
		g.DeadLetters, g.Lag, g.Ready = g.DeadLetters+deadLetters[task], g.Lag+lags[task], g.Ready && running[task]
	}
}
