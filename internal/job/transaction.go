package job

import (
	"errors"
	"fmt"

	"bankbalance/internal/decode"
	"bankbalance/internal/ledger"
	"bankbalance/internal/mapping"
	"bankbalance/internal/stream/jobapi"
)

// A TransactionReader reads the balance job's input, each record by the mapping that it carries. It serves one goroutine.
type TransactionReader struct {
	// Registry may be nil.
	Registry OpenRegistry

	rules   string
	reader  *mapping.Reader
	record  *decode.Record
	format1 ledger.Parser
}

// Read sets tx to the record's transaction, and reports false if --where skips the record. tx is good until the next call.
// A record without a Mapping is read as the release of format 1 did. An error is a *jobapi.Rejection, unless it may pass with time.
// After a rejection, tx has the record's account and id if both could be read, and else neither.
func (t *TransactionReader) Read(r *jobapi.Record, tx *ledger.Transaction) (counts bool, err error) {
	counts, err = t.read(r, tx)
	if err == nil {
		return counts, nil
	}
	*tx = ledger.Transaction{}
	if _, final := errors.AsType[*ledger.Refusal](err); !final {
		return false, &jobapi.Delay{Cause: err}
	}
	if r.Mapping != nil {
		tx.Account, tx.ID = t.reader.Identify(t.record)
	}
	return false, rejection(err)
}

func (t *TransactionReader) read(r *jobapi.Record, tx *ledger.Transaction) (counts bool, err error) {
	if r.Mapping == nil {
		*tx, err = t.format1.ParseFormat1(r.Key, r.Value)
		counts = err == nil
	} else if err = t.turnTo(r); err == nil {
		counts, err = t.reader.Read(reset(t.record, r), tx)
	}
	if counts && !CountsAt(tx, r).Valid() {
		return false, &ledger.Refusal{Reason: ledger.BadTime, Detail: fmt.Sprintf(
			"the record has no time, and its timestamp %d is outside the years 1970 to 9999", r.Timestamp)}
	}
	return counts, err
}

// CountsAt is a transaction's own time, or else its record's timestamp.
func CountsAt(tx *ledger.Transaction, r *jobapi.Record) ledger.Time {
	if tx.Time == ledger.NoTime {
		return ledger.Time(r.Timestamp)
	}
	return tx.Time
}

// turnTo compiles the record's mapping, unless the last record had the same.
func (t *TransactionReader) turnTo(r *jobapi.Record) error {
	if t.rules == string(r.Mapping) {
		return nil
	}
	stored, err := ParseMapping(r.Mapping)
	if err != nil {
		return err
	}
	compiled, err := mapping.Compile(stored.Spec)
	if err != nil {
		return err
	}
	var registry *decode.Registry
	if stored.Registry != "" && t.Registry != nil {
		if registry, err = t.Registry(stored.Registry); err != nil {
			return err
		}
	}
	t.rules, t.reader, t.record = string(r.Mapping), compiled.Reader(), decode.NewRecord(registry)
	return nil
}

// rejection turns the ledger's refusal into the engine's.
func rejection(err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*ledger.Refusal](err); ok {
		return &jobapi.Rejection{Reason: string(refusal.Reason), Detail: refusal.Detail}
	}
	return err
}
