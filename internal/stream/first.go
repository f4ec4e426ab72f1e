package stream

import (
	"fmt"
	"slices"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/kafka/write"
)

// started reports whether the job's first start is committed. It does not wait for open transactions.
func (t *term) started() (bool, error) {
	return holdsRecords(t.client, kafka.StableEnd, t.state.Topic, t.state.Partition(0))
}

// firstStart writes every task's first position in one transaction, unless that has been done.
// Only task 0's owner calls it. From then on, a missing position means that state was lost.
func (t *term) firstStart() error {
	if started, err := t.started(); started || err != nil {
		return err
	}
	positions, sources := t.blankPositions()
	offsets, err := t.awaitStableOffsets(sources)
	if err != nil {
		return err
	}
	// An earlier owner's first start has now either committed or can no longer do so.
	if started, err := holdsRecords(t.client, kafka.HighWatermark, t.state.Topic, t.state.All()...); started || err != nil {
		return err
	}
	if err := t.placeAtStart(positions, sources); err != nil {
		return err
	}
	if t.engine.options.Adopt {
		err = t.adopt(positions, offsets)
	} else {
		err = t.checkOutputEmpty(t.client, kafka.HighWatermark)
	}
	if err != nil {
		return err
	}
	rules, err := t.firstMapping(positions, false)
	if err != nil {
		return err
	}
	if rules != nil {
		for _, p := range positions {
			p.Mappings = []Mapping{{Rules: rules}}
		}
	}
	return t.commitFirst(positions)
}

func (t *term) commitFirst(positions []*Position) error {
	boxes := make([]*write.Outbox, len(positions))
	for task, position := range positions {
		boxes[task] = write.NewOutbox(t.state.Partition(int32(task)), t.state.Settings)
		if err := position.write(boxes[task], t.writer.ID()); err != nil {
			return err
		}
	}
	if err := t.writer.Send(boxes); err != nil {
		return err
	}
	if err := t.writer.SendOffsets(t.generation.Generation, t.offsets(positions)); err != nil {
		return err
	}
	return t.writer.Commit()
}

// blankPositions returns the positions by task, and all their sources.
func (t *term) blankPositions() (positions []*Position, all []kafka.Partition) {
	for task := range t.tasks() {
		p := &Position{Job: t.job.Name, Tasks: t.tasks(), Output: idOf(t.output.Topic), Repartition: idOf(t.repartition.Topic)}
		p.noteSettings(t.job.Settings)
		for _, input := range t.inputs {
			p.Inputs = append(p.Inputs, idOf(input.Topic))
		}
		for _, source := range t.sources(task) {
			p.Sources, all = append(p.Sources, Progress{Topic: source.Topic, Partition: source.Index}), append(all, source)
		}
		positions = append(positions, p)
	}
	return positions, all
}

// placeAtStart begins with all that the input still holds, and with none of an earlier job's strays.
func (t *term) placeAtStart(positions []*Position, sources []kafka.Partition) error {
	starts, err := t.client.Offsets(kafka.LogStart, sources...)
	if err != nil {
		return err
	}
	ends, err := t.client.Offsets(kafka.HighWatermark, t.repartition.All()...)
	if err != nil {
		return err
	}
	var lost []Gap
	for _, p := range positions {
		for i := range p.Sources {
			s := &p.Sources[i]
			s.Next = max(starts[s.partition()], ends[s.partition()])
			if s.Next > 0 && t.input(s.Topic) >= 0 && t.job.NeedsEveryRecord && !t.engine.options.Adopt {
				p.Lost = append(p.Lost, Gap{s.Topic, s.Partition, 0, s.Next - 1})
			} else {
				s.First = s.Next
			}
		}
		lost = append(lost, p.Lost...)
	}
	return t.accept(lost, "Kafka has deleted the oldest input, so results that start here would lack it")
}

const adoptRemedy = "Check that --group is the Kafka Streams application.id, and that the topics are its own. " + startOver

// adopt takes the output and the group's offsets as they stand.
func (t *term) adopt(positions []*Position, offsets map[kafka.Partition]kafka.GroupOffset) error {
	spans, err := read.Spans(t.client, t.output.Topic, kafka.HighWatermark, t.output.All()...)
	if err != nil {
		return err
	}
	var lost []Gap
	for _, span := range spans {
		if span.From > 0 {
			lost = append(lost, Gap{span.Topic.Name, span.Index, 0, span.From - 1})
		}
	}
	if err := t.accept(lost, "cannot adopt: Kafka has deleted the oldest results, so a key that had no later one would start again from nothing"); err != nil {
		return err
	}
	filled, err := t.checkAdoptedRows(spans)
	if err != nil {
		return err
	}
	for task, p := range positions {
		p.OutputEnd, p.AdoptedEnd = spans[task].To, spans[task].To
		for i := range p.Sources {
			if s := &p.Sources[i]; t.input(s.Topic) >= 0 {
				if err := t.adoptOffset(s, offsets[s.partition()], filled); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (t *term) adoptOffset(s *Progress, committed kafka.GroupOffset, filled []bool) error {
	p, hasOffset := s.partition(), committed.Offset > 0
	if hasOffset && committed.Metadata == offsetMetadata && slices.Contains(filled, true) {
		return halt(startOver, "the group %s has run as a balancer, but %s has lost its positions; --adopt cannot bring back ids and strays",
			t.group, t.state.Name)
	}
	ends, err := t.client.Offsets(kafka.HighWatermark, p)
	if err != nil {
		return err
	}
	hasRows := filled[s.Partition%t.tasks()]
	if t.inputs[t.input(s.Topic)].Partitions != t.tasks() { // then any input partition feeds any of the output
		hasRows = ends[p] > 0 && slices.Contains(filled, true)
	}
	switch {
	case committed.Offset > ends[p]:
		return halt(adoptRemedy, "cannot adopt: the group %s has the offset %d on %s, which ends at %d", t.group, committed.Offset, p, ends[p])
	case hasRows && !hasOffset:
		return halt(adoptRemedy, "cannot adopt: %s has results for %s, but the group %s has no offset there", t.output.Name, p, t.group)
	case hasOffset && !hasRows:
		return halt(adoptRemedy, "cannot adopt: the group %s has the offset %d on %s, but %s has no results for it", t.group, committed.Offset, p, t.output.Name)
	}
	s.First, s.Adopted, s.Next = 0, committed.Offset, committed.Offset
	return nil
}

// checkAdoptedRows reads the whole output, and reports which partitions hold rows.
func (t *term) checkAdoptedRows(spans []read.Span) ([]bool, error) {
	var (
		filled = make([]bool, t.tasks())
		rows   = t.job.NewRows()
		hasher kafka.Hasher
		row    []byte
	)
	return filled, read.Each(t.client, read.Options{}, spans, func(chunk *read.Chunk) (err error) {
		for r := range chunk.Records() {
			filled[chunk.Partition.Index] = true
			if home := hasher.Home(r.Key, t.tasks()); home != chunk.Partition.Index {
				err = fmt.Errorf("it lies outside its home, partition %d", home)
			} else if len(r.Key) > MaxKeyBytes {
				err = fmt.Errorf("its key is longer than %d bytes", MaxKeyBytes)
			} else if r.Value != nil {
				row, err = rows.Load(row[:0], r.Value)
			}
			if err != nil {
				return halt(startOver, "cannot adopt the result for %.80q at offset %d of %s: %v", r.Key, r.Offset, chunk.Partition, err)
			}
		}
		return nil
	})
}
