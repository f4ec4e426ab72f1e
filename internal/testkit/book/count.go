package book

import (
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Count is the book of the count job. Records have no key, and their values, the words to count,
// are whole numbers. A bad record's value is no number.
type Count struct {
	source
	sent []int // by word
}

// NewCount starts an empty book of words.
func NewCount(shape Shape) *Count { return &Count{newSource(shape), make([]int, shape.Keys)} }

// Next implements Book.
func (c *Count) Next() *kgo.Record {
	word := c.nextKey()
	if c.oneIn(c.BadOneIn) {
		return c.spoil(c.write("no number"))
	}
	c.sent[word]++
	return c.write(strconv.Itoa(word))
}

// Decoy implements Book.
func (c *Count) Decoy() *kgo.Record { return c.write(strconv.Itoa(c.random.IntN(c.Keys))) }

func (c *Count) write(value string) *kgo.Record {
	return &kgo.Record{Topic: c.Topic, Partition: c.anyPartition(), Value: []byte(value)}
}

type countAudit struct {
	deadLetters
	count *Count
	seen  []int
}

// Audit implements Book.
func (c *Count) Audit() Audit {
	return &countAudit{newDeadLetters(c.bad, nil), c, make([]int, c.Keys)}
}

func (a *countAudit) Update(update *kgo.Record) error {
	word, err := a.count.keyOf(update, "")
	if err != nil {
		return err
	}
	seen, sent := a.seen[word], a.count.sent[word]
	if seen == sent || string(update.Value) != strconv.Itoa(seen+1) {
		return fmt.Errorf("word %d: count %q follows %d, with %d sent", word, update.Value, seen, sent)
	}
	a.seen[word]++
	return nil
}

func (a *countAudit) Complete() error {
	for word, sent := range a.count.sent {
		if a.seen[word] != sent {
			return fmt.Errorf("word %d stands at %d, with %d sent", word, a.seen[word], sent)
		}
	}
	return a.deadLetters.Complete()
}
