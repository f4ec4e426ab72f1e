package main

import (
	"context"

	"bankbalance/internal/job"
)

type countCommand struct {
	From string   `required:"" placeholder:"TOPIC" help:"The topic to read."`
	By   string   `required:"" placeholder:"EXPRESSION" help:"The group in which a record counts, over key, value, json and headers."`
	Job  namedJob `embed:""`
}

func (*countCommand) Help() string {
	return `Each record writes its group's running count, as decimal text. Any instance answers /v1/counts/GROUP.

Examples:

  balancer count --from words --to word-counts --by value
  balancer count --from bank-transactions --to per-day --by 'json.time[:10]'`
}

func (c *countCommand) Run(ctx context.Context) error {
	registry, err := c.Job.registry()
	if err != nil {
		return err
	}
	count, err := job.Count(c.From, c.Job.To, c.By, registry)
	if err != nil {
		return err
	}
	return c.Job.run(ctx, count)
}
