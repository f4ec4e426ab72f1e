package jobapi

import (
	"errors"
	"fmt"
)

// An Outcome is what came of a record that was applied.
type Outcome uint8

// The outcomes.
const (
	Counted     Outcome = iota
	CountedLate         // counted, but too late for its window
	Repeated            // its id was counted before
)

// ErrSkip passes a record over on purpose.
var ErrSkip = errors.New("the record is skipped")

// A Rejection makes a record a dead letter.
type Rejection struct{ Reason, Detail string }

func (r *Rejection) Error() string { return r.Detail }

// The engine's own reasons for a Rejection.
const (
	TooLarge     = "too_large"
	NoKey        = "no_key"
	BadTimestamp = "bad_timestamp"
	BadOrigin    = "bad_origin"
)

// Reject returns a *Rejection.
func Reject(reason, format string, args ...any) error {
	return &Rejection{reason, fmt.Sprintf(format, args...)}
}

// A Delay says "not now", as when a schema registry is down. The record's task commits
// what came before, and tries the record again until it works. Other tasks go on.
type Delay struct{ Cause error }

func (d *Delay) Error() string { return d.Cause.Error() }

// A Halt ends the program because going on could give a wrong result. Restarting does not cure it.
type Halt struct{ Cause, Remedy string }

func (h *Halt) Error() string { return fmt.Sprintf("halted: %s. %s", h.Cause, h.Remedy) }

// ExitCode tells a halt from other failures.
func (*Halt) ExitCode() int { return 3 }
