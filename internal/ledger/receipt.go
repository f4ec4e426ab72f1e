package ledger

import "encoding/binary"

// AppendReceipt appends what is remembered under the transaction's id: its amount and stated time.
func (t *Transaction) AppendReceipt(dst []byte) []byte {
	return binary.AppendVarint(t.Amount.Pack(dst), int64(t.Time))
}

// CheckRepeat holds the transaction against the receipt of the first one with its id.
// It returns nil for a plain repeat, and a *Refusal if the amounts or stated times differ.
func (t *Transaction) CheckRepeat(receipt []byte) error {
	amount, rest, err := UnpackAmount(receipt)
	if err != nil {
		return err
	}
	millis, n := binary.Varint(rest)
	switch at := Time(millis); {
	case n <= 0:
		return errPacked
	case amount.Cmp(t.Amount) != 0:
		return refuse(IDConflict, "id %.60q was counted with the amount %s, not %s", t.ID, amount, t.Amount)
	case at != NoTime && t.Time != NoTime && at != t.Time:
		return refuse(IDConflict, "id %.60q was counted with the time %s, not %s", t.ID, at, t.Time)
	}
	return nil
}
