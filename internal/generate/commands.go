package generate

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"uuid"

	"bankbalance/internal/ledger"
)

// A teller makes up commands.
type teller struct {
	accounts Accounts
	random   *rand.Rand
	run      string               // begins each id, so that two runs with one seed do not repeat each other
	holds    []ledger.Transaction // those that it has yet to settle, the oldest first
}

func newTeller(accounts Accounts, random *rand.Rand) *teller {
	return &teller{accounts: accounts, random: random, run: uuid.New().String()[:13] + "-"}
}

// command makes up the record with this number. Half are transfers, and the rest card payments and withdrawals.
func (t *teller) command(n int64) ledger.Transaction {
	const maxHolds = 10
	tx := ledger.Transaction{Account: t.accounts.appendName(nil, n), ID: strconv.AppendInt([]byte(t.run), n, 10), Amount: t.amount()}
	to := t.accounts.appendName(nil, t.random.Int64())
	if bytes.Equal(to, tx.Account) {
		to = t.accounts.appendName(nil, n+1)
	}
	switch pick := t.random.IntN(10); {
	case pick < 5 && !bytes.Equal(to, tx.Account):
		tx.Command, tx.To = ledger.Transfer, to
	case pick < 6:
		tx.Command = ledger.Withdraw
	case len(t.holds) == 0 || (pick < 8 && len(t.holds) < maxHolds):
		tx.Command = ledger.Hold
		t.holds = append(t.holds, tx)
	default:
		hold := t.holds[0]
		t.holds = t.holds[1:]
		tx = ledger.Transaction{Account: hold.Account, ID: tx.ID, Command: ledger.Capture, Of: hold.ID}
		if t.random.IntN(4) == 0 {
			tx.Command = ledger.Release
		}
	}
	return tx
}

// amount is from 1 to 99. One in twenty is a thousand times that, and so is likely to be declined.
func (t *teller) amount() ledger.Amount {
	amount := 1 + t.random.Int64N(99)
	if t.random.IntN(20) == 0 {
		amount *= 1000
	}
	return ledger.WholeAmount(amount)
}
