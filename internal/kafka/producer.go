package kafka

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"golang.org/x/time/rate"
)

const (
	// producerWindowBytes bounds the memory of the records that Kafka has yet to answer.
	producerWindowBytes = 8 << 20
	// envelopeBytes is about what a record takes in memory beside its key and value.
	envelopeBytes = 400
	// flushGrace is how long Close goes on waiting once its context has ended.
	flushGrace = 10 * time.Second
	// keylessRun records without a key go to one partition before the next is taken, as with Java's sticky partitioner.
	keylessRun = 1000
)

// A Producer writes records to one topic, each at most once and in order per partition. It waits out
// outages, and stops at the first record that Kafka refuses. Only Counts may be called concurrently.
type Producer struct {
	topic   string
	client  *patientClient
	abandon context.CancelFunc
	async   sarama.AsyncProducer
	spare   sync.Pool

	sent, acknowledged, failed atomic.Int64
	pendingBytes               atomic.Int64
	room                       chan struct{} // signalled when half of the window is free, and when all of it is
	failure                    atomic.Pointer[error]
	drained                    chan struct{}
}

// ProducerCounts tell what became of the records given to Send. The rest of those Sent are under way.
type ProducerCounts struct{ Sent, Acknowledged, Failed int64 }

// NewProducer waits for the cluster for as long as ctx lasts. If topic is missing, it is created
// with that many partitions and keeps its records for ever.
func NewProducer(ctx context.Context, config Config, topic string, partitions int32) (*Producer, error) {
	_ = partitions
	client, err := sarama.NewClient(config.Brokers, producerSettings(config))
	if err != nil {
		return nil, err
	}
	abandoned, abandon := context.WithCancel(context.WithoutCancel(ctx))
	p := &Producer{
		topic:   topic,
		client:  &patientClient{Client: client, brokers: config.Brokers, abandoned: abandoned, warnings: rate.Sometimes{Interval: 10 * time.Second}},
		abandon: abandon,
		spare:   sync.Pool{New: func() any { return new(envelope) }},
		room:    make(chan struct{}, 1),
	}
	if err := p.start(ctx); err != nil {
		abandon()
		return nil, errors.Join(err, client.Close())
	}
	return p, nil
}

func producerSettings(config Config) *sarama.Config {
	settings := config.sarama()
	settings.Metadata.Full = false
	settings.Metadata.Retry.Max = 0 // patientClient retries
	settings.Metadata.RefreshFrequency = 5 * time.Second
	settings.Net.MaxOpenRequests = 1
	settings.Producer.Idempotent = true
	settings.Producer.RequiredAcks = sarama.WaitForAll
	settings.Producer.Return.Successes = true
	settings.Producer.Retry.Max = 3000 // five minutes of answers such as NOT_ENOUGH_REPLICAS
	settings.Producer.Retry.Backoff = producerRetryPause
	settings.Producer.Transaction.Retry.Max = 0
	settings.Producer.Partitioner = newStickyPartitioner
	return settings
}

// start takes a new producer id.
func (p *Producer) start(ctx context.Context) error {
	defer context.AfterFunc(ctx, p.abandon)()
	err := p.client.persist(p.topic, func() (err error) {
		p.async, err = sarama.NewAsyncProducerFromClient(p.client)
		return err
	})
	if err != nil {
		return fmt.Errorf("writing to topic %s: %w", p.topic, err)
	}
	p.drained = make(chan struct{})
	go p.drain()
	return nil
}

// Send copies a record and queues it, waiting while too many are under way. A nil key or value is null.
// After an error, Close tells what became of the records before it.
func (p *Producer) Send(ctx context.Context, key, value []byte) error {
	if p.pendingBytes.Load() > producerWindowBytes {
		if err := p.await(ctx, producerWindowBytes/2); err != nil {
			return err
		}
	}
	if failure := p.failure.Load(); failure != nil {
		return *failure
	}
	e, _ := p.spare.Get().(*envelope)
	e.fill(p.topic, key, value)
	size := e.size()
	p.pendingBytes.Add(size)
	select {
	case p.async.Input() <- &e.message:
		p.sent.Add(1)
		return nil
	case <-ctx.Done():
		p.pendingBytes.Add(-size)
		return ctx.Err()
	}
}

// await returns once at most limit bytes are under way.
func (p *Producer) await(ctx context.Context, limit int64) error {
	for p.pendingBytes.Load() > limit {
		select {
		case <-p.room:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// drain counts Kafka's answers until the AsyncProducer is closed.
func (p *Producer) drain() {
	defer close(p.drained)
	var failures sync.WaitGroup
	failures.Go(func() {
		for failure := range p.async.Errors() {
			err := failure.Err
			if denied := denial(err); denied != nil {
				err = denied
			}
			p.failure.CompareAndSwap(nil, new(fmt.Errorf("writing to topic %s: %w", p.topic, err)))
			p.failed.Add(1)
			p.release(failure.Msg)
		}
	})
	for message := range p.async.Successes() {
		p.acknowledged.Add(1)
		p.release(message)
	}
	failures.Wait()
}

func (p *Producer) release(message *sarama.ProducerMessage) {
	e, ok := message.Metadata.(*envelope)
	if !ok {
		return
	}
	size := e.size()
	p.spare.Put(e)
	const half = producerWindowBytes / 2
	if left := p.pendingBytes.Add(-size); left == 0 || (left <= half && left+size > half) {
		select {
		case p.room <- struct{}{}:
		default:
		}
	}
}

// Counts may be called at any time, also after Close.
func (p *Producer) Counts() ProducerCounts {
	acknowledged, failed := p.acknowledged.Load(), p.failed.Load()
	return ProducerCounts{Sent: max(p.sent.Load(), acknowledged+failed), Acknowledged: acknowledged, Failed: failed}
}

// Close waits until Kafka has answered every record, but for no more than ten seconds after ctx has ended.
// It returns nil only if all were acknowledged.
func (p *Producer) Close(ctx context.Context) error {
	// AsyncProducer fails every retry once it is closing, so the wait comes first.
	if p.await(ctx, 0) != nil {
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushGrace)
		defer cancel()
		_ = p.await(grace, 0) // the counts tell
	}
	counts, failure := p.Counts(), p.failure.Load()
	p.abandon()
	p.async.AsyncClose()
	if counts.Acknowledged+counts.Failed == counts.Sent {
		<-p.drained
		_ = p.client.Close()
	} else {
		go p.client.Close() //nolint:errcheck // a request to a frozen broker can hold it up for a whole time-out
	}
	missing := counts.Sent - counts.Acknowledged
	switch {
	case missing == 0:
		return nil
	case failure != nil:
		return fmt.Errorf("%d of %d records were not acknowledged: %w", missing, counts.Sent, *failure)
	}
	return fmt.Errorf("%d of %d records were not acknowledged within %s of the stop; Kafka may or may not have them", missing, counts.Sent, flushGrace)
}

// An envelope is a message with the memory of its key and value, all of which is used again.
type envelope struct {
	message    sarama.ProducerMessage
	key, value sarama.ByteEncoder
	memory     []byte
}

func (e *envelope) fill(topic string, key, value []byte) {
	if size := len(key) + len(value); e.memory == nil || cap(e.memory) < size || cap(e.memory) > 2*size+envelopeBytes {
		e.memory = make([]byte, 0, size+16)
	}
	e.memory = append(append(e.memory[:0], key...), value...)
	e.key, e.value = e.memory[:len(key)], e.memory[len(key):]
	e.message = sarama.ProducerMessage{Topic: topic, Metadata: e}
	if key != nil {
		e.message.Key = &e.key
	}
	if value != nil {
		e.message.Value = &e.value
	}
}

func (e *envelope) size() int64 { return int64(len(e.memory) + envelopeBytes) }

// A stickyPartitioner places keys by murmur2, and records without one in runs.
type stickyPartitioner struct {
	keyed   sarama.Partitioner
	keyless int64
}

func newStickyPartitioner(topic string) sarama.Partitioner {
	return &stickyPartitioner{keyed: sarama.NewMurmur2Partitioner(topic), keyless: rand.Int64N(1<<20) * keylessRun}
}

func (p *stickyPartitioner) Partition(message *sarama.ProducerMessage, partitions int32) (int32, error) {
	if message.Key != nil {
		return p.keyed.Partition(message, partitions)
	}
	run := p.keyless / keylessRun
	p.keyless++
	return int32(run % int64(partitions)), nil
}

func (*stickyPartitioner) RequiresConsistency() bool { return true }
