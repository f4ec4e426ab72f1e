package main

import (
	"context"

	"bankbalance/internal/job"
)

type joinCommand struct {
	Left  string       `required:"" placeholder:"TOPIC" help:"The left table: the latest value of each key."`
	Right string       `required:"" placeholder:"TOPIC" help:"The right table."`
	Type  job.JoinType `default:"inner" enum:"inner,left,outer,lookup" help:"The sides that a row needs: both (inner), the left (left), or either (outer). With lookup the left is a stream: each of its records is written once, with the right's value."`
	Value string       `placeholder:"EXPRESSION" help:"The row, over left, right and the record's key, json and headers (default: a JSON object of left and right)."`
	Job   namedJob     `embed:""`
}

func (*joinCommand) Help() string {
	return `Each change on either side writes the key's row. A null value deletes, and a row that ends gives one tombstone.
With --type lookup only left records write.

Examples:

  balancer join --left leftTopic1 --right rightTopic1 --to joinedMsg1 --value '"[StringJoiner]" + left + "-" + right'
  balancer join --left customers --right addresses --to mailing --type left
  balancer join --left orders --right customers --to enriched --type lookup --value '{order: json, customer: right}'`
}

func (c *joinCommand) Run(ctx context.Context) error {
	registry, err := c.Job.registry()
	if err != nil {
		return err
	}
	join, err := job.Join(job.JoinOptions{Left: c.Left, Right: c.Right, Output: c.Job.To, Type: c.Type, Value: c.Value, Registry: registry})
	if err != nil {
		return err
	}
	return c.Job.run(ctx, join)
}
