package read

import (
	"cmp"
	"errors"
	"log/slog"
	"time"

	"bankbalance/internal/kafka"
)

// A Span is a range of a partition's offsets; To is not in it.
type Span struct {
	Topic    kafka.Topic
	Index    int32
	From, To int64
	// Epoch is the one that came with From, if any.
	Epoch kafka.Epoch
}

// Spans returns all that the topic's given partitions hold below the edge, in the order given.
func Spans(c *kafka.Client, topic kafka.Topic, upTo kafka.Edge, partitions ...kafka.Partition) ([]Span, error) {
	starts, err := c.Offsets(kafka.LogStart, partitions...)
	if err != nil {
		return nil, err
	}
	ends, err := c.Offsets(upTo, partitions...)
	spans := make([]Span, len(partitions))
	for i, p := range partitions {
		spans[i] = Span{Topic: topic, Index: p.Index, From: starts[p], To: ends[p]}
	}
	return spans, err
}

// Each visits chunks until it has read each span. A span's last chunk may reach past its end.
// An open transaction within a span is waited for, and so is a broker. A corrupt batch ends its span,
// and is the error once the other spans are read.
func Each(c *kafka.Client, options Options, spans []Span, visit func(*Chunk) error) error {
	reader := NewReader(c, options)
	defer reader.Close()
	ends := map[kafka.Partition]int64{}
	for _, s := range spans {
		if s.From < s.To || s.Epoch != kafka.UnknownEpoch {
			ends[s.Topic.Partition(s.Index)] = s.To
			reader.Add(s.Topic, s.Index, s.From, s.Epoch)
		}
	}
	var (
		patience Patience
		corrupt  error
	)
	for len(ends) > 0 {
		chunks, err := reader.Poll()
		if err != nil {
			return err
		}
		for i := range chunks {
			chunk := &chunks[i]
			end, open := ends[chunk.Partition]
			if !open {
				continue
			}
			if chunk.Stuck == nil {
				if err := visit(chunk); err != nil {
					return err
				}
			}
			fatal := patience.Bear(chunk.Stuck)
			corrupt = cmp.Or(corrupt, fatal)
			if fatal != nil || (chunk.Stuck == nil && chunk.Next >= end) {
				delete(ends, chunk.Partition)
				reader.Remove(chunk.Partition)
			}
		}
	}
	return corrupt
}

// Patience is how a tool meets a stuck partition. The zero value is ready.
type Patience struct{ warnedAt time.Time }

// Bear returns the cause if it is a corrupt batch. Any other is worth waiting for, with a warning now and then.
func (p *Patience) Bear(stuck error) error {
	const warnEvery = 30 * time.Second
	if errors.Is(stuck, ErrCorrupt) {
		return stuck
	}
	if stuck != nil && time.Since(p.warnedAt) >= warnEvery {
		p.warnedAt = time.Now()
		slog.Warn("waiting for a partition", "cause", stuck)
	}
	return nil
}
