package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"time"

	"bankbalance/bench/internal/rig"
)

// listPages times pages from random places, at a tenth of the accounts and then at all.
func listPages(ctx context.Context, j *job) error {
	owner, err := j.addInstance(ctx)
	if err != nil {
		return err
	}
	sent := 0
	for _, accounts := range []int{j.accounts / 10, j.accounts} {
		if err := j.produce(ctx, accounts, accounts); err != nil {
			return err
		}
		sent += accounts
		if err := owner.awaitRecords(ctx, sent); err != nil {
			return err
		}
		if err := timePages(ctx, owner, accounts, "just loaded"); err != nil {
			return err
		}
		if err := owner.awaitWritten(ctx); err != nil {
			return err
		}
		if err := timePages(ctx, owner, accounts, "on disk"); err != nil {
			return err
		}
	}
	return nil
}

func timePages(ctx context.Context, owner *instance, accounts int, when string) error {
	const pages = 300
	var took timings
	for range pages {
		began := time.Now()
		if _, err := owner.get(ctx, "/v1/accounts?limit=100&after="+anyAccount(accounts)); err != nil {
			return err
		}
		took = append(took, time.Since(began))
	}
	report(fmt.Sprintf("A page of 100, of %d accounts %s", accounts, when), "%v", took)
	return nil
}

const wrkScript = `request = function() return wrk.format("GET", "/v1/accounts/account-" .. math.random(%d, %d)) end`

var (
	wrkResult  = regexp.MustCompile(`(?s)99%\s+(\S+).*Requests/sec:\s+(\d+)`)
	wrkTrouble = regexp.MustCompile(`Non-2xx|Socket errors`)
)

func idleReads(ctx context.Context, j *job) error {
	script := filepath.Join(j.dir, "wrk.lua")
	if err := os.WriteFile(script, fmt.Appendf(nil, wrkScript, firstNumbered, j.accounts), 0o600); err != nil {
		return err
	}
	output, err := exec.CommandContext(ctx, "wrk", "--threads", "1", "--connections", "32", "--latency", "--script", script,
		"--duration", fmt.Sprint(int(j.wrkTime.Seconds())), "http://"+j.instances[0].listen).CombinedOutput()
	result := wrkResult.FindSubmatch(output)
	if err != nil || result == nil || wrkTrouble.Match(output) {
		return errors.Join(err, fmt.Errorf("wrk: %s", output))
	}
	report("Reads of random accounts from an idle owner, by wrk", "%s a second, p99 %s", result[2], result[1])
	return nil
}

// readsUnderBacklog starts each read on time, however slow the earlier ones are, which wrk cannot.
func readsUnderBacklog(ctx context.Context, j *job) error {
	const rate = 1000
	owner := j.instances[0]
	owner.stop(syscall.SIGTERM)
	if err := j.produce(ctx, j.accounts, j.backlog); err != nil {
		return err
	}
	if err := j.start(owner); err != nil {
		return err
	}
	if err := owner.awaitRecords(ctx, 0); err != nil {
		return err
	}
	began := time.Now()
	draining, drained := context.WithCancel(ctx)
	var (
		readers sync.WaitGroup
		noting  sync.Mutex
		took    timings
		failure error
	)
	read := func() {
		began := time.Now()
		_, err := owner.get(ctx, "/v1/accounts/"+anyAccount(j.accounts))
		latency := time.Since(began)
		noting.Lock()
		defer noting.Unlock()
		took, failure = append(took, latency), cmp.Or(failure, err)
	}
	readers.Go(func() { rig.Pace(draining, rate, func() { readers.Go(read) }) })
	err := owner.awaitRecords(ctx, j.backlog)
	drained()
	readers.Wait()
	if err := errors.Join(err, failure); err != nil {
		return err
	}
	report(fmt.Sprintf("%d reads a second while %d records drain", rate, j.backlog), "%v; drained in %.1f s", took, time.Since(began).Seconds())
	return nil
}

type timings []time.Duration

func (t timings) String() string {
	if len(t) == 0 {
		return "no requests"
	}
	slices.Sort(t)
	millis := func(percentile int) float64 { return t[(len(t)-1)*percentile/100].Seconds() * 1000 }
	return fmt.Sprintf("median %.1f ms, p99 %.1f ms, of %d requests", millis(50), millis(99), len(t))
}
