package book

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A tellerAudit checks every update, byte for byte. Each must be the one before it plus a credit, a return, or the account's
// next order that is accepted. So money is never made, and the floor holds. Complete checks that none is lost.
type tellerAudit struct {
	deadLetters
	teller   *Teller
	accounts []wallet
	fates    []fate           // by order
	declines map[int32]string // the reasons in the declined topic, by order
	passed   map[int32]string // the reasons for which orders before an accepted one must have been declined
	want     []byte
}

// A wallet is an account's row, and how far its orders have come.
type wallet struct {
	accountRow
	pending int32 // its first order that may yet be accepted
	// before is the row after its last accepted order. Credits only add to that, so an order after
	// that one is rightly declined at some moment only if it would be declined there.
	before accountRow
}

type accountRow struct {
	balance
	held, floor int64
	currency    string
}

func (r accountRow) appendJSON(dst []byte) []byte {
	dst = r.appendFields(dst, r.currency)
	if r.held != 0 {
		dst = appendMoney(append(dst, `,"held":`...), r.held)
	}
	if r.floor != 0 {
		dst = appendMoney(append(dst, `,"floor":`...), r.floor)
	}
	return append(dst, '}')
}

// A fate is what has become of an order.
type fate struct {
	moved                                 int64
	accepted, settled, credited, returned bool
}

// Audit implements Book. Its DeadLetter takes the records of the declined topic too.
func (t *Teller) Audit() Audit {
	a := &tellerAudit{
		deadLetters: newDeadLetters(t.bad, t.openings), teller: t,
		accounts: make([]wallet, t.Keys), fates: make([]fate, len(t.orders)), declines: map[int32]string{}, passed: map[int32]string{},
	}
	for key := range min(t.Keys, len(t.orders)-1) {
		a.accounts[key].pending = int32(key + 1)
	}
	return a
}

const otherCurrency = "other_currency"

// decide is the rules, written a second time. It returns the row after an order, or why the order is declined.
func (a *tellerAudit) decide(r accountRow, index int32) (_ accountRow, reason string) {
	o := &a.teller.orders[index]
	of, ofFate := &a.teller.orders[o.of], a.fates[o.of]
	currency := a.teller.currencyOf(index)
	takes := o.kind == withdraw || o.kind == transfer || o.kind == hold
	ends := o.kind == capture || o.kind == release
	switch {
	case currency != "" && r.currency != "" && currency != r.currency:
		return r, otherCurrency
	case takes && r.cents-r.held-o.cents < r.floor:
		return r, "insufficient_funds"
	case ends && (of.kind != hold || !ofFate.accepted), o.kind == reverse && o.of == 0:
		return r, "unknown_reference"
	case o.kind == reverse && (!ofFate.accepted || (of.kind != fact && of.kind != withdraw && of.kind != capture)):
		return r, "not_reversible"
	case ofFate.settled:
		return r, "already_settled"
	case o.kind == capture && o.cents > of.cents:
		return r, "exceeds_hold"
	}
	r.currency, r.millis = cmp.Or(r.currency, currency), max(r.millis, o.millis)
	switch o.kind {
	case fact:
		r.count, r.cents = r.count+1, r.cents+o.cents
	case withdraw, transfer:
		r.count, r.cents = r.count+1, r.cents-o.cents
	case hold:
		r.held += o.cents
	case capture:
		r.count, r.cents, r.held = r.count+1, r.cents-cmp.Or(o.cents, of.cents), r.held-of.cents
	case release:
		r.held -= of.cents
	case reverse:
		r.count, r.cents = r.count+1, r.cents-ofFate.moved
	case floor:
		r.floor = o.cents
	}
	return r, ""
}

func (a *tellerAudit) shows(r accountRow, update *kgo.Record) bool {
	a.want = r.appendJSON(a.want[:0])
	return bytes.Equal(a.want, update.Value)
}

// Update implements Audit.
func (a *tellerAudit) Update(update *kgo.Record) error {
	key, err := a.teller.keyOf(update, keyPrefix)
	if err != nil {
		return err
	}
	w := &a.accounts[key]
	if a.takeArrival(int32(key), w, update) || a.takeOrder(w, update) {
		return nil
	}
	return fmt.Errorf("%s: %s at offset %d follows %s, and no order, credit or return leads there", update.Key, update.Value, update.Offset, w.appendJSON(nil))
}

// takeArrival reports whether the update is a transfer's first credit or return. Its debit may be yet to be read.
func (a *tellerAudit) takeArrival(account int32, w *wallet, update *kgo.Record) bool {
	gain := CentsAfter(update.Value, `"balance":`) - w.cents
	index := gain / 2
	if gain%2 != 1 || index >= int64(len(a.fates)) {
		return false
	}
	o, f := &a.teller.orders[index], &a.fates[index]
	after := w.accountRow
	after.balance = w.plus(&entry{cents: gain, millis: o.millis})
	if w.currency == "" {
		after.currency = textAfter(update.Value, `"currency":"`, `"`) // Complete compares it with the sender's
	}
	if o.kind != transfer || f.credited || f.returned || (account != o.to && account != o.account) || !a.shows(after, update) {
		return false
	}
	if w.currency == "" {
		w.before.currency = after.currency
	}
	w.accountRow, f.credited, f.returned = after, account == o.to, account == o.account
	return true
}

// takeOrder reports whether the update accepts an order, before which all that are pending can have been declined.
func (a *tellerAudit) takeOrder(w *wallet, update *kgo.Record) bool {
	for index := w.pending; index != 0; index = a.teller.orders[index].next {
		if after, reason := a.decide(w.accountRow, index); reason == "" && a.shows(after, update) {
			o, f := &a.teller.orders[index], &a.fates[index]
			f.accepted, f.moved = true, after.cents-w.cents
			if o.of != 0 {
				a.fates[o.of].settled = true
			}
			w.accountRow, w.before, w.pending = after, after, o.next
			return true
		}
		_, reason := a.decide(w.before, index)
		if reason == "" {
			return false
		}
		a.passed[index] = reason
	}
	return false
}

// DeadLetter implements Audit.
func (a *tellerAudit) DeadLetter(letter *kgo.Record) error {
	if !strings.HasSuffix(letter.Topic, "-declined") {
		return a.deadLetters.DeadLetter(letter)
	}
	number, _ := strconv.Atoi(textAfter(letter.Value, `"id":"tx-`, `"`))
	index := int32(number)
	if number <= a.teller.Keys || number >= len(a.fates) || a.declines[index] != "" ||
		!bytes.Equal(letter.Value, a.teller.write(index, &a.teller.orders[index]).Value) {
		return fmt.Errorf("%s is declined, but is no command that was sent, or is declined twice", letter.Value)
	}
	for _, header := range letter.Headers {
		if header.Key == "reason" {
			a.declines[index] = string(header.Value)
		}
	}
	return nil
}

// Complete implements Audit.
func (a *tellerAudit) Complete() error {
	for index := int32(1); int(index) < len(a.fates); index++ {
		if err := cmp.Or(a.checkOutcome(index), a.checkArrival(index)); err != nil {
			return fmt.Errorf("the %s tx-%d of %s %w", cmp.Or(kindNames[a.teller.orders[index].kind], "transaction"), index, keyName(int(a.teller.orders[index].account)), err)
		}
	}
	return a.deadLetters.Complete()
}

// checkOutcome wants an order to have exactly one outcome.
func (a *tellerAudit) checkOutcome(index int32) error {
	w, accepted, got := &a.accounts[a.teller.orders[index].account], a.fates[index].accepted, a.declines[index]
	want := a.passed[index]
	if !accepted && want == "" {
		_, want = a.decide(w.before, index)
	}
	if int(index) <= len(a.teller.openings) && a.allowed[originOf(a.teller.openings[index-1])] == nil {
		got = otherCurrency
	}
	if got != want || accepted != (want == "") {
		return fmt.Errorf("is accepted: %t, and refused as %q, but the rules give %q; the account stands at %s", accepted, got, want, w.appendJSON(nil))
	}
	return nil
}

// checkArrival wants an accepted transfer, and no other, to be credited, or else returned if the currencies differ.
func (a *tellerAudit) checkArrival(index int32) error {
	o, f := &a.teller.orders[index], a.fates[index]
	if o.kind != transfer {
		return nil
	}
	fits := a.accounts[o.account].currency == a.accounts[o.to].currency
	if f.credited != (f.accepted && fits) || f.returned != (f.accepted && !fits) {
		return fmt.Errorf("is accepted: %t, credited: %t, and returned: %t", f.accepted, f.credited, f.returned)
	}
	return nil
}

func textAfter(value []byte, head, ends string) string {
	_, rest, _ := bytes.Cut(value, []byte(head))
	return string(rest[:max(bytes.IndexAny(rest, ends), 0)])
}

// CentsAfter reads the sum of money that follows a field's name in a JSON object, or gives 0.
func CentsAfter(value []byte, head string) int64 {
	whole, fraction, _ := strings.Cut(textAfter(value, head, ",}"), ".")
	cents, _ := strconv.ParseInt(whole+(fraction + "00")[:2], 10, 64)
	return cents
}
