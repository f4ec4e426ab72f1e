package job

import (
	"fmt"
	"strings"

	"bankbalance/internal/journal"
	"bankbalance/internal/ledger"
	"bankbalance/internal/stream/jobapi"
)

// An Outline is what export and import need to know of a kind of job. Its Job has the right topics, and is not to be run.
type Outline struct {
	Job jobapi.Job
	// MoveEntry readies an entry for another task's journal. It is nil if the job keeps none. swept says that entries before it may have been deleted.
	MoveEntry func(e *journal.Entry, swept bool) error
	// The spaces of the job's Single and Named cells.
	single, named string
}

// OutlineOf returns the outline of the job whose positions have this name and these settings.
func OutlineOf(name string, settings map[string]string, inputs []string, output string) (o Outline, err error) {
	const anyExpression = "key"
	switch name {
	case "balance":
		o.Job, o.named = Balance(BalanceOptions{}), string([]byte{windowSpace, sessionSpace, holdSpace})
		o.MoveEntry = new(entryMover).move
	case "filter":
		o.Job, err = Filter(FilterOptions{Where: "true"})
	case "count":
		o.Job, err = Count("", "", anyExpression, nil)
	case "sum":
		o.Job, err = Sum(SumOptions{By: anyExpression, Of: anyExpression})
	case "join":
		o.Job, err = Join(JoinOptions{Type: JoinType(settings["type"])})
		o.single = "lr"
	default:
		err = fmt.Errorf("this release knows no %.40q job", name)
	}
	o.Job.Inputs, o.Job.Output, o.Job.Settings = inputs, output, nil
	return o, err
}

// Owner returns the key to which a stored cell belongs, or nil if the job has no such cell.
func (o *Outline) Owner(cell []byte) []byte {
	switch {
	case len(cell) == 0:
	case strings.IndexByte(o.single, cell[0]) >= 0:
		return cell[1:]
	case strings.IndexByte(o.named, cell[0]) >= 0:
		key, _, _ := jobapi.SplitNamed(cell)
		return key
	}
	return nil
}

type entryMover struct{ entry ledger.Entry }

func (m *entryMover) move(e *journal.Entry, swept bool) error {
	if err := ReadEntry(e, &m.entry); err != nil {
		return err
	}
	if swept && e.Lists != 0 {
		e.Lists |= gapList.Bit()
	}
	if m.entry.Number != 0 { // it counted the messages between two tasks that are no more
		m.entry.Number = 0
		e.Data = m.entry.Pack(nil)
	}
	return nil
}
