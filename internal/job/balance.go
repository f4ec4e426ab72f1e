// Package job holds the jobs that the balancer runs: records and a task's state in, records out.
// It knows no Kafka client.
package job

import (
	"encoding/binary"

	"bankbalance/internal/ledger"
	"bankbalance/internal/stream"
)

// BalanceOptions set up the balance job.
type BalanceOptions struct {
	Input, Output string
	LatestOnly    bool
	Mapper        Mapper

	// Windows and SessionGap are off when zero. Retention bounds both.
	Windows    ledger.Windows
	SessionGap ledger.Duration
	Retention  ledger.Duration
}

// Balance keeps each account's count, balance and latest time.
func Balance(o BalanceOptions) stream.Job {
	return stream.Job{
		Name: "balance", Inputs: []string{o.Input}, Output: o.Output,
		Keyed: true, NeedsEveryRecord: true, LatestOnly: o.LatestOnly, Mapper: o.Mapper,
		Deletes: len(o.keepers()) > 0,
		Settings: []stream.Setting{
			{Name: "window", Value: o.Windows.String(), Optional: true},
			{Name: "session-gap", Value: o.SessionGap.String(), Optional: true},
		},
		NewRows: func() stream.Rows { return &balanceRows{} },
		NewProcessor: func() stream.Processor {
			return &balancer{reader: TransactionReader{Registry: o.Mapper.Registry}, keepers: o.keepers()}
		},
	}
}

func (o *BalanceOptions) keepers() (keepers []*spanKeeper) {
	if o.Windows.Size > 0 {
		keepers = append(keepers, &spanKeeper{windows: o.Windows, retention: o.Retention})
	}
	if o.SessionGap > 0 {
		keepers = append(keepers, &spanKeeper{gap: o.SessionGap, retention: o.Retention})
	}
	return keepers
}

// The first byte of a state key says what it holds.
const (
	idSpace      = 'i' // an id's receipt
	windowSpace  = 'w'
	sessionSpace = 's'
)

// accountKey begins a state key of one account. The length keeps one account's keys from being another's.
func accountKey(dst []byte, space byte, account []byte) []byte {
	return append(binary.AppendUvarint(append(dst, space), uint64(len(account))), account...)
}

type balancer struct {
	reader     TransactionReader
	keepers    []*spanKeeper
	tx         ledger.Transaction
	balance    ledger.Balance
	key, value []byte
}

// Process reads a record where it comes in. A stray carries its account and transaction to its home.
func (b *balancer) Process(t stream.Task, r *stream.Record) (stream.Outcome, error) {
	tx := &b.tx
	if r.Message != nil {
		length, n := binary.Uvarint(r.Message)
		if n <= 0 || length > uint64(len(r.Message)-n) || tx.Unpack(r.Message[n:][length:]) != nil {
			return stream.Dead, stream.Reject(stream.BadOrigin, "the record was written to the repartition topic from outside")
		}
		tx.Account = r.Message[n:][:length]
	} else if counts, err := b.reader.Read(r, tx); !counts {
		return stream.Skipped, err
	}
	if !t.Owns(tx.Account) {
		b.value = tx.Pack(append(binary.AppendUvarint(b.value[:0], uint64(len(tx.Account))), tx.Account...))
		return t.Forward(tx.Account, b.value)
	}
	return b.count(t, tx, r)
}

func (b *balancer) count(t stream.Task, tx *ledger.Transaction, r *stream.Record) (stream.Outcome, error) {
	balance := &b.balance
	*balance = ledger.Balance{Currency: balance.Currency[:0]}
	row, err := t.Row(tx.Account)
	if row != nil {
		err = balance.Unpack(row)
	}
	if err != nil {
		return stream.Dead, err
	}
	if err := balance.TakeCurrency(tx.Currency); err != nil {
		return stream.Dead, rejection(err)
	}
	if len(tx.ID) > 0 {
		if seen, err := b.claimID(t, tx); seen || err != nil {
			return stream.Repeated, rejection(err)
		}
	}
	outcome, at := stream.Counted, CountsAt(tx, r)
	if b.keepers != nil {
		m := movement{tx.Account, ledger.FlowOf(tx.Amount), at, min(at, ledger.Time(r.Timestamp))}
		if outcome, err = b.addToSpans(t, &m, balance); err != nil {
			return stream.Dead, err
		}
	}
	balance.Add(tx.Amount, at)
	return outcome, t.SetRow(tx.Account, balance)
}

// Foresee implements stream.Foreseer.
func (b *balancer) Foresee(f *stream.Foresight, account []byte) {
	f.Row(account)
	for _, k := range b.keepers {
		k.open(account)
		f.Get(k.headKey())
		f.Get(k.line.pageKey(0, endless))
	}
}

func (b *balancer) addToSpans(t stream.Task, m *movement, before *ledger.Balance) (stream.Outcome, error) {
	outcome := stream.Counted
	for _, keeper := range b.keepers {
		late, err := keeper.add(t, m, before)
		if err != nil {
			return stream.Dead, err
		}
		if late {
			outcome = stream.CountedLate
		}
	}
	return outcome, nil
}

// claimID remembers the transaction's id, unless the account has seen it.
func (b *balancer) claimID(t stream.Task, tx *ledger.Transaction) (seen bool, err error) {
	b.key = append(accountKey(b.key[:0], idSpace, tx.Account), tx.ID...)
	receipt, err := t.Get(b.key)
	if err != nil {
		return false, err
	}
	if receipt != nil {
		return true, tx.CheckRepeat(receipt)
	}
	b.value = tx.AppendReceipt(b.value[:0])
	t.Put(b.key, b.value)
	return false, nil
}

type balanceRows struct{ parser ledger.Parser }

func (*balanceRows) Render(dst, row []byte) ([]byte, error) {
	var balance ledger.Balance
	err := balance.Unpack(row)
	return balance.AppendJSON(dst), err
}

func (r *balanceRows) Load(dst, published []byte) ([]byte, error) {
	balance, err := r.parser.ParseBalance(published)
	return balance.Pack(dst), err
}
