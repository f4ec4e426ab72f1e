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

// Ping returns nil if a broker serves us just now.
func (c *Client) Ping() error { return c.AnyBroker(checkServes) }

// checkServes goes past ApiVersions, which needs no login.
func checkServes(conn *sarama.Broker) error {
	_, err := conn.GetMetadata(&sarama.MetadataRequest{Version: 10, Topics: []string{}})
	return err
}

func hungUp(err error) bool {
	_, garbled := errors.AsType[sarama.PacketDecodingError](err)
	return garbled || IsAny(err, io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET)
}

func (c *Client) otherWayIn(addr string) error {
	plain := Config{Dial: c.config.Dial, clientID: c.config.clientID}
	encrypted, withLogin := plain, c.config
	encrypted.tls = func() *tls.Config { return new(tls.Config) }
	withLogin.login = &login{mechanism: sarama.SASLTypeSCRAMSHA512, user: "-", password: "-", silent: true}
	switch {
	case c.config.tls == nil && c.answers(encrypted, addr):
		return errTLSWanted
	case c.config.tls != nil && c.answers(plain, addr):
		return errTLSUnwanted
	case c.config.login == nil && c.answers(withLogin, addr):
		return errLoginWanted
	}
	return nil
}

// answers reports whether the broker tells its versions, shows a certificate, or answers the offer of a login.
func (c *Client) answers(config Config, addr string) bool {
	const patience = time.Second // a proxy may keep silent, and the try only finds a better message
	conn, err := dial(c.ctx, config, addr, patience)
	if err == nil {
		conn.close()
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return err == nil || untrusted || IsAny(err, errLoginWanted, sarama.ErrUnsupportedSASLMechanism)
}
