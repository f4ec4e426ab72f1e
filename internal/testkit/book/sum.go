package book

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Sum is the book of the sum job. Records have no key, and a value such as {"group":"7","amount":-1.25}.
// No two amounts are alike, so an update shows which one it added. A bad record's amount is no number.
type Sum struct {
	source
	cents [][][]int64 // by group and input partition
}

// NewSum starts an empty book of amounts.
func NewSum(shape Shape) *Sum {
	s := &Sum{newSource(shape), make([][][]int64, shape.Keys)}
	for group := range s.cents {
		s.cents[group] = make([][]int64, shape.Partitions)
	}
	return s
}

// Next implements Book.
func (s *Sum) Next() *kgo.Record {
	group := s.nextKey()
	if s.oneIn(s.BadOneIn) {
		return s.spoil(s.write(group, []byte(`"lots"`)))
	}
	cents := int64(s.made) * (2*s.random.Int64N(2) - 1)
	record := s.write(group, appendMoney(nil, cents))
	s.cents[group][record.Partition] = append(s.cents[group][record.Partition], cents)
	return record
}

// Decoy implements Book.
func (s *Sum) Decoy() *kgo.Record { return s.write(s.random.IntN(s.Keys), []byte("1000000000")) }

func (s *Sum) write(group int, amount []byte) *kgo.Record {
	return &kgo.Record{Topic: s.Topic, Partition: s.anyPartition(), Value: fmt.Appendf(nil, `{"group":"%d","amount":%s}`, group, amount)}
}

type sumAudit struct {
	deadLetters
	book    *Sum
	sums    []int64
	pending [][][]int64
}

// Audit implements Book.
func (s *Sum) Audit() Audit {
	a := &sumAudit{deadLetters: newDeadLetters(s.bad, nil), book: s, sums: make([]int64, s.Keys)}
	for _, byPartition := range s.cents {
		a.pending = append(a.pending, slices.Clone(byPartition))
	}
	return a
}

func (a *sumAudit) Update(update *kgo.Record) error {
	group, err := a.book.keyOf(update, "")
	if err != nil {
		return err
	}
	for partition, pending := range a.pending[group] {
		if len(pending) > 0 && string(appendMoney(nil, a.sums[group]+pending[0])) == string(update.Value) {
			a.sums[group] += pending[0]
			a.pending[group][partition] = pending[1:]
			return nil
		}
	}
	return fmt.Errorf("group %d: %q at offset %d follows %s, and no next amount leads there",
		group, update.Value, update.Offset, appendMoney(nil, a.sums[group]))
}

func (a *sumAudit) Complete() error {
	for group, byPartition := range a.pending {
		for partition, pending := range byPartition {
			if len(pending) > 0 {
				return fmt.Errorf("group %d lacks %d amounts from partition %d", group, len(pending), partition)
			}
		}
	}
	return a.deadLetters.Complete()
}
