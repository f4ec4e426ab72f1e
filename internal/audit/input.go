package audit

import (
	"errors"
	"slices"

	"bankbalance/internal/job"
	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/ledger"
	"bankbalance/internal/stream"
)

// An inputPartition says which of a partition's records the cut includes.
type inputPartition struct {
	stream.Progress
	settled []int64 // by task
}

// readInput gives each record below the cut its outcome.
func (a *audit) readInput() error {
	repartitionEnds, err := a.client.Offsets(kafka.HighWatermark, a.repartition.All()...)
	if err != nil {
		return err
	}
	found, err := a.client.Topics(a.Input) // it may have grown, and the cut with it
	if err != nil {
		return err
	}
	a.input.Partitions = max(a.input.Partitions, found[a.Input].Partitions)
	spans, err := read.Spans(a.client, a.input, kafka.HighWatermark, a.input.All()...)
	if err != nil {
		return err
	}
	partitions := make([]inputPartition, len(spans))
	a.inputRead = map[int32]read.Span{}
	for i, log := range spans {
		p := a.input.Partition(log.Index)
		partitions[i] = inputPartition{a.cut.source(p), a.cut.settled(p, repartitionEnds)}
		end := slices.Max(partitions[i].settled)
		if err := checkReaches(log, end); err != nil {
			return err
		}
		a.checkRetention(p, partitions[i].First, log.From, end)
		a.InFlight += log.To - max(end, log.From)
		spans[i].From, spans[i].To = max(log.From, partitions[i].First), end
		a.inputRead[log.Index] = spans[i]
	}
	for _, position := range a.cut {
		for _, gap := range position.Lost {
			a.unchecked(nil, "the gap %s, which was deleted unread, and accepted with --accept-lost-input", gap)
		}
	}
	return a.read(spans, func(p kafka.Partition, _ int64, r *kafka.Record) {
		a.judge(&partitions[p.Index], origin{p.Index, r.Offset}, r)
	})
}

// checkRetention names what Kafka has deleted of a partition that the job has handled from first up to end.
func (a *audit) checkRetention(p kafka.Partition, first, logStart, end int64) {
	report := func(from, to int64) {
		if from < to {
			a.inputLost = a.inputLost || from < end
			a.unchecked(nil, "offsets %d to %d of %s, which Kafka has deleted", from, to-1, p)
		}
	}
	for _, gap := range a.cut[a.cut.reader(p.Index)].Lost {
		if gap.Topic == p.Topic && gap.Partition == p.Index {
			report(first, gap.First)
			first = gap.Last + 1
		}
	}
	report(first, logStart)
}

// alwaysFitsBytes is a record that any working topic takes. That a larger one was too
// large is taken on trust, since the topics' limits may have changed.
const alwaysFitsBytes = 512

// judge gives a record the outcome that it must have had, unless it is still in flight.
func (a *audit) judge(p *inputPartition, from origin, r *kafka.Record) {
	tx, at, err := job.ReadTransaction(&a.parser, &stream.Record{Key: r.Key, Value: r.Value, Timestamp: r.Timestamp})
	if from.offset < p.Adopted {
		a.inherit(&tx, err == nil && len(r.Key) > 0, at)
		return
	}
	// A record with a usable key is judged at its home. Any other is parsed where it is read, and goes on only if it is good.
	account, task := tx.Account, a.cut.reader(from.partition)
	if keyed := len(r.Key) > 0 && len(r.Key) <= ledger.MaxNameBytes; keyed {
		account, task = r.Key, a.home(r.Key)
	} else if err == nil {
		task = a.home(account)
	}
	letter := a.takeLetter(from)
	if letter != nil && !letter.holds(r) {
		a.wrong(account, "the dead letter for %s does not hold that record's key and value", a.place(from))
	}
	switch {
	case letter != nil && letter.reason == stream.TooLarge && len(r.Key)+len(r.Value) > alwaysFitsBytes:
		a.Dead++
	case from.offset >= p.settled[task]:
		a.InFlight++
	case err != nil:
		a.judgeBad(account, from, letter, err)
	default:
		a.judgeGood(&tx, at, from, letter)
	}
}

// inherit judges a record as a Kafka Streams application has: it groups by key, and knows no ids.
func (a *audit) inherit(tx *ledger.Transaction, counts bool, at ledger.Time) {
	if !counts {
		a.Skipped++
		return
	}
	a.count(tx, at, tx.Time != ledger.NoTime)
	if tx.Time == ledger.NoTime {
		a.doubtTime(tx.Account, at)
	}
}

func (a *audit) judgeBad(account []byte, from origin, letter *letter, refusal error) {
	a.Dead++
	if letter == nil {
		a.missingLetter(account, from, refusal.Error())
	} else if why, ok := errors.AsType[*stream.Rejection](refusal); ok && why.Reason != letter.reason {
		a.wrong(account, "the record at %s is dead as %.40q, but its fault is %s", a.place(from), letter.reason, why.Reason)
	}
}

func (a *audit) judgeGood(tx *ledger.Transaction, at ledger.Time, from origin, letter *letter) {
	if letter != nil {
		if letter.reason == string(ledger.IDConflict) && len(tx.ID) > 0 {
			a.noteClaim(tx, from, true)
			return
		}
		a.wrong(tx.Account, "the record at %s is good, but is dead as %.40q", a.place(from), letter.reason)
	}
	if len(tx.ID) > 0 {
		a.countOnce(tx, at, from)
	} else {
		a.count(tx, at, true)
	}
}
