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

// A Transaction is one movement of money on one account, or a command that asks for one.
type Transaction struct {
	Account  []byte
	Amount   Amount // 0 if a command has left it out
	Time     Time   // NoTime if none was stated
	ID       []byte // empty if there is none
	Currency []byte // empty if none was stated
	// Layout and Description are digests of the file that the transaction was a row of, and of the row's text. 0 is none.
	Layout, Description uint32

	Command Command
	To      []byte // the account that a transfer pays
	Of      []byte // the id of the transaction that the command settles
	From    []byte // the account from which a credit or a return comes
}

// Own copies the transaction's texts, all but the account, into the buffer, and returns that for the next use.
func (t *Transaction) Own(buffer []byte) []byte {
	buffer = buffer[:0]
	for _, text := range [...]*[]byte{&t.ID, &t.Currency, &t.To, &t.Of, &t.From} {
		if len(*text) > 0 {
			buffer = append(buffer, *text...)
			*text = buffer[len(buffer)-len(*text) : len(buffer) : len(buffer)]
		}
	}
	return buffer
}

// AppendJSON appends the transaction as an input record's value.
// Bytes of the account or id that are not UTF-8 become U+FFFD.
func (t *Transaction) AppendJSON(dst []byte) []byte {
	dst, _ = jsontext.AppendQuote(append(dst, `{"name":`...), t.Account)
	if t.HasAmount() {
		dst = t.Amount.Append(append(dst, `,"amount":`...))
	}
	if t.Time != NoTime {
		dst = append(t.Time.Append(append(dst, `,"time":"`...)), '"')
	}
	dst = appendText(appendText(dst, `,"id":`, t.ID), `,"currency":`, t.Currency)
	if t.Command != Plain {
		dst = append(append(append(dst, `,"command":"`...), t.Command.String()...), '"')
		dst = appendText(appendText(dst, `,"to":`, t.To), `,"of":`, t.Of)
	}
	if t.Layout != 0 {
		var packed [digestBytes]byte
		dst = append(hex.AppendEncode(append(dst, `,"row_digest":"`...), t.packDigests(packed[:0])), '"')
	}
	return append(dst, '}')
}

// appendText appends a field of a JSON object, unless its text is empty.
func appendText(dst []byte, head string, text []byte) []byte {
	if len(text) > 0 {
		dst, _ = jsontext.AppendQuote(append(dst, head...), text)
	}
	return dst
}

// Pack appends the form in which the transaction travels to its account's task. It leaves out the account.
func (t *Transaction) Pack(dst []byte) []byte {
	return t.AppendReceipt(packText(packText(dst, t.ID), t.Currency))
}

// Unpack sets all but the account to what Pack wrote. The transaction then shares memory with packed.
func (t *Transaction) Unpack(packed []byte) (err error) {
	if packed, err = unpackTexts(packed, &t.ID, &t.Currency); err != nil {
		return err
	}
	return t.ReadReceipt(packed)
}

func packText(dst, text []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

func unpackText(packed []byte) (text, rest []byte, err error) {
	length, n := binary.Uvarint(packed)
	if n <= 0 || length > uint64(len(packed)-n) {
		return nil, nil, errPacked
	}
	return packed[n:][:length:length], packed[n:][length:], nil
}

func unpackTexts(packed []byte, texts ...*[]byte) (rest []byte, err error) {
	for _, text := range texts {
		if *text, packed, err = unpackText(packed); err != nil {
			return nil, err
		}
	}
	return packed, nil
}
