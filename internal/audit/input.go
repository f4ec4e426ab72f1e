package audit

import (
	"errors"
	"slices"

	"bankbalance/internal/decode"
	"bankbalance/internal/job"
	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/ledger"
	"bankbalance/internal/stream/jobapi"
	"bankbalance/internal/stream/layout"
)

// An inputPartition says which of a partition's records the cut includes.
type inputPartition struct {
	layout.Progress
	partition kafka.Partition
	settled   []int64          // by task
	position  *layout.Position // of the task that reads it, and no older than the cut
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
		partitions[i] = inputPartition{a.cut.source(p), p, a.cut.settled(p, repartitionEnds), a.letters.covered[a.cut.reader(p.Index)]}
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
		if a.failure == nil {
			a.failure = a.judge(&partitions[p.Index], origin{p.Index, r.Offset}, r)
		}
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

// takenOnTrust reports whether the letter's cause may have passed: the topics' limits may have changed, or the registry may have got the schema.
func (l *letter) takenOnTrust(r *kafka.Record) bool {
	const alwaysFitsBytes = 512
	return (l.reason == jobapi.TooLarge && r.Size() > alwaysFitsBytes+(&kafka.Record{}).Size()) ||
		(l.reason == decode.UnknownSchema && (decode.Framed(r.Value) || header(r, decode.ValueSchemaHeader) != nil))
}

// readRecord reads a record into a.tx by the mapping that the job read it by. format1 says that the release of format 1 did.
func (a *audit) readRecord(p *inputPartition, r *kafka.Record) (at ledger.Time, counts, format1 bool, err error) {
	record := jobapi.Record{Key: r.Key, Value: r.Value, Headers: r.Headers, Timestamp: r.Timestamp}
	if i := p.position.MappingAt(p.partition, r.Offset); i >= 0 {
		record.Mapping = p.position.Mappings[i].Rules
	}
	if r.Offset < p.Adopted && string(record.Mapping) == "{}" { // an adopted application has raised no doubts
		record.Mapping = nil
	}
	reader := a.readers[string(record.Mapping)]
	if reader == nil {
		reader = &job.TransactionReader{Registry: a.Registry}
		a.readers[string(record.Mapping)] = reader
	}
	counts, err = reader.Read(&record, &a.tx)
	return job.CountsAt(&a.tx, &record), counts, record.Mapping == nil, err
}

// judge gives a record the outcome that it must have had, unless it is still in flight. It fails if the record cannot be read now.
func (a *audit) judge(p *inputPartition, from origin, r *kafka.Record) error {
	at, counts, format1, err := a.readRecord(p, r)
	refusal, refused := errors.AsType[*jobapi.Rejection](err)
	if err != nil && !refused {
		return err
	}
	if from.offset < p.Adopted {
		a.inherit(&a.tx, counts && len(r.Key) > 0, at, from)
		return nil
	}
	// A record is read where it comes in, and goes on to its home only if it is good or has an id. In format 1 a usable key sent it there unread.
	account, task := r.Key, a.cut.reader(from.partition)
	identified := counts || (refused && len(a.tx.ID) > 0)
	if identified {
		account = a.tx.Account
	}
	if identified || (format1 && len(r.Key) > 0 && len(r.Key) <= ledger.MaxNameBytes) {
		task = a.home(account)
	}
	letter := a.takeLetter(from)
	if letter != nil && !letter.holds(r) {
		a.wrong(account, "the dead letter for %s does not hold that record's key and value", a.place(from))
	}
	switch {
	case letter != nil && letter.takenOnTrust(r):
		a.Dead++
	case from.offset >= p.settled[task]:
		a.InFlight++
	case refused:
		a.judgeBad(account, from, letter, refusal, format1)
	case counts:
		a.judgeGood(&a.tx, at, from, letter)
	case letter != nil:
		a.wrong(account, "the record at %s is skipped by --where, but is dead as %.40q", a.place(from), letter.reason)
	default:
		a.Skipped++
	}
	return nil
}

// inherit judges a record as a Kafka Streams application has: it groups by key, and knows no ids.
func (a *audit) inherit(tx *ledger.Transaction, counts bool, at ledger.Time, from origin) {
	if !counts {
		a.Uncounted++
		return
	}
	tx.Currency = nil
	a.count(tx, at, from, tx.Time != ledger.NoTime)
	if tx.Time == ledger.NoTime {
		a.doubtTime(tx.Account, at)
	}
}

func (a *audit) judgeBad(account []byte, from origin, letter *letter, refusal *jobapi.Rejection, format1 bool) {
	a.Dead++
	switch {
	case letter == nil:
		a.missingLetter(account, from, refusal.Detail)
	case format1 && letter.reason == decode.DuplicateField: // its release stopped there, and did not look for other faults
	case letter.reason != refusal.Reason:
		a.wrong(account, "the record at %s is dead as %.40q, but its fault is %s", a.place(from), letter.reason, refusal.Reason)
	}
}

func (a *audit) judgeGood(tx *ledger.Transaction, at ledger.Time, from origin, letter *letter) {
	switch {
	case letter == nil:
	case letter.reason == string(ledger.IDConflict) && len(tx.ID) > 0:
		a.noteClaim(tx, from, conflicts)
		return
	case letter.reason == string(ledger.TooOld) && len(tx.ID) > 0 && tx.Time != ledger.NoTime && tx.Time < a.horizon(tx.Account):
		a.Dead++
		return
	case letter.reason == string(ledger.OtherCurrency) && len(tx.Currency) > 0:
		a.noteClaim(tx, from, hasOtherCurrency)
		return
	default:
		a.wrong(tx.Account, "the record at %s is good, but is dead as %.40q", a.place(from), letter.reason)
	}
	if len(tx.ID) > 0 {
		a.countOnce(tx, at, from)
	} else {
		a.count(tx, at, from, true)
	}
}
