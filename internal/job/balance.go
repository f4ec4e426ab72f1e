// Package job holds the jobs that the balancer runs: records and a task's state in, records out.
// It knows no Kafka client.
package job

import (
	"cmp"
	"errors"
	"fmt"

	"bankbalance/internal/journal"
	"bankbalance/internal/ledger"
	"bankbalance/internal/stream/jobapi"
)

// BalanceOptions set up the balance job.
type BalanceOptions struct {
	Input, Output string
	LatestOnly    bool
	Mapper        Mapper

	// AllHistory gives transactions without an id an entry in the journal too. HistoryRetention bounds it, unless it is zero.
	AllHistory       bool
	HistoryRetention ledger.Duration

	// Windows and SessionGap are off when zero. Retention bounds both.
	Windows    ledger.Windows
	SessionGap ledger.Duration
	Retention  ledger.Duration
}

// Balance keeps each account's count, balance and latest time.
func Balance(o BalanceOptions) jobapi.Job {
	job := jobapi.Job{
		Name: "balance", Inputs: []string{o.Input}, Output: o.Output,
		NeedsEveryRecord: true, LatestOnly: o.LatestOnly, Mapper: o.Mapper, Migration: &receipts,
		Declines: true, Counters: commandCounters(),
		Settings: []jobapi.Setting{
			{Name: "time-zone", Value: o.Windows.Zone.String(), Optional: true},
			{Name: "window", Value: o.Windows.String(), Optional: true},
			{Name: "session-gap", Value: o.SessionGap.String(), Optional: true},
		},
		NewRows: func() jobapi.Rows { return &balanceRows{} },
		Steps: jobapi.Keyed(func() jobapi.Processor[message] {
			return &balancer{options: o, reader: TransactionReader{Registry: o.Mapper.Registry}, keepers: o.keepers()}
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
	idSpace      = 'i' // an id's receipt, in format 1
	holdSpace    = 'h'
	windowSpace  = 'w'
	sessionSpace = 's'
)

type balancer struct {
	options BalanceOptions
	reader  TransactionReader
	keepers []*spanKeeper

	// Of the record in hand.
	balance    ledger.Balance
	entry      ledger.Entry
	settled    ledger.Entry // the one that a command names
	outgoing   message
	packed, id []byte
}

func (b *balancer) Read(r *jobapi.Record, m *message) (account []byte, err error) {
	counts, err := b.reader.Read(r, &m.Transaction)
	m.refusal = nil
	if !counts {
		// A dead letter that has an account and an id goes to its home, so that it can be looked up there.
		m.refusal, _ = errors.AsType[*jobapi.Rejection](err)
		if m.refusal == nil || len(m.ID) == 0 {
			return nil, cmp.Or(err, jobapi.ErrSkip)
		}
	}
	m.texts = m.Own(m.texts)
	return m.Account, nil
}

func (b *balancer) Apply(s jobapi.Scope, m *message) (jobapi.Outcome, error) {
	m.Account = s.Key()
	if m.refusal != nil {
		return 0, b.refuse(s, &m.Transaction, m.refusal)
	}
	outcome, err := b.count(s, &m.Transaction)
	if err == nil {
		return outcome, nil
	}
	if refusal, ok := errors.AsType[*ledger.Refusal](err); ok {
		return 0, b.refuse(s, &m.Transaction, &jobapi.Rejection{Reason: string(refusal.Reason), Detail: refusal.Detail})
	}
	return 0, err
}

// count adds a transaction to its account, or has it decided. It returns a *ledger.Refusal only before it has changed anything.
func (b *balancer) count(s jobapi.Scope, tx *ledger.Transaction) (outcome jobapi.Outcome, err error) {
	balance := &b.balance
	*balance = ledger.Balance{Currency: balance.Currency[:0]}
	if row := s.Row(); row != nil {
		if err := balance.Unpack(row); err != nil {
			return 0, err
		}
	}
	if repeated, err := b.admit(s, tx); repeated || err != nil {
		return jobapi.Repeated, err
	}
	if tx.Command != ledger.Plain {
		return b.decide(s, tx)
	}
	at := CountsAt(tx, s.Record())
	if outcome, err = b.addToSpans(s, tx.Amount, at); err != nil {
		return 0, err
	}
	b.moveHorizon(s, at)
	latest, mayFollowGap := balance.Time, balance.Count > 0 && !balance.Journaled
	balance.Add(tx.Amount, at)
	// Once the task has had a command, the journal must tell what each decision saw.
	balance.Journaled = len(tx.ID) > 0 || b.options.AllHistory || s.Marked()
	if balance.Journaled {
		b.entry = ledger.Entry{Transaction: *tx, At: at, Count: balance.Count, Balance: balance.Sum, Latest: latest, MayFollowGap: mayFollowGap}
		b.append(s, usedID, listsOf(&b.entry))
	}
	s.SetRow(balance)
	return outcome, nil
}

// admit reports whether the account has had the transaction before, and refuses one that it cannot take.
func (b *balancer) admit(s jobapi.Scope, tx *ledger.Transaction) (repeated bool, err error) {
	switch tx.Command {
	case ledger.Credit, ledger.Return:
		return b.arrivedBefore(s, tx)
	case ledger.Plain:
		err = b.balance.TakeCurrency(tx.Currency)
	default:
		err = b.balance.CheckCurrency(tx.Currency)
	}
	if err != nil || len(tx.ID) == 0 {
		return false, err
	}
	return b.repeats(s, tx)
}

// addToSpans files an amount that is about to be added to b.balance in the windows and sessions.
func (b *balancer) addToSpans(s jobapi.Scope, amount ledger.Amount, at ledger.Time) (outcome jobapi.Outcome, err error) {
	for _, keeper := range b.keepers {
		late, err := keeper.add(s, &movement{ledger.FlowOf(amount), at, min(at, ledger.Time(s.Record().Timestamp))}, &b.balance)
		if err != nil {
			return 0, err
		}
		if late {
			outcome = jobapi.CountedLate
		}
	}
	return outcome, nil
}

func (b *balancer) moveHorizon(s jobapi.Scope, at ledger.Time) {
	if retention := b.options.HistoryRetention; retention > 0 {
		s.MoveHorizon(min(int64(at), s.Record().Timestamp, s.Now()) - int64(retention))
	}
}

// repeats reports whether the account has used the transaction's id. It refuses another payment under that id, and one too old to tell.
func (b *balancer) repeats(s jobapi.Scope, tx *ledger.Transaction) (bool, error) {
	var first []byte
	horizon := ledger.Time(s.Horizon())
	if horizon > 0 && s.Marked() {
		first = s.Get(holdCell(tx.ID)) // an open hold never expires
	}
	if first == nil && tx.Time != ledger.NoTime && tx.Time < horizon {
		return false, &ledger.Refusal{Reason: ledger.TooOld, Detail: fmt.Sprintf(
			"ids from before %s have expired by --history-retention, so a payment of %s cannot be told from a retry", horizon, tx.Time)}
	}
	if first == nil {
		first = s.Find(journal.ID{Space: usedID, Text: tx.ID})
	}
	if first == nil {
		return false, nil
	}
	if err := b.entry.Unpack(first); err != nil {
		return false, err
	}
	return true, tx.CheckRepeatOf(&b.entry.Transaction)
}

// refuse makes the record a dead letter. The journal keeps the first such reason under its id, unless the id has been used.
func (b *balancer) refuse(s jobapi.Scope, tx *ledger.Transaction, why *jobapi.Rejection) error {
	if len(tx.ID) == 0 || s.Find(journal.ID{Space: usedID, Text: tx.ID}) != nil || s.Find(journal.ID{Space: deadID, Text: tx.ID}) != nil {
		return why
	}
	b.entry = ledger.Entry{
		ID: tx.ID, Time: ledger.NoTime, Outcome: ledger.Dead, Reason: ledger.Reason(why.Reason), At: ledger.Time(s.Now()),
	}
	if b.options.HistoryRetention > 0 && s.Horizon() > 0 { // it is kept for a whole retention from here, by the task's own clock
		b.entry.At = min(b.entry.At, ledger.Time(s.Horizon())+ledger.Time(b.options.HistoryRetention))
	}
	b.append(s, deadID, 0)
	s.Report(why)
	return nil
}

// append adds b.entry to the journal.
func (b *balancer) append(s jobapi.Scope, idSpace byte, lists uint16) {
	b.packed = b.entry.Pack(b.packed[:0])
	s.Append(journal.Entry{IDs: [2]journal.ID{{Space: idSpace, Text: b.entry.ID}}, Lists: lists, Data: b.packed}, expiryOf(&b.entry, s.Now()))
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
