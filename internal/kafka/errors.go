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
	// ErrOutOfRange means that a partition no longer, or not yet, has the offset that was asked for.
	ErrOutOfRange error = sarama.ErrOffsetOutOfRange
	// ErrTopicReplaced means that a topic was deleted, and perhaps created again, while it was read.
	ErrTopicReplaced = errors.New("the topic was deleted")

	errOldBroker  = errors.New("the broker is older than Kafka 3.0, which is the oldest supported")
	errOldFormat  = errors.New("the partition holds records in the format of Kafka 0.10 or older")
	errIncomplete = sarama.ErrIncompleteResponse
)

// permanent lists the errors that only a change of settings cures.
var permanent = []error{
	errOldBroker, errOldFormat, sarama.ErrDecompressedBatchTooLarge,
	sarama.ErrSASLAuthenticationFailed, sarama.ErrUnsupportedSASLMechanism, sarama.ErrIllegalSASLState,
	sarama.ErrTopicAuthorizationFailed, sarama.ErrGroupAuthorizationFailed,
	sarama.ErrClusterAuthorizationFailed, sarama.ErrTransactionalIDAuthorizationFailed,
	sarama.ErrInvalidTopic, sarama.ErrInvalidGroupId, sarama.ErrInvalidPartitions, sarama.ErrInvalidConfig,
	sarama.ErrPolicyViolation, sarama.ErrInvalidSessionTimeout, sarama.ErrInvalidTransactionTimeout,
	sarama.ErrUnsupportedVersion,
}

// Permanent reports whether trying again is pointless.
func Permanent(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	_, misconfigured := errors.AsType[sarama.ConfigurationError](err)
	return untrusted || notTLS || misconfigured || isAny(err, permanent...) || Remedy(err) != ""
}

// GenerationEnded reports whether err tells a member to join its group again.
func GenerationEnded(err error) bool {
	return isAny(err, sarama.ErrRebalanceInProgress, sarama.ErrIllegalGeneration, sarama.ErrUnknownMemberId)
}

// fenced reports whether the coordinator has turned a producer epoch down for good.
func fenced(err error) bool {
	return Permanent(err) || isAny(err, sarama.ErrProducerFenced, sarama.ErrInvalidProducerEpoch,
		sarama.ErrInvalidTxnState, sarama.ErrInvalidProducerIDMapping)
}

func isAny(err error, targets ...error) bool {
	return err != nil && slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// check turns a response's error code into an error.
func check(code sarama.KError) error {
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

// retry repeats a harmless call, with fresh routes, until it succeeds or the Client's patience ends.
func (c *Client) retry(call func() error) error {
	return c.retryIf(func(err error) bool { return !Permanent(err) }, call)
}

func (c *Client) retryIf(again func(error) bool, call func() error) error {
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
