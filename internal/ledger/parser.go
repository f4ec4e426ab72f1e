package ledger

import (
	"bytes"
	"encoding/hex"
	"errors"

	"bankbalance/internal/decode"
)

// A Parser reads JSON records whose fields have the usual names. It reuses its buffers, so it serves one goroutine. The zero value is ready.
type Parser struct{ json decode.JSON }

// The parts of a transaction, as indexes into Parts and PartNames.
const (
	NamePart = iota
	AmountPart
	TimePart
	IDPart
	CurrencyPart
	DigestPart
	CommandPart
	// These two are parts only beside a command.
	ToPart
	OfPart
	PartCount

	format1Parts = CurrencyPart
)

// PartNames are the usual names of the parts' fields.
var PartNames = [PartCount]string{"name", "amount", "time", "id", "currency", "row_digest", "command", "to", "of"}

// Parts are what a record says of a transaction, wherever in the record they stood.
type Parts [PartCount]decode.Value

// HasCommand reports whether the record names a command, known or not.
func (p *Parts) HasCommand() bool { return len(p[CommandPart].Text) > 0 }

// Parse reads an input record. The result is good until the next call, and may share memory with key and value. Any error is a *Refusal.
func (p *Parser) Parse(key, value []byte) (Transaction, error) {
	var parts Parts
	err := p.pick(value, PartNames[:ToPart], parts[:])
	if err == nil && parts.HasCommand() {
		err = p.pick(value, PartNames[:], parts[:])
	}
	if err != nil {
		return Transaction{}, err
	}
	var t Transaction
	err = t.Read(AccountOf(key, parts[NamePart]), &parts)
	return t, err
}

// ParseFormat1 reads a record as the release that stored format 1 did: it knew no currencies, and other forms of time.
func (p *Parser) ParseFormat1(key, value []byte) (Transaction, error) {
	var parts Parts
	if err := p.pick(value, PartNames[:format1Parts], parts[:]); err != nil {
		return Transaction{}, err
	}
	var t Transaction
	err := t.read(AccountOf(key, parts[NamePart]), &parts, readFormat1Time)
	return t, err
}

// pick checks that value is one JSON object, and takes the named fields from it.
func (p *Parser) pick(value []byte, names []string, into []decode.Value) error {
	document, err := p.json.Parse(value)
	if err == nil && document.Kind != decode.Object {
		return ErrNoObject
	}
	for i := 0; i < len(names) && err == nil; i++ {
		var at int
		if at, err = document.Find(names[i]); at >= 0 {
			into[i] = document.Fields[at].Value
		}
	}
	if failure, ok := errors.AsType[*decode.Error](err); ok {
		return &Refusal{Reason(failure.Reason), failure.Detail}
	}
	return err
}

// ErrNoObject refuses a value that has no fields.
var ErrNoObject = refuse(BadJSON, "the value is not a JSON object")

// AccountOf returns the record's key, or its name where it has no key.
func AccountOf(key []byte, name decode.Value) []byte {
	if len(key) == 0 && name.Kind == decode.String {
		return name.Text
	}
	return key
}

// Read sets the transaction to what the parts say, on the given account. Any error is a *Refusal.
func (t *Transaction) Read(account []byte, parts *Parts) error {
	return t.read(account, parts, ReadTime)
}

func (t *Transaction) read(account []byte, parts *Parts, readTime func(decode.Value) (Time, error)) (err error) {
	switch {
	case len(account) == 0:
		return refuse(BadAccount, "the record has no key, and no name that is a string with text in it")
	case len(account) > MaxNameBytes:
		return refuse(BadAccount, "the account has %d bytes; the limit is %d", len(account), MaxNameBytes)
	}
	*t = Transaction{Account: account}
	if parts.HasCommand() {
		if err := t.readCommand(parts); err != nil {
			return err
		}
	}
	hasAmount := parts[AmountPart].Kind != decode.Null
	if hasAmount {
		if t.Amount, err = ParseAmount(parts[AmountPart].Text); err != nil {
			return err
		}
	} else if t.Command == Plain {
		return refuse(BadAmount, "the record has no amount")
	}
	if t.Time, err = readTime(parts[TimePart]); err != nil {
		return err
	}
	if t.ID, err = ReadText(parts[IDPart], BadID, "id", MaxNameBytes); err != nil {
		return err
	}
	t.Layout, t.Description = readDigests(parts[DigestPart].Text)
	if t.Currency, err = readCurrency(parts[CurrencyPart]); err != nil {
		return err
	}
	return t.CheckCommand(hasAmount)
}

func (t *Transaction) readCommand(parts *Parts) (err error) {
	if t.Command, err = ParseCommand(parts[CommandPart].Text); err != nil {
		return err
	}
	if t.To, err = ReadText(parts[ToPart], BadCommand, `field "to"`, MaxNameBytes); err != nil {
		return err
	}
	t.Of, err = ReadText(parts[OfPart], BadCommand, `field "of"`, MaxNameBytes)
	return err
}

// ReadText returns a string's content, a number as it is spelled, or nil for null. It refuses other values for the given reason.
func ReadText(v decode.Value, reason Reason, what string, maxBytes int) ([]byte, error) {
	if v.Kind != decode.Null && v.Kind != decode.String && v.Kind != decode.Number {
		return nil, refuse(reason, "%s %.60q is neither a string nor a number", what, v.Text)
	}
	if len(v.Text) > maxBytes {
		return nil, refuse(reason, "the %s has %d bytes; the limit is %d", what, len(v.Text), maxBytes)
	}
	return v.Text, nil
}

// readCurrency returns the currency in capitals.
func readCurrency(v decode.Value) ([]byte, error) {
	text, err := ReadText(v, BadCurrency, "currency", MaxCurrencyBytes)
	for _, c := range text {
		if c < 'A' || c > 'Z' {
			return bytes.ToUpper(bytes.TrimSpace(text)), nil
		}
	}
	return text, err
}

// readDigests returns zeros for a field that `producer send` cannot have written.
func readDigests(text []byte) (layout, description uint32) {
	if len(text) != hex.EncodedLen(digestBytes) {
		return 0, 0
	}
	var packed [digestBytes]byte
	if _, err := hex.Decode(packed[:], text); err != nil {
		return 0, 0
	}
	return unpackDigests(packed[:])
}
