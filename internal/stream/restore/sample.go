package restore

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/stream/jobapi"
)

// A sample has up to sampleRecords and sampleBytes in all, but some records of each partition.
const sampleRecords, sampleBytes, leastOfAnEnd = 2000, 8 << 20, 4

// Sample returns copies of the first and the last committed records of each span, by partition and offset.
func Sample(client *kafka.Client, spans []read.Span) (sample []jobapi.Record, err error) {
	perEnd := int64(max(sampleRecords/2/max(len(spans), 1), leastOfAnEnd))
	starts, ends := slices.Clone(spans), slices.Clone(spans)
	for i, span := range spans {
		starts[i].To = min(span.To, span.From+perEnd)
		ends[i].From = max(starts[i].To, span.To-perEnd)
	}
	for _, spans := range [][]read.Span{starts, ends} {
		below, room := map[int32]int64{}, map[int32]int{}
		for _, span := range spans {
			below[span.Index], room[span.Index] = span.To, sampleBytes/2/len(spans)
		}
		err := read.Each(client, read.Options{AheadBytes: 1 << 20}, spans, func(chunk *read.Chunk) error {
			index := chunk.Partition.Index
			for r := range chunk.Records() {
				if r.Offset < below[index] && room[index] > 0 {
					c := r.Clone()
					sample = append(sample, jobapi.Record{Key: c.Key, Value: c.Value, Headers: c.Headers, Timestamp: c.Timestamp, Partition: index, Offset: c.Offset})
					room[index] -= r.Size()
				}
			}
			return nil
		})
		if errors.Is(err, read.ErrCorrupt) { // it will stall its own task, and should not keep the others from starting
			slog.Warn("the sample leaves out what cannot be read", "cause", err)
		} else if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(sample, func(a, b jobapi.Record) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
	})
	return sample, nil
}
