package main

import (
	"context"

	"bankbalance/internal/job"
)

type sumCommand struct {
	From string   `required:"" placeholder:"TOPIC" help:"The topic to read."`
	By   string   `required:"" placeholder:"EXPRESSION" help:"The group in which a record counts, over key, value, json and headers."`
	Of   string   `required:"" placeholder:"EXPRESSION" help:"The number that a record adds to its group's sum."`
	Job  namedJob `embed:""`
}

func (*sumCommand) Help() string {
	return `Each record writes its group's running sum, as exact decimal text. Any instance answers /v1/sums/GROUP.

Examples:

  balancer sum --from orders --to revenue --by json.shop --of 'json.price * json.quantity'
  balancer sum --from bank-transactions --to per-day --by 'json.time[:10]' --of json.amount`
}

func (c *sumCommand) Run(ctx context.Context) error {
	registry, err := c.Job.registry()
	if err != nil {
		return err
	}
	sum, err := job.Sum(job.SumOptions{From: c.From, To: c.Job.To, By: c.By, Of: c.Of, Registry: registry})
	if err != nil {
		return err
	}
	return c.Job.run(ctx, sum)
}
