package read

import (
	"encoding/binary"
	"iter"

	"bankbalance/internal/kafka"
)

// NoWriter is the Writer of a batch that was written outside any transaction.
const NoWriter = -1

// maxHeaders bounds the memory of one record's headers. No record of up to 1 MiB can have more.
const maxHeaders = 1 << 19

// A Batch is a run of committed records from one producer. It is never empty when a Reader hands it out.
// Its records stay in Kafka's encoding until they are asked for, and their bytes are never reused.
type Batch struct {
	// Writer is the producer id of the transaction that wrote it, or NoWriter.
	Writer int64
	// Epoch goes with the offset after any of its records.
	Epoch kafka.Epoch

	records                decoder
	count                  int
	baseOffset, lastOffset int64
	baseTimestamp          int64
	appendTime             bool // every record has baseTimestamp
}

// Len is the count of records left in the batch.
func (b *Batch) Len() int { return b.count }

// LastOffset is the offset of the batch's last record.
func (b *Batch) LastOffset() int64 { return b.lastOffset }

// Keys visits the keys of the records left in the batch.
func (b *Batch) Keys() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := b.records; len(rest) > 0; {
			_, _, fields := rest.record()
			if !yield(fields.bytes()) {
				return
			}
		}
	}
}

// Peek sets r to the batch's first record.
func (b Batch) Peek(r *kafka.Record) { b.Next(r) }

// Next moves the batch's first record into r, and reports whether there was one.
func (b *Batch) Next(r *kafka.Record) bool {
	if b.count == 0 {
		return false
	}
	b.count--
	timestampDelta, offsetDelta, fields := b.records.record()
	if b.appendTime {
		timestampDelta = 0
	}
	r.Offset, r.Timestamp = b.baseOffset+offsetDelta, max(b.baseTimestamp+timestampDelta, kafka.NoTimestamp)
	r.Key, r.Value, r.Headers = fields.bytes(), fields.bytes(), nil
	if count := min(fields.varint(), int64(len(fields)/2), maxHeaders); count > 0 {
		r.Headers = make([]kafka.Header, count)
		for i := range r.Headers {
			r.Headers[i] = kafka.Header{Key: fields.bytes(), Value: fields.bytes()}
		}
	}
	return true
}

// fill gives an empty batch those of the encoded records that are at or after the offset from.
func (b *Batch) fill(records decoder, from int64) {
	b.records = records
	for len(records) > 0 {
		_, offsetDelta, _ := records.record()
		b.lastOffset = b.baseOffset + offsetDelta
		if b.lastOffset < from && b.count == 0 {
			b.records = records
		} else {
			b.count++
		}
	}
}

// A decoder is what is left of records in Kafka's encoding. The broker has checked their form, and a checksum
// their bytes. Only a record that was cut for its size ends early, and its last field is then short.
type decoder []byte

// record takes the next record. Its fields are its key, its value, and its headers with their count.
func (d *decoder) record() (timestampDelta, offsetDelta int64, fields decoder) {
	fields = d.bytes()
	fields.varint() // the attributes, which are always zero
	timestampDelta = fields.varint()
	offsetDelta = fields.varint()
	return timestampDelta, offsetDelta, fields
}

func (d *decoder) varint() int64 {
	if rest := *d; len(rest) > 0 && rest[0] < 0x80 { // most have one byte, whose lowest bit is the sign
		*d = rest[1:]
		return int64(rest[0]>>1) ^ -int64(rest[0]&1)
	}
	value, size := binary.Varint(*d)
	if size <= 0 {
		*d = nil
		return -1
	}
	*d = (*d)[size:]
	return value
}

// bytes takes a length and that many bytes. A negative length is null.
func (d *decoder) bytes() []byte {
	length := min(d.varint(), int64(len(*d)))
	if length < 0 {
		return nil
	}
	field := (*d)[:length:length]
	*d = (*d)[length:]
	return field
}
