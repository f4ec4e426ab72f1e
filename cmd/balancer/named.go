package main

import (
	"cmp"
	"context"

	"bankbalance/internal/decode"
	"bankbalance/internal/stream"
)

// namedJob holds the flags that filter, count, sum and join share. Such a job is named after its output.
type namedJob struct {
	To       string   `required:"" placeholder:"TOPIC" help:"The topic to write."`
	Group    string   `placeholder:"NAME" help:"The consumer group, which also names the job's own topics (default: the --to topic's name)."`
	Instance instance `embed:""`
}

func (n *namedJob) registry() (*decode.Registry, error) {
	return n.Instance.Registry.Open(n.Instance.Kafka, "")
}

func (n *namedJob) run(ctx context.Context, job stream.Job) error {
	options, err := n.Instance.options(cmp.Or(n.Group, n.To), job)
	if err != nil {
		return err
	}
	return n.Instance.serve(ctx, options)
}
