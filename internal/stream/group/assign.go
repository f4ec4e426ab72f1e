package group

import (
	"cmp"
	"slices"
)

// A candidate is what an instance says of itself when it joins.
type candidate struct {
	Instance string            `json:"instance"`
	Address  string            `json:"address"`
	Standbys int               `json:"standbys"`
	Holds    map[int32]Holding `json:"holds"`
	// Runs are the tasks that it goes on running during the rebalance, by the plan of that Generation.
	Runs       []int32 `json:"runs,omitempty"`
	Generation int32   `json:"generation,omitzero"`
	// Nonce differs at each join, since the broker rebalances for a follower only if its data has changed.
	Nonce int64 `json:"nonce"`
}

// A Holding is how much of a task an instance has. More is better.
type Holding int

// The holdings.
const (
	holdsNothing Holding = iota
	HoldsPart            // a store that has yet to catch up
	HoldsCopy            // a standby that has caught up
	HoldsTask            // it ran the task last
)

// assign spreads the tasks evenly, and leaves each where its state is. The members are in the candidates' order.
//
// A task moves in three plans. In the first, the instance that should have it gets a standby. Once that has
// caught up, the second tells the instance that runs the task to stop it. The third gives the task away.
func assign(tasks int32, candidates []candidate) []Member {
	members, standbys := make([]Member, len(candidates)), 0
	for i, c := range candidates {
		members[i] = Member{Instance: c.Instance, Address: c.Address, Standbys: c.Standbys}
		standbys = max(standbys, min(c.Standbys, len(candidates)-1))
	}
	runners := runnersOf(candidates)
	for i, target := range spread(tasks, candidates) {
		task := int32(i)
		next := warmest(task, target, candidates)
		owner, running := runners[task]
		if !running {
			owner = next
		}
		members[owner].Active = append(members[owner].Active, task)
		if owner != next {
			members[owner].Outgoing = append(members[owner].Outgoing, task)
		}
		for _, taker := range slices.Compact([]int{next, target}) {
			if m := &members[taker]; taker != owner {
				m.Standby, m.Incoming = append(m.Standby, task), append(m.Incoming, task)
			}
		}
	}
	for task := range tasks {
		placeStandbys(task, standbys, (int(tasks)*standbys+len(members)-1)/len(members), members, candidates)
	}
	for i, m := range members {
		cold := func(task int32) bool { return candidates[i].Holds[task] < HoldsCopy }
		members[i].Warming = len(m.Incoming) > 0 || slices.ContainsFunc(m.Standby, cold)
	}
	return members
}

// runnersOf says which candidate runs each task. Of two that claim one, the one with the older plan has lost it unawares.
func runnersOf(candidates []candidate) map[int32]int {
	runners := map[int32]int{}
	for i, c := range candidates {
		for _, task := range c.Runs {
			if other, claimed := runners[task]; !claimed || c.Generation > candidates[other].Generation {
				runners[task] = i
			}
		}
	}
	return runners
}

// warmest returns the target, unless it has no copy of the task that has caught up and another candidate does.
func warmest(task int32, target int, candidates []candidate) int {
	best := target
	for i, c := range candidates {
		if candidates[target].Holds[task] < HoldsCopy && c.Holds[task] >= HoldsCopy && c.Holds[task] > candidates[best].Holds[task] {
			best = i
		}
	}
	return best
}

// spread gives each task the index of the candidate that should run it in the end.
func spread(tasks int32, candidates []candidate) []int {
	targets, load := slices.Repeat([]int{-1}, int(tasks)), make([]int, len(candidates))
	least, extras := int(tasks)/len(candidates), int(tasks)%len(candidates)
	for want := HoldsTask; want >= holdsNothing; want-- {
		for task := range targets {
			best := -1
			for i, c := range candidates {
				hasRoom := load[i] < least || (load[i] == least && extras > 0)
				if targets[task] < 0 && hasRoom && c.Holds[int32(task)] >= want && (best < 0 || load[i] < load[best]) {
					best = i
				}
			}
			if best >= 0 {
				if targets[task], load[best] = best, load[best]+1; load[best] > least {
					extras--
				}
			}
		}
	}
	return targets
}

// placeStandbys adds copies of a task until it has as many as wanted. One that is only warming up for a move does not count.
func placeStandbys(task int32, wanted, fairLoad int, members []Member, candidates []candidate) {
	var free []int
	for i, m := range members {
		if !slices.Contains(m.Active, task) && !slices.Contains(m.Standby, task) {
			free = append(free, i)
		}
	}
	overLoad := func(i int) int { return max(len(members[i].Standby)-len(members[i].Incoming)-fairLoad+1, 0) }
	slices.SortStableFunc(free, func(a, b int) int {
		return cmp.Or(overLoad(a)-overLoad(b), int(candidates[b].Holds[task]-candidates[a].Holds[task]),
			len(members[a].Standby)-len(members[b].Standby))
	})
	for _, i := range free[:min(wanted, len(free))] {
		members[i].Standby = append(members[i].Standby, task)
	}
}
