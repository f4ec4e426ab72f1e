package audit

import (
	"fmt"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/stream/jobapi"
	"bankbalance/internal/stream/layout"
)

// readOutput notes each account's last published balance below the cut.
//
// Compaction removes that balance once a later one is written, so the cut follows a running job:
// each round reads what was committed during the one before, until little time is left for that.
func (a *audit) readOutput() error {
	const maxRounds, shortRound = 8, 100_000
	next := make([]int64, len(a.cut))
	for round := 1; ; round++ {
		spans, err := a.outputBelowCut(next)
		if err != nil {
			return err
		}
		if err := a.read(spans, a.notePublished); err != nil {
			return err
		}
		if round == maxRounds || (round > 1 && offsetsIn(spans) < shortRound) {
			return a.readOutputBeyondCut()
		}
		for task, position := range a.cut {
			next[task] = position.OutputEnd
		}
		if a.cut, err = a.latestCut(); err != nil {
			return err
		}
	}
}

func (a *audit) outputBelowCut(from []int64) ([]read.Span, error) {
	spans, err := read.Spans(a.client, a.output, kafka.HighWatermark, a.output.All()...)
	if err != nil {
		return nil, err
	}
	for task, span := range spans {
		if err := checkReaches(span, a.cut[task].OutputEnd); err != nil {
			return nil, err
		}
		spans[task].From, spans[task].To = max(span.From, from[task]), a.cut[task].OutputEnd
	}
	return spans, nil
}

func checkReaches(log read.Span, offset int64) error {
	if log.To < offset {
		return fmt.Errorf("%s ends at offset %d, but the job has come to %d: Kafka has lost committed records",
			log.Topic.Partition(log.Index), log.To, offset)
	}
	return nil
}

func (a *audit) notePublished(p kafka.Partition, writer int64, r *kafka.Record) {
	if a.vouches(a.cut[p.Index], p, writer, r) {
		account := a.account(r.Key)
		account.published = r.Value
		a.keep(r.Key, &account)
	}
}

// vouches reports whether an output record is the job's own, and makes a finding if not.
func (a *audit) vouches(position *layout.Position, p kafka.Partition, writer int64, r *kafka.Record) bool {
	own, astray := position.Vouches(writer, r.Offset), len(r.Key) > jobapi.MaxKeyBytes || a.home(r.Key) != p.Index
	switch {
	case !own && r.Offset < position.OutputChecked:
		text := fmt.Sprintf("another writer had put %.100q at offset %d of %s, and the job has published the true row again", r.Value, r.Offset, p)
		a.Found(Finding{Mended: true, Account: string(r.Key), Text: text})
	case !own:
		a.wrong(r.Key, "another writer has put %.100q at offset %d of %s", r.Value, r.Offset, p)
	case astray && r.Value == nil: // it answers an outside record
	case astray:
		a.wrong(r.Key, "the balance at offset %d of %s lies outside the account's home", r.Offset, p)
	default:
		return true
	}
	return false
}

func (a *audit) home(account []byte) int32 { return a.hasher.Home(account, int32(len(a.cut))) }

// readOutputBeyondCut finds other writers' records there, and the accounts whose balance at the cut has been superseded.
func (a *audit) readOutputBeyondCut() error {
	spans, err := read.Spans(a.client, a.output, kafka.StableEnd, a.output.All()...)
	if err != nil {
		return err
	}
	later, err := a.latestCut()
	if err != nil {
		return err
	}
	for task, span := range spans {
		spans[task].From = max(span.From, a.cut[task].OutputEnd)
	}
	return a.readPast(spans, func(p kafka.Partition, writer int64, r *kafka.Record) {
		tooNewToTell := r.Offset >= spans[p.Index].To && len(r.Key) <= jobapi.MaxKeyBytes
		if tooNewToTell || a.vouches(later[p.Index], p, writer, r) {
			a.mark(r.Key, superseded)
		}
	})
}
