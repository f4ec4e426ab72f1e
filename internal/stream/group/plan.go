package group

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"

	"bankbalance/internal/kafka"
)

// Work is what a group shares out.
type Work struct {
	// Topics are all that the job reads. A live group's offsets expire on topics that no member subscribes to.
	Topics []string
	// Sources lists the partitions that each task reads, so that Kafka's tools can show their owners.
	Sources [][]kafka.Partition
}

func (w *Work) tasks() int32 { return int32(len(w.Sources)) }

func (w *Work) partitions() int { return len(slices.Concat(w.Sources...)) }

// A Plan says who runs what. The group's leader gives every member the whole of it.
type Plan struct {
	Tasks   int32    `json:"tasks"`
	Sources int      `json:"sources"` // the count of partitions assigned
	Members []Member `json:"members"`
}

// A Member is one instance's part in a plan.
type Member struct {
	Instance string  `json:"instance"`
	Address  string  `json:"address"`
	Standbys int     `json:"standbys"` // the copies of each task that it asks for
	Active   []int32 `json:"active"`
	Standby  []int32 `json:"standby"`
	// Incoming are those of its standbys that it will run once they have caught up.
	Incoming []int32 `json:"incoming,omitempty"`
	// Outgoing are those of its active tasks that it is to stop, so that the next plan can move them.
	Outgoing []int32 `json:"outgoing,omitempty"`
	// Warming means that it has incoming tasks, or a standby that had not caught up when it joined.
	Warming bool `json:"warming,omitzero"`
}

// Staying returns the active tasks that are not outgoing.
func (m Member) Staying() []int32 {
	return slices.DeleteFunc(slices.Clone(m.Active), func(task int32) bool { return slices.Contains(m.Outgoing, task) })
}

// member returns the zero Member for an instance that is not in the plan.
func (p *Plan) member(instance string) Member {
	for _, m := range p.Members {
		if m.Instance == instance {
			return m
		}
	}
	return Member{}
}

// Settled reports whether every task is where it should be, with all its standbys warm.
func (p *Plan) Settled() bool {
	return !slices.ContainsFunc(p.Members, func(m Member) bool { return m.Warming })
}

func (p *Plan) movesTasks() bool {
	return slices.ContainsFunc(p.Members, func(m Member) bool { return len(m.Outgoing) > 0 })
}

// share runs on the leader, and makes the next plan.
func (w *Work) share(subscriptions map[string]kafka.Subscription) (map[string]kafka.Share, error) {
	ids, candidates := map[string]string{}, map[string]candidate{}
	for id, s := range subscriptions {
		var c candidate
		if err := json.Unmarshal(s.Data, &c); err != nil {
			return nil, fmt.Errorf("reading the subscription of member %q: %w", id, err)
		}
		ids[c.Instance], candidates[c.Instance] = id, c
	}
	ordered := slices.SortedFunc(maps.Values(candidates), func(a, b candidate) int { return cmp.Compare(a.Instance, b.Instance) })
	plan := Plan{Tasks: w.tasks(), Sources: w.partitions(), Members: assign(w.tasks(), ordered)}
	data, err := json.Marshal(plan)
	shares := map[string]kafka.Share{}
	for _, m := range plan.Members {
		share := kafka.Share{Data: data}
		for _, task := range m.Active {
			share.Partitions = append(share.Partitions, w.Sources[task]...)
		}
		shares[ids[m.Instance]] = share
	}
	return shares, err
}
