package job

import (
	"bytes"

	"bankbalance/internal/journal"
	"bankbalance/internal/ledger"
	"bankbalance/internal/stream/jobapi"
)

// A message is what the balance job's first step has read: a transaction, or just its id and why it does not count.
type message struct {
	ledger.Transaction
	refusal *jobapi.Rejection
	texts   []byte // the transaction's own copy of what the reader has lent
}

// Pack writes a byte that is 1 for a refusal. Then come the transaction, or the reason, the detail and the id, with a zero byte after each of the first two.
func (m *message) Pack(dst []byte) []byte {
	if m.refusal == nil {
		return m.Transaction.Pack(append(dst, 0))
	}
	dst = append(append(append(dst, 1), m.refusal.Reason...), 0)
	dst = append(append(dst, bytes.ReplaceAll([]byte(m.refusal.Detail), []byte{0}, nil)...), 0)
	return append(dst, m.ID...)
}

func (m *message) Unpack(packed []byte) error {
	m.refusal = nil
	if len(packed) > 0 && packed[0] == 0 {
		return m.Transaction.Unpack(packed[1:])
	}
	parts := bytes.SplitN(packed, []byte{0}, 3)
	if len(parts) < 3 {
		return errUnreadable
	}
	m.Transaction, m.refusal = ledger.Transaction{ID: parts[2]}, &jobapi.Rejection{Reason: string(parts[0][1:]), Detail: string(parts[1])}
	return nil
}

// UsualID implements jobapi.Identifier.
func (*balancer) UsualID(m *message) journal.ID { return journal.ID{Space: usedID, Text: m.ID} }

// ReadMessage sets all of tx but its account to what a stray or a credit carries. It returns the refusal of a record that does not count.
func ReadMessage(packed []byte, tx *ledger.Transaction) (*jobapi.Rejection, error) {
	var m message
	err := m.Unpack(packed)
	*tx = m.Transaction
	return m.refusal, err
}
