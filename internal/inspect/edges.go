package inspect

import (
	"log/slog"
	"slices"
	"time"

	"bankbalance/internal/kafka"
)

// blockedAfter is how long a transaction must stay open to block a partition. A healthy job's are over long before.
const blockedAfter = time.Second

// edges are where the logs of some partitions start and end.
type edges struct{ start, stableEnd, highWatermark map[kafka.Partition]int64 }

// readEdges asks from front to back, so that a partition's edges are in order however fast it grows.
func readEdges(client *kafka.Client, partitions []kafka.Partition) (e edges, err error) {
	if e.start, err = client.Offsets(kafka.LogStart, partitions...); err != nil {
		return e, err
	}
	if e.stableEnd, err = client.Offsets(kafka.StableEnd, partitions...); err != nil {
		return e, err
	}
	e.highWatermark, err = client.Offsets(kafka.HighWatermark, partitions...)
	return e, err
}

// blocked returns the partitions whose stable end lies below the high watermark and does not move.
func (e edges) blocked(client *kafka.Client) ([]kafka.Partition, error) {
	var suspects []kafka.Partition
	for p, end := range e.stableEnd {
		if end < e.highWatermark[p] {
			suspects = append(suspects, p)
		}
	}
	for deadline := time.Now().Add(blockedAfter); len(suspects) > 0 && time.Now().Before(deadline); {
		time.Sleep(blockedAfter / 20)
		now, err := client.Offsets(kafka.StableEnd, suspects...)
		if err != nil {
			return nil, err
		}
		suspects = slices.DeleteFunc(suspects, func(p kafka.Partition) bool { return now[p] != e.stableEnd[p] })
	}
	return suspects, nil
}

// warnIfBlocked tells a reader that stopped at the stable ends of the transactions that still hide what lies behind them.
func (e edges) warnIfBlocked(client *kafka.Client) {
	blocked, _ := e.blocked(client) // the records were delivered, and this is only advice
	for _, p := range blocked {
		slog.Warn("an open transaction hides the rest of a partition", "topic", p.Topic, "partition", p.Index, "offset", e.stableEnd[p])
	}
}
