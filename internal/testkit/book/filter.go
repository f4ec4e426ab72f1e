package book

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"maps"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Filter is the book of the filter job. Values are whole numbers, and those of five digits or
// more must pass, which is three in five. A bad record's value is no number.
type Filter struct {
	source
	seed     maphash.Seed
	passing  map[route][]uint64 // the digests of the records that pass
	reshapes bool
}

// A route leads from a partition of the input to one of the output. Records keep their order on it.
type route struct{ from, to int32 }

// NewFilter starts an empty book of records to filter.
func NewFilter(shape Shape) *Filter {
	return &Filter{source: newSource(shape), seed: maphash.MakeSeed(), passing: map[route][]uint64{}}
}

// NewReshaper is NewFilter for a filter whose results have the value's first two digits as their key, and "n" before the value.
func NewReshaper(shape Shape) *Filter {
	f := NewFilter(shape)
	f.reshapes = true
	return f
}

// Next implements Book.
func (f *Filter) Next() *kgo.Record {
	key := f.nextKey()
	switch {
	case f.oneIn(f.BadOneIn):
		return f.spoil(f.write(key, []byte("no number")))
	case f.random.IntN(5) < 2:
		return f.write(key, strconv.AppendInt(nil, f.random.Int64N(10_000), 10))
	}
	record := f.Decoy()
	result := *record
	if f.reshapes {
		result.Key, result.Value = record.Value[:2], append([]byte("n"), record.Value...)
		result.Partition = f.home(&result)
	}
	way := route{record.Partition, result.Partition}
	f.passing[way] = append(f.passing[way], f.digest(&result))
	return record
}

// Decoy implements Book.
func (f *Filter) Decoy() *kgo.Record {
	return f.write(f.random.IntN(f.Keys), strconv.AppendInt(nil, 10_000+f.random.Int64N(1e18), 10))
}

func (f *Filter) write(key int, value []byte) *kgo.Record {
	record := f.record(keyName(key), value)
	record.Timestamp = time.Now().Add(-time.Duration(f.random.IntN(1000)) * time.Millisecond)
	if f.Messy {
		record.Partition = f.anyPartition()
		record.Headers = []kgo.RecordHeader{{Key: "trace", Value: keyName(f.made)}}[:f.random.IntN(2)]
		if f.oneIn(3) {
			record.Key = nil
		}
	}
	return record
}

// digest covers all that a filter must keep.
func (f *Filter) digest(record *kgo.Record) uint64 {
	var h maphash.Hash
	h.SetSeed(f.seed)
	add := func(part []byte) {
		maphash.WriteComparable(&h, len(part))
		maphash.WriteComparable(&h, part == nil)
		_, _ = h.Write(part)
	}
	add(record.Key)
	add(record.Value)
	add(binary.AppendVarint(make([]byte, 0, binary.MaxVarintLen64), record.Timestamp.UnixMilli()))
	for _, header := range record.Headers {
		add([]byte(header.Key))
		add(header.Value)
	}
	return h.Sum64()
}

type filterAudit struct {
	deadLetters
	filter  *Filter
	pending map[route][]uint64
}

// Audit implements Book.
func (f *Filter) Audit() Audit {
	return &filterAudit{newDeadLetters(f.bad, nil), f, maps.Clone(f.passing)}
}

func (a *filterAudit) Update(record *kgo.Record) error {
	digest := a.filter.digest(record)
	for from := range int32(a.filter.Partitions) {
		way := route{from, record.Partition}
		if pending := a.pending[way]; len(pending) > 0 && pending[0] == digest {
			a.pending[way] = pending[1:]
			return nil
		}
	}
	return fmt.Errorf("%q: %q at offset %d is not partition %d's next record that passes, as it was sent",
		record.Key, record.Value, record.Offset, record.Partition)
}

func (a *filterAudit) Complete() error {
	for way, pending := range a.pending {
		if len(pending) > 0 {
			return fmt.Errorf("partition %d lacks %d records", way.to, len(pending))
		}
	}
	return a.deadLetters.Complete()
}
