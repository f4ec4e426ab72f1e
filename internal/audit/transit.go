package audit

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"bankbalance/internal/ledger"
)

// A passage is a credit or a return, as its sender's journal and its receiver's have it. Each must have it once, and the same.
type passage struct{ sent, arrived side }

// A side is what one of the two journals says of a passage.
type side struct {
	times    int64
	number   int64 // among the messages between the two tasks
	receiver []byte
	packed   []byte // the credit or the return
}

func (s *side) append(dst []byte) []byte {
	return appendBytes(appendBytes(binary.AppendVarint(binary.AppendVarint(dst, s.times), s.number), s.receiver), s.packed)
}

func readPassage(f fields) (p passage) {
	if len(f) > 0 {
		p.sent = side{f.number(), f.number(), f.bytes(), f.bytes()}
		p.arrived = side{f.number(), f.number(), f.bytes(), f.bytes()}
	}
	return p
}

// noteTransit notes the message that an entry came as, and the one that it has sent.
func (a *audit) noteTransit(e *ledger.Entry) {
	if !e.Command.Requested() {
		a.notePassage(&e.Transaction, e.Number, func(p *passage) *side { return &p.arrived })
	}
	sent := func(p *passage) *side { return &p.sent }
	switch {
	case e.Command == ledger.Transfer && e.Outcome == ledger.Counted:
		credit := ledger.CreditOf(&e.Transaction, &ledger.Balance{Currency: e.Currency}, e.At)
		a.notePassage(&credit, e.Number, sent)
	case e.Command == ledger.Credit && e.Outcome == ledger.Declined:
		// The entry does not keep the return's number, so it may be as late as the last that was sent.
		back := ledger.ReturnOf(&e.Transaction)
		a.notePassage(&back, a.cut[a.home(e.Account)].Link(a.home(e.From)).Sent, sent)
	}
}

func (a *audit) notePassage(tx *ledger.Transaction, number int64, which func(*passage) *side) {
	// The sender and the id name a transfer. With the time, they do so also once the id has expired.
	key := appendBytes(binary.AppendVarint([]byte{byte(tx.Command)}, int64(tx.Time)), tx.From)
	key = append(append(key, tx.ID...), tx.Of...)
	if tx.Command == ledger.Return {
		key = appendBytes(key, tx.Account)
	}
	stored := bytes.Clone(a.book.get(passageSpace, key))
	p := readPassage(stored)
	s := which(&p)
	*s = side{s.times + 1, number, tx.Account, tx.Pack(nil)}
	a.value = p.arrived.append(p.sent.append(a.value[:0]))
	if stored == nil {
		a.book.add(passageSpace, key, a.value)
	} else {
		a.book.set(passageSpace, key, a.value)
	}
}

// checkPassages finds money that was lost or made between two accounts.
func (a *audit) checkPassages() error {
	for _, value := range a.book.all(passageSpace) {
		p := readPassage(bytes.Clone(value))
		s := &p.sent
		if s.times == 0 {
			s = &p.arrived
		}
		tx := ledger.Transaction{Account: s.receiver}
		if err := tx.Unpack(s.packed); err != nil {
			return err
		}
		if fault := a.judgePassage(&p, &tx); fault != "" {
			a.wrong(tx.Account, "the %s of %s from %.100q, for the transfer %.100q, %s", tx.Command, tx.Amount, tx.From, string(tx.ID)+string(tx.Of), fault)
		}
	}
	return a.book.err
}

// judgePassage returns what is wrong with a passage, or "". The two tasks' positions need not be of one moment, so its number tells whether the other side is yet to come.
func (a *audit) judgePassage(p *passage, tx *ledger.Transaction) (fault string) {
	from, to := a.home(tx.From), a.home(tx.Account)
	switch {
	case p.arrived.times > 1:
		return fmt.Sprintf("has arrived %d times", p.arrived.times)
	case p.arrived.times == 0 && p.sent.number > a.cut[to].Link(from).Taken:
		a.InTransit++
	case p.arrived.times == 0 && tx.Time < a.horizon(tx.Account):
		a.mark(tx.Account, commandsExpired)
	case p.arrived.times == 0:
		return "was sent, but is lost"
	case p.sent.times == 0:
		if p.arrived.number <= a.cut[from].Link(to).Sent && tx.Time >= a.horizon(tx.From) {
			return "has arrived, but was never sent"
		}
	case !bytes.Equal(p.sent.packed, p.arrived.packed) || !bytes.Equal(p.sent.receiver, p.arrived.receiver):
		return "has arrived with another amount or currency, or at another account"
	}
	if tx.Command == ledger.Return && p.sent.times > 0 && !a.inputLost {
		if c := a.account(tx.From); c.doubts == 0 && c.balance.CheckCurrency(tx.Currency) == nil {
			return "was sent back, though the currencies agree"
		}
	}
	return ""
}
