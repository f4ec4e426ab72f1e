package ledger

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"

	"github.com/quagmt/udecimal"

	"bankbalance/internal/decode"
)

// A Balance sums up an account's transactions. The zero value is an account that has none.
type Balance struct {
	Count int64
	Sum   Amount
	Time  Time // the latest seen
	// Currency is that of the first transaction that stated one, in capitals. The balance owns its bytes.
	Currency []byte
	// Held is the sum of the open holds. No command takes the balance, less that, below Floor.
	Held, Floor Amount
	// Journaled says that the last transaction is known to have an entry in the journal. It is stored, but not published.
	Journaled bool
}

// TakeCurrency gives the account a transaction's currency if it has none yet, and refuses another with a *Refusal.
func (b *Balance) TakeCurrency(currency []byte) error {
	if len(b.Currency) == 0 {
		b.Currency = append(b.Currency, currency...)
	}
	return b.CheckCurrency(currency)
}

// CheckCurrency is TakeCurrency, but changes nothing.
func (b *Balance) CheckCurrency(currency []byte) error {
	if refusal := b.refuseCurrency(currency); refusal != nil {
		return refusal
	}
	return nil
}

func (b *Balance) refuseCurrency(currency []byte) *Refusal {
	if len(currency) == 0 || len(b.Currency) == 0 || bytes.Equal(currency, b.Currency) {
		return nil
	}
	return refuse(OtherCurrency, "the account is in %q, and this record is in %q", b.Currency, currency)
}

// Add counts one transaction.
func (b *Balance) Add(amount Amount, at Time) {
	b.Count++
	b.Sum = b.Sum.Add(amount)
	b.Time = max(b.Time, at)
}

// AppendJSON appends the balance as an output record's value.
func (b *Balance) AppendJSON(dst []byte) []byte {
	dst = strconv.AppendInt(append(dst, `{"count":`...), b.Count, 10)
	dst = b.Sum.Append(append(dst, `,"balance":`...))
	dst = b.Time.Append(append(dst, `,"time":"`...))
	dst = appendText(append(dst, '"'), `,"currency":`, b.Currency)
	if b.Held.Sign() != 0 {
		dst = b.Held.Append(append(dst, `,"held":`...))
	}
	if b.Floor.Sign() != 0 {
		dst = b.Floor.Append(append(dst, `,"floor":`...))
	}
	return append(dst, '}')
}

var balanceFields = [...]string{"count", "balance", "time", "currency", "held", "floor"}

// ParseBalance reads an output record's value, the balancer's own or Kafka Streams'.
func (p *Parser) ParseBalance(value []byte) (b Balance, err error) {
	var fields [len(balanceFields)]decode.Value
	if err := p.pick(value, balanceFields[:], fields[:]); err != nil {
		return b, err
	}
	count, sum, at := fields[0].Text, fields[1].Text, fields[2]
	if count == nil || sum == nil || at.Kind == decode.Null {
		return b, errors.New("a balance needs the fields count, balance and time")
	}
	if b.Count, err = strconv.ParseInt(string(count), 10, 64); err != nil || b.Count < 0 {
		return b, fmt.Errorf("%.60q is not a count", count)
	}
	if b.Sum, err = ParseSum(sum); err != nil {
		return b, err
	}
	if b.Held, err = ParseSum(fields[4].Text); err != nil {
		return b, err
	}
	if b.Floor, err = ParseSum(fields[5].Text); err != nil {
		return b, err
	}
	if b.Time, err = readFormat1Time(at); err != nil {
		return b, err
	}
	currency, err := readCurrency(fields[3])
	b.Currency = bytes.Clone(currency)
	return b, err
}

// ParseSum reads an amount that may be wider than any one transaction's. A field that is missing is 0.
func ParseSum(text []byte) (sum Amount, err error) {
	if text == nil {
		return sum, nil
	}
	if sum, err = ParseAmount(text); err == nil {
		return sum, nil
	}
	if sum.d, err = udecimal.Parse(string(text)); err != nil {
		return sum, fmt.Errorf("%.60q is not a sum of money", text)
	}
	return sum, nil
}

// Pack appends the balance's stored form, which ends early where the rest is not set. Its parts mostly
// keep their length as they change, which lets the cache overwrite it in place.
func (b *Balance) Pack(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(b.Count))
	dst = binary.AppendUvarint(dst, uint64(b.Time))
	dst = b.Sum.Pack(dst)
	hasLimits := b.Held.Sign() != 0 || b.Floor.Sign() != 0
	if flags := flagIf(b.Journaled, rowJournaled) | flagIf(hasLimits, rowHasLimits); flags != 0 || len(b.Currency) > 0 {
		dst = append(dst, flags)
		if hasLimits {
			dst = b.Floor.Pack(b.Held.Pack(dst))
		}
		dst = append(dst, b.Currency...)
	}
	return dst
}

// The flags in the byte after a packed balance's sum. A balance with no flag and no currency ends before that byte.
const (
	rowJournaled = 1
	rowHasLimits = 2 // Held and Floor follow
)

// Unpack sets the balance to what Pack wrote.
func (b *Balance) Unpack(packed []byte) (err error) {
	count, n := binary.Uvarint(packed)
	at, m := binary.Uvarint(packed[max(n, 0):])
	if n <= 0 || m <= 0 {
		return errPacked
	}
	*b = Balance{Count: int64(count), Time: Time(at), Currency: b.Currency[:0]}
	if b.Sum, packed, err = UnpackAmount(packed[n+m:]); err != nil || len(packed) == 0 {
		return err
	}
	flags, packed := packed[0], packed[1:]
	if flags&rowHasLimits != 0 {
		packed, err = unpackAmounts(packed, &b.Held, &b.Floor)
	}
	b.Journaled, b.Currency = flags&rowJournaled != 0, append(b.Currency, packed...)
	return err
}

func unpackAmounts(packed []byte, amounts ...*Amount) (rest []byte, err error) {
	for _, amount := range amounts {
		if *amount, packed, err = UnpackAmount(packed); err != nil {
			return nil, err
		}
	}
	return packed, nil
}
