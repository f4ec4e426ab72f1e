// Package read fetches the committed records of partitions.
package read

import (
	"context"
	"errors"
	"log/slog"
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
)

const minPause, maxPause = 250 * time.Microsecond, 250 * time.Millisecond

// A Reader fetches the committed records of a set of partitions ahead of its one user.
// It follows leaders and outlasts broker restarts. It stops for good at a permanent
// error, ErrOutOfRange or ErrTopicReplaced.
type Reader struct {
	client  *kafka.Client
	options Options
	ready   chan struct{} // there may be something to Take
	changed chan struct{} // there may be something to fetch

	mu       sync.Mutex
	cursors  map[kafka.Partition]*cursor
	fetching map[string]bool // by broker address
	queue    []Chunk
	queued   int // the weight of queue
	size     int // the bytes to ask for
	eager    bool
	err      error
}

// Options tune a Reader. The zero value suits a tool that reads one topic.
type Options struct {
	// AheadBytes is about the memory that one fetch takes, and that may wait to be taken.
	AheadBytes int
}

// A cursor is how far one partition has been fetched.
type cursor struct {
	topic                    kafka.Topic
	partition                kafka.Partition
	leader                   string // empty until the topic's id is confirmed, and after any failure
	next                     int64
	stableEnd, highWatermark int64
	paused                   bool
}

// NewReader starts a Reader on connections of its own. It ends with the Client, or when closed.
func NewReader(c *kafka.Client, options Options) *Reader {
	if options.AheadBytes == 0 {
		options.AheadBytes = 4 << 20
	}
	r := &Reader{
		client: c.Fork(c.Context()), options: options, size: options.AheadBytes / 4,
		ready: make(chan struct{}, 1), changed: make(chan struct{}, 1),
		cursors: map[kafka.Partition]*cursor{}, fetching: map[string]bool{},
	}
	r.client.Timeout += idleWait
	context.AfterFunc(r.client.Context(), func() { r.fail(r.client.Context().Err()) })
	go r.run()
	return r
}

// Close ends the Reader.
func (r *Reader) Close() { r.client.Close() }

// Add starts to read a partition at offset. Its first chunk comes even if there are no records.
func (r *Reader) Add(topic kafka.Topic, index int32, offset int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := topic.Partition(index)
	r.cursors[p] = &cursor{topic: topic, partition: p, next: offset, highWatermark: -1}
	kafka.Signal(r.changed)
}

// Pause stops or resumes fetching a partition. Chunks on their way still arrive.
func (r *Reader) Pause(p kafka.Partition, paused bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cursors[p].paused = paused
	kafka.Signal(r.changed)
}

// ExpectMore says whether partitions are still to be added. If not, one that is may wait out a long poll.
func (r *Reader) ExpectMore(more bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.eager = more
}

// Remove stops fetching a partition for good.
func (r *Reader) Remove(p kafka.Partition) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.cursors, p)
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

func (r *Reader) fail(err error) {
	r.mu.Lock()
	if r.err == nil {
		r.err = err
	}
	r.mu.Unlock()
	kafka.Signal(r.ready)
	r.Close()
}

// run keeps one fetch going to each broker, and finds leaders for the cursors that have none.
func (r *Reader) run() {
	var (
		pause = minPause
		due   <-chan time.Time // set while lost cursors wait for the next search
	)
	for {
		select {
		case <-r.client.Context().Done():
			return
		case <-r.changed:
		case <-due:
			due = nil
		}
		if lost := r.lost(); due == nil && len(lost) == 0 {
			pause = minPause
		} else if due == nil {
			r.findLeaders(lost)
			pause = min(2*pause, maxPause)
			due = time.After(pause)
		}
		r.startFetches()
	}
}

func (r *Reader) lost() (lost []*cursor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.cursors {
		if c.leader == "" {
			lost = append(lost, c)
		}
	}
	return lost
}

// findLeaders also confirms the topics' ids, since fetches go by name.
func (r *Reader) findLeaders(lost []*cursor) {
	partitions := make([]kafka.Partition, len(lost))
	for i, c := range lost {
		partitions[i] = c.partition
	}
	var names []string
	for name := range kafka.ByTopic(partitions) {
		names = append(names, name)
	}
	topics, err := r.client.TopicsOnce(names)
	if err != nil {
		r.stumble(err)
		return
	}
	for _, c := range lost {
		if topics[c.topic.Name].ID != c.topic.ID {
			r.fail(c.partition.Wrap(ErrTopicReplaced))
			return
		}
		r.mu.Lock()
		c.leader = r.client.Leader(c.partition)
		r.mu.Unlock()
	}
}

// stumble ends the Reader if trying again cannot help.
func (r *Reader) stumble(err error) {
	if kafka.Permanent(err) || kafka.IsAny(err, ErrOutOfRange) {
		r.fail(err)
	} else if r.client.Context().Err() == nil {
		slog.Debug("fetching again", "error", err)
	}
}
