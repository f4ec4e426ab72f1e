package ledger

import "encoding/json/jsontext"

// MaxNameBytes bounds an account and an id.
const MaxNameBytes = 1024

// A Transaction is one movement of money on one account.
type Transaction struct {
	Account []byte
	Amount  Amount
	Time    Time   // NoTime if none was stated
	ID      []byte // empty if there is none
}

// AppendJSON appends the transaction as an input record's value.
// Bytes of the account or id that are not UTF-8 become U+FFFD.
func (t *Transaction) AppendJSON(dst []byte) []byte {
	dst, _ = jsontext.AppendQuote(append(dst, `{"name":`...), t.Account)
	dst = t.Amount.Append(append(dst, `,"amount":`...))
	if t.Time != NoTime {
		dst = append(t.Time.Append(append(dst, `,"time":"`...)), '"')
	}
	if len(t.ID) > 0 {
		dst, _ = jsontext.AppendQuote(append(dst, `,"id":`...), t.ID)
	}
	return append(dst, '}')
}
