package stream

import (
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
)

// A source is a partition that a worker reads, with the chunks that it has yet to handle.
type source struct {
	partition kafka.Partition
	input     int       // an index into the job's inputs, or -1 for the repartition topic
	progress  *Progress // in the worker's position
	queue     []read.Chunk
	paused    bool
	foreseen  int // records for which the table is ready

	fetched, stableEnd, highWatermark int64     // as of the last chunk; highWatermark is -1 before the first
	stableSince                       time.Time // since when stableEnd has stood below highWatermark
}

func (s *source) push(chunk read.Chunk) {
	if chunk.StableEnd != s.stableEnd || s.stableEnd >= s.highWatermark {
		s.stableSince = time.Now()
	}
	s.fetched, s.stableEnd, s.highWatermark = chunk.Next, chunk.StableEnd, chunk.HighWatermark
	s.queue = append(s.queue, chunk)
}

// behind reports whether Kafka is known, or may be assumed, to have more for the source.
func (s *source) behind() bool { return s.highWatermark < 0 || s.fetched < s.stableEnd }

// head returns the batch that holds the next record, or nil. It moves the progress past each chunk that is used up.
func (s *source) head() *read.Batch {
	for ; len(s.queue) > 0; s.queue[0], s.queue = (read.Chunk{}), s.queue[1:] {
		chunk := &s.queue[0]
		for ; len(chunk.Batches) > 0; chunk.Batches = chunk.Batches[1:] {
			if chunk.Batches[0].Len() > 0 {
				return &chunk.Batches[0]
			}
		}
		s.progress.Next = chunk.Next
	}
	return nil
}

// earliest picks the source whose next record has the lowest timestamp.
// It picks none while a source that is behind has nothing to compare.
func earliest(sources []*source) (best *source) {
	var (
		r      kafka.Record
		lowest int64
	)
	for _, s := range sources {
		batch := s.head()
		if batch == nil {
			if s.behind() {
				return nil
			}
			continue
		}
		if batch.Peek(&r); s.input < 0 {
			origin, _ := readOrigin(&r)
			r.Timestamp = origin.Timestamp
		}
		if best == nil || r.Timestamp < lowest {
			best, lowest = s, r.Timestamp
		}
	}
	return best
}
