// Package book makes up seeded input for each of the balancer's jobs, and holds what a program
// commits against it. It shares no code with the product, and does no I/O.
package book

import (
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Book makes up input and remembers it. It is not safe for concurrent use.
type Book interface {
	// Next makes up a record, with its topic and partition set. The caller must get it into
	// Kafka once and in order, and so have its Offset set, before it starts an audit.
	Next() *kgo.Record
	// Decoy makes up a record that would change the results, for a transaction that is aborted.
	Decoy() *kgo.Record
	// Topics gives the partition count of each input topic.
	Topics() map[string]int
	// Audit starts a check of one program's results for the input so far.
	Audit() Audit
}

// An Audit takes a program's committed records, each partition's in order.
// An error from Update or DeadLetter is final.
type Audit interface {
	Update(*kgo.Record) error
	DeadLetter(*kgo.Record) error
	// Complete names a result that is still missing, if there is one.
	Complete() error
}

// A Shape describes an input. Equal shapes give equal input.
type Shape struct {
	Topic      string
	Seed       uint64
	Keys       int
	Partitions int // at most 64
	BadOneIn   int // how rare a record is that must become a dead letter; 0 for never

	// Messy input has what real input has: records on any partition or without a key, ids that
	// are repeated or reused, headers, and join sides with unlike partitions.
	Messy bool

	// The rest is for bank transactions only.
	Events EventFormat // records are a payment system's events; not for Messy input, or with bad records
	// Payments have 350 bytes, a random id and a currency, and one in a hundred is a retry; not for Messy input, or with bad records.
	// With ResendAfter there are that many without retries, and then they all come again.
	Payments    bool
	ResendAfter int
	Commands    Mix           // NewTeller needs it
	Strays      bool          // every record lies one partition past its home
	Cents       bool          // amounts have cents
	Padding     int           // bytes of other fields
	Step        time.Duration // event time between records; a millisecond by default
	Jitter      time.Duration // how far event times are out of order; a minute by default
}

// source is what all books have in common.
type source struct {
	Shape
	random *rand.Rand
	hash   kgo.TopicPartitioner
	made   int
	bad    []*kgo.Record
}

func newSource(shape Shape) source {
	return source{
		Shape:  shape,
		random: rand.New(rand.NewPCG(shape.Seed, 0)),
		hash:   kgo.StickyKeyPartitioner(nil).ForTopic(shape.Topic),
	}
}

func (s *source) Topics() map[string]int { return map[string]int{s.Topic: s.Partitions} }

func (s *source) oneIn(n int) bool { return n > 0 && s.random.IntN(n) == 0 }

// nextKey takes every key once, and then picks at random.
func (s *source) nextKey() int {
	if s.made++; s.made <= s.Keys {
		return s.made - 1
	}
	return s.random.IntN(s.Keys)
}

// home is the partition on which Java's client puts a record with this key.
func (s *source) home(record *kgo.Record) int32 {
	return int32(s.hash.Partition(record, s.Partitions))
}

func (s *source) anyPartition() int32 { return s.random.Int32N(int32(s.Partitions)) }

// record makes an input record on its key's home partition.
func (s *source) record(key, value []byte) *kgo.Record {
	record := &kgo.Record{Topic: s.Topic, Key: key, Value: value}
	record.Partition = s.home(record)
	return record
}

// spoil notes that the record must become a dead letter.
func (s *source) spoil(record *kgo.Record) *kgo.Record {
	s.bad = append(s.bad, record)
	return record
}

const keyPrefix = "acct-"

func keyName(key int) []byte {
	return strconv.AppendInt(append(make([]byte, 0, 16), keyPrefix...), int64(key), 10)
}
