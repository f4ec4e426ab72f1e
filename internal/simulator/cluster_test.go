package simulator

import (
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A cluster is kfake, behind a layer that takes away some of its kindness.
type cluster struct {
	fake        *kfake.Cluster
	open        sync.RWMutex // a direct call of a closed kfake never returns, and late requests may still come
	closed      bool
	addresses   []string // by node id
	network     kfake.VirtualNetwork
	coordinator coordinator
	// fetchBytes bounds what a fetch gets of one partition, so that a short log takes many fetches too.
	fetchBytes int32
	// meddle, if set, may change or delay each answer to an engine.
	meddle atomic.Pointer[func(kmsg.Request, kmsg.Response)]

	mu   sync.Mutex
	idle map[int32][]net.Conn // to kfake, by node id
	// joinsSince is when the first join came that no answer has followed, and lastJoin when the last one came.
	joinsSince, lastJoin time.Time
	compactedBelow       map[place]int64
}

func newCluster(fetchBytes int32) (*cluster, error) {
	c := &cluster{fetchBytes: fetchBytes, idle: map[int32][]net.Conn{}, compactedBelow: map[place]int64{}}
	c.coordinator = coordinator{cluster: c, transactions: map[string]*transaction{}}
	var err error
	c.fake, err = kfake.NewCluster(kfake.Ports(9001, 9002, 9003), kfake.ListenFn(c.network.Listen), kfake.GroupMinSessionTimeout(0))
	if err != nil {
		return nil, err
	}
	c.addresses = c.fake.ListenAddrs()
	return c, nil
}

func (c *cluster) close() {
	c.coordinator.markerWriters.Wait()
	c.open.Lock()
	c.closed = true
	c.open.Unlock()
	c.fake.Close()
}

// topicByID returns nil for an unknown id, and once the cluster is closed.
func (c *cluster) topicByID(id [16]byte) *kfake.TopicInfo {
	c.open.RLock()
	defer c.open.RUnlock()
	if c.closed {
		return nil
	}
	return c.fake.TopicIDInfo(id)
}

func (c *cluster) node(address string) int32 { return int32(slices.Index(c.addresses, address)) }

// serve answers a request as Kafka would. It returns nil where the broker hangs up.
func (c *cluster) serve(node int32, request kmsg.Request) kmsg.Response {
	switch request := request.(type) {
	case *kmsg.InitProducerIDRequest:
		return c.coordinator.initProducer(node, request)
	case *kmsg.AddPartitionsToTxnRequest:
		return c.coordinator.addPartitions(node, request)
	case *kmsg.AddOffsetsToTxnRequest:
		return c.coordinator.addOffsets(node, request)
	case *kmsg.TxnOffsetCommitRequest:
		return c.coordinator.commitOffsets(node, request)
	case *kmsg.EndTxnRequest:
		return c.coordinator.end(node, request)
	case *kmsg.OffsetFetchRequest:
		return c.coordinator.fetchOffsets(node, request)
	case *kmsg.JoinGroupRequest:
		return c.join(node, request)
	case *kmsg.FetchRequest:
		return c.fetch(node, request)
	default:
		return c.askFake(node, request)
	}
}

// join holds a request back while a rebalance is overdue. Kafka counts the rebalance timeout from the first
// join. kfake counts it from the last, so members that give up and join again would put the end off for ever.
func (c *cluster) join(node int32, request *kmsg.JoinGroupRequest) kmsg.Response {
	timeout := time.Duration(request.RebalanceTimeoutMillis) * time.Millisecond
	c.mu.Lock()
	overdue, end := !c.joinsSince.IsZero() && time.Since(c.joinsSince) > timeout, c.lastJoin.Add(timeout+time.Millisecond)
	c.mu.Unlock()
	if overdue {
		time.Sleep(time.Until(end))
	}
	c.mu.Lock()
	c.lastJoin = time.Now()
	if c.joinsSince.IsZero() {
		c.joinsSince = c.lastJoin
	}
	c.mu.Unlock()
	answer := c.askFake(node, request)
	if joined, ok := answer.(*kmsg.JoinGroupResponse); !ok || joined.ErrorCode != kerr.FencedInstanceID.Code {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.joinsSince = time.Time{}
	}
	return answer
}

// fetch also gives the topics their names, for the faults to go by: a fetch carries only their ids.
func (c *cluster) fetch(node int32, request *kmsg.FetchRequest) kmsg.Response {
	names := map[[16]byte]string{}
	for t, topic := range request.Topics {
		if info := c.topicByID(topic.TopicID); info != nil {
			names[topic.TopicID], request.Topics[t].Topic = info.Topic, info.Topic
		}
		for i := range topic.Partitions {
			topic.Partitions[i].PartitionMaxBytes = min(topic.Partitions[i].PartitionMaxBytes, c.fetchBytes)
		}
	}
	answer, ok := c.askFake(node, request).(*kmsg.FetchResponse)
	if !ok {
		return nil
	}
	// kfake goes on listing an aborted transaction whose marker it has cleaned away, which
	// would hide that producer's later commits. Kafka forgets the two together.
	c.mu.Lock()
	defer c.mu.Unlock()
	for t, topic := range answer.Topics {
		name := cmp.Or(topic.Topic, names[topic.TopicID])
		answer.Topics[t].Topic = name
		for i := range topic.Partitions {
			p := &topic.Partitions[i]
			p.AbortedTransactions = slices.DeleteFunc(p.AbortedTransactions, func(t kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
				return t.FirstOffset < c.compactedBelow[place{name, p.Partition}]
			})
		}
	}
	return answer
}

// compact runs the log cleaner. No transaction may be open: kfake would take its records for committed.
func (c *cluster) compact(topics ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range topics {
		topic := c.fake.TopicInfo(name)
		if topic == nil || topic.Configs["cleanup.policy"] == nil || *topic.Configs["cleanup.policy"] != "compact" {
			continue
		}
		for _, p := range c.fake.PartitionInfos(name) {
			c.compactedBelow[place{name, p.Partition}] = p.HighWatermark
		}
	}
	c.fake.Compact()
}

// askFake returns kfake's own answer, or nil if it hangs up.
func (c *cluster) askFake(node int32, request kmsg.Request) kmsg.Response {
	conn, err := c.takeConn(node)
	if err != nil {
		return nil
	}
	response, err := roundTrip(conn, request)
	if err != nil {
		_ = conn.Close()
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle[node] = append(c.idle[node], conn)
	return response
}

func (c *cluster) takeConn(node int32) (net.Conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	idle := c.idle[node]
	if len(idle) == 0 {
		return c.network.DialContext(context.Background(), "tcp", c.addresses[node])
	}
	c.idle[node] = idle[:len(idle)-1]
	return idle[len(idle)-1], nil
}

func roundTrip(conn net.Conn, request kmsg.Request) (kmsg.Response, error) {
	if _, err := conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, request, 0)); err != nil {
		return nil, err
	}
	frame, err := readFrame(conn)
	if err != nil {
		return nil, err
	}
	response := request.ResponseKind()
	frame.Int32() // the correlation id
	if headerHasTags(response) {
		kmsg.SkipTags(frame)
	}
	return response, response.ReadFrom(frame.Src)
}

func readRequest(conn net.Conn) (request kmsg.Request, correlation int32, err error) {
	frame, err := readFrame(conn)
	if err != nil {
		return nil, 0, err
	}
	request = kmsg.RequestForKey(frame.Int16())
	request.SetVersion(frame.Int16())
	correlation = frame.Int32()
	frame.NullableString() // the client id
	if request.IsFlexible() {
		kmsg.SkipTags(frame)
	}
	return request, correlation, request.ReadFrom(frame.Src)
}

func frameOf(response kmsg.Response, correlation int32) []byte {
	frame := kbin.AppendInt32(make([]byte, 4, 256), correlation)
	if headerHasTags(response) {
		frame = append(frame, 0)
	}
	frame = response.AppendTo(frame)
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	return frame
}

func headerHasTags(response kmsg.Response) bool {
	return response.IsFlexible() && kmsg.Key(response.Key()) != kmsg.ApiVersions
}

func readFrame(conn net.Conn) (*kbin.Reader, error) {
	var size [4]byte
	if _, err := io.ReadFull(conn, size[:]); err != nil {
		return nil, err
	}
	frame := make([]byte, binary.BigEndian.Uint32(size[:]))
	_, err := io.ReadFull(conn, frame)
	return &kbin.Reader{Src: frame}, err
}
