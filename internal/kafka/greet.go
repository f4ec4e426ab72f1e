package kafka

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/IBM/sarama"
)

var (
	errTLSWanted   = errors.New("it hangs up on plain text")
	errTLSUnwanted = errors.New("it hangs up on TLS, and answers plain text")
	errLoginWanted = errors.New("it hangs up on a client that has not logged in")
)

// greet returns nil if a broker serves us. Kafka hangs up without a word on a client with the wrong
// security.protocol, just as when it stops, so greet tries the other ways in. Those tries carry no credentials.
func (c *Client) greet() error {
	err := c.anyBroker(checkRelease)
	if err == nil {
		return c.checkLogin()
	}
	if hungUp(err) {
		for _, addr := range c.config.Brokers {
			if mismatch := c.checkTLS(addr); mismatch != nil {
				return fmt.Errorf("broker %s: %w", addr, mismatch)
			}
		}
	}
	return err
}

func hungUp(err error) bool {
	_, garbled := errors.AsType[sarama.PacketDecodingError](err)
	return garbled || isAny(err, io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET)
}

// checkTLS returns an error if the broker answers with TLS switched the other way.
func (c *Client) checkTLS(addr string) error {
	probe := c.Fork(c.ctx)
	defer probe.Close()
	probe.config = Config{}
	if c.config.tls != nil {
		if probe.at(addr, checkRelease) == nil {
			return errTLSUnwanted
		}
		return nil
	}
	probe.config.tls = &tls.Config{}
	err := probe.at(addr, checkRelease)
	if _, showedCertificate := errors.AsType[*tls.CertificateVerificationError](err); err == nil || showedCertificate {
		return errTLSWanted
	}
	return nil
}

// checkLogin finds a port that wants a login we do not have: it answers ApiVersions, and hangs up at the next request.
func (c *Client) checkLogin() error {
	if c.config.login != nil {
		return nil
	}
	return c.anyBroker(func(conn *sarama.Broker) error {
		_, err := conn.GetMetadata(&sarama.MetadataRequest{Version: 10, Topics: []string{}})
		if hungUp(err) && c.offersSASL(conn.Addr()) {
			return errLoginWanted
		}
		return err
	})
}

// offersSASL sends just the handshake that names a mechanism.
func (c *Client) offersSASL(addr string) bool {
	config, conn := c.connConfig(), sarama.NewBroker(addr)
	(&login{sarama.SASLTypeSCRAMSHA512, "-", "-"}).apply(config)
	accepted := false
	config.Net.SASL.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient {
		accepted = true
		return silentClient{}
	}
	if conn.Open(config) != nil {
		return false
	}
	defer conn.Close()
	_, err := conn.Connected()
	return accepted || errors.Is(err, sarama.ErrUnsupportedSASLMechanism)
}

// A silentClient ends a SCRAM conversation before its first word.
type silentClient struct{ sarama.SCRAMClient }

func (silentClient) Begin(_, _, _ string) error { return errLoginWanted }
