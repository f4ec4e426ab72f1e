package kafka

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"github.com/IBM/sarama"
)

var (
	errTLSWanted   = errors.New("it hangs up on plain text")
	errTLSUnwanted = errors.New("it hangs up on TLS, and answers plain text")
	errLoginWanted = errors.New("it hangs up on a client that has not logged in")
)

// probeBrokers returns nil if a broker serves us. Kafka hangs up without a word on a client with the wrong
// security.protocol, just as when it stops, so probeBrokers tries the other ways in. Those tries carry no credentials.
func (c *Client) probeBrokers() error {
	err := c.AnyBroker(checkServes)
	if !hungUp(err) {
		return err
	}
	for _, addr := range c.config.Brokers {
		// The second probe rules out a broker that has come up in the meantime.
		if mismatch := c.otherWayIn(addr); mismatch != nil && hungUp(c.At(addr, checkServes)) {
			return fmt.Errorf("broker %s: %w", addr, mismatch)
		}
	}
	return err
}

// checkServes goes past ApiVersions, which needs no login.
func checkServes(conn *sarama.Broker) error {
	if err := checkRelease(conn); err != nil {
		return err
	}
	_, err := conn.GetMetadata(&sarama.MetadataRequest{Version: 10, Topics: []string{}})
	return err
}

func checkRelease(conn *sarama.Broker) error {
	const offsetFetchKey, sinceKafka3 = 9, 8
	res, err := conn.ApiVersions(&sarama.ApiVersionsRequest{})
	if err != nil {
		return err
	}
	for _, api := range res.ApiKeys {
		if api.ApiKey == offsetFetchKey && api.MaxVersion >= sinceKafka3 {
			return nil
		}
	}
	return errOldBroker
}

func hungUp(err error) bool {
	_, garbled := errors.AsType[sarama.PacketDecodingError](err)
	return garbled || IsAny(err, io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET)
}

func (c *Client) otherWayIn(addr string) error {
	switch {
	case c.config.tls == nil && c.answers(addr, true):
		return errTLSWanted
	case c.config.tls != nil && c.answers(addr, false):
		return errTLSUnwanted
	case c.config.login == nil && c.offersSASL(addr):
		return errLoginWanted
	}
	return nil
}

// answers reports whether the broker answers ApiVersions, or shows a certificate.
func (c *Client) answers(addr string, withTLS bool) bool {
	config := c.connConfig()
	config.ApiVersionsRequest = false // before a login, Kafka takes only one
	config.Net.SASL.Enable, config.Net.TLS.Enable, config.Net.TLS.Config = false, withTLS, nil
	err := tryConnection(addr, config)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return err == nil || untrusted
}

// offersSASL sends just the handshake that names a mechanism.
func (c *Client) offersSASL(addr string) bool {
	config, accepted := c.connConfig(), false
	(&login{sarama.SASLTypeSCRAMSHA512, "-", "-"}).apply(config)
	config.Net.SASL.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient {
		accepted = true
		return silentClient{}
	}
	err := tryConnection(addr, config)
	return accepted || errors.Is(err, sarama.ErrUnsupportedSASLMechanism)
}

func tryConnection(addr string, config *sarama.Config) error {
	const patience = time.Second // a proxy may keep silent, and the try only finds a better message
	config.Net.ReadTimeout, config.Net.WriteTimeout = patience, patience
	conn, err := handshake(addr, config)
	if err != nil {
		return err
	}
	defer conn.Close()
	return checkRelease(conn)
}

// A silentClient ends a SCRAM conversation before its first word.
type silentClient struct{ sarama.SCRAMClient }

func (silentClient) Begin(_, _, _ string) error { return errLoginWanted }
