package backup

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"bankbalance/internal/job"
	"bankbalance/internal/kafka"
	"bankbalance/internal/ledger"
	"bankbalance/internal/stream/layout"
)

// A Start says where in its input an imported job begins. The zero value is where the snapshot's job stood.
type Start struct {
	word    string // earliest or latest
	time    *ledger.Time
	offsets map[kafka.Partition]int64 // the topic is "" where it is left out
}

// Given reports whether the Start is not zero.
func (s *Start) Given() bool { return s.word != "" || s.time != nil || s.offsets != nil }

// UnmarshalText reads earliest, latest, a time, or a list of [TOPIC:]PARTITION:OFFSET.
func (s *Start) UnmarshalText(text []byte) error {
	*s = Start{}
	if word := string(text); word == "earliest" || word == "latest" {
		s.word = word
		return nil
	}
	if at, err := ledger.ParseTime(text); err == nil {
		s.time = &at
		return nil
	}
	s.offsets = map[kafka.Partition]int64{}
	for place := range strings.SplitSeq(string(text), ",") {
		parts := strings.Split("::"+strings.TrimSpace(place), ":")
		last := len(parts) - 1
		index, indexErr := strconv.ParseUint(parts[last-1], 10, 31)
		offset, offsetErr := strconv.ParseUint(parts[last], 10, 63)
		p := kafka.Partition{Topic: parts[last-2], Index: int32(index)}
		if _, twice := s.offsets[p]; twice || len(parts) > 5 || cmp.Or(indexErr, offsetErr) != nil {
			return fmt.Errorf("%.80q is not earliest, latest, a time such as 2024-05-01T00:00:00Z, or PARTITION:OFFSET for each partition, as in 0:120,1:98", text)
		}
		s.offsets[p] = int64(offset)
	}
	return nil
}

// storedOffsets returns where the snapshot's job stood in its inputs.
func storedOffsets(positions []*layout.Position) map[kafka.Partition]int64 {
	offsets := map[kafka.Partition]int64{}
	for _, position := range positions {
		for _, source := range position.Sources {
			if source.Topic != position.Repartition.Name {
				offsets[source.ID()] = source.Next
			}
		}
	}
	return offsets
}

// placeStart sets the offsets at which the new job begins. An input that does not exist has none.
func (i *importer) placeStart() error {
	names := i.layout.Job.Inputs
	found, err := i.client.Topics(names...)
	if err != nil {
		return err
	}
	var partitions []kafka.Partition
	sameInputs, stored := true, storedOffsets(i.file.Positions)
	for n, was := range i.file.Positions[0].Inputs {
		now := found[names[n]]
		sameInputs = sameInputs && was.Name == now.Name && was.ID == now.ID && now.ID != kafka.UnknownID
		partitions = append(partitions, now.All()...)
	}
	switch {
	case i.Start.Given():
		i.starts, err = i.Start.resolve(i.client, partitions)
	case sameInputs:
		i.starts = stored
		return nil
	default:
		return fmt.Errorf("%s is not known to be the very topic that the snapshot's job has read, so its offsets may differ. "+
			"Say where to go on with --start-at earliest, latest, a time, or PARTITION:OFFSET,… That job stood at %s", strings.Join(names, " or "), listOffsets(stored))
	}
	overlaps := !sameInputs || slices.ContainsFunc(partitions, func(p kafka.Partition) bool { return i.starts[p] < stored[p] })
	if err != nil || !overlaps {
		return err
	}
	return i.checkOverlap(partitions)
}

func listOffsets(offsets map[kafka.Partition]int64) string {
	var places []string
	for p, offset := range offsets {
		places = append(places, fmt.Sprintf("%s:%d:%d", p.Topic, p.Index, offset))
	}
	slices.Sort(places)
	return strings.Join(places, ",")
}

func (s *Start) resolve(client *kafka.Client, partitions []kafka.Partition) (map[kafka.Partition]int64, error) {
	if s.time != nil {
		return client.OffsetsAt(int64(*s.time), partitions...)
	}
	first, err := client.Offsets(kafka.LogStart, partitions...)
	if err != nil || s.word == "earliest" {
		return first, err
	}
	if s.word == "latest" {
		return client.Offsets(kafka.StableEnd, partitions...)
	}
	ends, err := client.Offsets(kafka.HighWatermark, partitions...)
	if err != nil {
		return nil, err
	}
	offsets := map[kafka.Partition]int64{}
	for _, p := range partitions {
		offset, listed := s.offsets[p]
		if !listed && p.Topic == partitions[0].Topic && p.Topic == partitions[len(partitions)-1].Topic {
			offset, listed = s.offsets[kafka.Partition{Index: p.Index}]
		}
		switch {
		case !listed:
			return nil, fmt.Errorf("--start-at gives no offset for %s, as in %s:%d:0", p, p.Topic, p.Index)
		case offset < first[p] || offset > ends[p]:
			return nil, fmt.Errorf("--start-at gives the offset %d for %s, which can be read from %d to %d", offset, p, first[p], ends[p])
		}
		offsets[p] = offset
	}
	if len(s.offsets) > len(offsets) {
		return nil, errors.New("--start-at names a partition that the input does not have")
	}
	return offsets, nil
}

// checkOverlap refuses to read again what was counted under other accounts or ids: nothing would know it for a repeat.
// Offsets mean nothing on another topic, so it goes by time. A copy's records may have got later timestamps, so earliest is never trusted.
func (i *importer) checkOverlap(partitions []kafka.Partition) error {
	if i.renamedMillis == 0 {
		return nil
	}
	edge := i.renamedMillis + 1
	if i.Start.word == "earliest" {
		edge = int64(ledger.MaxTime)
	}
	safe, err := i.client.OffsetsAt(edge, partitions...)
	if err != nil || !slices.ContainsFunc(partitions, func(p kafka.Partition) bool { return i.starts[p] < safe[p] }) {
		return err
	}
	return fmt.Errorf("--start-at may overlap records that were counted before a --remap changed how name or id is read, and those would count again. "+
		"Start at %s or later, at offsets that the job had reached by then", time.UnixMilli(i.renamedMillis+1).UTC().Format(time.RFC3339Nano))
}

// lastRenamed returns when the snapshot's job, or one from which it was imported, last changed how it reads accounts or ids. It is 0 for never.
func lastRenamed(positions []*layout.Position) (millis int64, err error) {
	for _, position := range positions {
		millis = max(millis, position.Import.RenamedMillis)
		var before job.StoredMapping // as the release of format 1 has read
		for _, m := range position.Mappings {
			now, err := job.ParseMapping(m.Rules)
			if err != nil {
				return 0, err
			}
			hadRead := slices.ContainsFunc(m.From, func(p layout.Progress) bool { return p.Next > position.Source(p.ID()).First })
			if hadRead && !now.SameIdentity(before.Spec) {
				millis = max(millis, m.Millis)
			}
			before = now
		}
	}
	return millis, nil
}
