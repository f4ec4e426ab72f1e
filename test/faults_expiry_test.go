package test

import "testing"

// Catching up from an old store would miss the deletions that compaction has dropped since.
func TestAStoreOlderThanItsTombstonesIsRebuilt(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"windows still on": {"--window", "1h"}, "windows now off": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			old := j.instance()
			for i, a := range []*instance{old, j.instance()} {
				j.deposit("A", 10)
				a.start("--window", "1h").wantBalance("A", i+1, 10*(i+1))
				a.Stop()
				j.emptyGroup()
			}
			j.configure(j.stateTopic(), "delete.retention.ms=1")
			old.start(flags...).AwaitOutput("deletions may have expired")
			j.deposit("A", 5)
			old.wantBalance("A", 3, 25)
		})
	}
}
