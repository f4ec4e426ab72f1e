package stream

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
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

// accept halts with the cause, unless the operator has named each of the gaps.
func (t *term) accept(gaps []Gap, cause string) error {
	names, accepted := make([]string, len(gaps)), true
	for i, gap := range gaps {
		names[i], accepted = gap.String(), accepted && slices.Contains(t.engine.options.AcceptLost, gap)
	}
	list := strings.Join(names, ",")
	if !accepted {
		return halt("To go on without those records, start with --accept-lost-input "+list+", then send again what they held", "%s", cause)
	}
	if len(gaps) > 0 {
		slog.Warn("going on without lost input", "gap", list)
	}
	return nil
}
