package main

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"golang.org/x/sync/errgroup"

	"bankbalance/bench/internal/rig"
)

// takeOver adds an instance, kills an account's owner, and times the other one's answers.
func takeOver(ctx context.Context, j *job) error {
	const path = "/v1/accounts/kakao"
	owner := j.instances[0]
	standby, err := j.addInstance(ctx)
	if err != nil {
		return err
	}
	if err := owner.await(ctx, "/v1/status", sharedAndWarm); err != nil {
		return err
	}
	placement, err := owner.get(ctx, path+"/owner")
	if err != nil {
		return err
	}
	if placement.Owner != owner.listen {
		owner, standby = standby, owner
	}
	before, err := owner.get(ctx, path)
	if err != nil {
		return err
	}

	var stale, noticed, current time.Duration
	killed := time.Now()
	owner.stop(syscall.SIGKILL)
	var watchers errgroup.Group
	timed := func(took *time.Duration, wait func() error) {
		watchers.Go(func() error {
			defer func() { *took = time.Since(killed) }()
			return wait()
		})
	}
	timed(&noticed, func() error { return j.awaitOneMember(ctx) })
	timed(&stale, func() error {
		return standby.await(ctx, path, func(a answer) bool { return a.Stale && a.Count == before.Count })
	})
	timed(&current, func() error {
		return standby.await(ctx, path, func(a answer) bool { return !a.Stale && a.Count == before.Count })
	})
	if err := watchers.Wait(); err != nil {
		return err
	}
	report("First stale answer after kill -9 of the owner", "%.3f s", stale.Seconds())
	report("First current answer after the broker notices", "%.2f s; it notices after %.2f s", (current - noticed).Seconds(), noticed.Seconds())
	return nil
}

// sharedAndWarm reports whether two instances run half of the tasks each, and have caught up on the other half.
func sharedAndWarm(status answer) bool {
	for _, i := range status.Instances {
		states := map[string]int{}
		for _, task := range i.Tasks {
			if states[task.State]++; task.Remaining > 0 {
				return false
			}
		}
		if states["running"] == 0 || states["running"] != states["standby"] {
			return false
		}
	}
	return status.Ready && len(status.Instances) == 2
}

func (j *job) awaitOneMember(ctx context.Context) error {
	client, err := j.cluster.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	return rig.Until(ctx, func() error {
		groups, err := kadm.NewClient(client).DescribeGroups(ctx, j.name)
		if err == nil && len(groups[j.name].Members) != 1 {
			return errors.New("the broker has not noticed the kill")
		}
		return err
	})
}
