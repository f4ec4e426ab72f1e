package audit

import (
	"encoding/binary"
	"errors"
	"hash/maphash"
	"strconv"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
)

// An origin is a record's place in the input.
type origin struct {
	partition int32
	offset    int64
}

func (o origin) append(dst []byte) []byte {
	return binary.AppendVarint(binary.AppendVarint(dst, int64(o.partition)), o.offset)
}

func (f *fields) origin() origin { return origin{int32(f.number()), f.number()} }

func (a *audit) place(o origin) string {
	if o.partition == inBase {
		return "a place in the snapshot"
	}
	return "offset " + strconv.FormatInt(o.offset, 10) + " of " + a.input.Partition(o.partition).String()
}

// letters is what the audit keeps in memory of the dead letters; the book has each under its origin.
type letters struct {
	// hints has a bit set for each origin that has a letter. Most records have none, and ask nothing of the book.
	hints [hintBits / 64]uint64
	// covered is a cut that includes every letter read.
	covered cut
	// deleted says that the topic has lost letters; missing counts the records that may have had one of them.
	deleted bool
	missing int64
}

const hintBits = 1 << 22

var seed = maphash.MakeSeed()

func (l *letters) hint(o origin) (word *uint64, bit uint64) {
	n := maphash.Comparable(seed, o) % hintBits
	return &l.hints[n/64], 1 << (n % 64)
}

// A letter is a dead letter, with a hash in place of its key and value.
type letter struct {
	reason               string
	keyBytes, valueBytes int
	hash                 int64
	truncated            bool
}

func hashOf(key, value []byte) int64 {
	return int64(maphash.Comparable(seed, [2]uint64{maphash.Bytes(seed, key), maphash.Bytes(seed, value)}))
}

// holds reports whether the letter has the record's key and value, or their beginnings if it was cut.
func (l *letter) holds(r *kafka.Record) bool {
	if l.truncated {
		return l.keyBytes <= len(r.Key) && l.valueBytes <= len(r.Value) && l.hash == hashOf(r.Key[:l.keyBytes], r.Value[:l.valueBytes])
	}
	return l.hash == hashOf(r.Key, r.Value)
}

func header(r *kafka.Record, name string) []byte {
	for _, h := range r.Headers {
		if string(h.Key) == name {
			return h.Value
		}
	}
	return nil
}

func (a *audit) readLetters() (err error) {
	var spans []read.Span
	if a.letters.deleted = a.dead.Partitions == 0; !a.letters.deleted {
		if spans, err = read.Spans(a.client, a.dead, kafka.HighWatermark, a.dead.All()...); err != nil {
			return err
		}
		for _, span := range spans {
			a.letters.deleted = a.letters.deleted || span.From > 0
		}
		if err := a.read(spans, a.noteLetter); err != nil {
			return err
		}
	}
	a.letters.covered, err = a.latestCut()
	return err
}

func (a *audit) noteLetter(p kafka.Partition, _ int64, r *kafka.Record) {
	topic := string(header(r, "topic"))
	partition, badPartition := strconv.ParseInt(string(header(r, "partition")), 10, 32)
	offset, badOffset := strconv.ParseUint(string(header(r, "offset")), 10, 63)
	from := origin{int32(partition), int64(offset)}
	key := from.append(nil)
	switch {
	case topic == a.repartition.Name: // someone wrote there from outside, and the job rightly refused it
	case topic != a.input.Name || errors.Join(badPartition, badOffset) != nil || (from.partition < 0 && (from.partition != inBase || a.base == nil)):
		a.wrong(r.Key, "the dead letter at offset %d of %s names no record of the input", r.Offset, p)
	case from.partition != inBase && from.offset < a.cut.source(a.input.Partition(from.partition)).Adopted: // the adopted application's
	case a.book.get(letterSpace, key) != nil:
		a.wrong(r.Key, "the record at %s has a second dead letter, at offset %d of %s", a.place(from), r.Offset, p)
	default:
		value := appendBytes(appendBytes(nil, header(r, "reason")), header(r, "truncated"))
		for _, n := range []int64{int64(len(r.Key)), int64(len(r.Value)), hashOf(r.Key, r.Value)} {
			value = binary.AppendVarint(value, n)
		}
		a.book.add(letterSpace, key, value)
		word, bit := a.letters.hint(from)
		*word |= bit
	}
}

// takeLetter returns the record's letter, or nil. It leaves an empty entry, which tells checkLetters that the record exists.
func (a *audit) takeLetter(from origin) *letter {
	if word, bit := a.letters.hint(from); *word&bit == 0 {
		return nil
	}
	key := from.append(nil)
	f := fields(a.book.get(letterSpace, key))
	if len(f) == 0 {
		return nil
	}
	l := &letter{reason: string(f.bytes()), truncated: len(f.bytes()) > 0, keyBytes: int(f.number()), valueBytes: int(f.number()), hash: f.number()}
	a.book.set(letterSpace, key, []byte{})
	return l
}

func (a *audit) missingLetter(account []byte, from origin, why string) {
	if a.letters.deleted {
		a.letters.missing++
	} else {
		a.wrong(account, "the record at %s has no dead letter, though %s", a.place(from), why)
	}
}

// checkLetters finds the dead letters for which the input has no record.
func (a *audit) checkLetters() error {
	var orphans int64
	for key, value := range a.book.all(letterSpace) {
		from := (*fields)(&key).origin()
		if from.partition == inBase {
			continue
		}
		source, read := a.letters.covered.source(a.input.Partition(from.partition)), a.inputRead[from.partition]
		switch {
		case len(value) == 0, a.base != nil && from.offset < source.First:
		case read.To <= from.offset && from.offset < source.Next: // beyond the cut
		case source.First <= from.offset && from.offset < read.From:
			orphans++
		default:
			a.wrong(nil, "a dead letter names %s, where the job has read no record", a.place(from))
		}
	}
	if orphans > 0 {
		a.unchecked(nil, "dead letters whose records have been deleted from the input: %d", orphans)
	}
	if a.letters.missing > 0 {
		a.unchecked(nil, "refused records whose dead letters may have been deleted: %d", a.letters.missing)
	}
	return a.book.err
}
