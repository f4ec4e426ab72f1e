package main

import (
	"context"
	"errors"
	"fmt"

	"bankbalance/internal/cli"
	"bankbalance/internal/kafka/write"
)

var errStoppedWaiting = errors.New("stopped while waiting for Kafka; nothing was sent")

// destination holds the flags that say where records go.
type destination struct {
	cli.Kafka  `embed:""`
	Topic      string `default:"bank-transactions" help:"The topic to write to."`
	Partitions int32  `default:"6" help:"Partitions of the topic, if it has to be created."`
}

// open waits for the cluster and creates the topic if it is missing.
func (d destination) open(ctx context.Context) (*write.Producer, error) {
	if d.Partitions < 1 {
		return nil, fmt.Errorf("--partitions is %d, but a topic needs at least 1", d.Partitions)
	}
	config, err := d.Config()
	if err != nil {
		return nil, err
	}
	producer, err := write.NewProducer(ctx, config, d.Topic, d.Partitions)
	if err != nil && ctx.Err() != nil {
		return nil, errStoppedWaiting
	}
	return producer, err
}
