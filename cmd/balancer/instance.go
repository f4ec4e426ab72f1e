package main

import (
	"errors"
	"time"

	"bankbalance/internal/cli"
	"bankbalance/internal/stream"
)

// instance holds the flags of every command that runs a job.
type instance struct {
	Kafka           cli.Kafka          `embed:""`
	Registry        cli.SchemaRegistry `embed:""`
	HTTP            httpFlags          `embed:""`
	StateDir        string             `default:"state" placeholder:"DIR" help:"Where to keep the local copy of the state, in a folder named after the group (default: ${default})."`
	CacheSize       cli.ByteSize       `default:"256MiB" placeholder:"SIZE" help:"The most state to hold in memory; past it the job slows down (default: ${default})."`
	Standbys        int                `placeholder:"N" help:"Warm copies of each task to keep on other instances (default: 0)."`
	Partitions      int32              `placeholder:"N" help:"Partitions of a topic that has to be created (default: the input's count, or 6)."`
	AcceptLostInput []stream.Gap       `placeholder:"GAP" help:"Go on without the deleted records that a halt has named, as TOPIC:PARTITION:FIRST-LAST."`

	SessionTimeout     time.Duration `default:"6s" placeholder:"TIME" help:"How long a silent instance keeps its tasks (default: ${default})."`
	TransactionTimeout time.Duration `default:"10s" placeholder:"TIME" help:"How long a Kafka transaction may stay open (default: ${default})."`
	RequestTimeout     time.Duration `default:"10s" placeholder:"TIME" help:"How long to wait for a broker's answer (default: ${default})."`
}

// options checks the flags.
func (i *instance) options(group string, job stream.Job) (stream.Options, error) {
	const shortestTimeout = 100 * time.Millisecond
	switch {
	case i.Standbys < 0 || i.Partitions < 0:
		return stream.Options{}, errors.New("--standbys and --partitions cannot be negative")
	case min(i.SessionTimeout, i.TransactionTimeout, i.RequestTimeout) < shortestTimeout ||
		max(i.SessionTimeout, i.TransactionTimeout, i.RequestTimeout) > time.Hour:
		return stream.Options{}, errors.New("--session-timeout, --transaction-timeout and --request-timeout run from 100ms to 1h")
	}
	config, err := i.Kafka.Config()
	return stream.Options{
		Job: job, Kafka: config, Group: group, StateDir: i.StateDir, CacheBytes: int(i.CacheSize),
		Standbys: i.Standbys, Partitions: i.Partitions, AcceptLost: i.AcceptLostInput,
		SessionTimeout: i.SessionTimeout, TransactionTimeout: i.TransactionTimeout, RequestTimeout: i.RequestTimeout,
	}, err
}
