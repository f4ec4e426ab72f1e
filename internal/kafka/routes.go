package kafka

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/IBM/sarama"
)

// routes remembers which broker serves what. Forks share it. A route that fails is forgotten.
type routes struct {
	mu           sync.Mutex
	brokers      map[int32]string
	controller   string
	leaders      map[Partition]Leader
	coordinators map[coordinated]string
}

// A Leader is the broker that serves a partition. Requests name its Epoch, so that a broker refuses them if it knows another.
type Leader struct {
	Addr  string // empty if none is known
	Epoch Epoch

	topicID string
}

// coordinated names a group or a transactional id.
type coordinated struct {
	kind sarama.CoordinatorType
	name string
}

func newRoutes() *routes {
	return &routes{leaders: map[Partition]Leader{}, coordinators: map[coordinated]string{}}
}

func (r *routes) addresses() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.brokers))
}

func (r *routes) learn(res *sarama.MetadataResponse) {
	const epochsSince = 9 // older versions can give stale epochs
	r.mu.Lock()
	defer r.mu.Unlock()
	r.brokers = map[int32]string{}
	for _, broker := range res.Brokers {
		r.brokers[broker.ID()] = broker.Addr()
	}
	r.controller = r.brokers[res.ControllerID]
	for _, topic := range res.Topics {
		for _, p := range topic.Partitions {
			partition, heard := Partition{topic.Name, p.ID}, Leader{r.brokers[p.Leader], UnknownEpoch, topic.Uuid.String()}
			if res.Version >= epochsSince {
				heard.Epoch = EpochOf(p.LeaderEpoch)
			}
			// A broker that is cut off from the others still names the leaders of its day.
			known := r.leaders[partition]
			if heard.topicID == UnknownID || heard.topicID != known.topicID || heard.Epoch >= known.Epoch {
				r.leaders[partition] = heard
			}
		}
	}
}

// Leader is the partition's latest leader that the Client or a fork has heard of.
func (c *Client) Leader(p Partition) Leader {
	c.routes.mu.Lock()
	defer c.routes.mu.Unlock()
	return c.routes.leaders[p]
}

func (r *routes) forget(partitions ...Partition) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range partitions {
		r.leaders[p] = Leader{Epoch: r.leaders[p].Epoch, topicID: r.leaders[p].topicID}
	}
}

// metadata asks once about the named topics, and creates none.
func (c *Client) metadata(topics ...string) (res *sarama.MetadataResponse, err error) {
	err = c.AnyBroker(func(conn *sarama.Broker) (err error) {
		res, err = conn.GetMetadata(&sarama.MetadataRequest{Version: 10, Topics: topics})
		return err
	})
	if err == nil {
		c.routes.learn(res)
	}
	return res, err
}

// AtLeaders runs call once for each broker that leads some of the partitions, all at the same time.
// A partition without a leader is an error, but does not hold up the others.
func (c *Client) AtLeaders(partitions []Partition, call func(addr string, led []Partition) error) (failure error) {
	unknown := slices.DeleteFunc(slices.Clone(partitions), func(p Partition) bool { return c.Leader(p).Addr != "" })
	if len(unknown) > 0 {
		_, failure = c.metadata(slices.Collect(maps.Keys(ByTopic(unknown)))...)
	}
	led := map[string][]Partition{}
	for _, p := range partitions {
		if addr := c.Leader(p).Addr; addr != "" {
			led[addr] = append(led[addr], p)
		} else {
			failure = cmp.Or(failure, p.Wrap(sarama.ErrLeaderNotAvailable))
		}
	}
	results := make(chan error, len(led))
	for addr, own := range led {
		go func() {
			err := call(addr, own)
			if err != nil {
				c.routes.forget(own...)
			}
			results <- err
		}()
	}
	for range led {
		failure = cmp.Or(failure, <-results)
	}
	return failure
}

// AtCoordinator runs call once on the coordinator of a group or a transactional id.
func (c *Client) AtCoordinator(kind sarama.CoordinatorType, name string, call func(*sarama.Broker) error) error {
	of := coordinated{kind, name}
	addr, err := c.coordinator(of)
	if err == nil {
		err = c.At(addr, call)
	}
	if err == nil {
		return nil
	}
	if !IsAny(err, sarama.ErrConcurrentTransactions) {
		c.routes.mu.Lock()
		delete(c.routes.coordinators, of)
		c.routes.mu.Unlock()
	}
	if of.kind == sarama.CoordinatorGroup {
		return fmt.Errorf("group %s: %w", of.name, err)
	}
	return fmt.Errorf("transactional id %s: %w", of.name, err)
}

func (c *Client) coordinator(of coordinated) (string, error) {
	c.routes.mu.Lock()
	addr := c.routes.coordinators[of]
	c.routes.mu.Unlock()
	if addr != "" {
		return addr, nil
	}
	err := c.AnyBroker(func(conn *sarama.Broker) error {
		res, err := conn.FindCoordinator(&sarama.FindCoordinatorRequest{Version: 2, CoordinatorKey: of.name, CoordinatorType: of.kind})
		if err != nil {
			return err
		}
		if res.Coordinator != nil {
			addr = res.Coordinator.Addr()
		}
		return Check(res.Err)
	})
	if err != nil {
		return "", err
	}
	c.routes.mu.Lock()
	defer c.routes.mu.Unlock()
	c.routes.coordinators[of] = addr
	return addr, nil
}
