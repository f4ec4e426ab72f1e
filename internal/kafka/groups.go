package kafka

import (
	"cmp"
	"slices"

	"github.com/IBM/sarama"
)

// deadGroup is the state of a group that the coordinator does not know, or not as the kind asked for.
const deadGroup = "Dead"

// A Group is a consumer group as its coordinator describes it.
type Group struct {
	Name string
	// State is "" if no member list is to be had: the group does not exist, or uses Kafka's streams protocol.
	State    string
	Assignor string
	Members  []GroupMember
}

// A GroupMember is a member with its share.
type GroupMember struct {
	ID, Host, ClientID string
	Partitions         []Partition
}

// Groups lists the names and states of the groups that we may describe, by name.
func (c *Client) Groups() (groups []Group, err error) {
	err = c.Retry(func() error {
		groups = nil
		cluster, err := c.metadata([]string{}...)
		if err != nil {
			return err
		}
		for _, broker := range cluster.Brokers {
			err := c.At(broker.Addr(), func(conn *sarama.Broker) error {
				res, err := conn.ListGroups(&sarama.ListGroupsRequest{Version: 4})
				if err != nil {
					return err
				}
				for name := range res.Groups {
					groups = append(groups, Group{Name: name, State: res.GroupsData[name].GroupState})
				}
				return Check(res.Err)
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	slices.SortFunc(groups, func(a, b Group) int { return cmp.Compare(a.Name, b.Name) })
	return groups, err
}

// Group describes a group of the classic protocol or of the consumer protocol of Kafka 4.
func (c *Client) Group(name string) (Group, error) {
	group := Group{Name: name}
	if err := c.Retry(func() error { return c.AtCoordinator(sarama.CoordinatorGroup, name, group.describeClassic) }); err != nil {
		return group, err
	}
	if group.State == deadGroup {
		group.State = ""
		_ = c.AtCoordinator(sarama.CoordinatorGroup, name, group.describeModern) // an older broker lacks the request, and such groups
	}
	slices.SortFunc(group.Members, func(a, b GroupMember) int { return cmp.Compare(a.ID, b.ID) })
	return group, nil
}

func (g *Group) describeClassic(conn *sarama.Broker) error {
	res, err := conn.DescribeGroups(&sarama.DescribeGroupsRequest{Version: 4, Groups: []string{g.Name}})
	if err != nil {
		return err
	}
	if len(res.Groups) != 1 {
		return errIncomplete
	}
	described := res.Groups[0]
	if IsAny(described.Err, sarama.ErrGroupIDNotFound) {
		g.State = deadGroup
		return nil
	}
	g.State, g.Assignor, g.Members = described.State, described.Protocol, nil
	for id, m := range described.Members {
		member := GroupMember{ID: id, Host: m.ClientHost, ClientID: m.ClientId}
		// Other kinds of group, such as Connect's, have assignments of their own making.
		if assignment, err := m.GetMemberAssignment(); err == nil && assignment != nil && described.ProtocolType == "consumer" {
			for topic, indexes := range assignment.Topics {
				member.own(topic, indexes)
			}
		}
		g.Members = append(g.Members, member)
	}
	return Check(described.Err)
}

func (g *Group) describeModern(conn *sarama.Broker) error {
	res, err := conn.ConsumerGroupDescribe(&sarama.ConsumerGroupDescribeRequest{GroupIDs: []string{g.Name}})
	if err != nil {
		return err
	}
	for _, described := range res.Groups {
		if err := Check(described.ErrorCode); err != nil {
			return err
		}
		g.State, g.Assignor = described.GroupState, described.AssignorName
		for _, m := range described.Members {
			member := GroupMember{ID: m.MemberID, Host: m.ClientHost, ClientID: m.ClientID}
			for _, topic := range m.Assignment.TopicPartitions {
				member.own(topic.TopicName, topic.Partitions)
			}
			g.Members = append(g.Members, member)
		}
	}
	return nil
}

func (m *GroupMember) own(topic string, indexes []int32) {
	for _, index := range indexes {
		m.Partitions = append(m.Partitions, Partition{topic, index})
	}
}

// CommitOffsets commits offsets outside any transaction. The broker refuses them unless g is the group's present generation.
func (m *Member) CommitOffsets(g Generation, offsets map[Partition]int64) error {
	req := &sarama.OffsetCommitRequest{
		Version: 7, ConsumerGroup: g.Group, ConsumerGroupGeneration: g.Number, ConsumerID: g.MemberID, GroupInstanceId: g.InstanceID,
	}
	for p, offset := range offsets {
		req.AddBlockWithLeaderEpoch(p.Topic, p.Index, offset, -1, 0, "")
	}
	commit := func(conn *sarama.Broker) error {
		res, err := conn.CommitOffset(req)
		if err != nil {
			return err
		}
		for topic, codes := range res.Errors {
			for index, code := range codes {
				if err := Check(code); err != nil {
					return Partition{topic, index}.Wrap(err)
				}
			}
		}
		return nil
	}
	again := func(err error) bool { return !Permanent(err) && !GenerationEnded(err) }
	return m.client.RetryIf(again, func() error { return m.client.AtCoordinator(sarama.CoordinatorGroup, g.Group, commit) })
}
