package layout

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"bankbalance/internal/stream/jobapi"
)

// Halted returns a *jobapi.Halt with the cause that the format gives.
func Halted(remedy, format string, args ...any) error {
	return &jobapi.Halt{Cause: fmt.Sprintf(format, args...), Remedy: remedy}
}

// A Loss says that Kafka lacks records which it has committed. A deposed leader's answers look
// the same, so the engine believes it only once new terms have met it again for a while.
type Loss struct{ Halt *jobapi.Halt }

func (l *Loss) Error() string { return l.Halt.Cause }

// Lost returns a *Loss with the cause that the format gives.
func Lost(format string, args ...any) error {
	const remedy = "Keep a copy of the state folder, and find out how Kafka lost data. " + StartOver
	return &Loss{&jobapi.Halt{Cause: fmt.Sprintf(format, args...), Remedy: remedy}}
}

// Remedies that several halts share.
const (
	StartOver      = `To restore a backup, or to recompute everything from an input that is whole, see "Starting over" in docs/operations.md`
	IfCopied       = "A job cannot run on copies of its topics: run `balancer export` on the old cluster, and `balancer import` on this one"
	MoveToNewInput = "Keep the results: run `balancer export`, then `balancer import --start-at earliest` under a new --group and output. Starting over would lose what the old input held"
	Resize         = "Run `balancer export`, then `balancer import --partitions` under a new --group and output"
	StopOutsider   = "Stop whatever else writes to that topic. " + StartOver
	UseNewRelease  = "Run the release that wrote it, or a later one"
)

// A Gap is a range of offsets that Kafka deleted before they were read.
type Gap struct {
	Topic       string
	Partition   int32
	First, Last int64
}

func (g Gap) String() string {
	return fmt.Sprintf("%s:%d:%d-%d", g.Topic, g.Partition, g.First, g.Last)
}

// MarshalText spells the gap as TOPIC:PARTITION:FIRST-LAST.
func (g Gap) MarshalText() ([]byte, error) { return []byte(g.String()), nil }

// UnmarshalText reads what MarshalText writes.
func (g *Gap) UnmarshalText(text []byte) error {
	var numbers string
	g.Topic, numbers, _ = strings.Cut(string(text), ":")
	if _, err := fmt.Sscanf(numbers, "%d:%d-%d", &g.Partition, &g.First, &g.Last); err != nil || g.String() != string(text) {
		return fmt.Errorf("%q is not TOPIC:PARTITION:FIRST-LAST, as the halt's message gives it", text)
	}
	return nil
}

// Accept halts with the cause, unless the operator has named each of the gaps.
func (l *Layout) Accept(gaps []Gap, cause string) error {
	names, accepted := make([]string, len(gaps)), true
	for i, gap := range gaps {
		names[i], accepted = gap.String(), accepted && slices.Contains(l.AcceptLost, gap)
	}
	list := strings.Join(names, ",")
	if !accepted {
		return Halted("To go on without those records, start with --accept-lost-input "+list+", then send again what they held", "%s", cause)
	}
	if len(gaps) > 0 {
		slog.Warn("going on without lost input", "gap", list)
	}
	return nil
}
