package restore

import (
	"errors"
	"slices"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/stream/layout"
)

var errFound = errors.New("found a commit")

// claimOutput halts unless the output is free, and marks the first positions: another job may find it free too.
func claimOutput(client *kafka.Client, l *layout.Layout, positions []*layout.Position) error {
	if err := l.CheckOutputEmpty(client, kafka.HighWatermark); err != nil {
		return err
	}
	for _, p := range positions {
		p.Unclaimed = true
	}
	return checkClaim(client, l, nil)
}

// checkClaim halts if the output belongs to a job other than that of these producer ids.
//
// A first start leaves a commit marker in the output's partition 0, which no reader sees as a record.
// The log puts such markers in order, so of two jobs that start on one empty output, the first has it.
func checkClaim(client *kafka.Client, l *layout.Layout, writers []int64) error {
	spans, err := read.Spans(client, l.Output.Topic, kafka.HighWatermark, l.Output.Partition(0))
	if err != nil {
		return err
	}
	var first int64
	err = read.Each(client, read.Options{AheadBytes: 256 << 10}, spans, func(chunk *read.Chunk) error {
		if len(chunk.Committers) == 0 {
			return nil
		}
		first = chunk.Committers[0]
		return errFound
	})
	if !errors.Is(err, errFound) {
		return err
	}
	if slices.Contains(writers, first) {
		return nil
	}
	// Where the first start's marker was slow, that of another of the job's own instances can have come before it.
	positions, err := LatestPositions(client, l.State.Topic)
	if err != nil || slices.ContainsFunc(positions, func(p *layout.Position) bool { return p != nil && slices.Contains(p.Writers, first) }) {
		return err
	}
	return layout.Halted("Use that job's --group, or another output topic. If that job is given up and the topic is empty, delete the topic",
		"a job with another --group has started on the output topic %s, so each result would be written twice", l.Output.Name)
}
