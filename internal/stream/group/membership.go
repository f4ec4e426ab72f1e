// Package group owns an instance's place in its consumer group: the plan that says who runs which task,
// the generation that entitles the instance to commit, and the lease within which its answers are current.
//
// One goroutine, Membership.Run, joins and sends heartbeats. It never waits for the tasks, and they do not stop for it.
package group

import (
	"context"
	"encoding/json/v2"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/stream/layout"
)

const (
	heartbeatPeriod = 500 * time.Millisecond
	// handoverPause lets every member receive a plan that moves tasks, before all join for the next.
	handoverPause = 100 * time.Millisecond
	// otherProtocolPatience outlasts the 45 s for which a stopped Kafka Streams member stays in its group.
	otherProtocolPatience = 50 * time.Second
	// twinProof is how often in a row another process must take the instance's place, each within twinSessions of the last.
	twinProof, twinSessions = 3, 4
)

// Options say who joins which group.
type Options struct {
	Group, Instance, Address string
	Standbys                 int
	Session                  time.Duration
	// Holdings says what the instance has of each task. Run calls it before each join.
	Holdings func() map[int32]Holding
}

// StaticID names an instance's static membership, and its transactional id.
func StaticID(group, instance string) string { return group + "-" + instance }

// A Membership keeps an instance in its group. Any goroutine may use it.
type Membership struct {
	options Options
	member  *kafka.Member // set before there is a current generation
	work    atomic.Pointer[Work]
	current atomic.Pointer[Generation]
	wake    chan struct{} // makes Run look at the work, and send a heartbeat
	joined  chan struct{} // makes Await look at the generation

	mu       sync.Mutex
	departed []string
}

// New returns a membership that has yet to Run.
func New(o Options) *Membership {
	return &Membership{options: o, wake: make(chan struct{}, 1), joined: make(chan struct{}, 1)}
}

// Current returns the latest generation, whose tenure may have ended. It is nil until the instance has joined.
func (m *Membership) Current() *Generation { return m.current.Load() }

// Await returns a generation that shares out this work, and that the broker has just confirmed.
func (m *Membership) Await(ctx context.Context, work Work) (*Generation, error) {
	m.work.Store(&work)
	for {
		if g := m.Current(); g != nil && g.Tenure.ctx.Err() == nil && m.suits(g) {
			if err := m.Confirm(g); !kafka.GenerationEnded(err) && !errors.Is(err, kafka.ErrTwin) {
				return g, err
			}
		}
		kafka.Signal(m.wake)
		select {
		case <-m.joined:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Confirm returns nil if the group has no newer generation.
func (m *Membership) Confirm(g *Generation) error {
	if err := m.member.Heartbeat(g.Proof); !errors.Is(err, kafka.ErrRebalancing) {
		return err
	}
	return nil
}

// TakeDeparted returns the instances that have left with tasks that are now this one's, each once.
func (m *Membership) TakeDeparted() (instances []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	instances, m.departed = m.departed, nil
	return instances
}

// Leave lets the others take over at once. Call it after Run has returned.
func (m *Membership) Leave() {
	if m.Current() != nil {
		_ = m.member.Leave() // failing that, the session ends by itself
	}
}

// Run joins once Await has been called, and again at each rebalance. It returns when ctx ends,
// or with an error that time cannot cure, such as kafka.ErrTwin or kafka.ErrOtherProtocol.
func (m *Membership) Run(ctx context.Context, client *kafka.Client) error {
	o := &m.options
	m.member = client.Fork(ctx).NewMember(kafka.MemberOptions{Group: o.Group, InstanceID: StaticID(o.Group, o.Instance), Assignor: layout.Assignor, Session: o.Session})
	select {
	case <-m.wake:
	case <-ctx.Done():
	}
	var (
		welcome          = time.Now()
		replaced         int // how often in a row another process has taken the instance's place
		replacedAt       time.Time
		heartbeatRefused bool
	)
	for ctx.Err() == nil {
		g, err := m.join(ctx)
		if err == nil {
			err = m.stay(g)
			welcome = time.Now()
		}
		// A late copy of an old JoinGroup takes that place too, but only a twin does so again and again.
		// The join that follows a refused heartbeat is refused for the same reason, and does not count.
		twin := errors.Is(err, kafka.ErrTwin)
		if twin && !heartbeatRefused {
			if time.Since(replacedAt) > twinSessions*o.Session {
				replaced = 0
			}
			replaced, replacedAt = replaced+1, time.Now()
		}
		heartbeatRefused = twin && g != nil
		switch occupied := errors.Is(err, kafka.ErrOtherProtocol); {
		case kafka.Permanent(err) || replaced == twinProof || (occupied && time.Since(welcome) > otherProtocolPatience):
			return err
		case err == nil || ctx.Err() != nil || errors.Is(err, kafka.ErrTwin):
			continue
		case occupied:
			slog.Warn("waiting for another application's members to leave the group", "group", m.options.Group)
		default:
			slog.Warn("could not join the group", "error", err)
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
	return nil
}

// join enters the group's next generation, and makes it the current one.
func (m *Membership) join(ctx context.Context) (*Generation, error) {
	o, work, last := &m.options, m.work.Load(), m.Current()
	self := candidate{Instance: o.Instance, Address: o.Address, Standbys: o.Standbys, Holds: o.Holdings(), Nonce: time.Now().UnixNano()}
	if last != nil && last.Tenure.ctx.Err() == nil {
		self.Runs, self.Generation = last.runs(), last.Proof.Number
	}
	data, err := json.Marshal(self)
	if err != nil {
		return nil, err
	}
	proof, share, err := m.member.Join(kafka.Subscription{Topics: work.Topics, Data: data}, work.share)
	if err != nil {
		return nil, err
	}
	g := &Generation{Proof: proof, Began: time.Now(), replaced: make(chan struct{})}
	_ = json.Unmarshal(share.Data, &g.Plan) // a missing plan does not suit, and is asked for again
	g.Self = g.Plan.member(o.Instance)
	m.install(ctx, g, self.Runs)
	return g, nil
}

// install adds a generation to the tenure of the last one, or else ends that tenure and begins another.
func (m *Membership) install(ctx context.Context, g *Generation, runs []int32) {
	last := m.Current()
	if last != nil {
		m.noteDepartures(last, g)
	}
	switch {
	case last != nil && last.Tenure.ctx.Err() == nil && g.continues(last, runs) && g.Plan.Tasks == last.Plan.Tasks:
		g.Tenure = last.Tenure
		defer close(last.replaced)
	case last != nil:
		last.Tenure.end()
		fallthrough
	default:
		g.Tenure = &Tenure{}
		g.Tenure.ctx, g.Tenure.end = context.WithCancel(ctx)
	}
	g.Tenure.latest.Store(g)
	m.current.Store(g)
	kafka.Signal(m.joined)
}

func (m *Membership) noteDepartures(last, g *Generation) {
	m.mu.Lock()
	defer m.mu.Unlock()
	ours := func(task int32) bool { return slices.Contains(g.Self.Active, task) }
	for _, member := range last.Plan.Members {
		if g.Plan.member(member.Instance).Instance == "" && slices.ContainsFunc(member.Active, ours) {
			m.departed = append(m.departed, member.Instance)
		}
	}
}

// suits is false when a restarted static member has been handed a plan made for its former self, or for other topics.
func (m *Membership) suits(g *Generation) bool {
	o, work := &m.options, m.work.Load()
	return g.Self.Instance != "" && g.Self.Address == o.Address && g.Self.Standbys == o.Standbys &&
		g.Plan.Tasks == work.tasks() && g.Plan.Sources >= work.partitions()
}

// stay sends heartbeats until it is time to join again. Each renews the lease, counted from its sending.
func (m *Membership) stay(g *Generation) error {
	period := min(heartbeatPeriod, m.options.Session/4)
	if g.Plan.movesTasks() {
		period = min(period, handoverPause)
	}
	for m.suits(g) && !g.outdated.Load() && !g.handedOver() {
		until := time.Now().Add(m.options.Session * 9 / 10)
		switch err := m.member.Heartbeat(g.Proof); {
		case err == nil:
			g.Tenure.lease.Store(&until)
		case errors.Is(err, kafka.ErrRebalancing):
			return nil
		case kafka.GenerationEnded(err):
			g.Tenure.end()
			return nil
		case errors.Is(err, kafka.ErrTwin) || kafka.Permanent(err):
			g.Tenure.end()
			return err
		} // while the coordinator is out of reach, the lease runs out by itself
		select {
		case <-time.After(period):
		case <-m.wake:
		case <-g.Tenure.ctx.Done():
			return nil
		}
	}
	return nil
}

// handedOver reports whether the plan moves tasks, and this member has done its part in that.
func (g *Generation) handedOver() bool {
	return g.Plan.movesTasks() && time.Since(g.Began) >= handoverPause && (len(g.Self.Outgoing) == 0 || g.released.Load())
}
