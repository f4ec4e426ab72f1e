package simulator

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A coordinator follows kfake's transactions, to answer as Kafka does where kfake is kinder:
//
//   - EndTxn returns before the markers are written. Until they are, the producer is told to wait.
//   - Slow markers reach some partitions, and the group's offsets, before others.
//   - Only the partitions whose offsets an open transaction holds are unstable, not the whole group.
//   - InitProducerID is told to wait while it aborts a transaction, and refuses an epoch that was replaced.
type coordinator struct {
	cluster       *cluster
	markerWriters sync.WaitGroup

	mu           sync.Mutex // held across calls to kfake, which take no simulated time
	transactions map[string]*transaction
	slowUntil    time.Time // markers are slow until then
}

// A transaction is the state of one transactional id.
type transaction struct {
	producer         int64
	epoch, lastEpoch int16
	timeout          time.Duration

	deadline   time.Time // when kfake aborts it; in the past unless it is open
	partitions map[place]bool
	offsets    map[place]kmsg.TxnOffsetCommitRequestTopicPartition

	ending           bool // it is decided, and some markers are yet to be written
	offsetsCommitted bool // while it is ending: the group's offsets have their marker
}

// A place is a partition of a topic.
type place struct {
	topic     string
	partition int32
}

func (t *transaction) open() bool { return time.Now().Before(t.deadline) }

func (t *transaction) begin() {
	if !t.open() {
		t.deadline = time.Now().Add(t.timeout)
		t.partitions, t.offsets = map[place]bool{}, map[place]kmsg.TxnOffsetCommitRequestTopicPartition{}
	}
}

func (c *coordinator) transaction(id string) *transaction {
	if c.transactions[id] == nil {
		c.transactions[id] = &transaction{}
	}
	return c.transactions[id]
}

func (c *coordinator) initProducer(node int32, request *kmsg.InitProducerIDRequest) kmsg.Response {
	if request.TransactionalID == nil {
		return c.cluster.askFake(node, request)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	refusal := func(why *kerr.Error) kmsg.Response {
		return &kmsg.InitProducerIDResponse{Version: request.Version, ErrorCode: why.Code, ProducerID: -1, ProducerEpoch: -1}
	}
	t, held := c.transaction(*request.TransactionalID), request.ProducerEpoch
	if t.ending {
		return refusal(kerr.ConcurrentTransactions)
	}
	if held >= 0 && held != t.epoch && held != t.lastEpoch {
		return refusal(kerr.ProducerFenced)
	}
	answer := c.cluster.askFake(node, request)
	granted, ok := answer.(*kmsg.InitProducerIDResponse)
	if !ok || granted.ErrorCode != 0 {
		return answer
	}
	aborted := t.open()
	*t = transaction{
		producer: granted.ProducerID, epoch: granted.ProducerEpoch, lastEpoch: held,
		timeout: time.Duration(request.TransactionTimeoutMillis) * time.Millisecond,
	}
	if aborted {
		return refusal(kerr.ConcurrentTransactions)
	}
	return granted
}

func (c *coordinator) addPartitions(node int32, request *kmsg.AddPartitionsToTxnRequest) kmsg.Response {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.transaction(request.TransactionalID)
	if t.ending {
		refusal := &kmsg.AddPartitionsToTxnResponse{Version: request.Version}
		for _, topic := range request.Topics {
			refused := kmsg.AddPartitionsToTxnResponseTopic{Topic: topic.Topic}
			for _, partition := range topic.Partitions {
				refused.Partitions = append(refused.Partitions,
					kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: partition, ErrorCode: kerr.ConcurrentTransactions.Code})
			}
			refusal.Topics = append(refusal.Topics, refused)
		}
		return refusal
	}
	answer, ok := c.cluster.askFake(node, request).(*kmsg.AddPartitionsToTxnResponse)
	if !ok {
		return nil
	}
	for _, topic := range answer.Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode == 0 {
				t.begin()
				t.partitions[place{topic.Topic, p.Partition}] = true
			}
		}
	}
	return answer
}

func (c *coordinator) addOffsets(node int32, request *kmsg.AddOffsetsToTxnRequest) kmsg.Response {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.transaction(request.TransactionalID)
	if t.ending {
		return &kmsg.AddOffsetsToTxnResponse{Version: request.Version, ErrorCode: kerr.ConcurrentTransactions.Code}
	}
	answer := c.cluster.askFake(node, request)
	if added, ok := answer.(*kmsg.AddOffsetsToTxnResponse); ok && added.ErrorCode == 0 {
		t.begin()
	}
	return answer
}

func (c *coordinator) commitOffsets(node int32, request *kmsg.TxnOffsetCommitRequest) kmsg.Response {
	c.mu.Lock()
	defer c.mu.Unlock()
	answer, ok := c.cluster.askFake(node, request).(*kmsg.TxnOffsetCommitResponse)
	if !ok {
		return nil
	}
	for i, topic := range answer.Topics { // kfake answers in the request's order
		for j, p := range topic.Partitions {
			if p.ErrorCode == 0 {
				c.transaction(request.TransactionalID).offsets[place{topic.Topic, p.Partition}] = request.Topics[i].Partitions[j]
			}
		}
	}
	return answer
}

// end answers at once where kfake is sure to agree, and tells kfake when the last marker is due.
func (c *coordinator) end(node int32, request *kmsg.EndTxnRequest) kmsg.Response {
	c.mu.Lock()
	defer c.mu.Unlock()
	t, answer := c.transaction(request.TransactionalID), request.ResponseKind().(*kmsg.EndTxnResponse)
	if t.ending {
		answer.ErrorCode = kerr.ConcurrentTransactions.Code
		return answer
	}
	if !t.open() || t.epoch != request.ProducerEpoch || node != c.cluster.fake.CoordinatorFor(request.TransactionalID) {
		return c.cluster.askFake(node, request)
	}
	const usualMarkerTime = 3 * time.Millisecond
	t.ending = true
	slow := time.Until(c.slowUntil)
	if slow > 0 {
		c.writeSomeMarkers(t, request.Commit)
	}
	delay := min(max(slow, rand.N(usualMarkerTime)), time.Until(t.deadline)/2)
	c.markerWriters.Go(func() {
		time.Sleep(delay)
		c.writeAllMarkers(t, request)
	})
	return answer
}

// writeSomeMarkers picks partitions at random. They get a second marker later, as when Kafka's coordinator moves.
func (c *coordinator) writeSomeMarkers(t *transaction, commit bool) {
	t.offsetsCommitted = commit && rand.N(4) != 0
	for p := range t.partitions {
		if rand.N(2) == 0 {
			c.cluster.askFake(c.cluster.fake.LeaderFor(p.topic, p.partition), &kmsg.WriteTxnMarkersRequest{
				Markers: []kmsg.WriteTxnMarkersRequestMarker{{
					ProducerID: t.producer, ProducerEpoch: t.epoch, Committed: commit,
					Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: p.topic, Partitions: []int32{p.partition}}},
				}},
			})
		}
	}
}

func (c *coordinator) writeAllMarkers(t *transaction, request *kmsg.EndTxnRequest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	answer, ok := c.cluster.askFake(c.cluster.fake.CoordinatorFor(request.TransactionalID), request).(*kmsg.EndTxnResponse)
	if !ok || answer.ErrorCode != 0 {
		panic(fmt.Sprintf("the simulator has acknowledged %+v, which kfake answers with %+v", request, answer))
	}
	t.deadline, t.ending, t.offsetsCommitted = time.Time{}, false, false
}

func (c *coordinator) fetchOffsets(node int32, request *kmsg.OffsetFetchRequest) kmsg.Response {
	if request.Version > 7 {
		panic("the simulator knows OffsetFetch only up to version 7")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	lenient := *request
	lenient.RequireStable = false
	answer, ok := c.cluster.askFake(node, &lenient).(*kmsg.OffsetFetchResponse)
	if !ok {
		return nil
	}
	for _, topic := range answer.Topics {
		for i := range topic.Partitions {
			c.showPendingOffset(topic.Topic, &topic.Partitions[i], request.RequireStable)
		}
	}
	return answer
}

func (c *coordinator) showPendingOffset(topic string, p *kmsg.OffsetFetchResponseTopicPartition, stable bool) {
	for _, t := range c.transactions {
		pending, holds := t.offsets[place{topic, p.Partition}]
		switch {
		case !holds || !t.open() || p.ErrorCode != 0:
		case t.offsetsCommitted && pending.Offset >= p.Offset:
			p.Offset, p.LeaderEpoch, p.Metadata = pending.Offset, pending.LeaderEpoch, pending.Metadata
		case !t.offsetsCommitted && stable:
			p.Offset, p.ErrorCode = -1, kerr.UnstableOffsetCommit.Code
		}
	}
}

func (c *coordinator) slowDownMarkers(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.slowUntil = time.Now().Add(d)
}

func (c *coordinator) move() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cluster.fake.RehashCoordinators()
}

// whileNoneIsOpen calls do unless a transaction is open, and reports whether it has.
func (c *coordinator) whileNoneIsOpen(do func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range c.transactions {
		if t.open() {
			return false
		}
	}
	do()
	return true
}
