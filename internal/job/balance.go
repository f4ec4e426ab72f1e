// Package job holds the jobs that the balancer runs: records and a task's state in, records out.
// It knows no Kafka client.
package job

import (
	"cmp"

	"bankbalance/internal/ledger"
	"bankbalance/internal/stream/jobapi"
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
func Balance(o BalanceOptions) jobapi.Job {
	job := jobapi.Job{
		Name: "balance", Inputs: []string{o.Input}, Output: o.Output,
		NeedsEveryRecord: true, LatestOnly: o.LatestOnly, Mapper: o.Mapper,
		Settings: []jobapi.Setting{
			{Name: "window", Value: o.Windows.String(), Optional: true},
			{Name: "session-gap", Value: o.SessionGap.String(), Optional: true},
		},
		NewRows: func() jobapi.Rows { return &balanceRows{} },
		Steps: jobapi.Keyed(func() jobapi.Processor[transaction] {
			return &balancer{reader: TransactionReader{Registry: o.Mapper.Registry}, keepers: o.keepers()}
		}),
	}
	for _, k := range o.keepers() {
		job.UsualCells = append(job.UsualCells, k.headCell(), jobapi.Named(k.space(), appendPageName(nil, 0, endless)))
	}
	return job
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

// The spaces of an account's state.
const (
	idSpace      = 'i' // an id's receipt
	windowSpace  = 'w'
	sessionSpace = 's'
)

// A transaction is the balance job's message. It holds its own copy of the texts that the reader has lent.
type transaction struct {
	ledger.Transaction
	texts []byte
}

type balancer struct {
	reader  TransactionReader
	keepers []*spanKeeper
	balance ledger.Balance
	receipt []byte
}

func (b *balancer) Read(r *jobapi.Record, tx *transaction) (account []byte, err error) {
	counts, err := b.reader.Read(r, &tx.Transaction)
	if !counts {
		return nil, cmp.Or(err, jobapi.ErrSkip)
	}
	tx.texts = append(append(tx.texts[:0], tx.ID...), tx.Currency...)
	tx.ID, tx.Currency = tx.texts[:len(tx.ID)], tx.texts[len(tx.ID):]
	return tx.Account, nil
}

func (b *balancer) Apply(s jobapi.Scope, tx *transaction) (outcome jobapi.Outcome, err error) {
	tx.Account = s.Key()
	balance := &b.balance
	*balance = ledger.Balance{Currency: balance.Currency[:0]}
	if row := s.Row(); row != nil {
		if err := balance.Unpack(row); err != nil {
			return 0, err
		}
	}
	if err := balance.TakeCurrency(tx.Currency); err != nil {
		return 0, rejection(err)
	}
	if len(tx.ID) > 0 {
		id := jobapi.Named(idSpace, tx.ID)
		if receipt := s.Get(id); receipt != nil {
			return jobapi.Repeated, rejection(tx.CheckRepeat(receipt))
		}
		b.receipt = tx.AppendReceipt(b.receipt[:0])
		s.Put(id, b.receipt)
	}
	at := CountsAt(&tx.Transaction, s.Record())
	for _, keeper := range b.keepers {
		late, err := keeper.add(s, &movement{ledger.FlowOf(tx.Amount), at, min(at, ledger.Time(s.Record().Timestamp))}, balance)
		if err != nil {
			return 0, err
		}
		if late {
			outcome = jobapi.CountedLate
		}
	}
	balance.Add(tx.Amount, at)
	s.SetRow(balance)
	return outcome, nil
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
