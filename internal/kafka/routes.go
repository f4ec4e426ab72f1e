package kafka

import (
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
	leaders      map[Partition]string
	coordinators map[coordinated]string
}

// coordinated names a group or a transactional id.
type coordinated struct {
	kind sarama.CoordinatorType
	name string
}

func newRoutes() *routes {
	return &routes{leaders: map[Partition]string{}, coordinators: map[coordinated]string{}}
}

func (r *routes) addresses() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.brokers))
}

func (r *routes) learn(res *sarama.MetadataResponse) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.brokers = map[int32]string{}
	for _, broker := range res.Brokers {
		r.brokers[broker.ID()] = broker.Addr()
	}
	r.controller = r.brokers[res.ControllerID]
	for _, topic := range res.Topics {
		for _, p := range topic.Partitions {
			r.leaders[Partition{topic.Name, p.ID}] = r.brokers[p.Leader]
		}
	}
}

func (r *routes) leader(p Partition) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.leaders[p]
}

// Leader is the address of the partition's leader as last heard, or "".
func (c *Client) Leader(p Partition) string { return c.routes.leader(p) }

func (r *routes) forget(partitions ...Partition) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range partitions {
		delete(r.leaders, p)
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

// AtLeaders runs call once on each broker that leads some of the partitions, all at the same time.
func (c *Client) AtLeaders(partitions []Partition, call func(*sarama.Broker, []Partition) error) error {
	led := map[string][]Partition{}
	for _, p := range partitions {
		if c.routes.leader(p) == "" {
			if _, err := c.metadata(p.Topic); err != nil {
				return err
			}
		}
		addr := c.routes.leader(p)
		if addr == "" {
			return p.Wrap(sarama.ErrLeaderNotAvailable)
		}
		led[addr] = append(led[addr], p)
	}
	results := make(chan error, len(led))
	for addr, own := range led {
		go func() {
			err := c.At(addr, func(conn *sarama.Broker) error { return call(conn, own) })
			if err != nil {
				c.routes.forget(own...)
			}
			results <- err
		}()
	}
	var failure error
	for range led {
		if err := <-results; failure == nil {
			failure = err
		}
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
	if !IsAny(err, sarama.ErrConcurrentTransactions, ErrOffsetsPending) {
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
