package book

import (
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Mix says which commands a Teller makes up.
type Mix string

// The mixes. Each begins with a deposit to every account.
const (
	AllCommands  Mix = "all"       // with plain transactions, two currencies, and ids that are repeated or reused
	Transfers    Mix = "transfers" // between any two accounts
	HotTransfers Mix = "hot"       // one account receives half of them
)

// A Teller is the book of the balance job when it gets commands. All records of an account lie on one
// partition, so their order is known. When a credit arrives is not, and so neither is what is declined.
type Teller struct {
	source
	orders []order // order 0 is unused, so that 0 can mean none
	last   []int32 // each account's last order; its first is its number plus 1

	// These are kept for AllCommands only.
	recent   [][]int32 // each account's orders that have an id, but for its first
	openings []*kgo.Record
}

// An order is a record that must be accepted or declined. Its index is its id. It has no pointers, as there may be millions.
type order struct {
	cents, millis int64 // no cents means no amount
	account, to   int32
	of, next      int32 // next is the account's next order
	kind          kind
	withoutID     bool
}

type kind uint8

const (
	fact kind = iota
	withdraw
	transfer
	hold
	capture
	release
	reverse
	floor
)

var kindNames = [...]string{"", "withdraw", "transfer", "hold", "capture", "release", "reverse", "floor"}

// NewTeller starts an empty book of commands.
func NewTeller(shape Shape) *Teller {
	return &Teller{source: newSource(shape), orders: make([]order, 1), last: make([]int32, shape.Keys), recent: make([][]int32, shape.Keys)}
}

// centsOf is the amount of the order with this index. No two are alike, and all are odd, so that an update shows which transfer it credits.
func centsOf(index int32) int64 { return 2*int64(index) + 1 }

// Next implements Book.
func (t *Teller) Next() *kgo.Record {
	index, account := int32(len(t.orders)), int32(t.nextKey())
	opening := int(index) <= t.Keys
	o := order{account: account, cents: centsOf(index), millis: firstMillis + int64(index)}
	switch {
	case opening && t.Commands == AllCommands:
		o.cents = 4 * int64(t.Keys)
	case opening:
		o.cents = 50_000_000
	case t.Commands != AllCommands:
		o.kind, o.to = transfer, t.other(account)
	case t.oneIn(t.BadOneIn):
		o.kind, o.to = transfer, account
		return t.spoil(t.write(index, &o))
	case t.oneIn(8) && len(t.recent[account]) > 0:
		return t.reuseID(t.earlier(account))
	default:
		t.vary(&o)
	}
	t.orders = append(t.orders, o)
	if !opening {
		t.orders[t.last[account]].next = index
	}
	t.last[account] = index
	if t.Commands == AllCommands && !opening && !o.withoutID {
		t.recent[account] = append(t.recent[account], index)
	}
	return t.write(index, &o)
}

// Decoy implements Book.
func (t *Teller) Decoy() *kgo.Record {
	return t.write(0, &order{account: t.random.Int32N(int32(t.Keys)), cents: 1_000_000, millis: firstMillis})
}

func (t *Teller) other(account int32) int32 {
	if t.Commands == HotTransfers && account != 0 && t.oneIn(2) {
		return 0
	}
	return (account + 1 + t.random.Int32N(int32(t.Keys-1))) % int32(t.Keys)
}

// earlier picks one of the account's last few orders, or 0 if it has none.
func (t *Teller) earlier(account int32) int32 {
	recent := t.recent[account]
	if len(recent) == 0 {
		return 0
	}
	return recent[len(recent)-1-t.random.IntN(min(len(recent), 6))]
}

func (t *Teller) vary(o *order) {
	kinds := [...]kind{fact, fact, fact, withdraw, transfer, transfer, transfer, transfer, hold, hold, capture, capture, release, reverse, reverse, floor}
	o.kind, o.millis = kinds[t.random.IntN(len(kinds))], o.millis+t.random.Int64N(1000)
	switch o.kind {
	case fact:
		o.withoutID = t.oneIn(2)
		if t.oneIn(4) {
			o.cents = -o.cents
		} else {
			o.cents *= 2
		}
	case transfer:
		o.to = t.other(o.account)
	case capture, release, reverse:
		o.cents, o.of = 0, t.earlier(o.account)
		for try := 0; try < 5 && o.kind != reverse && t.orders[o.of].kind != hold; try++ {
			o.of = t.earlier(o.account)
		}
		if o.kind == capture && t.oneIn(2) {
			o.cents = 2 + 2*t.random.Int64N(centsOf(o.of)*3/4+1) // a third of them exceed the hold
		}
	case floor:
		if !t.oneIn(4) {
			o.cents = -o.cents
		}
	default:
	}
}

// reuseID sends an order again, or else another one under its id, which must become a dead letter.
func (t *Teller) reuseID(index int32) *kgo.Record {
	o := t.orders[index]
	if !t.oneIn(3) {
		return t.write(index, &o)
	}
	switch o.kind {
	case transfer:
		o.to = int32(t.Keys)
	case capture, release, reverse:
		o.of++
	case withdraw:
		o.kind = hold
	default:
		o.cents *= 2
	}
	return t.spoil(t.write(index, &o))
}

// currencyOf is the currency of an order. Only an account's first has one, and a credit may come before that.
func (t *Teller) currencyOf(index int32) string {
	switch {
	case t.Commands != AllCommands || int(index) > t.Keys || index == 0:
		return ""
	case index%5 == 0:
		return "USD"
	}
	return "EUR"
}

func (t *Teller) write(index int32, o *order) *kgo.Record {
	name := keyName(int(o.account))
	value := append(append(make([]byte, 0, 160), `{"name":"`...), name...)
	value = append(appendInstant(append(value, `","time":"`...), o.millis), '"')
	if !o.withoutID {
		value = append(strconv.AppendInt(append(value, `,"id":"tx-`...), int64(index), 10), '"')
	}
	if o.cents != 0 {
		value = appendMoney(append(value, `,"amount":`...), o.cents)
	}
	if currency := t.currencyOf(index); currency != "" {
		value = fmt.Appendf(value, `,"currency":%q`, currency)
	}
	if o.kind != fact {
		value = append(append(append(value, `,"command":"`...), kindNames[o.kind]...), '"')
	}
	switch o.kind {
	case transfer:
		value = append(append(append(value, `,"to":"`...), keyName(int(o.to))...), '"')
	case capture, release, reverse:
		value = fmt.Appendf(value, `,"of":"tx-%d"`, o.of)
	default:
	}
	record := t.record(name, append(value, '}'))
	if t.Messy && o.account%3 == 0 {
		record.Partition = (record.Partition + 1) % int32(t.Partitions)
	}
	if t.Commands == AllCommands && index > 0 && int(index) <= t.Keys {
		t.openings = append(t.openings, record)
	}
	return record
}
