// Package kafka connects to a cluster, and knows its topics, offsets and groups. Records are read by package read
// and written by package write. The methods that name a type of the Kafka library are for those two.
package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"

	"github.com/IBM/sarama"
	"github.com/rcrowley/go-metrics"
)

const (
	defaultBroker   = "localhost:9092"
	defaultClientID = "bank-balance"
)

// A Config says where a cluster is and how to get in. Brokers alone is a complete Config.
type Config struct {
	Brokers []string
	// Dial opens a socket. If it is nil, the system's network is used.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)

	clientID string
	tls      func() *tls.Config // nil for plain text
	login    *login             // nil without SASL
}

// NewConfig reads commandConfigFile, a client.properties file, unless it is "".
// If no brokers are given, they are the file's bootstrap.servers, or else localhost:9092.
func NewConfig(brokers []string, commandConfigFile string) (Config, error) {
	var c Config
	if err := c.setBrokers(brokers); err != nil {
		return Config{}, fmt.Errorf("--bootstrap-server: %w", err)
	}
	if commandConfigFile != "" {
		if err := c.load(commandConfigFile); err != nil {
			return Config{}, fmt.Errorf("--command-config %s: %w", commandConfigFile, err)
		}
	}
	if len(c.Brokers) == 0 {
		c.Brokers = []string{defaultBroker}
	}
	return c, nil
}

func (c *Config) load(path string) error {
	file, err := readClientProperties(path)
	if err != nil {
		return err
	}
	c.clientID = file["client.id"]
	if key, servers := file.first("bootstrap.servers", "metadata.broker.list"); servers != "" && len(c.Brokers) == 0 {
		if err := c.setBrokers(strings.Split(strings.Trim(servers, ","), ",")); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	encrypted, withLogin, err := file.protocol()
	if err == nil && encrypted {
		c.tls, err = file.renewedTLS()
	}
	if err == nil && withLogin {
		c.login, err = file.login(c.Brokers)
	}
	return err
}

func (c *Config) setBrokers(brokers []string) (err error) {
	c.Brokers = make([]string, len(brokers))
	for i, broker := range brokers {
		if c.Brokers[i], err = brokerAddress(broker); err != nil {
			return err
		}
	}
	return nil
}

// brokerAddress accepts HOST:PORT, and as Kafka's tools do, a listener's name and :// before it.
func brokerAddress(text string) (string, error) {
	address := strings.TrimSpace(text)
	if _, rest, found := strings.Cut(address, "://"); found {
		address = rest
	}
	host, port, _ := net.SplitHostPort(address)
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || host == "" {
		return "", fmt.Errorf("%q is not HOST:PORT", text)
	}
	return address, nil
}

// The switch is a global of go-metrics, which sarama reads on many goroutines.
var turnOffGoMetrics = sync.OnceFunc(func() { metrics.UseNilMetrics = true })

func (c Config) id() string { return cmp.Or(c.clientID, defaultClientID) }

// sarama returns a fresh configuration, which the caller may change.
func (c Config) sarama() *sarama.Config {
	turnOffGoMetrics()
	config := sarama.NewConfig()
	config.ClientID = c.id()
	config.Version = sarama.V3_8_0_0 // from 3.9 on, sarama opens with a request on which some servers hang up
	if c.login != nil {
		c.login.apply(config)
	}
	return config
}
