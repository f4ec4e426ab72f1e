package kafka

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"

	"github.com/IBM/sarama"
)

var (
	// ErrTwin means that another process has joined the group under this instance's id.
	ErrTwin error = sarama.ErrFencedInstancedId
	// ErrOtherProtocol means that the group has members of another kind of application.
	ErrOtherProtocol error = sarama.ErrInconsistentGroupProtocol
	// ErrRebalancing means that the group is on its way to a new generation, and that the present one still holds.
	ErrRebalancing error = sarama.ErrRebalanceInProgress

	errIncomplete = sarama.ErrIncompleteResponse
)

// permanent lists the errors that only a change of settings cures.
var permanent = []error{
	sarama.ErrSASLAuthenticationFailed, sarama.ErrUnsupportedSASLMechanism, sarama.ErrIllegalSASLState,
	sarama.ErrTopicAuthorizationFailed, sarama.ErrGroupAuthorizationFailed,
	sarama.ErrClusterAuthorizationFailed, sarama.ErrTransactionalIDAuthorizationFailed,
	sarama.ErrInvalidTopic, sarama.ErrInvalidGroupId, sarama.ErrInvalidPartitions, sarama.ErrInvalidConfig,
	sarama.ErrPolicyViolation, sarama.ErrInvalidSessionTimeout, sarama.ErrInvalidTransactionTimeout,
	sarama.ErrUnsupportedVersion, sarama.ErrUnsupportedForMessageFormat,
}

// refusals are the answers to a batch that sending it again cannot change, beside the Permanent ones.
var refusals = []error{
	sarama.ErrMessageSizeTooLarge, sarama.ErrMessageSetSizeTooLarge, sarama.ErrInvalidRecord, sarama.ErrInvalidMessage,
	sarama.ErrInvalidTimestamp, sarama.ErrInvalidRequiredAcks,
	sarama.ErrOutOfOrderSequenceNumber, sarama.ErrUnknownProducerID, sarama.ErrInvalidProducerEpoch,
}

// Permanent reports whether trying again is pointless.
func Permanent(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	_, misconfigured := errors.AsType[sarama.ConfigurationError](err)
	return untrusted || notTLS || misconfigured || IsAny(err, permanent...) || Remedy(err) != ""
}

// GenerationEnded reports whether err tells a member to join its group again.
func GenerationEnded(err error) bool {
	return IsAny(err, ErrRebalancing, sarama.ErrIllegalGeneration, sarama.ErrUnknownMemberId)
}

// IsAny reports whether err is one of the targets.
func IsAny(err error, targets ...error) bool {
	return err != nil && slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// Check turns a response's error code into an error.
func Check(code sarama.KError) error {
	if errors.Is(code, sarama.ErrNoError) {
		return nil
	}
	return code
}

// NeedVersion refuses a request whose version had to be lowered so far that exactly-once would no longer hold.
func NeedVersion(request string, version, oldest int16) error {
	if version >= oldest {
		return nil
	}
	return fmt.Errorf("exactly-once needs version %d of the request %s, which Kafka has since 2.5 at the latest: %w", oldest, request, sarama.ErrUnsupportedVersion)
}
