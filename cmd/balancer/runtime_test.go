package main

import "testing"

func TestTheGaugeRisesAtOnceAndFallsAtATick(t *testing.T) {
	t.Parallel()
	const little, much = 100 << 10, 10 << 20
	var (
		g         gauge
		allocated uint64
	)
	for i, step := range []struct {
		look  func(uint64, bool)
		bytes uint64
		asked bool
		want  load
	}{
		{g.glance, little, false, working},
		{g.tick, much, false, working},
		{g.tick, little, false, resting},
		{g.glance, little, true, resting},
		{g.glance, much, false, working},
		{g.glance, little, true, answering},
		{g.tick, much, true, answering},
		{g.glance, much, false, answering},
		{g.tick, much, false, working},
	} {
		allocated += step.bytes
		if step.look(allocated, step.asked); g.load != step.want {
			t.Fatalf("step %d leaves the load %d, want %d", i, g.load, step.want)
		}
	}
}
