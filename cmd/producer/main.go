// Command producer sends bank transactions to Kafka.
package main

import "bankbalance/internal/cli"

const description = `Sends bank transactions to Kafka. Without a command it generates random ones.

Examples:

  producer                               # ten random transactions a second
  producer --rate 0 --count 1000000      # a million, as fast as they go
  producer send --account kakao march.csv`

type commands struct {
	Generate generateCommand `cmd:"" default:"withargs" help:"Send random transactions (the default)."`
	Send     sendCommand     `cmd:"" help:"Send transactions from bank files or standard input."`
}

func main() { cli.Main("producer", description, &commands{}) }
