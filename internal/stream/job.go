// Package stream runs a job over Kafka topics exactly once. It knows nothing of money.
//
// A job is N tasks, one for each partition of its output. An instance works in terms: under
// one group generation and one producer epoch, it restores its tasks from Kafka and then pumps
// records through them. Whatever goes wrong ends the term, and the next one starts the same way.
// commit.go has the commit sequence, and restore.go the way back from any failure.
package stream

import (
	"encoding/json/jsontext"
	"fmt"

	"bankbalance/internal/kafka"
)

// A Job says what to read, what to write, and how to get from one to the other.
type Job struct {
	Name   string
	Inputs []string
	Output string
	// Settings are the flags that shape the job's state. A task halts if one differs from what it was built with.
	Settings []Setting
	// Mapper is set if the job has one input, and stores how it reads that.
	Mapper Mapper

	// Keyed jobs keep state by key: they may Forward records, and their output is created compacted.
	Keyed bool
	// Ordered jobs take a backlog from their inputs in timestamp order.
	Ordered bool
	// Deletes says that the job deletes state, so that a store can be too old to catch up.
	Deletes bool
	// NeedsEveryRecord refuses a compacted input.
	NeedsEveryRecord bool

	// NewRows is set if the output is the changelog of the job's rows. Then no one else may write to it.
	NewRows func() Rows
	// LatestOnly publishes a row once in each commit, not at each change.
	LatestOnly bool

	// NewProcessor is called once for each task.
	NewProcessor func() Processor
}

// A Setting is a flag's name and value. An optional one may be turned off and on again, but not changed.
type Setting struct {
	Name, Value string
	Optional    bool
	// Same, if set, reports whether two values that differ mean the same.
	Same func(a, b string) bool
}

// A Processor handles the records of one task, one at a time.
type Processor interface {
	// Process handles a record. A *Rejection makes it a dead letter; what Process changed or wrote before it stays.
	// A *Delay has it tried again. Any other error that is not the Task's own halts the job.
	Process(t Task, r *Record) (Outcome, error)
}

// A Result is what a row holds. It appends its stored form, and its published one.
type Result interface {
	Pack(dst []byte) []byte
	AppendJSON(dst []byte) []byte
}

// Rows translates between a row as it is stored and as it is published. It serves one goroutine.
type Rows interface {
	Render(dst, row []byte) ([]byte, error)
	Load(dst, published []byte) ([]byte, error)
}

// A Record is an input record. Its bytes are good until Process returns.
// A forwarded record looks as it did where it came in.
type Record struct {
	Key, Value []byte
	Timestamp  int64 // epoch milliseconds; negative if there is none
	Input      int   // an index into Job.Inputs
	Partition  int32
	Offset     int64
	Headers    []Header
	// Mapping is the task's present one, if the job has a Mapper and the record was not forwarded.
	Mapping jsontext.Value
	// Message is what Forward was given with the record. It is nil for a record of the input, and for one that format 1's release forwarded.
	Message []byte
}

// A Header is a record's header.
type Header = kafka.Header

// A Task is what a Processor works with. Everything done through it commits with the record, or not at all.
// It copies the bytes that it is given; those it returns are good until the next SetRow or Put.
type Task interface {
	// Owns reports whether this task is key's home.
	Owns(key []byte) bool
	// Forward passes the record to the task that is key's home, with what has been read from it.
	Forward(key, message []byte) (Outcome, error)

	// Row returns key's row as it is stored, or nil. SetRow changes and publishes it; the key has at most MaxKeyBytes.
	Row(key []byte) ([]byte, error)
	SetRow(key []byte, row Result) error

	// Get returns key's value in the task's other state, or nil. Put sets it; nil deletes.
	// Fits returns a *Rejection if a key and value of these lengths are too large to Put.
	Get(key []byte) ([]byte, error)
	Put(key, value []byte)
	Fits(keyBytes, valueBytes int) error

	// Emit writes to the output of a job without rows, with the record's timestamp; Pass copies the record there whole.
	// Both return a *Rejection if the output topic would not take it.
	Emit(key, value []byte) error
	Pass() error
}

// MaxKeyBytes bounds the key of a row, and of other state.
const MaxKeyBytes = 32 << 10

// An Outcome is what came of a record.
type Outcome uint8

// The outcomes.
const (
	Counted     Outcome = iota
	CountedLate         // counted, but too late for its window
	Repeated            // its id was counted before
	Skipped             // it did not pass a filter
	Forwarded           // its home task will give it one of the other outcomes
	Dead
	outcomes
)

// A Rejection makes a record a dead letter.
type Rejection struct{ Reason, Detail string }

func (r *Rejection) Error() string { return r.Detail }

// A Delay says that a record cannot be read yet, as when a schema registry is down.
type Delay struct{ Cause error }

func (d *Delay) Error() string { return d.Cause.Error() }

// The engine's own reasons for a Rejection.
const (
	TooLarge     = "too_large"
	NoKey        = "no_key"
	BadTimestamp = "bad_timestamp"
	BadOrigin    = "bad_origin"
)

// Reject returns a *Rejection.
func Reject(reason, format string, args ...any) error {
	return &Rejection{reason, fmt.Sprintf(format, args...)}
}
