// Package propose tries a mapping on a sample of records, and proposes flags for those that do not fit.
// Its guesses are only ever printed: a person who gives the flags states them.
package propose

import (
	"bytes"
	"errors"
	"fmt"

	"bankbalance/internal/decode"
	"bankbalance/internal/ledger"
	"bankbalance/internal/mapping"
)

// A Sample is some records of a topic, in each partition's order.
type Sample struct {
	Records  []Record
	Registry *decode.Registry // or nil
}

// A Record is one record of a Sample.
type Record struct {
	Partition  int32
	Offset     int64
	Key, Value []byte
	Headers    []decode.Header
}

// each visits the records through one reused decode.Record, until visit fails.
func (s Sample) each(visit func(*Record, *decode.Record) error) error {
	record := decode.NewRecord(s.Registry)
	for i := range s.Records {
		r := &s.Records[i]
		record.Reset(r.Key, r.Value)
		record.Headers = append(record.Headers, r.Headers...)
		if err := visit(r, record); err != nil {
			return err
		}
	}
	return nil
}

// A Verdict is what would come of one record of a sample.
type Verdict struct {
	*Record
	// Transaction is set if the record would count, or repeats an id within the sample.
	Transaction *ledger.Transaction
	Repeated    bool
	// Refusal is set if the record would be a dead letter, and Doubt too if that is why. With neither these nor a Transaction, it is skipped.
	Refusal *ledger.Refusal
	Doubt   *mapping.Doubt
	// UnmappedCommand says that the record has a field named command, about which no flag says anything.
	UnmappedCommand bool
}

func (v *Verdict) String() string {
	tx := v.Transaction
	switch {
	case v.Refusal != nil:
		return fmt.Sprintf("dead letter, %s: %s", v.Refusal.Reason, v.Refusal.Detail)
	case tx == nil:
		return "skipped by --where"
	case v.Repeated:
		return "repeats " + string(tx.AppendJSON(nil))
	case tx.Command != ledger.Plain:
		return "is accepted or declined as " + string(tx.AppendJSON(nil))
	}
	return "counts as " + string(tx.AppendJSON(nil))
}

// Try judges each record, as if the sample were all that the job gets.
func Try(spec mapping.Spec, sample Sample) (verdicts []Verdict, err error) {
	compiled, err := mapping.Compile(spec)
	if err != nil {
		return nil, err
	}
	reader, book := compiled.Reader(), trialBook{map[string]*ledger.Balance{}, map[[2]string][]byte{}}
	err = sample.each(func(r *Record, record *decode.Record) error {
		v, tx := Verdict{Record: r}, &ledger.Transaction{}
		counts, err := reader.Read(record, tx)
		v.UnmappedCommand = reader.FoundUnmappedCommand()
		if counts {
			tx.Account = bytes.Clone(tx.Account)
			tx.Own(nil)
			v.Repeated, err = book.add(tx)
		}
		if counts && err == nil {
			v.Transaction = tx
		}
		v.Doubt, _ = errors.AsType[*mapping.Doubt](err)
		v.Refusal, _ = errors.AsType[*ledger.Refusal](err)
		if err != nil && v.Refusal == nil {
			return err
		}
		verdicts = append(verdicts, v)
		return nil
	})
	return verdicts, err
}

// A trialBook knows the currencies and ids that the sample has had so far.
type trialBook struct {
	balances map[string]*ledger.Balance
	receipts map[[2]string][]byte
}

func (b trialBook) add(tx *ledger.Transaction) (repeated bool, err error) {
	account := string(tx.Account)
	if b.balances[account] == nil {
		b.balances[account] = &ledger.Balance{}
	}
	if err := b.balances[account].TakeCurrency(tx.Currency); err != nil || len(tx.ID) == 0 {
		return false, err
	}
	id := [2]string{account, string(tx.ID)}
	if receipt := b.receipts[id]; receipt != nil {
		return true, tx.CheckRepeat(receipt)
	}
	b.receipts[id] = tx.AppendReceipt(nil)
	return false, nil
}

// Summary says how many of the records would count, be skipped and be dead letters.
func Summary(verdicts []Verdict) string {
	counted, dead := count(verdicts)
	return fmt.Sprintf("%d would count, %d would be skipped or repeat an id, and %d would be dead letters", counted, len(verdicts)-counted-dead, dead)
}

func count(verdicts []Verdict) (counted, dead int) {
	for _, v := range verdicts {
		switch {
		case v.Refusal != nil:
			dead++
		case v.Transaction != nil && !v.Repeated:
			counted++
		}
	}
	return counted, dead
}
