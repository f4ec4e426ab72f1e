package main

import (
	"context"

	"bankbalance/internal/job"
)

type filterCommand struct {
	From  string   `required:"" placeholder:"TOPIC" help:"The topic to read."`
	Where string   `placeholder:"EXPRESSION" help:"The test that a record must pass, over key, value, json and headers (default: all pass)."`
	Key   string   `placeholder:"EXPRESSION" help:"The record's new key. The record then goes to that key's partition."`
	Value string   `placeholder:"EXPRESSION" help:"The record's new value."`
	Job   namedJob `embed:""`
}

func (*filterCommand) Help() string {
	return `A record that passes keeps all that --key and --value do not replace. One on which an expression fails is a dead letter.

Examples:

  balancer filter --from stream_log --to stream_log_filter --where 'len(value) >= 5'
  balancer filter --from bank-transactions --to large --where 'json.amount > 100'
  balancer filter --from bank-transactions --to amounts --key json.name --value '{amount: json.amount}'`
}

func (c *filterCommand) Run(ctx context.Context) error {
	registry, err := c.Job.registry()
	if err != nil {
		return err
	}
	filter, err := job.Filter(job.FilterOptions{From: c.From, To: c.Job.To, Where: c.Where, Key: c.Key, Value: c.Value, Registry: registry})
	if err != nil {
		return err
	}
	return c.Job.run(ctx, filter)
}
