package statement

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"

	"bankbalance/internal/ledger"
)

// A pass reads every row of a file into a File.
type pass struct {
	*reader
	file     *File
	turned   []bool // the entries whose sign is turned; nil for none
	signs    signSurvey
	running  runningBalance
	equals   *tally
	accounts *census
	key      []byte
}

// readFile reads a table once, taking each row's sign from the row. Only if the file as a whole
// then says otherwise does it read the table again.
func readFile(l *layout, options *Options) (*File, error) {
	p, turned, err := survey(l, options, false)
	if errors.Is(err, errBalanceGap) && l.has(feeRole) {
		if withFees, turnedWithFees, errWithFees := survey(l, options, true); errWithFees == nil {
			p, turned, err = withFees, turnedWithFees, nil
		}
	}
	if err != nil {
		return nil, err
	}
	if turned != nil {
		p.file.Close()
		order := p.running.order
		p = newPass(l, options, p.lessFees)
		p.turned, p.running.order = turned, order
		err = p.each(p.add)
	}
	if err == nil {
		err = p.finish()
	}
	if err != nil {
		p.file.Close()
		return nil, err
	}
	return p.file, nil
}

// survey makes a first pass, and returns the entries whose sign must be turned.
func survey(l *layout, options *Options, lessFees bool) (p *pass, turned []bool, err error) {
	p = newPass(l, options, lessFees)
	if err = p.each(p.add); err == nil {
		turned, err = p.judgeSigns()
	}
	if err != nil {
		p.file.Close()
		return nil, nil, locate(err, p.again())
	}
	return p, turned, nil
}

func newPass(l *layout, options *Options, lessFees bool) *pass {
	p := &pass{
		reader:  newReader(l, options),
		file:    &File{source: options.Source, Summary: Summary{First: ledger.NoTime, Last: ledger.NoTime}},
		signs:   signSurvey{layout: l, choices: options.Columns},
		running: runningBalance{accounts: map[string]*chain{}},
		equals:  newTally(), accounts: newCensus(),
	}
	p.lessFees = lessFees
	return p
}

func (p *pass) add(e *entry) error {
	switch n := p.file.Rows; {
	case n == math.MaxInt32:
		return lineError(e.row.line, "the file has too many rows; split it")
	case e.id != "" && p.options.Source != "" && len(p.options.Source)+len(":")+len(e.id) > ledger.MaxNameBytes:
		return p.cellError(e.row, p.column[idRole], fmt.Errorf("is, with --source, longer than the %d bytes of an id", ledger.MaxNameBytes))
	case n < len(p.turned) && p.turned[n]:
		e.amount = e.amount.Neg()
	}
	p.signs.add(e)
	if p.has(balanceRole) {
		p.running.add(e)
	}
	p.file.add(e)
	p.accounts.add(e.account)
	p.key = append(binary.AppendUvarint(p.key[:0], uint64(len(e.account))), e.account...)
	if e.id != "" {
		p.key = append(append(p.key, 'i'), e.id...)
	} else {
		p.key = e.amount.Append(binary.AppendVarint(append(p.key, 't'), int64(e.idTime)))
	}
	p.equals.add(p.key)
	return p.file.spool.add(e)
}

func (s *Summary) add(e *entry) {
	if s.Rows++; e.id != "" {
		s.OwnIDs++
	}
	if e.amount.Sign() < 0 {
		s.Out = s.Out.Add(e.amount.Neg())
	} else {
		s.In = s.In.Add(e.amount)
	}
	if e.time != ledger.NoTime && (s.First == ledger.NoTime || e.time < s.First) {
		s.First = e.time
	}
	s.Last = max(s.Last, e.time)
}

func (p *pass) judgeSigns() (turned []bool, err error) {
	if !p.has(balanceRole) {
		return p.signs.settle()
	}
	proofs, err := p.running.proofs(p.openings, !p.signs.isSigned(), func(opening *ledger.Amount) bool {
		return chainsInSomeOrder(p.again(), opening)
	})
	if err != nil {
		return nil, err
	}
	return p.signs.settleBy(proofs)
}

// locate turns an entryError into one with the line and the cell, by reading up to its entry.
func locate(err error, r *reader) error {
	fault, ok := errors.AsType[*entryError](err)
	if !ok {
		return err
	}
	located := r.each(func(e *entry) error {
		if r.entries > fault.n {
			return r.cellError(e.row, r.moneyColumn(e.row), fault.reason)
		}
		return nil
	})
	if located == nil {
		return errors.New("the file changed while it was read")
	}
	return located
}

func (p *pass) finish() error {
	f := p.file
	f.Accounts, p.accounts = p.accounts.count(), nil
	f.turns, f.Opening = p.equals.turns(), p.running.opening()
	f.Skipped, f.Currency, f.Reading = p.skipped, p.amounts.currency.spelling, p.describeReading()
	if f.OwnIDs == 0 {
		return nil
	}
	f.IDColumn = p.describe(p.column[idRole])
	return f.checkRepeatedIDs()
}

// checkRepeatedIDs refuses an id that the balancer would: one that an account has with two amounts or times.
func (f *File) checkRepeatedIDs() error {
	type first struct {
		line    int
		receipt []byte
	}
	firsts := map[[2]string]first{}
	return f.spool.each(func(n int, t *spooled) error {
		if len(t.ID) == 0 || f.turns[n] == 0 {
			return nil
		}
		key := [2]string{string(t.Account), string(t.ID)}
		if f.turns[n] == 1 {
			firsts[key] = first{t.line, t.AppendReceipt(nil)}
			return nil
		}
		if t.CheckRepeat(firsts[key].receipt) != nil {
			return lineError(t.line, "%.60q in column %s is the id of line %d too, with another amount or time; "+
				"if the column holds no ids, pass --columns id=", t.ID, f.IDColumn, firsts[key].line)
		}
		f.RepeatedIDs++
		return nil
	})
}

// describeReading lists the choices made, so that a person can see a wrong one.
func (p *pass) describeReading() string {
	var parts []string
	if p.sheet != "" {
		parts = append(parts, fmt.Sprintf("sheet %q", p.sheet))
	}
	for r := range roleCount {
		if p.has(r) && (r != feeRole || p.lessFees) && (r != accountRole || p.options.Account == "") {
			parts = append(parts, r.String()+"="+p.describe(p.column[r]))
		}
	}
	if !p.has(signRole) && p.signs.holds(wordOut) {
		parts = append(parts, signRole.String()+"="+p.describe(p.kind))
	}
	if len(p.locations) > 0 {
		parts = append(parts, "zones from "+p.describe(p.zones))
	}
	if p.dates.order != "" {
		parts = append(parts, "dates "+string(p.dates.order))
	}
	if p.amounts.mark == ',' {
		parts = append(parts, "decimal comma")
	}
	if p.turned != nil && p.has(balanceRole) {
		parts = append(parts, "signs from the running balance")
	}
	return strings.Join(parts, ", ")
}
