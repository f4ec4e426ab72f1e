package main

import (
	"context"
	"errors"
	"time"
)

// idle measures a program that has caught up. It counts writes to any topic, so the broker must have
// no other client, and first waits for as long again, while the sessions of earlier trials run out.
func idle(ctx context.Context, t *trial) (sample, error) {
	if err := t.startWarm(ctx); err != nil {
		return sample{}, err
	}
	var used [2]usage
	var written [2]int64
	for i := range 2 {
		time.Sleep(t.duration)
		var usageErr, kafkaErr error
		used[i], usageErr = t.usage()
		written[i], kafkaErr = t.session.cluster.WrittenAnywhere(ctx)
		if err := errors.Join(context.Cause(ctx), usageErr, kafkaErr); err != nil {
			return sample{}, err
		}
	}
	return sample{Figures: figures{
		idleCPU:    100 * (used[1].cpu - used[0].cpu) / t.duration.Seconds(),
		idleMemory: used[1].heap + used[1].mapped,
		idleWrites: float64(written[1] - written[0]),
	}}, t.check(ctx)
}
