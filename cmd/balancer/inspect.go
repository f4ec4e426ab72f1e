package main

import (
	"context"
	"encoding/json"
	"os"
	"sync"

	"bankbalance/internal/cli"
	"bankbalance/internal/inspect"
	"bankbalance/internal/kafka"
)

// connectToInspect serves the commands that answer once and end.
func connectToInspect(ctx context.Context, flags cli.Kafka) (*kafka.Client, error) {
	config, err := flags.Config()
	if err != nil {
		return nil, err
	}
	return inspect.Connect(ctx, config)
}

var onTerminal = sync.OnceValue(func() bool { return cli.IsTerminal(os.Stdout) })

// printLine prints data. JSON too needs escaping for a terminal: it may hold C1 controls and changes of direction.
func printLine(line []byte) error {
	if onTerminal() {
		line = cli.AppendEscaped(nil, line)
	}
	_, err := os.Stdout.Write(append(line, '\n'))
	return err
}

func printJSON[T any](value T) error {
	line, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return printLine(line)
}
