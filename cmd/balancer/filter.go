package main

import (
	"context"

	"bankbalance/internal/job"
)

type filterCommand struct {
	From  string   `required:"" placeholder:"TOPIC" help:"The topic to read."`
	Where string   `required:"" placeholder:"EXPRESSION" help:"The test that a record must pass, over key, value, json and headers."`
	Job   namedJob `embed:""`
}

func (*filterCommand) Help() string {
	return `A record that passes keeps its key, value, headers and timestamp. One on which the test fails to run is a dead letter.

Examples:

  balancer filter --from stream_log --to stream_log_filter --where 'len(value) >= 5'
  balancer filter --from bank-transactions --to large --where 'json.amount > 100'`
}

func (c *filterCommand) Run(ctx context.Context) error {
	registry, err := c.Job.registry()
	if err != nil {
		return err
	}
	filter, err := job.Filter(c.From, c.Job.To, c.Where, registry)
	if err != nil {
		return err
	}
	return c.Job.run(ctx, filter)
}
