package book

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const firstMillis = 1_618_401_600_000

// A Bank is the book of the balance job.
type Bank struct {
	source
	entries     []entry // entry 0 is unused, so that 0 can mean none
	first, last []int32 // each account's entries
	otherFields []byte
	withID      map[int32]*kgo.Record // by entry; kept for Messy input only
	recent      []transaction         // those with an id, to repeat
	payers      []int32               // the account of each entry, from the first on; kept for Payments only
	resent      int
}

// An entry is a valid transaction in the input. It has no pointers, as there may be 50 million.
type entry struct {
	cents, millis int64
	id            int32 // 0 for none
	next          int32 // the account's next entry
	partition     int32
}

type transaction struct {
	entry
	account int
}

// NewBank starts an empty book of bank transactions.
func NewBank(shape Shape) *Bank {
	shape.Step, shape.Jitter = cmp.Or(shape.Step, time.Millisecond), cmp.Or(shape.Jitter, time.Minute)
	b := &Bank{
		source: newSource(shape), entries: make([]entry, 1), withID: map[int32]*kgo.Record{},
		first: make([]int32, shape.Keys), last: make([]int32, shape.Keys),
	}
	for i := 0; len(b.otherFields) < shape.Padding; i++ {
		b.otherFields = fmt.Appendf(b.otherFields, `,"detail%d":{"code":%d,"text":%q}`, i, i, strings.Repeat("memo ", 12))
	}
	return b
}

// Next implements Book.
func (b *Bank) Next() *kgo.Record {
	if b.Payments {
		if again := b.retry(); again != nil {
			return again
		}
	}
	t := b.invent(b.nextKey())
	if b.oneIn(b.BadOneIn) {
		return b.spoil(b.damage(b.write(t)))
	}
	if b.Events != "" && b.oneIn(pendingOneIn) {
		return b.record(keyName(t.account), b.writeEvent(t, true))
	}
	if b.Messy {
		t = b.muddleID(t)
	}
	record := b.write(t)
	t.partition = record.Partition
	index := int32(len(b.entries))
	b.entries = append(b.entries, t.entry)
	if b.first[t.account] == 0 {
		b.first[t.account] = index
	} else {
		b.entries[b.last[t.account]].next = index
	}
	b.last[t.account] = index
	if b.Payments {
		b.payers = append(b.payers, int32(t.account))
	}
	if b.Messy && t.id != 0 {
		b.withID[index] = record
	}
	return record
}

// Decoy implements Book.
func (b *Bank) Decoy() *kgo.Record { return b.write(b.invent(b.random.IntN(b.Keys))) }

// invent makes up a transaction. Times run forward with jitter, so some arrive out of order.
func (b *Bank) invent(account int) transaction {
	t := transaction{
		account: account,
		millis:  firstMillis + int64(b.made)*b.Step.Milliseconds() + b.random.Int64N(b.Jitter.Milliseconds()),
	}
	switch {
	case b.Messy:
		// An account's records on several partitions may count in any order.
		// No two amounts are alike, so that an update shows which one it counted.
		t.cents = int64(b.made) * (2*b.random.Int64N(2) - 1)
	case b.Cents:
		t.cents = b.random.Int64N(20_000) - 8000
	default:
		t.cents = (b.random.Int64N(200) - 80) * 100
	}
	if b.Payments || b.Messy && b.oneIn(2) {
		t.id = int32(b.made)
	}
	return t
}

// muddleID now and then repeats an earlier transaction in place of t, or reuses its id.
func (b *Bank) muddleID(t transaction) transaction {
	if len(b.recent) == 0 || !b.oneIn(8) {
		if t.id != 0 {
			b.recent = append(b.recent, t)
		}
		return t
	}
	// Half of them follow closely, to meet the original before it is committed.
	reach := len(b.recent)
	if b.oneIn(2) {
		reach = min(reach, 5)
	}
	earlier := b.recent[len(b.recent)-1-b.random.IntN(reach)]
	if b.oneIn(4) {
		earlier.cents = t.cents
	}
	return earlier
}

func (b *Bank) write(t transaction) *kgo.Record {
	name := keyName(t.account)
	if b.Events != "" {
		return b.record(name, b.writeEvent(t, false))
	}
	if b.Payments {
		return b.record(name, b.writePayment(t))
	}
	value := append(append(make([]byte, 0, 104+len(b.otherFields)), `{"name":"`...), name...)
	value = appendMoney(append(value, `","amount":`...), t.cents)
	value = append(appendInstant(append(value, `,"time":"`...), t.millis), '"')
	if t.id != 0 {
		value = append(strconv.AppendInt(append(value, `,"id":"tx-`...), int64(t.id), 10), '"')
	}
	record := b.record(name, append(append(value, b.otherFields...), '}'))
	switch {
	case b.Strays:
		record.Partition = (record.Partition + 1) % int32(b.Partitions)
	case b.Messy && b.oneIn(3):
		record.Partition = b.anyPartition()
		if b.oneIn(3) {
			record.Key = nil
		}
	}
	return record
}

// damage cuts the record's JSON short, or leaves it without an amount that is a number.
func (b *Bank) damage(record *kgo.Record) *kgo.Record {
	if b.oneIn(2) {
		record.Value = record.Value[:len(record.Value)/2]
	} else {
		record.Value = bytes.Replace(record.Value, []byte(`"amount":`), []byte(`"amount":"lots","was":`), 1)
	}
	return record
}

// appendMoney spells cents as a decimal without trailing zeros.
func appendMoney(dst []byte, cents int64) []byte {
	if cents < 0 {
		dst, cents = append(dst, '-'), -cents
	}
	dst = strconv.AppendInt(dst, cents/100, 10)
	if cents%100 == 0 {
		return dst
	}
	dst = strconv.AppendInt(append(dst, '.'), cents/10%10, 10)
	if cents%10 == 0 {
		return dst
	}
	return strconv.AppendInt(dst, cents%10, 10)
}

// appendInstant spells a time as java.time.Instant does at millisecond precision.
func appendInstant(dst []byte, millis int64) []byte {
	dst = time.UnixMilli(millis).UTC().AppendFormat(dst, time.RFC3339)
	if millis%1000 == 0 {
		return dst
	}
	// The leading 1 keeps the fraction's zeros, and then gives way to the point.
	point := len(dst) - len("Z")
	dst = strconv.AppendInt(dst[:point], 1000+millis%1000, 10)
	dst[point] = '.'
	return append(dst, 'Z')
}
