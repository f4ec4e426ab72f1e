// Package inspect looks into topics and groups: a topic's committed records, a group's lag, a job's dead letters.
package inspect

import (
	"context"
	"fmt"
	"strings"

	"bankbalance/internal/kafka"
)

// Connect returns a client for a command that answers once and ends. Unlike a job, it does not wait long for a cluster that is down.
func Connect(ctx context.Context, config kafka.Config) (*kafka.Client, error) {
	client := kafka.Connect(ctx, config)
	brief, cancel := context.WithTimeout(ctx, kafka.DefaultTimeout)
	defer cancel()
	err := client.Fork(brief).WaitForBrokers()
	if err == nil {
		return client, nil
	}
	client.Close()
	if brief.Err() != nil && ctx.Err() == nil {
		err = fmt.Errorf("no broker answered at %s within %s", strings.Join(config.Brokers, ","), kafka.DefaultTimeout)
	}
	return nil, err
}
