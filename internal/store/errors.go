package store

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
)

var (
	// ErrDamaged means that the store's files cannot be trusted. Discard them and rebuild.
	ErrDamaged = errors.New("the store is damaged")
	// ErrUnusable means that the system does not let the store work. The files are sound, and must stay.
	ErrUnusable = errors.New("the state folder cannot be used")
	// ErrDiskFull is the ErrUnusable for lack of room.
	ErrDiskFull = fmt.Errorf("%w: its disk is full", ErrUnusable)
	// ErrNewerFormat means that a later release wrote the store.
	ErrNewerFormat = errors.New("the store was written by a newer release")
	// ErrReleased means that a table was read after its Release.
	ErrReleased = errors.New("the task has left this store")

	errClosing = errors.New("the store is closing")
)

// refusals are the errors that come from the system's limits and rules, whatever is in the files.
var refusals = []syscall.Errno{
	syscall.ENFILE, syscall.EMFILE, syscall.ENOMEM, syscall.EACCES, syscall.EPERM, syscall.EROFS, syscall.ENOSPC, syscall.EDQUOT,
}

func damaged(err error) error { return fmt.Errorf("%w: %w", ErrDamaged, err) }

// classify makes an error from the files an ErrUnusable or an ErrDamaged, unless it is one of this package's already.
func classify(err error) error {
	if err == nil || errors.Is(err, ErrUnusable) || errors.Is(err, ErrDamaged) || errors.Is(err, ErrNewerFormat) {
		return err
	}
	for _, refusal := range refusals {
		if strings.Contains(err.Error(), ": "+refusal.Error()) { // Badger passes on only the text of a cause
			return fmt.Errorf("%w: %w. Nothing is lost: remove the cause, and start again", ErrUnusable, err)
		}
	}
	return damaged(err)
}

// catch turns a panic, which is how Badger reports some kinds of damage, into an error.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
}
