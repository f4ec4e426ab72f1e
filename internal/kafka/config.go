package kafka

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"github.com/rcrowley/go-metrics"
)

const defaultClientID = "bank-balance"

// A Config says where a cluster is and how to get in. Brokers alone is a complete Config.
type Config struct {
	Brokers []string

	clientID string
	tls      *tls.Config
}

// NewConfig checks the brokers' addresses and reads commandConfigFile, a client.properties file, unless it is "".
func NewConfig(brokers []string, commandConfigFile string) (Config, error) {
	var c Config
	for _, broker := range brokers {
		address, err := brokerAddress(broker)
		if err != nil {
			return Config{}, err
		}
		c.Brokers = append(c.Brokers, address)
	}
	if len(c.Brokers) == 0 {
		return Config{}, errors.New("--bootstrap-server names no broker")
	}
	if commandConfigFile != "" {
		return Config{}, errors.New("--command-config is not supported")
	}
	return c, nil
}

// brokerAddress accepts HOST:PORT, and as Kafka's tools do, a listener's name and :// before it.
func brokerAddress(text string) (string, error) {
	address := strings.TrimSpace(text)
	if _, rest, found := strings.Cut(address, "://"); found {
		address = rest
	}
	host, port, _ := net.SplitHostPort(address)
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || host == "" {
		return "", fmt.Errorf("--bootstrap-server %q is not HOST:PORT", text)
	}
	return address, nil
}

// The switch is a global of go-metrics, which sarama reads on many goroutines.
var turnOffGoMetrics = sync.OnceFunc(func() { metrics.UseNilMetrics = true })

// sarama returns a fresh configuration, which the caller may change.
func (c Config) sarama() *sarama.Config {
	turnOffGoMetrics()
	config := sarama.NewConfig()
	config.ClientID = defaultClientID
	if c.clientID != "" {
		config.ClientID = c.clientID
	}
	config.Version = sarama.V4_0_0_0 // negotiation only lowers it
	config.Metadata.AllowAutoTopicCreation = false
	config.Net.DialTimeout = 5 * time.Second
	config.Net.TLS.Enable = c.tls != nil
	config.Net.TLS.Config = c.tls
	return config
}
