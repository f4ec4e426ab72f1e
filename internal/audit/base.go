package audit

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"bankbalance/internal/job"
	"bankbalance/internal/journal"
	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/ledger"
	"bankbalance/internal/snapshot"
	"bankbalance/internal/stream/layout"
)

// A base is a snapshot that the audit takes as right, and starts from: one of the job itself, or the one that it was imported from.
type base struct {
	*snapshot.File
	imported bool
}

// inBase is the partition in the origin of what the base holds.
const inBase = layout.NoPartition

// errNoBase ends an audit that has nothing to start from.
var errNoBase = errors.New("the audit has no base")

// findBase leaves a.base nil for a job that is audited from its first start.
func (a *audit) findBase() error {
	now := a.cut[0]
	switch {
	case now.Import.Unfinished:
		return errors.New("the job's import has not finished")
	case a.Since == nil && now.Import.Of == "":
		return nil
	case a.Since == nil:
		return a.fetchImported()
	case a.Since.Checksum == now.Import.Of:
		a.base = &base{a.Since, true}
		return nil
	}
	then := a.Since.Positions[0]
	if a.Since.Group != a.Group || !kafka.SameID(then.Output.ID, now.Output.ID) || then.Tasks != now.Tasks || then.Import != now.Import {
		return fmt.Errorf("--since is neither a snapshot of the job with --group %s, nor the one that it was imported from", a.Group)
	}
	a.base = &base{a.Since, false}
	return nil
}

// fetchImported reads the snapshot that an import has left in Kafka.
func (a *audit) fetchImported() error {
	name, at := layout.ImportTopic(a.Group), a.cut[0].Import
	found, err := a.client.Topics(name)
	if err != nil {
		return err
	}
	spans, err := read.Spans(a.client, found[name], kafka.HighWatermark, found[name].All()...)
	if err != nil {
		return err
	}
	if len(spans) == 0 || spans[0].From > at.CopyFrom || spans[0].To < at.CopyTo {
		a.unchecked(nil, "anything: the job was imported, and %s no longer has the snapshot. Give that, or a later one, with --since", name)
		return errNoBase
	}
	file, err := os.CreateTemp(a.book.dir, "snapshot-")
	if err != nil {
		return scratchError(err)
	}
	defer file.Close()
	spans[0].From, spans[0].To = at.CopyFrom, at.CopyTo
	err = a.read(spans[:1], func(_ kafka.Partition, _ int64, r *kafka.Record) {
		_, err := file.Write(r.Value)
		a.book.fail(err)
	})
	if err != nil {
		return err
	}
	imported, err := snapshot.Open(file.Name())
	if err != nil {
		return fmt.Errorf("the snapshot in %s: %w", name, err)
	}
	a.base = &base{imported, true}
	return nil
}

// startAtBase makes a cut look as if the job had begun at a snapshot of its own. An import has seen to that itself.
func (a *audit) startAtBase(c cut) {
	if a.base == nil || a.base.imported {
		return
	}
	for task, position := range c {
		then := a.base.Positions[task]
		for i, source := range position.Sources {
			position.Sources[i].First = then.Source(source.ID()).Next
		}
		position.Lost = slices.DeleteFunc(position.Lost, func(gap layout.Gap) bool { return slices.Contains(then.Lost, gap) })
	}
}

// beforeBase reports whether an entry of a task's journal is one that the base has too.
func (a *audit) beforeBase(task int32, address journal.Address) bool {
	switch {
	case a.base == nil:
		return false
	case a.base.imported:
		return address < a.cut[task].Import.JournalEnd
	}
	return address < a.base.Positions[task].JournalEnd
}

// eachOfBase visits the base's items of one kind.
func (a *audit) eachOfBase(kind snapshot.Kind, visit func(*snapshot.Item) error) error {
	if a.base == nil {
		return nil
	}
	a.progress.beginStep("snapshot", 0)
	errPast := errors.New("past that kind")
	err := a.base.Each(func(item *snapshot.Item) error {
		switch {
		case item.Kind < kind:
			return nil
		case item.Kind > kind:
			return errPast
		}
		return cmp.Or(visit(item), a.book.err, a.ctx.Err())
	})
	if errors.Is(err, errPast) {
		return nil
	}
	return err
}

// readBaseRows gives each account the balance from which its records and its history go on.
func (a *audit) readBaseRows() error {
	return a.eachOfBase(snapshot.Row, func(item *snapshot.Item) error {
		balance, err := a.parser.ParseBalance(item.Value)
		if err != nil {
			return fmt.Errorf("the snapshot's balance of %.100q: %w", item.Key, err)
		}
		c := a.account(item.Key)
		c.balance, c.sureTime = balance, balance.Time
		a.keep(item.Key, &c)
		a.value = balance.Pack(a.value[:0])
		a.book.set(lastEntrySpace, item.Key, a.value)
		if a.cut[a.home(item.Key)].Marked {
			a.book.set(standingSpace, item.Key, a.value)
		}
		return nil
	})
}

// noteOldEntry takes an entry from before the base. Only its id still matters, and whether a later command can settle it.
func (a *audit) noteOldEntry(position *layout.Position, e *ledger.Entry) {
	if e.Outcome == ledger.Dead {
		return
	}
	a.noteEntry(e)
	if !position.Marked {
		return
	}
	if e.Command.Settles() && e.Outcome == ledger.Counted {
		if named, of := a.reference(e.Account, e.Of); of.Known {
			a.keepReference(&named, true)
		}
	}
	if len(e.ID) > 0 && e.Command != ledger.Credit {
		a.keepReference(e, false)
	}
}

// readBaseIDs notes the ids that had counted by the snapshot, and checks that the job still knows them.
func (a *audit) readBaseIDs() error {
	var e ledger.Entry
	return a.eachOfBase(snapshot.State, func(item *snapshot.Item) error {
		if len(item.Key) == 0 || item.Key[0] != layout.PageSpace {
			return nil
		}
		number, page, err := layout.ParsePage(item.Key, item.Value)
		if err != nil {
			return errors.New("the snapshot has an unreadable page of the journal")
		}
		for stored := range page.Entries(number) {
			if err := job.ReadEntry(stored, &e); err != nil {
				return err
			}
			if e.Outcome == ledger.Dead || len(e.ID) == 0 || len(e.From) > 0 {
				continue
			}
			from := origin{partition: inBase}
			if len(a.candidates(&e.Transaction)) == 0 {
				a.matchEntry(&e.Transaction, from)
			}
			a.value = (&candidate{from, e.At, e.AppendReceipt(nil)}).append(a.value[:0])
			a.book.set(idSpace, a.idKey(&e.Transaction), a.value)
		}
		return nil
	})
}

// readBaseTransit judges what was on its way at the snapshot. Each record counts as it was read back then.
func (a *audit) readBaseTransit() error {
	return a.eachOfBase(snapshot.Transit, func(item *snapshot.Item) error {
		message, isMessage := layout.ReadMessage(&item.Record)
		stray, _ := layout.ReadStray(&item.Record)
		if isMessage {
			stray.Key, stray.Message = message.Key, message.Value
		}
		var tx ledger.Transaction
		refusal, err := job.ReadMessage(stray.Message, &tx)
		tx.Account = stray.Key
		taken, takenErr := a.hasTaken(item, a.home(stray.Key))
		from := origin{stray.Record.Partition, stray.Record.Offset}
		if a.base.imported && a.cut[0].Import.OtherOffsets {
			from = origin{inBase, a.base.Serial(item)}
		}
		switch {
		case err != nil || takenErr != nil:
			return cmp.Or(err, takenErr)
		case isMessage && taken:
			a.notePassage(&tx, 0, func(p *passage) *side { return &p.sent })
		case isMessage:
			a.notePassage(&tx, math.MaxInt64, func(p *passage) *side { return &p.sent })
		case !taken:
			a.InFlight++
		case refusal != nil:
			a.judgeBad(tx.Account, from, a.takeLetter(from), refusal, false)
		default:
			a.judgeGood(&tx, job.CountsAt(&tx, &stray.Record), from, a.takeLetter(from))
		}
		return nil
	})
}

// hasTaken reports whether an item that was in transit has arrived by the cut.
func (a *audit) hasTaken(item *snapshot.Item, home int32) (bool, error) {
	source := a.cut.source(a.repartition.Partition(home))
	switch {
	case !a.base.imported:
		return item.Offset < source.Next, nil
	case source.Next > source.First && source.Next < a.cut[home].Import.TransitEnd:
		return false, errors.New("the job is just taking what was in transit at its import: verify again")
	}
	return source.Next > source.First, nil
}
