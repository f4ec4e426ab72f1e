package ledger

import (
	"bytes"
	"strings"
)

// A Command is what a transaction asks of its account. The numbers are stored.
type Command uint8

// The commands. Decide says what each does.
const (
	Plain Command = iota // no request but a fact, which always counts
	Withdraw
	Transfer
	Hold
	Capture
	Release
	Reverse
	Floor
	// No record can ask for these two. The balancer makes them from a transfer.
	Credit // its arrival at the receiver
	Return // its way back, if the receiver has another currency
)

var commandNames = [...]string{"", "withdraw", "transfer", "hold", "capture", "release", "reverse", "floor", "credit", "return"}

// String is the command's name, and "" for Plain.
func (c Command) String() string { return commandNames[c] }

// MarshalText spells the command as String does.
func (c Command) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// Requested reports whether a record can ask for the command.
func (c Command) Requested() bool { return Withdraw <= c && c <= Floor }

// Settles reports whether the command ends or undoes an earlier transaction, which Of then names.
func (c Command) Settles() bool { return c == Capture || c == Release || c == Reverse || c == Return }

// Moves reports whether the command moves the balance, and so is counted, when it is accepted.
func (c Command) Moves() bool { return c != Hold && c != Release && c != Floor }

// ParseCommand reads a command's name in any letter case. No text is Plain. Any error is a *Refusal.
func ParseCommand(text []byte) (Command, error) {
	for c := Plain; c <= Floor; c++ {
		if len(text) == len(c.String()) && bytes.EqualFold(text, []byte(c.String())) {
			return c, nil
		}
	}
	return Plain, refuse(BadCommand, "the command %.40q is none of %s: if the field means something else, give --map command=nil",
		text, strings.Join(commandNames[Withdraw:Floor+1], ", "))
}

// CheckCommand refuses a command that lacks a field that it needs, or has one that it would ignore. Any error is a *Refusal.
// An amount that was left out is 0, so hasAmount tells the two apart.
func (t *Transaction) CheckCommand(hasAmount bool) error {
	switch c := t.Command; {
	case c == Plain:
		return nil
	case len(t.ID) == 0:
		return refuse(BadID, "the command %s needs an id, so that a retry is not carried out twice", c)

	case c == Transfer && len(t.To) == 0:
		return refuse(BadCommand, `the command transfer needs "to", the account that gets the money`)
	case c == Transfer && bytes.Equal(t.To, t.Account):
		return refuse(BadCommand, "the transfer goes from %.60q to the same account", t.To)
	case c != Transfer && len(t.To) > 0:
		return refuse(BadCommand, `the command %s takes no "to": only transfer pays another account`, c)

	case c.Settles() && len(t.Of) == 0:
		return refuse(BadCommand, `the command %s needs "of", the id of an earlier record of the account`, c)
	case !c.Settles() && len(t.Of) > 0:
		return refuse(BadCommand, `the command %s takes no "of": only capture, release and reverse do`, c)

	case hasAmount && (c == Release || c == Reverse):
		return refuse(BadAmount, "the command %s takes no amount: it applies to the whole of %.60q", c, t.Of)
	case !hasAmount && !c.Settles():
		return refuse(BadAmount, "the command %s needs an amount", c)
	case hasAmount && c != Floor && t.Amount.Sign() <= 0:
		return refuse(BadAmount, "the command %s needs an amount above 0, not %s", c, t.Amount)
	}
	return nil
}

// HasAmount reports whether the transaction states an amount. A command that settles another may leave it out.
func (t *Transaction) HasAmount() bool { return !t.Command.Settles() || t.Amount.Sign() != 0 }

// CreditOf returns what an accepted transfer sends to its receiver. It has the sender's currency, and the time at which the transfer counted.
func CreditOf(transfer *Transaction, sender *Balance, at Time) Transaction {
	return Transaction{
		Account: transfer.To, Command: Credit, From: transfer.Account, ID: transfer.ID,
		Amount: transfer.Amount, Currency: sender.Currency, Time: at,
	}
}

// ReturnOf returns what a declined credit sends back to its sender.
func ReturnOf(credit *Transaction) Transaction {
	return Transaction{
		Account: credit.From, Command: Return, From: credit.Account, Of: credit.ID,
		Amount: credit.Amount, Currency: credit.Currency, Time: credit.Time,
	}
}

func (t *Transaction) packCommand(dst []byte) []byte {
	return packText(packText(packText(append(dst, byte(t.Command)), t.To), t.Of), t.From)
}

func (t *Transaction) unpackCommand(packed []byte) (rest []byte, err error) {
	if len(packed) == 0 || Command(packed[0]) > Return {
		return nil, errPacked
	}
	t.Command = Command(packed[0])
	return unpackTexts(packed[1:], &t.To, &t.Of, &t.From)
}
