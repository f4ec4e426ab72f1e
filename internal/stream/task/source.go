package task

import (
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/stream/layout"
	"bankbalance/internal/stream/replica"
)

// A Feed fetches the partitions that it is told to, as *read.Reader does. None of its calls waits.
type Feed interface {
	Add(topic kafka.Topic, index int32, offset int64, epoch kafka.Epoch)
	Pause(p kafka.Partition, paused bool)
	Remove(p kafka.Partition)
}

// A source is a partition that a task reads, with the chunks that the task has yet to handle.
type source struct {
	topic    *layout.Topic
	input    int              // an index into the job's inputs, or -1 for the repartition topic
	progress *layout.Progress // in the task's position
	queue    []read.Chunk
	drained  read.Chunk // the last that has left the queue
	stuck    error      // why the partition cannot be read, if it cannot

	fed, paused bool

	fetched, stableEnd, highWatermark int64     // as of the last chunk; fetched is -1 before the first
	stableSince                       time.Time // since when stableEnd has stood below highWatermark
}

func (s *source) push(chunk read.Chunk) {
	s.stuck = chunk.Stuck
	if s.stuck != nil {
		s.highWatermark = max(s.highWatermark, chunk.HighWatermark)
		return
	}
	if chunk.StableEnd != s.stableEnd || s.stableEnd >= s.highWatermark {
		s.stableSince = time.Now()
	}
	s.fetched, s.stableEnd, s.highWatermark = chunk.Next, chunk.StableEnd, chunk.HighWatermark
	s.queue = append(s.queue, chunk)
}

// behind reports whether Kafka is about to bring more for the source.
func (s *source) behind() bool { return s.fetched >= 0 && s.fetched < s.stableEnd && s.stuck == nil }

// head returns the batch that holds the next record, or nil.
func (s *source) head() *read.Batch {
	for len(s.queue) > 0 {
		chunk := &s.queue[0]
		for ; len(chunk.Batches) > 0; chunk.Batches = chunk.Batches[1:] {
			if chunk.Batches[0].Len() > 0 {
				return &chunk.Batches[0]
			}
		}
		s.drained = read.Chunk{Next: chunk.Next, Epoch: chunk.Epoch}
		*chunk = read.Chunk{}
		s.queue = s.queue[1:]
	}
	return nil
}

// steer starts or stops the source's feed, and pauses it while chunks pile up.
func (s *source) steer(feed Feed, wanted bool) {
	switch full := len(s.queue) > 1; {
	case wanted && !s.fed:
		feed.Add(s.topic.Topic, s.progress.Partition, s.progress.Next, s.progress.Epoch)
	case !wanted && s.fed:
		feed.Remove(s.progress.ID())
	case wanted && full != s.paused:
		feed.Pause(s.progress.ID(), full)
	}
	s.fed, s.paused = wanted, wanted && len(s.queue) > 1
}

// forget drops what has been fetched and not handled.
func (s *source) forget() { s.queue, s.drained, s.fetched = nil, read.Chunk{}, -1 }

func (s *source) report() replica.SourceProgress {
	report := replica.SourceProgress{Partition: s.progress.ID(), HighWatermark: s.highWatermark}
	if s.stuck == nil && s.fetched >= s.stableEnd && s.fetched < s.highWatermark {
		report.WaitingSince = s.stableSince
	}
	return report
}

// first picks the first source that has a record.
func first(sources []*source) (*source, *read.Batch) {
	for _, s := range sources {
		if batch := s.head(); batch != nil {
			return s, batch
		}
	}
	return nil, nil
}

// earliest picks the source whose next record has the lowest timestamp.
// It picks none while a source that may be behind has nothing to compare.
func earliest(sources []*source) (best *source, head *read.Batch) {
	var (
		r      kafka.Record
		lowest int64
	)
	for _, s := range sources {
		batch := s.head()
		if batch == nil {
			if s.fetched < 0 || s.behind() || s.stuck != nil {
				return nil, nil
			}
			continue
		}
		batch.Peek(&r)
		if s.input < 0 {
			stray, _ := layout.ReadStray(&r)
			r.Timestamp = stray.Record.Timestamp
		}
		if best == nil || r.Timestamp < lowest {
			best, head, lowest = s, batch, r.Timestamp
		}
	}
	return best, head
}
