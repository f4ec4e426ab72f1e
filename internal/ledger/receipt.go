package ledger

import (
	"bytes"
	"encoding/binary"
)

// commandMark begins the receipt of a command. No packed amount begins with it, so a plain receipt is as format 1 had it.
const commandMark = 0xff

// AppendReceipt appends what is remembered under the transaction's id: any command, its amount, its stated time, and any digests.
func (t *Transaction) AppendReceipt(dst []byte) []byte {
	if t.Command != Plain {
		dst = t.packCommand(append(dst, commandMark))
	}
	dst = binary.AppendVarint(t.Amount.Pack(dst), int64(t.Time))
	if t.Layout != 0 {
		dst = t.packDigests(dst)
	}
	return dst
}

// ReadReceipt sets the parts that AppendReceipt wrote.
func (t *Transaction) ReadReceipt(receipt []byte) (err error) {
	t.Command, t.To, t.Of, t.From = Plain, nil, nil, nil
	if len(receipt) > 0 && receipt[0] == commandMark {
		if receipt, err = t.unpackCommand(receipt[1:]); err != nil {
			return err
		}
	}
	if t.Amount, receipt, err = UnpackAmount(receipt); err != nil {
		return err
	}
	millis, n := binary.Varint(receipt)
	if n <= 0 {
		return errPacked
	}
	t.Time, t.Layout, t.Description = Time(millis), 0, 0
	if len(receipt) == n+digestBytes {
		t.Layout, t.Description = unpackDigests(receipt[n:])
	}
	return nil
}

const digestBytes = 8

func (t *Transaction) packDigests(dst []byte) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(dst, t.Layout), t.Description)
}

func unpackDigests(packed []byte) (layout, description uint32) {
	return binary.BigEndian.Uint32(packed), binary.BigEndian.Uint32(packed[4:])
}

// CheckRepeat compares the transaction with the receipt of the first one with its id.
// It returns nil for a plain repeat, and a *Refusal if they are two payments.
func (t *Transaction) CheckRepeat(receipt []byte) error {
	var first Transaction
	if err := first.ReadReceipt(receipt); err != nil {
		return err
	}
	return t.CheckRepeatOf(&first)
}

// CheckRepeatOf is CheckRepeat for the first transaction itself.
func (t *Transaction) CheckRepeatOf(first *Transaction) error {
	switch {
	case first.Command != t.Command:
		return refuse(IDConflict, "id %.60q was used with the command %q, not %q", t.ID, first.Command, t.Command)
	case !bytes.Equal(first.To, t.To):
		return refuse(IDConflict, "id %.60q was used for a transfer to %.60q, not %.60q", t.ID, first.To, t.To)
	case !bytes.Equal(first.Of, t.Of):
		return refuse(IDConflict, "id %.60q was used for a %s of %.60q, not %.60q", t.ID, t.Command, first.Of, t.Of)
	case first.Amount.Cmp(t.Amount) != 0:
		return refuse(IDConflict, "id %.60q was counted with the amount %s, not %s", t.ID, first.Amount, t.Amount)
	case first.Time != NoTime && t.Time != NoTime && first.Time != t.Time:
		return refuse(IDConflict, "id %.60q was counted with the time %s, not %s", t.ID, first.Time, t.Time)
	case t.Layout != 0 && first.Layout == t.Layout && first.Description != t.Description:
		return refuse(IDConflict, "id %.60q was counted for a row with another description: if this is a second payment, send it with an id of its own", t.ID)
	}
	return nil
}
