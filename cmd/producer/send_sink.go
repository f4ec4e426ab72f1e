package main

import (
	"bufio"
	"context"
	"os"

	"bankbalance/internal/cli"
	"bankbalance/internal/kafka/write"
)

// A sink takes the records of a send: Kafka, or standard output in a dry run.
type sink interface {
	Send(ctx context.Context, key, value []byte) error
	// idle tells the sink that the next record may be long in coming.
	idle() error
	// finish returns how many records arrived, and an error unless all did.
	finish(ctx context.Context) (int64, error)
}

func (c *sendCommand) open(ctx context.Context) (sink, error) {
	if c.DryRun {
		return &printer{out: bufio.NewWriterSize(os.Stdout, 64<<10), escape: cli.IsTerminal(os.Stdout)}, nil
	}
	producer, err := c.To.open(ctx)
	if c.waiting != nil {
		c.waiting.sink = topicSink{producer}
		return c.waiting, err
	}
	return topicSink{producer}, err
}

type topicSink struct{ *write.Producer }

func (topicSink) idle() error { return nil } // the producer holds nothing back

func (s topicSink) finish(ctx context.Context) (int64, error) {
	err := s.Close(ctx)
	return s.Counts().Acknowledged, err
}

type printer struct {
	out    *bufio.Writer
	escape bool
	count  int64
}

func (p *printer) Send(_ context.Context, _, value []byte) error {
	if p.count++; p.escape {
		value = cli.AppendEscaped(nil, value)
	}
	_, _ = p.out.Write(value) // the next write repeats its error
	return p.out.WriteByte('\n')
}

func (p *printer) idle() error                           { return p.out.Flush() }
func (p *printer) finish(context.Context) (int64, error) { return p.count, p.out.Flush() }
