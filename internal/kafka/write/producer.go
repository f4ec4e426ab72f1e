package write

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"bankbalance/internal/kafka"
)

const (
	// roundBytes bounds the records that wait while as many again are on their way.
	roundBytes = 2 << 20
	// roundSpacing lets records gather into batches under a steady load. A lone record does not wait.
	roundSpacing = 5 * time.Millisecond
	// flushGrace is how long Close goes on waiting once its context has ended.
	flushGrace = 10 * time.Second
	// keylessRun records without a key go to one partition before the next is taken, as with Java's sticky partitioner.
	keylessRun = 1000
)

// A Producer writes records to one topic outside transactions, each once and in order per partition.
// It waits out outages, and stops at the first batch that Kafka refuses. Only Counts and Throttled may be called concurrently.
//
// Send fills one set of outboxes while a sender delivers the other. sarama's AsyncProducer would cost several
// times the CPU, and gives up on a batch of unknown fate whenever a leader cannot be looked up.
type Producer struct {
	sender  *idempotentSender
	hasher  kafka.Hasher
	keyless int64
	filled  chan struct{} // there are records, or Close was called
	urgent  chan struct{} // the outboxes are full, or Close was called
	emptied chan struct{} // the outboxes were taken
	stopped chan struct{} // closed once nothing more is delivered

	mu      sync.Mutex
	boxes   []*Outbox // by partition
	bytes   int
	room    int // for bytes; so little under a quota that Close can deliver it
	pace    pace
	closing bool
	counts  ProducerCounts
	failure error
}

// ProducerCounts tell what became of the records given to Send. The rest of those Sent are under way.
type ProducerCounts struct{ Sent, Acknowledged, Failed int64 }

// NewProducer waits for the cluster for as long as ctx lasts. If topic is missing, it is created
// with that many partitions and keeps its records for ever.
func NewProducer(ctx context.Context, config kafka.Config, topic string, partitions int32) (*Producer, error) {
	client := kafka.Connect(context.WithoutCancel(ctx), config) // it has to outlive ctx for Close
	defer context.AfterFunc(ctx, client.Close)()
	sender, err := newSender(client, kafka.TopicSpec{Name: topic, Partitions: partitions})
	if err != nil {
		client.Close()
		return nil, err
	}
	p := &Producer{
		sender: sender, room: leastBytes, boxes: sender.outboxes(nil), keyless: rand.Int64N(1<<20) * keylessRun,
		filled: make(chan struct{}, 1), urgent: make(chan struct{}, 1), emptied: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
	go p.run()
	return p, nil
}

// MaxRecordBytes is the most that a record's key and value may have together.
func (p *Producer) MaxRecordBytes() int {
	return p.sender.settings.MaxRecordBytes() - new(kafka.Record).Size()
}

// Send copies a record and queues it, waiting while too many are under way. A nil key or value is null.
// After an error, Close tells what became of the records before it.
func (p *Producer) Send(ctx context.Context, key, value []byte) error {
	if size, limit := len(key)+len(value), p.MaxRecordBytes(); size > limit {
		return fmt.Errorf("a record of %d bytes is more than the %d that the topic takes", size, limit)
	}
	record := kafka.Record{Key: key, Value: value, Timestamp: time.Now().UnixMilli()}
	for {
		if queued, err := p.queue(&record); queued || err != nil {
			return err
		}
		kafka.Signal(p.urgent)
		select {
		case <-p.emptied:
		case <-p.stopped:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (p *Producer) queue(record *kafka.Record) (queued bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failure != nil || p.bytes >= p.room {
		return false, p.failure
	}
	if p.bytes == 0 {
		kafka.Signal(p.filled)
	}
	p.boxes[p.place(record.Key, int32(len(p.boxes)))].Add(record)
	p.bytes += record.Size()
	p.counts.Sent++
	return true, nil
}

func (p *Producer) place(key []byte, partitions int32) int32 {
	if key != nil {
		return p.hasher.Home(key, partitions)
	}
	run := p.keyless / keylessRun
	p.keyless++
	return int32(run % int64(partitions))
}

// run hands the sender whatever has gathered, until Close or a failure.
func (p *Producer) run() {
	defer close(p.stopped)
	var boxes []*Outbox
	for last := false; !last; {
		<-p.filled
		next := time.After(roundSpacing)
		boxes, last = p.exchange(p.sender.outboxes(boxes))
		if err := p.sender.deliver(boxes, p.acknowledge); err != nil {
			p.fail(err)
			return
		}
		select {
		case <-next:
		case <-p.urgent:
		}
	}
}

func (p *Producer) exchange(empty []*Outbox) (full []*Outbox, last bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	full, p.boxes, p.bytes = p.boxes, empty, 0
	kafka.Signal(p.emptied)
	return full, p.closing
}

func (p *Producer) acknowledge(b batch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.counts.Acknowledged += int64(len(b.Records))
	p.pace.add(b.bytes())
	p.room = min(p.pace.bytesIn(flushGrace/4), roundBytes)
}

func (p *Producer) fail(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failure, p.counts.Failed = err, p.counts.Sent-p.counts.Acknowledged
}

// Throttled is how long brokers have made the Producer wait for a quota. It may be called at any time.
func (p *Producer) Throttled() time.Duration { return p.sender.client.Throttled() }

// Counts may be called at any time, also after Close.
func (p *Producer) Counts() ProducerCounts {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.counts
}

// Close waits until Kafka has answered every record, but for no more than ten seconds after ctx has ended.
// It returns nil only if all were acknowledged.
func (p *Producer) Close(ctx context.Context) error {
	p.mu.Lock()
	p.closing = true
	p.mu.Unlock()
	kafka.Signal(p.filled)
	kafka.Signal(p.urgent)
	inTime := p.awaitStop(ctx)
	p.sender.client.Close()
	<-p.stopped

	switch counts := p.Counts(); {
	case counts.Failed == 0:
		return nil
	case inTime:
		return fmt.Errorf("%d of %d records were not acknowledged: %w", counts.Failed, counts.Sent, p.failure)
	default:
		return fmt.Errorf("%d of %d records were not acknowledged within %s of the stop; Kafka may or may not have them",
			counts.Failed, counts.Sent, flushGrace)
	}
}

func (p *Producer) awaitStop(ctx context.Context) (inTime bool) {
	select {
	case <-p.stopped:
		return true
	case <-ctx.Done():
	}
	select {
	case <-p.stopped:
		return true
	case <-time.After(flushGrace):
		return false
	}
}
