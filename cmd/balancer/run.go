package main

import (
	"cmp"
	"context"
	"errors"

	"bankbalance/internal/job"
	"bankbalance/internal/ledger"
)

// balanceTopics are the flags that say which balance job is meant.
type balanceTopics struct {
	InputTopic  string `default:"bank-transactions" placeholder:"TOPIC" help:"The topic of transactions (default: ${default})."`
	OutputTopic string `default:"bank-balance-exactly-once" placeholder:"TOPIC" help:"The compacted topic of balances (default: ${default})."`
	Group       string `default:"bank-balance-application" placeholder:"NAME" help:"The consumer group, which also names the job's own topics (default: ${default})."`
}

type runCommand struct {
	Topics balanceTopics `embed:""`
	Emit   string        `default:"every" placeholder:"every|latest" enum:"every,latest" help:"Publish a balance for every record, or only the latest in each commit (default: ${default})."`
	Adopt  bool          `help:"On the first start, take over the output and offsets of a stopped Kafka Streams application."`

	Mapping mappingFlags `embed:""`
	DryRun  bool         `help:"Show how a sample of the input would count, propose flags where it does not fit, and end. It writes nothing."`

	History          string          `default:"ids" placeholder:"ids|all" enum:"ids,all" help:"Keep in each account's history the transactions that have an id, or all (default: ${default})."`
	HistoryRetention ledger.Duration `placeholder:"TIME" help:"How long to keep the history and the ids, by the transactions' own times (default: for ever). A payment with an id that is older is a dead letter."`

	Window          ledger.Windows  `placeholder:"SIZE[/HOP]" help:"Keep each account's windows: tumbling, as 1h, or hopping, as 1h/15m."`
	TimeZone        ledger.Zone     `placeholder:"ZONE" help:"The zone whose clocks the windows follow, such as Europe/Berlin, so that 1d is a local day (default: UTC)."`
	SessionGap      ledger.Duration `placeholder:"TIME" help:"Keep each account's sessions, which end at a pause longer than this."`
	WindowRetention ledger.Duration `default:"30d" placeholder:"TIME" help:"How long to keep windows and sessions, by each account's own times (default: ${default})."`

	Instance instance `embed:""`
}

func (*runCommand) Help() string {
	return `Start more instances with the same --group, each with its own --state-dir and --listen, to share the work.

Examples:

  balancer run --input-topic payments --dry-run
  balancer run --input-topic payments --map name=json.account_id --map 'amount=json.cents / 100'
  balancer run --emit latest
  balancer run --window 1h --session-gap 10m
  balancer run --window 1d --time-zone Europe/Berlin
  balancer run --state-dir state2 --listen 127.0.0.1:8081 --standbys 1
  balancer run --group my-streams-app --adopt`
}

func (c *runCommand) Validate() error {
	if c.TimeZone.String() != "" && c.Window.Size == 0 {
		return errors.New("--time-zone only says where windows begin, so it needs --window")
	}
	return nil
}

func (c *runCommand) Run(ctx context.Context) error {
	c.Window.Zone = cmp.Or(c.TimeZone, c.Window.Zone)
	mapper, err := c.Mapping.mapper(registries(c.Instance.Registry, c.Instance.Kafka))
	if err != nil {
		return err
	}
	if c.DryRun {
		return c.dryRun(ctx, mapper)
	}
	options, err := c.Instance.options(c.Topics.Group, job.Balance(job.BalanceOptions{
		Input: c.Topics.InputTopic, Output: c.Topics.OutputTopic, LatestOnly: c.Emit == "latest", Mapper: mapper,
		AllHistory: c.History == "all", HistoryRetention: c.HistoryRetention,
		Windows: c.Window, SessionGap: c.SessionGap, Retention: c.WindowRetention,
	}))
	if err != nil {
		return err
	}
	options.Adopt = c.Adopt
	return c.Instance.serve(ctx, options)
}
