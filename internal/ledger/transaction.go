package ledger

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json/jsontext"
)

const (
	// MaxNameBytes bounds an account and an id.
	MaxNameBytes = 1024
	// MaxCurrencyBytes leaves room for names of tokens and points.
	MaxCurrencyBytes = 64
)

// A Transaction is one movement of money on one account.
type Transaction struct {
	Account  []byte
	Amount   Amount
	Time     Time   // NoTime if none was stated
	ID       []byte // empty if there is none
	Currency []byte // empty if none was stated
	// Layout and Description are digests of the file that the transaction was a row of, and of the row's text. 0 is none.
	Layout, Description uint32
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
	dst = appendCurrency(dst, t.Currency)
	if t.Layout != 0 {
		var packed [digestBytes]byte
		dst = append(hex.AppendEncode(append(dst, `,"row_digest":"`...), t.packDigests(packed[:0])), '"')
	}
	return append(dst, '}')
}

func appendCurrency(dst, currency []byte) []byte {
	if len(currency) > 0 {
		dst, _ = jsontext.AppendQuote(append(dst, `,"currency":`...), currency)
	}
	return dst
}

// Pack appends the form in which the transaction travels to its account's task. It leaves out the account.
func (t *Transaction) Pack(dst []byte) []byte {
	dst = append(binary.AppendUvarint(dst, uint64(len(t.ID))), t.ID...)
	dst = append(binary.AppendUvarint(dst, uint64(len(t.Currency))), t.Currency...)
	return t.AppendReceipt(dst)
}

// Unpack sets all but the account to what Pack wrote. The transaction then shares memory with packed.
func (t *Transaction) Unpack(packed []byte) error {
	for _, text := range []*[]byte{&t.ID, &t.Currency} {
		length, n := binary.Uvarint(packed)
		if n <= 0 || length > uint64(len(packed)-n) {
			return errPacked
		}
		*text, packed = packed[n:][:length], packed[n:][length:]
	}
	return t.ReadReceipt(packed)
}
