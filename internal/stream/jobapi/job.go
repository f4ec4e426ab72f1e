// Package jobapi is all that a job knows of the engine. It has no state, no I/O and no goroutines.
//
// A job says what a record means. The engine routes the record to its key's home, checks
// sizes, undoes what a rejected record has changed, and commits the rest exactly once.
package jobapi

import (
	"encoding/json/jsontext"

	"bankbalance/internal/kafka"
	"bankbalance/internal/store"
)

// A Job says what to read, what to write, and how to get from one to the other.
type Job struct {
	Name   string
	Inputs []string
	Output string
	Steps  Steps
	// Settings are the flags that shape the job's state. A task halts if one differs from what it was built with.
	Settings []Setting
	// Mapper is set if the job has one input, and stores how it reads that.
	Mapper Mapper

	// Migration is set if format 1 kept in cells what the job now keeps in the journal.
	Migration *Migration

	// Ordered jobs take a backlog from their inputs in timestamp order.
	Ordered bool
	// NeedsEveryRecord refuses a compacted input.
	NeedsEveryRecord bool
	// Declines says that the job may call Scope.Decline.
	Declines bool
	// Counters are the job's own metrics, up to MaxCounters.
	Counters []Counter
	// UsualCells are those that step two reads for most keys. The engine prefetches them with the row, which only saves time.
	UsualCells []Cell

	// NewRows is set if the output is the changelog of the job's rows. Then no one else may write to it.
	NewRows func() Rows
	// LatestOnly publishes a row once in each commit, not at each change.
	LatestOnly bool
	// Events says that a keyed job's output is a stream of events, and so is not created compacted.
	Events bool
}

// Keyed reports whether the job keeps state by key.
func (j *Job) Keyed() bool { return j.Steps.NewRunner != nil }

// A Counter is one series of a Prometheus counter.
type Counter struct {
	Name, Help string
	Labels     map[string]string
}

// MaxCounters bounds Job.Counters.
const MaxCounters = 20

// Table reports whether the job's output is a table, of which each key's last record counts.
func (j *Job) Table() bool { return j.Keyed() && !j.Events }

// A Setting is a flag's name and value. An optional one may be turned off and on again, but not changed.
type Setting struct {
	Name, Value string
	Optional    bool
	// Same, if set, reports whether two values that differ mean the same.
	Same func(a, b string) bool
}

// A Mapper belongs to a job whose way of reading records, its mapping, is stored with each position. To the engine a mapping is just JSON.
type Mapper interface {
	// Choose returns the mapping by which a task reads from now on, or a *Halt. stored is nil for a new job, and for one
	// that format 1 stored, which upgrade tells apart. A notice that is not empty is for the log.
	Choose(stored jsontext.Value, upgrade bool) (chosen jsontext.Value, notice string, err error)
	// Check returns a *Halt if a sample of the unread input shows that the first mapping does not fit.
	Check(chosen jsontext.Value, sample []Record, upgrade bool) error
}

// A Migration moves the Named cells of one space into the journal, with their names as ids. The engine does that
// after an upgrade, beside the task's work; until it is done, Scope.Find looks in the cells too.
type Migration struct {
	CellSpace, IDSpace byte
	// Convert returns the data and the expiry of the entry that takes a cell's place.
	Convert func(value []byte, now int64) (data []byte, expires int64, err error)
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

// A Record is an input record. The job must not change it.
type Record struct {
	Key, Value []byte
	Headers    []Header
	Timestamp  int64 // epoch milliseconds; negative if there is none
	Input      int   // an index into Job.Inputs
	Partition  int32
	Offset     int64
	// Mapping is the one by which step one is to read the record, if the job has a Mapper.
	// It is nil for a record that format 1's release has forwarded.
	Mapping jsontext.Value
}

// FromKey is the Input of the Record that stands for a message from another key. That has only
// the Timestamp of the record that led to the message, the sender's task as its Partition, and the message's number as its Offset.
const FromKey = -2

// An Entry is a key of a task's state, with its value.
type Entry = store.Row

// A Header is a record's header.
type Header = kafka.Header

// MaxKeyBytes bounds the key that step one gives.
const MaxKeyBytes = 32 << 10
