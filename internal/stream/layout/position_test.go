package layout

import (
	"testing"

	"bankbalance/internal/kafka"
)

func TestEachOffsetKeepsTheMappingThatItWasReadBy(t *testing.T) {
	t.Parallel()
	p := &Position{Sources: []Progress{{Topic: "in", Next: 5}}}
	p.Remap([]byte("1"))
	p.Sources = []Progress{{Topic: "in", Next: 8}, {Topic: "in", Partition: 1, Next: 2}} // the input has grown
	p.Remap([]byte("2"))
	for at, want := range map[[2]int]int{{0, 4}: -1, {0, 5}: 0, {0, 7}: 0, {0, 8}: 1, {1, 0}: 0, {1, 2}: 1, {2, 0}: 1} {
		if got := p.MappingAt(kafka.Partition{Topic: "in", Index: int32(at[0])}, int64(at[1])); got != want {
			t.Errorf("partition and offset %v have the mapping %d, want %d", at, got, want)
		}
	}
}
