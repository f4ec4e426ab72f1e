package restore

import (
	"fmt"
	"slices"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/stream/jobapi"
	"bankbalance/internal/stream/layout"
)

const adoptRemedy = "Check that --group is the Kafka Streams application.id, and that the topics are its own. " + layout.StartOver

// adopt takes the output and the group's offsets as they stand.
func adopt(client *kafka.Client, l *layout.Layout, positions []*layout.Position, offsets map[kafka.Partition]kafka.GroupOffset) error {
	spans, err := read.Spans(client, l.Output.Topic, kafka.HighWatermark, l.Output.All()...)
	if err != nil {
		return err
	}
	var lost []layout.Gap
	for _, span := range spans {
		if span.From > 0 {
			lost = append(lost, layout.Gap{Topic: span.Topic.Name, Partition: span.Index, Last: span.From - 1})
		}
	}
	if err := l.Accept(lost, "cannot adopt: Kafka has deleted the oldest results, so a key that had no later one would start again from nothing"); err != nil {
		return err
	}
	filled, err := checkAdoptedRows(client, l, spans)
	if err != nil {
		return err
	}
	for task, p := range positions {
		p.OutputEnd, p.AdoptedEnd, p.OutputChecked = spans[task].To, spans[task].To, spans[task].To
		for i := range p.Sources {
			if s := &p.Sources[i]; l.Input(s.Topic) >= 0 {
				if err := adoptOffset(client, l, s, offsets[s.ID()], filled); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func adoptOffset(client *kafka.Client, l *layout.Layout, s *layout.Progress, committed kafka.GroupOffset, filled []bool) error {
	p, hasOffset := s.ID(), committed.Offset > 0
	if _, ours := layout.ReadOffsetMetadata(committed.Metadata); hasOffset && ours && slices.Contains(filled, true) {
		return layout.Halted(layout.StartOver, "the group %s has run as a balancer, but %s has lost its positions; --adopt cannot bring back ids and strays",
			l.Group, l.State.Name)
	}
	ends, err := client.Offsets(kafka.HighWatermark, p)
	if err != nil {
		return err
	}
	hasRows := filled[s.Partition%l.Tasks()]
	if l.Inputs[l.Input(s.Topic)].Partitions != l.Tasks() { // then any input partition feeds any of the output
		hasRows = ends[p] > 0 && slices.Contains(filled, true)
	}
	switch {
	case committed.Offset > ends[p]:
		return layout.Halted(adoptRemedy, "cannot adopt: the group %s has the offset %d on %s, which ends at %d", l.Group, committed.Offset, p, ends[p])
	case hasRows && !hasOffset:
		return layout.Halted(adoptRemedy, "cannot adopt: %s has results for %s, but the group %s has no offset there", l.Output.Name, p, l.Group)
	case hasOffset && !hasRows:
		return layout.Halted(adoptRemedy, "cannot adopt: the group %s has the offset %d on %s, but %s has no results for it", l.Group, committed.Offset, p, l.Output.Name)
	}
	s.First, s.Adopted, s.Next = 0, committed.Offset, committed.Offset
	return nil
}

// checkAdoptedRows reads the whole output, and reports which partitions hold rows.
func checkAdoptedRows(client *kafka.Client, l *layout.Layout, spans []read.Span) ([]bool, error) {
	var (
		filled = make([]bool, l.Tasks())
		rows   = l.Job.NewRows()
		hasher kafka.Hasher
		row    []byte
	)
	return filled, read.Each(client, read.Options{}, spans, func(chunk *read.Chunk) (err error) {
		for r := range chunk.Records() {
			filled[chunk.Partition.Index] = true
			if home := hasher.Home(r.Key, l.Tasks()); home != chunk.Partition.Index {
				err = fmt.Errorf("it lies outside its home, partition %d", home)
			} else if len(r.Key) > jobapi.MaxKeyBytes {
				err = fmt.Errorf("its key is longer than %d bytes", jobapi.MaxKeyBytes)
			} else if r.Value != nil {
				row, err = rows.Load(row[:0], r.Value)
			}
			if err != nil {
				return layout.Halted(layout.StartOver, "cannot adopt the result for %.80q at offset %d of %s: %v", r.Key, r.Offset, chunk.Partition, err)
			}
		}
		return nil
	})
}
