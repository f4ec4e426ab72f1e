package stream

import (
	"cmp"
	"slices"
)

// A Member is one instance's part in the group's present plan.
type Member struct {
	Instance string  `json:"instance"`
	Address  string  `json:"address"`
	Standbys int     `json:"standbys"` // the copies of each task that it asks for
	Active   []int32 `json:"active"`
	Standby  []int32 `json:"standby"`
	// Incoming are those of its standbys that it will run once they have caught up.
	Incoming []int32 `json:"incoming,omitempty"`
}

// A candidate is what an instance says of itself when it joins.
type candidate struct {
	Instance string `json:"instance"`
	Address  string `json:"address"`
	Standbys int    `json:"standbys"`
	// Holds says what it has of each task.
	Holds map[int32]holding `json:"holds"`
	// Nonce differs at each join, since the broker rebalances for a follower only if its data has changed.
	Nonce int64 `json:"nonce"`
}

// A holding is how much of a task an instance has. More is better.
type holding int

const (
	holdsNothing holding = iota
	holdsPart            // a store that has yet to catch up
	holdsCopy            // a standby that has caught up
	holdsTask            // it ran the task last
)

// assign spreads the tasks evenly, and leaves each where its state is. A task that should
// move to an instance without a warm copy stays where there is one, until that instance has its own.
// The members are in the candidates' order.
func assign(tasks int32, candidates []candidate) []Member {
	members, standbys := make([]Member, len(candidates)), 0
	for i, c := range candidates {
		members[i] = Member{Instance: c.Instance, Address: c.Address, Standbys: c.Standbys}
		standbys = max(standbys, min(c.Standbys, len(candidates)-1))
	}
	for i, target := range spread(tasks, candidates) {
		task, owner := int32(i), target
		for other, c := range candidates {
			if candidates[target].Holds[task] < holdsCopy && c.Holds[task] >= holdsCopy && c.Holds[task] > candidates[owner].Holds[task] {
				owner = other
			}
		}
		members[owner].Active = append(members[owner].Active, task)
		if owner != target {
			members[target].Standby, members[target].Incoming = append(members[target].Standby, task), append(members[target].Incoming, task)
		}
	}
	for task := range tasks {
		placeStandbys(task, standbys, (int(tasks)*standbys+len(members)-1)/len(members), members, candidates)
	}
	return members
}

// spread gives each task the index of the candidate that should run it in the end.
func spread(tasks int32, candidates []candidate) []int {
	targets, load := slices.Repeat([]int{-1}, int(tasks)), make([]int, len(candidates))
	least, extras := int(tasks)/len(candidates), int(tasks)%len(candidates)
	for want := holdsTask; want >= holdsNothing; want-- {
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
