package book

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Lookup is the book of the lookup join. Its input is a Join's, without deletes on the left.
// Each left record must be written once, with a value of the table that is no older than the one before it had.
type Lookup struct {
	*Join
	// oldest is, for a left value, the first version of the right side that it may see; arrived is that for the next of each key.
	oldest  map[int]int
	arrived []int
}

// NewLookup starts an empty book of a stream and a table. The shape's topic is the stream's.
func NewLookup(shape Shape) *Lookup {
	l := &Lookup{Join: NewJoin(shape, Left), oldest: map[int]int{}, arrived: make([]int, shape.Keys)}
	l.keepsLeft = true
	return l
}

// Next implements Book.
func (l *Lookup) Next() *kgo.Record {
	record := l.Join.Next()
	if record.Topic == l.Topic && record.Key != nil {
		key, _ := l.keyOf(record, keyPrefix) // it is the book's own
		l.oldest[l.made] = l.arrived[key]
	}
	return record
}

// TableHasArrived says that the program has taken in all changes so far, which write nothing. Later records must see them.
func (l *Lookup) TableHasArrived() {
	for key, versions := range l.versions {
		l.arrived[key] = len(versions[right]) - 1
	}
}

type lookupAudit struct {
	deadLetters
	book   *Lookup
	stages []stage // by key
}

// Audit implements Book.
func (l *Lookup) Audit() Audit {
	return &lookupAudit{newDeadLetters(l.bad, nil), l, make([]stage, l.Keys)}
}

func (a *lookupAudit) Update(update *kgo.Record) error {
	key, err := a.book.keyOf(update, keyPrefix)
	if err != nil {
		return err
	}
	at, versions := &a.stages[key], a.book.versions[key]
	leftText, rightText, _ := strings.Cut(string(update.Value), "-")
	at[left]++
	if at[left] >= len(versions[left]) || leftText != sideText(versions[left][at[left]]) {
		return fmt.Errorf("%s: %q at offset %d is not its next left record", update.Key, update.Value, update.Offset)
	}
	from := max(at[right], a.book.oldest[versions[left][at[left]]])
	later := slices.IndexFunc(versions[right][from:], func(value int) bool { return sideText(value) == rightText })
	if later < 0 {
		return fmt.Errorf("%s: %q at offset %d has neither the table's %q nor a later value",
			update.Key, update.Value, update.Offset, sideText(versions[right][from]))
	}
	at[right] = from + later
	return nil
}

func (a *lookupAudit) Complete() error {
	for key, at := range a.stages {
		if missing := len(a.book.versions[key][left]) - 1 - at[left]; missing > 0 {
			return fmt.Errorf("%s lacks %d left records", keyName(key), missing)
		}
	}
	return a.deadLetters.Complete()
}
