package kafka

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/IBM/sarama"
)

// ErrDenied marks a failure of TLS, of the login or of an ACL. Waiting does not cure it.
var ErrDenied = errors.New("access denied")

var denials = []struct {
	cause  sarama.KError
	remedy string
}{
	{sarama.ErrSASLAuthenticationFailed, "the broker refused the user name or password in --command-config"},
	{sarama.ErrUnsupportedSASLMechanism, "the broker does not offer the sasl.mechanism in --command-config"},
	{sarama.ErrIllegalSASLState, "this listener takes no SASL login: check security.protocol in --command-config"},
	{sarama.ErrTopicAuthorizationFailed, "an ACL on the topic is missing"},
	{sarama.ErrGroupAuthorizationFailed, "an ACL on the group is missing"},
	{sarama.ErrTransactionalIDAuthorizationFailed, "an ACL on the transactional id is missing"},
	{sarama.ErrClusterAuthorizationFailed, "an ACL is missing"},
}

// denial returns ErrDenied with the remedy if err is a refusal to let us in, and otherwise nil.
func denial(err error) error {
	if errors.Is(err, ErrDenied) {
		return err
	}
	for _, d := range denials {
		if errors.Is(err, d.cause) {
			return fmt.Errorf("%w: %s", ErrDenied, d.remedy)
		}
	}
	if cause, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w: the broker's certificate is not trusted, check the trust store in --command-config: %w", ErrDenied, cause.Err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return fmt.Errorf("%w: this listener does not speak TLS: check security.protocol in --command-config", ErrDenied)
	}
	// crypto/tls tells of the other side's alert only by this name.
	if cause, ok := errors.AsType[*net.OpError](err); ok && cause.Op == "remote error" {
		return fmt.Errorf("%w: the broker refused the TLS handshake, check the client certificate in --command-config: %w", ErrDenied, cause.Err)
	}
	return nil
}
