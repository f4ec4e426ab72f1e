package stream

import (
	"fmt"
	"strings"
)

// A Gap is a range of input offsets that Kafka deleted before they were read.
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
