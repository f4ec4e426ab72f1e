package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"encoding/json/v2"

	"bankbalance/internal/kafka"
)

// Assignor names the engine's protocol in its consumer group.
const Assignor = "bank-balance"

const (
	heartbeatPeriod = 500 * time.Millisecond
	// otherProtocolPatience outlasts the 45 s for which a stopped Kafka Streams member stays in its group.
	otherProtocolPatience = 50 * time.Second
)

var errRejoin = errors.New("asking the group for a new plan")

// A plan says who runs what. The leader gives every member the whole of it.
type plan struct {
	Tasks   int32    `json:"tasks"`
	Sources int      `json:"sources"` // the count of partitions assigned
	Members []Member `json:"members"`
}

// A generation is the instance's membership under one plan.
type generation struct {
	kafka.Generation
	plan
	self Member

	ctx   context.Context // its cause says why the generation ended
	end   context.CancelCauseFunc
	lease atomic.Pointer[time.Time]
}

// leased reports whether no other instance can yet have been given this one's tasks.
func (g *generation) leased() bool {
	until := g.lease.Load()
	return until != nil && time.Now().Before(*until) && g.ctx.Err() == nil
}

// heartbeat renews the lease, counted from the sending, or ends the generation if the broker says so.
func (e *Engine) heartbeat(g *generation) error {
	until := time.Now().Add(e.options.SessionTimeout * 9 / 10)
	err := e.member.Heartbeat(g.Generation)
	switch {
	case err == nil:
		g.lease.Store(&until)
	case kafka.GenerationEnded(err) || errors.Is(err, kafka.ErrTwin) || kafka.Permanent(err):
		g.end(err)
	}
	return err
}

// belong returns a generation that the broker has just confirmed. An instance that a twin has
// replaced learns so here, before it takes a producer epoch, and so never fences the twin back.
func (e *Engine) belong(ctx context.Context, l *layout) (*generation, error) {
	for {
		g := e.generation.Load()
		if g != nil && g.ctx.Err() == nil {
			if !g.suits(l, &e.options) {
				g.end(errRejoin)
			} else if err := e.heartbeat(g); !kafka.GenerationEnded(err) {
				return g, err
			}
		}
		if g != nil && errors.Is(context.Cause(g.ctx), kafka.ErrTwin) {
			return nil, kafka.ErrTwin
		}
		if err := e.join(ctx, l); err != nil {
			return nil, err
		}
	}
}

// suits is false when a restarted static member has been handed a plan made for its former self, or for other topics.
func (g *generation) suits(l *layout, o *Options) bool {
	sources := 0
	for task := range l.tasks() {
		sources += len(l.sources(task))
	}
	return g.self.Instance != "" && g.self.Address == o.Address && g.self.Standbys == o.Standbys && g.Tasks == l.tasks() && g.Sources >= sources
}

func (e *Engine) join(ctx context.Context, l *layout) error {
	subscription, err := e.subscription(l)
	if err != nil {
		return err
	}
	g := &generation{}
	var share kafka.Share
	for began := time.Now(); ; sleep(ctx, time.Second) {
		if g.Generation, share, err = e.member.Join(subscription, l.plan); !errors.Is(err, kafka.ErrOtherProtocol) {
			break
		}
		if time.Since(began) > otherProtocolPatience {
			return halt("Stop that application first, or give this job its own --group",
				"the group %s still has members of another application, such as Kafka Streams", l.group)
		}
		if time.Since(began) < time.Second {
			slog.Warn("waiting for another application's members to leave the group", "group", l.group)
		}
	}
	if err != nil {
		return err
	}
	_ = json.Unmarshal(share.Data, &g.plan) // a missing plan does not suit, and is asked for again
	if i := slices.IndexFunc(g.Members, func(m Member) bool { return m.Instance == e.store.InstanceID }); i >= 0 {
		g.self = g.Members[i]
	}
	g.ctx, g.end = context.WithCancelCause(ctx)
	e.noteDepartures(e.generation.Swap(g), g)
	go func() {
		for sleep(g.ctx, min(heartbeatPeriod, e.options.SessionTimeout/4)) {
			_ = e.heartbeat(g) // while the coordinator is out of reach, the lease runs out by itself
		}
	}()
	return nil
}

// noteDepartures remembers the instances that have left with tasks that are now this one's.
func (e *Engine) noteDepartures(old, g *generation) {
	if old == nil {
		return
	}
	for _, m := range old.Members {
		gone := !slices.ContainsFunc(g.Members, func(stayer Member) bool { return stayer.Instance == m.Instance })
		if gone && slices.ContainsFunc(m.Active, func(task int32) bool { return slices.Contains(g.self.Active, task) }) {
			e.departed = append(e.departed, m.Instance)
		}
	}
}

func (e *Engine) subscription(l *layout) (kafka.Subscription, error) {
	c := candidate{
		Instance: e.store.InstanceID, Address: e.options.Address, Standbys: e.options.Standbys,
		Holds: map[int32]holding{}, Nonce: time.Now().UnixNano(),
	}
	stored, err := e.store.Tasks()
	if err != nil {
		return kafka.Subscription{}, err
	}
	for _, task := range stored {
		c.Holds[task] = holdsPart
	}
	for _, r := range e.allReplicas() {
		switch {
		case !r.warm():
			c.Holds[r.task] = holdsPart
		case r.role == Standby:
			c.Holds[r.task] = holdsCopy
		default:
			c.Holds[r.task] = holdsTask
		}
	}
	// A live group's offsets expire on topics that no member subscribes to.
	s := kafka.Subscription{Topics: slices.Clone(l.job.Inputs)}
	if l.job.Keyed {
		s.Topics = append(s.Topics, l.repartition.Name)
	}
	s.Data, err = json.Marshal(c)
	return s, err
}

// plan runs on the leader. Shares list real partitions, so that Kafka's tools show the owners.
func (l *layout) plan(subscriptions map[string]kafka.Subscription) (map[string]kafka.Share, error) {
	ids, candidates := map[string]string{}, map[string]candidate{}
	for id, s := range subscriptions {
		var c candidate
		if err := json.Unmarshal(s.Data, &c); err != nil {
			return nil, fmt.Errorf("reading the subscription of member %q: %w", id, err)
		}
		ids[c.Instance], candidates[c.Instance] = id, c
	}
	ordered := slices.SortedFunc(maps.Values(candidates), func(a, b candidate) int { return cmp.Compare(a.Instance, b.Instance) })
	p := plan{Tasks: l.tasks(), Members: assign(l.tasks(), ordered)}
	partitions := make([][]kafka.Partition, len(p.Members))
	for i, m := range p.Members {
		for _, task := range m.Active {
			partitions[i] = append(partitions[i], l.sources(task)...)
		}
		p.Sources += len(partitions[i])
	}
	data, err := json.Marshal(p)
	shares := map[string]kafka.Share{}
	for i, m := range p.Members {
		shares[ids[m.Instance]] = kafka.Share{Partitions: partitions[i], Data: data}
	}
	return shares, err
}
