package main

import (
	"context"
	"fmt"
	"time"

	"bankbalance/bench/internal/rig"
)

// drain times a backlog.
func drain(ctx context.Context, t *trial) (sample, error) {
	return t.drainBy(ctx, func() (float64, error) { return t.drained(ctx) })
}

// drainBy times a backlog, of which progress gives the share that is done.
func (t *trial) drainBy(ctx context.Context, progress func() (float64, error)) (sample, error) {
	if err := t.useBacklog(ctx); err != nil {
		return sample{}, err
	}
	if err := t.startInstances(ctx); err != nil {
		return sample{}, err
	}
	got, err := t.watch(ctx, progress)
	if err != nil {
		return got, err
	}
	return got, t.check(ctx)
}

// drained returns the share of the backlog that is done. The input's offsets alone would count
// records that still wait in a repartition topic.
func (t *trial) drained(ctx context.Context) (float64, error) {
	done, total, err := t.run.Progress(ctx, t.run.Feed.Mark())
	if err == nil && t.repartitions {
		var updates int64
		updates, err = t.session.cluster.Written(ctx, t.run.Output)
		done = min(done, updates)
	}
	return float64(done) / float64(total), err
}

// A moment is one look at a program that works through a backlog.
type moment struct {
	at   time.Time
	done float64 // from 0 to 1
	usage
}

// watch follows the share of the input's records that is done, until it is 1.
func (t *trial) watch(ctx context.Context, progress func() (float64, error)) (sample, error) {
	moments := []moment{{at: time.Now()}}
	err := rig.Until(ctx, func() error {
		done, err := progress()
		if err != nil {
			return err
		}
		now := moment{at: time.Now(), done: done}
		if now.usage, err = t.usage(); err != nil { // a tool exits when it is done
			now.usage = moments[len(moments)-1].usage
		}
		if moments = append(moments, now); done < 1 {
			return fmt.Errorf("%.1f%% of the records are done", 100*done)
		}
		return nil
	})
	if err != nil {
		return sample{}, err
	}
	untimed := warmUp
	if t.resent {
		untimed = 0.5
	}
	got := summarize(moments, t.input.records, untimed)
	if t.timeline {
		got.Timeline = timeline(moments, t.input.records)
	}
	return got, nil
}

func rateBetween(from, to moment, records int) float64 {
	return (to.done - from.done) * float64(records) / to.at.Sub(from.at).Seconds()
}

// warmUp is the share of a backlog that warms a JVM up.
const warmUp = 0.2

// summarize gives the steady rate, which leaves out the start and the untimed share of the records.
func summarize(moments []moment, records int, untimed float64) sample {
	warm, last := moments[0], moments[len(moments)-1]
	var most usage
	for _, m := range moments {
		if warm.done == 0 && m.done >= untimed && m.done < 1 {
			warm = m
		}
		most = usage{max(most.cpu, m.cpu), max(most.peak, m.peak), max(most.heap, m.heap), max(most.mapped, m.mapped)}
	}
	return sample{Figures: figures{
		rate: rateBetween(warm, last, records), elapsed: last.at.Sub(moments[0].at).Seconds(), cpuTime: most.cpu,
		peakMemory: most.peak, peakHeap: most.heap, peakMapped: most.mapped,
	}}
}

// timeline gives the rate during each tenth of the backlog, and the memory at its end.
func timeline(moments []moment, records int) (tenths []figures) {
	from := moments[0]
	for _, m := range moments {
		if int(10*m.done) > int(10*from.done) {
			tenths = append(tenths, figures{
				recordsDone: m.done * float64(records), rate: rateBetween(from, m, records), heap: m.heap, mapped: m.mapped,
			})
			from = m
		}
	}
	return tenths
}
