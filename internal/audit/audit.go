// Package audit recomputes a balance job's results from its committed input, and holds them against its
// output and dead letters. It only reads from Kafka, and shares the ledger with the job but not the engine.
//
// Each task's position is a cut of its own: the task's output below it is the result of exactly the records
// that it has settled. So the audit needs no snapshot across tasks, and is safe beside a running job.
package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"bankbalance/internal/job"
	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/ledger"
	"bankbalance/internal/snapshot"
)

// Options say which job to audit.
type Options struct {
	Input, Output, Group string
	Registry             job.OpenRegistry
	// Since, if set, is a snapshot from which to check.
	Since *snapshot.File
	// CacheBytes bounds the tables in memory. What does not fit goes to a temporary folder.
	CacheBytes int
	// Found is called with each finding, as it is made.
	Found func(Finding)
}

// A Finding is something that is wrong, or that could not be checked.
type Finding struct {
	Wrong bool
	// Mended means that it was wrong, and no longer is.
	Mended bool
	// Account is empty if the finding is about no one account.
	Account string
	Text    string
}

// A Summary accounts for the input below the positions.
type Summary struct {
	Counted, Repeated, Dead int64
	// Declined are the commands that were declined, and InTransit the transfers that have left one account and not reached the other.
	Declined, InTransit int64
	// Skipped are the records that --where left out.
	Skipped int64
	// Uncounted are the records that an adopted application cannot have counted: keyless and bad ones.
	Uncounted int64
	// InFlight are the offsets of the input that lie beyond the positions, and the strays that are on their way.
	InFlight int64
	// Agree of all Accounts have the recomputed balance.
	Accounts, Agree int64
	// Wrong and Unchecked count the findings. The job is verified only if both are 0.
	Wrong, Unchecked int64
}

type audit struct {
	Options
	Summary
	ctx      context.Context
	client   *kafka.Client
	book     *book
	progress *progress
	parser   ledger.Parser
	readers  map[string]*job.TransactionReader // by mapping
	tx       ledger.Transaction                // in hand
	hasher   kafka.Hasher
	// key and value are reused buffers.
	key, value []byte

	topics
	cut     cut
	base    *base // nil if the audit begins with the job's first start
	letters letters
	// inputRead is what has been read of the input, by partition.
	inputRead map[int32]read.Span
	// inputLost says that Kafka has deleted records that the job has counted.
	inputLost bool
	// unmatched counts the journal's ids that no counted record has had yet.
	unmatched int64
	// earlyReversals name an id that the journal did not have by then.
	earlyReversals []decision
	// failure is why a record of the input could not be read, as when the schema registry is down.
	failure error
}

// Run audits the job. An error means that the audit did not come to its end.
func Run(ctx context.Context, client *kafka.Client, options Options) (_ Summary, err error) {
	a := &audit{Options: options, ctx: ctx, client: client, progress: startProgress("verifying"), readers: map[string]*job.TransactionReader{}}
	defer a.progress.stop()
	if err := a.findJob(); err != nil {
		return Summary{}, err
	}
	if a.book, err = openBook(options.CacheBytes); err != nil {
		return Summary{}, err
	}
	defer func() { err = errors.Join(err, a.book.discard()) }()

	if err := a.findBase(); errors.Is(err, errNoBase) {
		return a.Summary, nil
	} else if err != nil {
		return Summary{}, err
	}
	if a.base != nil && a.Since == nil {
		defer a.base.Close()
	}
	a.startAtBase(a.cut)

	// The output goes first, since reading it moves the cut. The dead letters of a cut are there once it is committed.
	for _, step := range []func() error{
		a.readOutput, a.readLetters, a.readBaseRows, a.readJournal, a.checkEarlyReversals, a.readBaseIDs, a.readBaseTransit, a.readInput,
		a.checkClaims, a.checkLetters, a.checkEntries, a.checkPassages, a.compareAccounts,
	} {
		if err := step(); err != nil {
			return Summary{}, err
		}
	}
	return a.Summary, a.book.err
}

func (a *audit) wrong(account []byte, format string, args ...any) {
	a.Wrong++
	a.Found(Finding{Wrong: true, Account: string(account), Text: fmt.Sprintf(format, args...)})
}

func (a *audit) unchecked(account []byte, format string, args ...any) {
	a.Unchecked++
	a.Found(Finding{Account: string(account), Text: fmt.Sprintf(format, args...)})
}

// A visitor is given a committed record, with its partition and the producer id that wrote it.
type visitor func(p kafka.Partition, writer int64, r *kafka.Record)

// read visits the records of a topic's spans, one for each partition in order, and none beyond them.
func (a *audit) read(spans []read.Span, visit visitor) error {
	return a.readPast(spans, func(p kafka.Partition, writer int64, r *kafka.Record) {
		if r.Offset < spans[p.Index].To {
			visit(p, writer, r)
		}
	})
}

// readPast is read, but also visits what a span's last fetch brings from beyond its end.
func (a *audit) readPast(spans []read.Span, visit visitor) error {
	left := slices.Clone(spans)
	a.progress.begin(spans)
	var r kafka.Record
	err := read.Each(a.client, read.Options{}, spans, func(chunk *read.Chunk) error {
		for _, batch := range chunk.Batches {
			for batch.Next(&r) {
				visit(chunk.Partition, batch.Writer, &r)
			}
		}
		span := &left[chunk.Partition.Index]
		next := min(chunk.Next, span.To)
		a.progress.advance(next - span.From)
		span.From = next
		return cmp.Or(a.failure, a.book.err)
	})
	if errors.Is(err, read.ErrOutOfRange) {
		return fmt.Errorf("records were deleted while they were being verified: %w", err)
	}
	return err
}

func offsetsIn(spans []read.Span) (n int64) {
	for _, span := range spans {
		n += max(span.To-span.From, 0)
	}
	return n
}
