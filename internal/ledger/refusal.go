// Package ledger is the arithmetic of money: amounts, times, bank transactions
// and balances. It does no I/O and reads no clock.
package ledger

import (
	"fmt"

	"bankbalance/internal/decode"
)

// A Reason is the stable name under which a record is refused.
type Reason string

// The reasons for which a record is not a bank transaction, or does not count.
const (
	BadJSON       Reason = decode.BadJSON
	BadAccount    Reason = "bad_account"
	BadAmount     Reason = "bad_amount"
	BadTime       Reason = "bad_time"
	BadID         Reason = "bad_id"
	BadCommand    Reason = "bad_command"
	TooOld        Reason = "too_old"
	BadCurrency   Reason = "bad_currency"
	OtherCurrency Reason = "other_currency"
	IDConflict    Reason = "id_conflict"
)

// A Refusal says why a record does not count.
type Refusal struct {
	Reason Reason
	Detail string
}

func (r *Refusal) Error() string { return r.Detail }

func refuse(reason Reason, format string, args ...any) *Refusal {
	return &Refusal{reason, fmt.Sprintf(format, args...)}
}
