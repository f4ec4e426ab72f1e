package jobapi

import (
	"encoding/binary"

	"bankbalance/internal/journal"
)

// A Processor handles the records of a job that keeps state by key, in two steps. M is the message from the first to the second.
// It serves one goroutine, but records of any task, so it keeps nothing but buffers from one record to the next.
//
// Either step may return a *Rejection, ErrSkip or a *Delay, and then the record has changed nothing. Any other error halts the job.
type Processor[M any] interface {
	// Read is step one. It sees no state, fills in the message, and returns the key to which the record belongs, which the engine copies.
	// The engine reads several records ahead: a message may share memory with its record, but not with the Processor.
	// The message has been used before, so that Read can reuse its buffers.
	Read(r *Record, message *M) (key []byte, err error)
	// Apply is step two. It runs in the task that is the key's home.
	Apply(s Scope, message *M) (Outcome, error)
}

// An Identifier is a Processor that can tell which id step two will most likely Find. The engine prefetches it, which only saves time.
type Identifier[M any] interface {
	UsualID(message *M) journal.ID
}

// A Message travels as bytes when step one has run in another task than the key's home.
type Message[M any] interface {
	*M
	Packer
	// Unpack may share memory with the bytes, which Read must then not take for a buffer.
	Unpack(packed []byte) error
}

// A Packer appends the form in which it travels.
type Packer interface {
	Pack(dst []byte) []byte
}

// NoMessage is the message of a job whose second step needs only the record.
type NoMessage struct{}

// Pack implements Message.
func (*NoMessage) Pack(dst []byte) []byte { return dst }

// Unpack implements Message.
func (*NoMessage) Unpack([]byte) error { return nil }

// A Scope is one key's state and output, while one record is applied. All that is done through it commits with the record,
// or not at all. It copies the bytes that it is given, and those that it returns are good until the step ends.
//
// A write that is too large for Kafka rejects the record, and a read that fails undoes it. The job need check neither.
type Scope interface {
	Key() []byte
	// Record is the record as it was in the input, also when it has come from another task.
	Record() *Record

	// Row returns the key's row as it is stored, or nil. SetRow changes and publishes it. Both are for a job with Rows.
	Row() []byte
	SetRow(row Result)

	// Get returns a value of the key's other state, or nil. Put sets it; nil deletes.
	Get(cell Cell) []byte
	Put(cell Cell, value []byte)

	// Emit writes a value under the key, in a job without Rows. CheckEmit returns the *Rejection that this would cause, or nil.
	Emit(value []byte, headers ...Header)
	CheckEmit(value []byte) *Rejection

	// Append adds an entry of the key to the task's journal. It expires when the horizon passes the given time, or journal.Never.
	// Find returns the data of an entry that an earlier record has added with the id, or nil. It may find one that has expired.
	Append(entry journal.Entry, expires int64)
	Find(id journal.ID) []byte
	// Horizon is the task's, in epoch milliseconds. It starts at 0, and MoveHorizon never moves it back.
	Horizon() int64
	MoveHorizon(millis int64)
	// Marked is one bit of the job's own for the whole task. Mark sets it for good.
	Marked() bool
	Mark()
	// Now is the clock, in epoch milliseconds.
	Now() int64

	// Report makes the record a dead letter, but keeps its changes.
	Report(why *Rejection)
	// Decline is Report for a good request to which the answer is no. The record goes to the declined topic.
	Decline(why *Rejection)

	// Send gives another key a message of the job's own type, which Apply gets there after the commit, and must not reject.
	// A record may send one. The number counts the messages from this task to that key's home, and lets a query ask whether it has arrived.
	// Only a broker that tears a transaction can deliver a message twice, but Apply should then know it again.
	Send(key []byte, message Packer) (number int64)

	// Count adds the record to one of Job.Counters.
	Count(counter int)
}

// A Cell names one value in a key's state. A job gives each kind of value a byte of its own, its space.
type Cell struct {
	space byte
	named bool
	name  []byte
}

// Single is the cell of a space in which each key has one value.
func Single(space byte) Cell { return Cell{space: space} }

// Named is a cell of a space in which each key has many values.
func Named(space byte, name []byte) Cell { return Cell{space, true, name} }

// AppendKey appends the stored key of this cell of a key. The length keeps one key's named cells from being another's.
func (c Cell) AppendKey(dst, key []byte) []byte {
	dst = append(dst, c.space)
	if c.named {
		dst = binary.AppendUvarint(dst, uint64(len(key)))
	}
	return append(append(dst, key...), c.name...)
}

// SplitNamed returns the key and the name in what AppendKey has made of a Named cell.
func SplitNamed(stored []byte) (key, name []byte, ok bool) {
	length, n := binary.Uvarint(stored[1:])
	if n <= 0 || length > uint64(len(stored)-1-n) {
		return nil, nil, false
	}
	return stored[1+n:][:length], stored[1+n:][length:], true
}

// A Transformer handles the records of a job without state, in one step. It serves one goroutine, and its errors are a Processor's.
type Transformer interface {
	Transform(r *Record, out Output) error
}

// An Output takes a Transformer's results, with the record's timestamp. One that Kafka would refuse rejects the record.
// It copies keys and values; headers must stay as they are until the step has ended.
type Output interface {
	// Pass writes a value under the record's own key, and keeps the order of the record's partition.
	Pass(value []byte, headers []Header)
	// Rekey writes a value under a new key, to that key's home partition.
	Rekey(key, value []byte, headers []Header)
}

// Steps are a job's code. Keyed and Stateless make them.
type Steps struct {
	// The engine calls the one that is set, once for each core.
	NewTransformer func() Transformer
	NewRunner      func() Runner
}

// Stateless returns the steps of a job without state.
func Stateless(newTransformer func() Transformer) Steps { return Steps{NewTransformer: newTransformer} }

// Keyed returns the steps of a job that keeps state by key.
func Keyed[M any, P Message[M]](newProcessor func() Processor[M]) Steps {
	return Steps{NewRunner: func() Runner {
		r := &runner[M, P]{processor: newProcessor()}
		r.identifier, _ = r.processor.(Identifier[M])
		return r
	}}
}

// ReadAhead is how many records may have had step one, and not yet step two.
const ReadAhead = 32

// A Runner is a Processor as the engine sees it. Its messages lie in slots, from 0 up to ReadAhead.
type Runner interface {
	Read(slot int, r *Record) (key []byte, err error)
	Apply(slot int, s Scope) (Outcome, error)
	UsualID(slot int) journal.ID
	Pack(slot int, dst []byte) []byte
	Unpack(slot int, packed []byte) error
}

type runner[M any, P Message[M]] struct {
	processor  Processor[M]
	identifier Identifier[M] // or nil
	messages   [ReadAhead]M
}

func (r *runner[M, P]) Read(slot int, record *Record) ([]byte, error) {
	return r.processor.Read(record, &r.messages[slot])
}

func (r *runner[M, P]) Apply(slot int, s Scope) (Outcome, error) {
	return r.processor.Apply(s, &r.messages[slot])
}

func (r *runner[M, P]) Pack(slot int, dst []byte) []byte { return P(&r.messages[slot]).Pack(dst) }

func (r *runner[M, P]) UsualID(slot int) journal.ID {
	if r.identifier == nil {
		return journal.ID{}
	}
	return r.identifier.UsualID(&r.messages[slot])
}

func (r *runner[M, P]) Unpack(slot int, packed []byte) error {
	return P(&r.messages[slot]).Unpack(packed)
}
