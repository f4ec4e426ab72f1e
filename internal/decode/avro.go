package decode

import (
	"encoding/binary"
	"math"
	"uuid"
)

// An avroReader reads Avro's binary encoding.
type avroReader struct {
	*builder
	data []byte
	at   int
}

func (*avroType) misfit() string { return BadAvro }

func (t *avroType) read(d *Decoder, _, payload []byte) Value {
	r := &d.avro
	if t.kind == avroBytes { // Confluent's serializers write these without their length
		return r.bytesAs(t, payload)
	}
	r.data, r.at = payload, 0
	value := r.value(t)
	if r.at < len(payload) {
		r.fail("%d bytes follow its end", len(payload)-r.at)
	}
	return value
}

func (r *avroReader) value(t *avroType) Value {
	switch t.kind {
	case avroBoolean:
		return r.boolean()
	case avroInt:
		return r.integer(int64(r.int()), t.time)
	case avroLong:
		return r.integer(r.long(), t.time)
	case avroFloat:
		return r.float(float64(math.Float32frombits(uint32(r.littleEndian(4)))), 32)
	case avroDouble:
		return r.float(math.Float64frombits(r.littleEndian(8)), 64)
	case avroString:
		return r.string(r.take(r.long()))
	case avroBytes:
		return r.bytesAs(t, r.take(r.long()))
	case avroFixed:
		return r.bytesAs(t, r.take(t.size))
	case avroEnum:
		index := r.long()
		if uint64(index) >= uint64(len(t.symbols)) {
			return r.fail("the enum %.60s has no symbol number %d", t.name, index)
		}
		return Value{String, t.symbols[index]}
	case avroUnion:
		return r.union(t)
	case avroArray, avroMap:
		return r.collection(t)
	case avroRecord:
		return r.record(t, false)
	case avroVariableDecimal:
		scale := r.int()
		return r.decimal(r.take(r.long()), scale)
	default:
		return Value{}
	}
}

func (r *avroReader) union(t *avroType) Value {
	index := r.long()
	if uint64(index) >= uint64(len(t.branches)) {
		return r.fail("a union has no branch number %d", index)
	}
	branch := t.branches[index]
	if t.severalRecords && branch.kind == avroRecord {
		return r.record(branch, true)
	}
	return r.value(branch)
}

// record adds the member "@type" if asked to: the records of a union may differ in nothing but their names.
func (r *avroReader) record(t *avroType, withType bool) Value {
	if r.depth == 0 {
		return r.topRecord(t)
	}
	start := r.open('{')
	if withType {
		r.add(r.key([]byte("@type")), Value{String, []byte(t.name)})
	}
	for i := 0; i < len(t.fields) && !r.failed(); i++ {
		mark := r.key(t.fields[i].name)
		r.add(mark, r.value(t.fields[i].avroType))
	}
	return r.close(start)
}

func (r *avroReader) topRecord(t *avroType) Value {
	r.enter()
	r.typeName = t.name
	for i := range t.fields {
		field := &t.fields[i]
		value := r.value(field.avroType)
		if r.failed() {
			return r.blame(field.name)
		}
		r.fields = append(r.fields, Field{field.name, value})
	}
	return Value{Kind: Object}
}

// collection reads an array or a map. Both come in blocks, each after its count, up to a count of 0.
func (r *avroReader) collection(t *avroType) Value {
	bracket := byte('[')
	if t.kind == avroMap {
		bracket = '{'
	}
	start := r.open(bracket)
	for left := r.blockCount(); left > 0 && !r.failed(); {
		mark := len(r.text)
		if t.kind == avroMap {
			mark = r.key(r.string(r.take(r.long())).Text)
		}
		r.add(mark, r.value(t.element))
		left--
		if left == 0 {
			left = r.blockCount()
		}
	}
	return r.close(start)
}

func (r *avroReader) blockCount() uint64 {
	count := r.long()
	if count < 0 {
		r.long() // the block's size in bytes
		count = -count
	}
	return uint64(count)
}

func (r *avroReader) bytesAs(t *avroType, content []byte) Value {
	switch {
	case t.logical == "decimal":
		return r.decimal(content, t.scale)
	case t.logical == "big-decimal":
		inner := avroReader{builder: r.builder, data: content}
		unscaled := inner.take(inner.long())
		return r.decimal(unscaled, inner.int())
	case t.logical == "uuid" && len(content) == len(uuid.UUID{}):
		start := r.openString()
		r.text, _ = uuid.UUID(content).AppendText(r.text) // it has no failing path
		return r.closeString(start)
	}
	return r.base64(content)
}

func (r *avroReader) boolean() Value {
	n := r.littleEndian(1)
	if n > 1 {
		return r.fail("a boolean is neither 0 nor 1")
	}
	return boolean(n == 1)
}

func (r *avroReader) int() int32 {
	n := r.long()
	if n != int64(int32(n)) {
		r.fail("%d is too large for an int", n)
	}
	return int32(n)
}

func (r *avroReader) long() int64 {
	n, size := binary.Varint(r.data[r.at:])
	if size <= 0 {
		r.fail("a number is cut off, or too long")
		return 0
	}
	r.at += size
	return n
}

func (r *avroReader) littleEndian(size int64) uint64 {
	var wide [8]byte
	copy(wide[:], r.take(size))
	return binary.LittleEndian.Uint64(wide[:])
}

func (r *avroReader) take(size int64) []byte {
	rest := r.data[r.at:]
	if uint64(size) > uint64(len(rest)) {
		r.fail("%d bytes should follow, and %d do", size, len(rest))
		return nil
	}
	r.at += int(size)
	return rest[:size]
}
