package main

import (
	"context"
	"os"
	"syscall"
	"time"
)

// recovery times the way back to work after kill -9: with the state folder kept, then with it lost.
func recovery(ctx context.Context, t *trial) (sample, error) {
	got := sample{Figures: figures{}}
	if err := t.useBacklog(ctx); err != nil {
		return got, err
	}
	if err := t.startAndCatchUp(ctx); err != nil {
		return got, err
	}
	for _, m := range []measure{afterKill, afterDiskLoss} {
		t.stop(syscall.SIGKILL)
		if m == afterDiskLoss {
			if err := os.RemoveAll(t.stateDir()); err != nil {
				return got, err
			}
		}
		if err := t.run.Feed.Load(ctx, 100*t.input.Partitions); err != nil {
			return got, err
		}
		began := time.Now()
		if err := t.startAndCatchUp(ctx); err != nil {
			return got, err
		}
		got.Figures[m] = time.Since(began).Seconds()
	}
	return got, t.check(ctx)
}
