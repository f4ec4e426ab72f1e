package ledger

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"

	"github.com/quagmt/udecimal"
)

// A Balance sums up an account's transactions. The zero value is an account that has none.
type Balance struct {
	Count int64
	Sum   Amount
	Time  Time // the latest seen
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
	return append(dst, `"}`...)
}

var balanceFields = []string{"count", "balance", "time"}

// ParseBalance reads an output record's value, the balancer's own or Kafka Streams'.
func (p *Parser) ParseBalance(value []byte) (b Balance, err error) {
	var f fields
	if err := p.read(value, balanceFields, &f); err != nil {
		return b, err
	}
	if f[0] == nil || f[1] == nil || f[2] == nil {
		return b, errors.New("a balance needs the fields count, balance and time")
	}
	if b.Count, err = strconv.ParseInt(string(f[0]), 10, 64); err != nil || b.Count < 0 {
		return b, fmt.Errorf("%.60q is not a count", []byte(f[0]))
	}
	if b.Sum, err = ParseAmount(text(f[1])); err != nil {
		// A sum may be wider than any one amount.
		if b.Sum.d, err = udecimal.Parse(string(text(f[1]))); err != nil {
			return b, fmt.Errorf("%.60q is not a sum of money", []byte(f[1]))
		}
	}
	b.Time, err = readTime(f[2])
	return b, err
}

// Pack appends the balance's stored form. Its parts mostly keep their length as
// they change, which lets the cache overwrite it in place.
func (b *Balance) Pack(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(b.Count))
	dst = binary.AppendUvarint(dst, uint64(b.Time))
	return b.Sum.Pack(dst)
}

// Unpack sets the balance to what Pack wrote.
func (b *Balance) Unpack(packed []byte) (err error) {
	count, n := binary.Uvarint(packed)
	at, m := binary.Uvarint(packed[max(n, 0):])
	if n <= 0 || m <= 0 {
		return errPacked
	}
	b.Count, b.Time = int64(count), Time(at)
	b.Sum, _, err = UnpackAmount(packed[n+m:])
	return err
}
