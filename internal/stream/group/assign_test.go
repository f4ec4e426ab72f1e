package group

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "500")
	os.Exit(m.Run())
}

// settle runs rebalances until no task is left to move. Between two, all standbys catch up and all outgoing tasks stop.
func settle(t *rapid.T, tasks int32, candidates []candidate) []Member {
	for range 7 {
		members := assign(tasks, candidates)
		checkPlan(t, tasks, candidates, members)
		moving := false
		for i, m := range members {
			moving = moving || len(m.Incoming) > 0
			candidates[i].Holds, candidates[i].Runs = map[int32]Holding{}, m.Staying()
			for _, task := range slices.Concat(m.Standby, m.Outgoing) {
				candidates[i].Holds[task] = HoldsCopy
			}
			for _, task := range m.Staying() {
				candidates[i].Holds[task] = HoldsTask
			}
		}
		if !moving {
			return members
		}
	}
	t.Fatal("tasks keep moving")
	return nil
}

func checkPlan(t *rapid.T, tasks int32, candidates []candidate, members []Member) {
	for task := range tasks {
		owners, copies, warmSomewhere, ownerWarm := 0, 0, false, false
		for i, m := range members {
			warm := candidates[i].Holds[task] >= HoldsCopy
			warmSomewhere = warmSomewhere || warm
			switch {
			case slices.Contains(m.Active, task):
				owners, ownerWarm = owners+1, warm
			case slices.Contains(candidates[i].Runs, task):
				t.Fatalf("task %d is taken from a member that still runs it: %+v", task, members)
			case slices.Contains(m.Standby, task):
				copies++
			}
		}
		if owners != 1 || warmSomewhere != ownerWarm || copies < min(candidates[0].Standbys, len(members)-1) {
			t.Fatalf("task %d has %d owners (warm: %v) and %d standbys in %+v", task, owners, ownerWarm, copies, members)
		}
	}
}

func TestTasksSpreadEvenlyAndMoveOnlyToWarmCopies(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tasks, standbys := rapid.Int32Range(1, 20).Draw(t, "tasks"), rapid.IntRange(0, 2).Draw(t, "standbys")
		var candidates []candidate
		for step := range 8 {
			at := rapid.IntRange(0, len(candidates)).Draw(t, "at")
			if len(candidates) > 1 && at < len(candidates) && rapid.Bool().Draw(t, "leaves") {
				candidates = slices.Delete(candidates, at, at+1)
			} else {
				candidates = slices.Insert(candidates, at, candidate{Instance: fmt.Sprint(step), Standbys: standbys})
			}
			members := settle(t, tasks, candidates)
			for i, again := range assign(tasks, candidates) {
				if n, fair := len(again.Active), int(tasks)/len(members); n != fair && n != fair+1 {
					t.Fatalf("uneven: %+v", members)
				}
				if !slices.Equal(again.Active, members[i].Active) {
					t.Fatalf("a rebalance without a change moved tasks from %v to %v", members[i].Active, again.Active)
				}
			}
		}
	})
}
