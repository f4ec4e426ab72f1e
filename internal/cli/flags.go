package cli

import (
	"fmt"
	"math"

	"github.com/dustin/go-humanize"

	"bankbalance/internal/kafka"
)

// Kafka holds the flags of every command that talks to a cluster. Embed it in the command.
type Kafka struct {
	BootstrapServer []string `placeholder:"HOST:PORT" help:"Brokers to ask first, separated by commas (default: bootstrap.servers in --command-config, or localhost:9092)."`
	CommandConfig   string   `placeholder:"FILE" help:"A client.properties file with the TLS and SASL settings."`
}

// Config checks the flags and reads the file that they name.
func (k Kafka) Config() (kafka.Config, error) {
	return kafka.NewConfig(k.BootstrapServer, k.CommandConfig)
}

// A ByteSize is a flag such as 256MB or 1GiB.
type ByteSize int64

// UnmarshalText reads a count of bytes with an optional unit.
func (s *ByteSize) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > math.MaxInt64 {
		return fmt.Errorf("%q is not a size such as 256MB or 1GiB", text)
	}
	*s = ByteSize(n)
	return nil
}

func (s ByteSize) String() string { return humanize.IBytes(uint64(s)) }
