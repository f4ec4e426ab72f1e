package kafka

import (
	"crypto/tls"
	"errors"
	"slices"
	"time"

	"github.com/IBM/sarama"
)

var (
	// ErrTwin means that another process has joined the group under this instance's id.
	ErrTwin error = sarama.ErrFencedInstancedId
	// ErrOtherProtocol means that the group has members of another kind of application.
	ErrOtherProtocol error = sarama.ErrInconsistentGroupProtocol
	// ErrOffsetsPending means that an open transaction holds offsets of the partitions asked for.
	ErrOffsetsPending error = sarama.ErrUnstableOffsetCommit

	errOldBroker  = errors.New("the broker is older than Kafka 3.0, which is the oldest supported")
	errIncomplete = sarama.ErrIncompleteResponse
)

// permanent lists the errors that only a change of settings cures.
var permanent = []error{
	errOldBroker, sarama.ErrUnsupportedForMessageFormat, sarama.ErrDecompressedBatchTooLarge,
	sarama.ErrSASLAuthenticationFailed, sarama.ErrUnsupportedSASLMechanism, sarama.ErrIllegalSASLState,
	sarama.ErrTopicAuthorizationFailed, sarama.ErrGroupAuthorizationFailed,
	sarama.ErrClusterAuthorizationFailed, sarama.ErrTransactionalIDAuthorizationFailed,
	sarama.ErrInvalidTopic, sarama.ErrInvalidGroupId, sarama.ErrInvalidPartitions, sarama.ErrInvalidConfig,
	sarama.ErrPolicyViolation, sarama.ErrInvalidSessionTimeout, sarama.ErrInvalidTransactionTimeout,
	sarama.ErrUnsupportedVersion,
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
	return IsAny(err, sarama.ErrRebalanceInProgress, sarama.ErrIllegalGeneration, sarama.ErrUnknownMemberId)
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

// Pauses start short, since most refusals are for the millisecond in which a commit's markers are written.
const (
	minPause = 250 * time.Microsecond
	maxPause = 250 * time.Millisecond
)

// Retry repeats a harmless call, with fresh routes, until it succeeds or the Client's patience ends.
func (c *Client) Retry(call func() error) error {
	return c.RetryIf(func(err error) bool { return !Permanent(err) }, call)
}

// RetryIf is Retry for the errors that again accepts.
func (c *Client) RetryIf(again func(error) bool, call func() error) error {
	deadline := time.Now().Add(c.Timeout)
	for pause := minPause; ; pause = min(pause*3/2, maxPause) {
		err := call()
		if err == nil || !again(err) || time.Now().After(deadline) {
			return err
		}
		if c.sleep(pause); c.ctx.Err() != nil {
			return c.ctx.Err()
		}
	}
}

func (c *Client) sleep(d time.Duration) {
	select {
	case <-c.ctx.Done():
	case <-time.After(d):
	}
}

// Signal fills a channel of one slot, unless it is full.
func Signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
