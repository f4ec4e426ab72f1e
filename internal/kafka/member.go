package kafka

import (
	"context"
	"time"

	"github.com/IBM/sarama"
)

// MemberOptions say how to be a member of a consumer group.
type MemberOptions struct {
	Group string
	// InstanceID makes the membership static: a restart takes the old place without a rebalance. It may be empty.
	InstanceID string
	// Assignor names the protocol. A group refuses a member with another one.
	Assignor string
	Session  time.Duration
}

// A Subscription is what a member tells the group's leader.
type Subscription struct {
	Topics []string
	Data   []byte
}

// A Share is what the leader gives a member.
type Share struct {
	Partitions []Partition
	Data       []byte
}

// An Assign function runs on the group's leader. Both maps are by member id.
type Assign func(map[string]Subscription) (map[string]Share, error)

// A Generation is a member's proof that it belongs to the group as it now stands.
type Generation struct {
	Group      string
	Number     int32
	MemberID   string
	InstanceID *string
}

// A Member is a place in a consumer group. Its user calls Join, sends heartbeats until
// one fails with GenerationEnded, and calls Join again.
type Member struct {
	options MemberOptions
	client  *Client
	joiner  *Client // patient enough for a rebalance
	id      string
}

// NewMember prepares a membership, on connections of its own that end with the Client.
func (c *Client) NewMember(options MemberOptions) *Member {
	m := &Member{options: options, client: c.Fork(c.ctx), joiner: c.Fork(c.ctx)}
	m.client.Timeout = min(c.Timeout, options.Session/2)
	m.joiner.Timeout += m.rebalanceTimeout()
	return m
}

// rebalanceTimeout is longer than a session, so a member loses its share only after its session could have ended.
func (m *Member) rebalanceTimeout() time.Duration { return 2 * m.options.Session }

func (m *Member) instanceID() *string {
	if m.options.InstanceID == "" {
		return nil
	}
	return &m.options.InstanceID
}

// Join enters the group's next generation.
func (m *Member) Join(subscription Subscription, assign Assign) (g Generation, share Share, err error) {
	again := func(err error) bool { return !Permanent(err) && !IsAny(err, ErrTwin, ErrOtherProtocol) }
	err = m.joiner.RetryIf(again, func() error {
		joined, err := m.join(subscription)
		if err == nil {
			g = Generation{m.options.Group, joined.GenerationId, m.id, m.instanceID()}
			share, err = m.sync(g, joined, assign)
		}
		if IsAny(err, sarama.ErrUnknownMemberId, ErrTwin) {
			m.id = ""
		}
		return err
	})
	return g, share, err
}

func (m *Member) join(subscription Subscription) (res *sarama.JoinGroupResponse, err error) {
	req := &sarama.JoinGroupRequest{
		Version: 5, GroupId: m.options.Group, MemberId: m.id, GroupInstanceId: m.instanceID(), ProtocolType: "consumer",
		SessionTimeout: int32(m.options.Session.Milliseconds()), RebalanceTimeout: int32(m.rebalanceTimeout().Milliseconds()),
	}
	metadata := &sarama.ConsumerGroupMemberMetadata{Topics: subscription.Topics, UserData: subscription.Data}
	if err := req.AddGroupProtocolMetadata(m.options.Assignor, metadata); err != nil {
		return nil, err
	}
	err = m.joiner.AtCoordinator(sarama.CoordinatorGroup, m.options.Group, func(conn *sarama.Broker) (err error) {
		if res, err = conn.JoinGroup(req); err != nil {
			return err
		}
		if err = Check(res.Err); err == nil || IsAny(err, sarama.ErrMemberIdRequired) {
			m.id = res.MemberId
		}
		return err
	})
	return res, err
}

func (m *Member) sync(g Generation, joined *sarama.JoinGroupResponse, assign Assign) (share Share, err error) {
	req := &sarama.SyncGroupRequest{Version: 3, GroupId: g.Group, GenerationId: g.Number, MemberId: g.MemberID, GroupInstanceId: g.InstanceID}
	if joined.LeaderId == g.MemberID {
		if err := lead(joined, assign, req); err != nil {
			return share, err
		}
	}
	err = m.joiner.AtCoordinator(sarama.CoordinatorGroup, g.Group, func(conn *sarama.Broker) error {
		res, err := conn.SyncGroup(req)
		if err != nil {
			return err
		}
		if err := Check(res.Err); err != nil || len(res.MemberAssignment) == 0 {
			return err
		}
		assignment, err := res.GetMemberAssignment()
		if err != nil {
			return err
		}
		share.Data = assignment.UserData
		for topic, indexes := range assignment.Topics {
			for _, index := range indexes {
				share.Partitions = append(share.Partitions, Partition{topic, index})
			}
		}
		return nil
	})
	return share, err
}

func lead(joined *sarama.JoinGroupResponse, assign Assign, req *sarama.SyncGroupRequest) error {
	members, err := joined.GetMembers()
	if err != nil {
		return err
	}
	subscriptions := map[string]Subscription{}
	for id, member := range members {
		subscriptions[id] = Subscription{member.Topics, member.UserData}
	}
	shares, err := assign(subscriptions)
	if err != nil {
		return err
	}
	for id, share := range shares {
		assignment := &sarama.ConsumerGroupMemberAssignment{Topics: ByTopic(share.Partitions), UserData: share.Data}
		if err := req.AddGroupAssignmentMember(id, assignment); err != nil {
			return err
		}
	}
	return nil
}

// Heartbeat tells the coordinator, once, that the member lives.
func (m *Member) Heartbeat(g Generation) error {
	return m.client.AtCoordinator(sarama.CoordinatorGroup, g.Group, func(conn *sarama.Broker) error {
		res, err := conn.Heartbeat(&sarama.HeartbeatRequest{
			Version: 3, GroupId: g.Group, GenerationId: g.Number, MemberId: g.MemberID, GroupInstanceId: g.InstanceID,
		})
		if err != nil {
			return err
		}
		return Check(res.Err)
	})
}

// Leave gives up the member's place, so that the others take its share at once.
// It works after the Client has ended, too.
func (m *Member) Leave() error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(m.client.ctx), m.client.Timeout)
	defer cancel()
	return m.client.Fork(ctx).AtCoordinator(sarama.CoordinatorGroup, m.options.Group, func(conn *sarama.Broker) error {
		res, err := conn.LeaveGroup(&sarama.LeaveGroupRequest{
			Version: 3, GroupId: m.options.Group, Members: []sarama.MemberIdentity{{MemberId: m.id, GroupInstanceId: m.instanceID()}},
		})
		if err != nil {
			return err
		}
		return Check(res.Err)
	})
}
