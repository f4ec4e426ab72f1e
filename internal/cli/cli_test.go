package cli

import (
	"context"
	"errors"
	"fmt"
	"testing"
)

func TestEscapeLeavesNothingForATerminalToActOn(t *testing.T) {
	for text, want := range map[string]string{
		`José 김 "a\b"`:        `José 김 "a\b"`,
		"\x1b[2J\a\r\n\t\x7f": `\x1b[2J\a\r\n\t\x7f`,
		"\u009b\u202e":        `\u009b\u202e`,
		"a\xff\x9b":           `a\xff\x9b`,
	} {
		if got := Escape(text); got != want {
			t.Errorf("%q is shown as %s, want %s", text, got, want)
		}
	}
}

func TestByteSize(t *testing.T) {
	for text, want := range map[string]ByteSize{"4096": 4096, "256MB": 256e6, "1.5 GiB": 3 << 29, "": -1, "-1": -1, "many": -1, "10EB": -1} {
		got := ByteSize(-1)
		if err := got.UnmarshalText([]byte(text)); got != want || (err != nil) != (want < 0) {
			t.Errorf("%q is %d (%v), want %d", text, got, err, want)
		}
	}
}

type haltError struct{ error }

func (haltError) ExitCode() int { return 3 }

func TestAnErrorMayPickTheExitCode(t *testing.T) {
	plain := errors.New("plain")
	if got := exitCode(fmt.Errorf("wrapped: %w", haltError{plain})); got != 3 || exitCode(plain) != 1 {
		t.Errorf("got %d and %d, want 3 and 1", got, exitCode(plain))
	}
}

func TestAFailureDuringAStopIsNotTakenForACleanStop(t *testing.T) {
	signal, failure := errors.New("terminated"), errors.New("disk full")
	for err, want := range map[error]bool{
		fmt.Errorf("reading: %w", context.Canceled): true,
		errors.Join(context.Canceled, signal):       true,
		failure:                                     false,
		errors.Join(context.Canceled, failure):      false,
	} {
		if onlyCanceled(err, signal) != want {
			t.Errorf("%q: want %v", err, want)
		}
	}
}
