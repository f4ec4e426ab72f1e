package kafka

import (
	"crypto/tls"
	"errors"
	"net"

	"github.com/IBM/sarama"

	"bankbalance/internal/kafka/token"
)

var remedies = []struct {
	cause  error
	remedy string
}{
	{errTLSWanted, "the broker speaks TLS on this port: give --command-config, with security.protocol SSL or SASL_SSL"},
	{errTLSUnwanted, "the broker does not speak TLS on this port: check security.protocol in --command-config"},
	{errLoginWanted, "the broker wants a SASL login on this port: give --command-config, with security.protocol SASL_SSL or SASL_PLAINTEXT"},
	{sarama.ErrSASLAuthenticationFailed, "the broker refused the user name or password in --command-config, or the token that was got with it"},
	{token.ErrRefused, "check the login's settings in --command-config"},
	{sarama.ErrUnsupportedSASLMechanism, "the broker does not offer the sasl.mechanism in --command-config"},
	{sarama.ErrIllegalSASLState, "the broker takes no SASL login on this port: check security.protocol in --command-config"},
	{sarama.ErrTopicAuthorizationFailed, "an ACL on a topic is missing: docs/security.md lists those needed"},
	{sarama.ErrGroupAuthorizationFailed, "an ACL on the group is missing: docs/security.md lists those needed"},
	{sarama.ErrTransactionalIDAuthorizationFailed, "an ACL on the transactional id is missing: docs/security.md lists those needed"},
	{sarama.ErrClusterAuthorizationFailed, "an ACL is missing: docs/security.md lists those needed"},
}

// Remedy says what to change if err is a failure of TLS, of the login or of an ACL, which waiting does not cure.
// For any other error it returns "".
func Remedy(err error) string {
	for _, r := range remedies {
		if errors.Is(err, r.cause) {
			return r.remedy
		}
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the broker's certificate was not accepted: check the address, and the trust store in --command-config"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return Remedy(errTLSUnwanted)
	}
	// crypto/tls tells of the other side's alert only by this name.
	if cause, ok := errors.AsType[*net.OpError](err); ok && cause.Op == "remote error" {
		return "the broker refused the TLS handshake: check the client certificate in --command-config"
	}
	return ""
}
