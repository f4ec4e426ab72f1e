// Package read fetches the committed records of partitions.
//
// A Reader has a cursor for each partition. One goroutine finds the cursors' leaders (leaders.go), and one hands
// cursors to fetchers, which run a request each (fetch.go) and turn its answer into chunks (chunk.go).
package read

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"bankbalance/internal/kafka"
)

var (
	// ErrOutOfRange means that a partition no longer, or not yet, has the offset that was asked for.
	ErrOutOfRange error = sarama.ErrOffsetOutOfRange
	// ErrTopicReplaced means that a topic was deleted, and perhaps created again, while it was read.
	ErrTopicReplaced = errors.New("the topic was deleted")
	// ErrDiverged means that records which were read are gone from a partition. Others may have taken their offsets.
	ErrDiverged = errors.New("Kafka has lost committed records") //nolint:staticcheck // Kafka is a name
	// ErrCorrupt is the cause of a Stuck chunk that waiting is unlikely to cure.
	ErrCorrupt = errors.New("a batch on the broker is corrupt")
)

// A Reader fetches the committed records of any number of partitions ahead of its one user. It follows leaders,
// outlasts broker restarts, and goes on with the other partitions while one is stuck.
// It stops for good at a permanent error, ErrOutOfRange, ErrTopicReplaced or ErrDiverged.
type Reader struct {
	// client carries long polls. quick is for whatever should not wait behind one.
	client, quick *kafka.Client
	aheadBytes    int
	goroutines    sync.WaitGroup
	ready         chan struct{} // there may be something to Take
	changed       chan struct{} // there may be something to fetch
	lost          chan struct{} // a cursor may have no leader

	mu      sync.Mutex
	room    sync.Cond // the queue has shrunk, or the Reader has stopped
	cursors map[kafka.Partition]*cursor
	brokers map[string]*broker // by address
	queue   []Chunk
	queued  int // the weight of queue
	err     error
}

// Options tune a Reader. The zero value suits a tool that reads one topic.
type Options struct {
	// AheadBytes is about the memory, unpacked, that each broker's records may take while they wait to be taken.
	AheadBytes int
}

// A cursor is how far one partition has been fetched. The Reader's mutex guards it.
type cursor struct {
	topic        kafka.Topic
	at           Chunk        // the last one, without its records
	leader       kafka.Leader // without an address until the topic's id is confirmed, and after any failure
	checked      bool         // the leader is known to have what was read
	paused, busy bool         // busy means that a fetcher has it

	failingSince, retryAt time.Time
}

// NewReader starts a Reader on connections of its own. It ends with the Client, or when closed.
func NewReader(client *kafka.Client, options Options) *Reader {
	r := &Reader{
		client: client.Fork(client.Context()), aheadBytes: cmp.Or(options.AheadBytes, 4<<20),
		ready: make(chan struct{}, 1), changed: make(chan struct{}, 1), lost: make(chan struct{}, 1),
		cursors: map[kafka.Partition]*cursor{}, brokers: map[string]*broker{},
	}
	r.quick, r.room.L = client.Fork(r.client.Context()), &r.mu
	r.client.Timeout += longPoll
	r.goroutines.Go(r.findLeaders)
	r.goroutines.Go(r.dispatch)
	return r
}

// Close ends the Reader, and waits for its goroutines.
func (r *Reader) Close() {
	r.client.Close()
	r.goroutines.Wait()
}

// Add starts to read a partition at offset, or moves it there. Its first chunk comes even if there are no records.
// The epoch is the one that came with the offset, or kafka.UnknownEpoch.
func (r *Reader) Add(topic kafka.Topic, index int32, offset int64, epoch kafka.Epoch) {
	p := topic.Partition(index)
	r.Remove(p)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cursors[p] = &cursor{topic: topic, at: Chunk{Partition: p, Next: offset, Epoch: epoch, HighWatermark: -1}}
	kafka.Signal(r.lost)
}

// Remove stops reading a partition, and drops its chunks that are not yet taken.
func (r *Reader) Remove(p kafka.Partition) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.cursors, p)
	r.queue = slices.DeleteFunc(r.queue, func(c Chunk) bool { return c.Partition == p })
}

// Pause stops or resumes fetching a partition. A chunk that is on its way still arrives.
func (r *Reader) Pause(p kafka.Partition, paused bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.cursors[p]; c != nil {
		c.paused = paused
		kafka.Signal(r.changed)
	}
}

// Ready fires when Take may have something.
func (r *Reader) Ready() <-chan struct{} { return r.ready }

// Take returns the chunks that have arrived, in order for each partition, without waiting.
func (r *Reader) Take() ([]Chunk, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil {
		kafka.Signal(r.ready)
		return nil, r.err
	}
	chunks := r.queue
	r.queue, r.queued = nil, 0
	r.room.Broadcast()
	kafka.Signal(r.changed)
	return chunks, nil
}

// Poll is Take, once there is something.
func (r *Reader) Poll() ([]Chunk, error) {
	for {
		<-r.ready
		if chunks, err := r.Take(); len(chunks) > 0 || err != nil {
			return chunks, err
		}
	}
}

// The methods below need the mutex.

func (r *Reader) full() bool { return r.queued > r.aheadBytes/2 }

// push moves a cursor to the chunk and queues that, unless the cursor was removed.
func (r *Reader) push(c *cursor, chunk Chunk) {
	if r.cursors[chunk.Partition] != c {
		return
	}
	c.at = chunk.emptied()
	r.queue, r.queued = append(r.queue, chunk), r.queued+chunk.weight
	kafka.Signal(r.ready)
}

// fail has a cursor tried again later, or stops the Reader if that cannot help.
func (r *Reader) fail(c *cursor, err error) {
	const stuckAfter, longestPause = 5 * time.Second, 500 * time.Millisecond
	if r.cursors[c.at.Partition] != c || r.client.Context().Err() != nil {
		return
	}
	err = &Error{Partition: c.at.Partition, Offset: c.at.Next, Cause: err}
	if kafka.Permanent(err) || kafka.IsAny(err, ErrOutOfRange, ErrTopicReplaced, ErrDiverged) {
		r.stop(err)
		return
	}
	if c.failingSince.IsZero() {
		c.failingSince = time.Now()
	}
	pause := min(time.Millisecond+time.Since(c.failingSince)/4, longestPause)
	if errors.Is(err, ErrCorrupt) || time.Since(c.failingSince) >= stuckAfter {
		stuck := c.at
		stuck.Stuck, pause = err, longestPause
		r.push(c, stuck)
	}
	c.leader.Addr, c.retryAt = "", time.Now().Add(pause)
	kafka.Signal(r.lost)
}

func (r *Reader) stop(err error) {
	r.err = cmp.Or(r.err, err)
	r.client.Close()
	r.room.Broadcast()
	kafka.Signal(r.ready)
}

// An Error is a failure to read a partition at an offset.
type Error struct {
	Partition kafka.Partition
	Offset    int64
	Cause     error
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s, offset %d: %v", e.Partition, e.Offset, e.Cause)
}
func (e *Error) Unwrap() error { return e.Cause }
