package stream

import "fmt"

// A Halt ends the program because going on could give a wrong result. Restarting does not cure it.
type Halt struct{ Cause, Remedy string }

func (h *Halt) Error() string { return fmt.Sprintf("halted: %s. %s", h.Cause, h.Remedy) }

// ExitCode tells a halt from other failures.
func (*Halt) ExitCode() int { return 3 }

func halt(remedy, format string, args ...any) error {
	return &Halt{fmt.Sprintf(format, args...), remedy}
}

const (
	startOver     = `To recompute everything from the input, see "Starting over" in docs/operations.md`
	useNewRelease = "Run the release that wrote it, or a later one"
)
