package decode

import (
	"encoding/binary"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A protoReader reads Protobuf's wire format. Fields may come in any order, so it first sorts a message's
// bytes into a slot for each field, and then makes the values.
type protoReader struct {
	*builder
	slots   []slot // of all messages being read, the innermost last
	keyText []byte
}

// A slot is what the wire holds for one field. Its zero value reads as the field's default.
type slot struct {
	seen   bool
	number uint64
	// bytes are those of a string or a message. For a repeated field they are all its occurrences, with their tags.
	bytes []byte
	// end is where a repeated field's bytes end in the message, or 0 if they are a copy.
	end int
}

func (*protoFile) misfit() string { return BadProtobuf }

func (f *protoFile) read(d *Decoder, route, payload []byte) Value {
	r := &d.protobuf
	var m *protoMessage
	if route == nil {
		m, payload = f.choose(payload)
	} else {
		m, _ = f.choose(route)
	}
	if m == nil {
		return r.fail("the indexes after the schema's id lead to no message")
	}
	r.slots = r.slots[:0]
	return r.message(m, payload)
}

// choose reads which of the file's messages was written: a count, and that many indexes, each into
// the messages declared within the one before. A count of 0 stands for the first message.
func (f *protoFile) choose(data []byte) (m *protoMessage, rest []byte) {
	count, size := binary.Varint(data)
	if size <= 0 || len(f.messages) == 0 || count < 0 {
		return nil, nil
	}
	m, rest = f.messages[0], data[size:]
	for choices := f.messages; count > 0; count-- {
		index, size := binary.Varint(rest)
		if size <= 0 || uint64(index) >= uint64(len(choices)) || choices[index].isMapEntry {
			return nil, nil
		}
		m, rest = choices[index], rest[size:]
		choices = m.nested
	}
	return m, rest
}

func (r *protoReader) message(m *protoMessage, data []byte) Value {
	base := len(r.slots)
	slots := r.sort(m, data)
	var value Value
	switch {
	case r.failed():
	case m.known != nil:
		r.enter()
		value = m.known(r, m, slots)
		r.depth--
	case r.depth == 0:
		value = r.topMessage(m, slots)
	default:
		start := r.open('{')
		r.members(m, slots)
		value = r.close(start)
	}
	r.slots = r.slots[:base]
	return value
}

func (r *protoReader) topMessage(m *protoMessage, slots []slot) Value {
	r.enter()
	r.typeName = m.name
	for i := range m.fields {
		field := &m.fields[i]
		value := r.field(field, &slots[i])
		if r.failed() {
			return r.blame(field.name)
		}
		r.fields = append(r.fields, Field{field.name, value})
	}
	return Value{Kind: Object}
}

func (r *protoReader) members(m *protoMessage, slots []slot) {
	for i := 0; i < len(m.fields) && !r.failed(); i++ {
		mark := r.key(m.fields[i].name)
		r.add(mark, r.field(&m.fields[i], &slots[i]))
	}
}

// sort returns a slot for each field. After them comes one for each oneof, whose number is the index of the field that was set last.
func (r *protoReader) sort(m *protoMessage, data []byte) []slot {
	base := len(r.slots)
	r.slots = append(r.slots, make([]slot, len(m.fields)+m.oneofs)...)
	slots := r.slots[base:]
	for end := 0; end < len(data) && !r.failed(); {
		var found occurrence
		start := end
		end += r.next(data[start:], &found)
		i := m.indexOf(found.field)
		if i < 0 { // a field that the schema does not have
			continue
		}
		field, s := &m.fields[i], &slots[i]
		if !field.accepts(found.wire) {
			// Protobuf's libraries would skip it, and an amount would silently be 0.
			r.fail("the field %.60s is written as another type than it has", field.name)
		}
		if field.oneofSlot > 0 {
			chosen := &slots[field.oneofSlot]
			if chosen.seen && chosen.number != uint64(i) {
				slots[chosen.number] = slot{}
			}
			chosen.seen, chosen.number = true, uint64(i)
		}
		switch {
		case field.repeated:
			s.gather(data, start, end)
		case field.message != nil && s.seen: // the parts of a message are merged, as if they were one
			s.bytes = append(s.bytes, found.bytes...)
		default:
			s.number, s.bytes = found.number, slices.Clip(found.bytes)
		}
		s.seen = true
	}
	return slots
}

// gather adds an occurrence of a repeated field. It copies only if other fields stand between them.
func (s *slot) gather(data []byte, start, end int) {
	if !s.seen || s.end == start {
		s.bytes, s.end = data[start-len(s.bytes):end:end], end
	} else {
		s.bytes, s.end = append(s.bytes, data[start:end]...), 0
	}
}

// An occurrence is a tag and what follows it.
type occurrence struct {
	field  protowire.Number
	wire   protowire.Type
	number uint64
	bytes  []byte
}

// next reads the occurrence with which data begins, and returns its size.
func (r *protoReader) next(data []byte, found *occurrence) (size int) {
	found.field, found.wire, size = protowire.ConsumeTag(data)
	if size < 0 {
		r.fail("a field's tag is cut off, or not valid")
		return len(data)
	}
	return size + r.content(data[size:], found)
}

// content reads what follows a tag, and returns its size.
func (r *protoReader) content(data []byte, found *occurrence) (size int) {
	switch found.wire {
	case protowire.VarintType:
		found.number, size = protowire.ConsumeVarint(data)
	case protowire.BytesType:
		found.bytes, size = protowire.ConsumeBytes(data)
	case protowire.Fixed64Type:
		found.number, size = protowire.ConsumeFixed64(data)
	case protowire.Fixed32Type:
		var narrow uint32
		narrow, size = protowire.ConsumeFixed32(data)
		found.number = uint64(narrow)
	case protowire.StartGroupType:
		found.bytes, size = protowire.ConsumeGroup(found.field, data)
	default:
		size = -1
	}
	if size < 0 {
		r.fail("field number %d is cut off, or not valid", found.field)
		return len(data)
	}
	return size
}

func (r *protoReader) field(f *protoField, s *slot) Value {
	switch {
	case f.repeated:
		return r.repeated(f, s.bytes)
	case s.seen || !f.hasPresence:
		return r.single(f, s.number, s.bytes)
	case f.required:
		return r.fail("the required field %.60s is missing", f.name)
	}
	return f.absent
}

func (r *protoReader) repeated(f *protoField, data []byte) Value {
	bracket := byte('[')
	if f.message != nil && f.message.isMapEntry {
		bracket = '{'
	}
	start := r.open(bracket)
	for len(data) > 0 && !r.failed() {
		var found occurrence
		data = data[r.next(data, &found):]
		switch {
		case bracket == '{':
			r.mapEntry(f.message, found.bytes)
		case found.wire == protowire.BytesType && f.packable():
			r.packed(f, found.bytes)
		default:
			mark := len(r.text)
			r.add(mark, r.single(f, found.number, found.bytes))
		}
	}
	return r.close(start)
}

func (r *protoReader) packed(f *protoField, data []byte) {
	for len(data) > 0 && !r.failed() {
		found := occurrence{field: f.number, wire: f.wire}
		data = data[r.content(data, &found):]
		mark := len(r.text)
		r.add(mark, r.single(f, found.number, nil))
	}
}

func (r *protoReader) mapEntry(entry *protoMessage, data []byte) {
	base, start := len(r.slots), len(r.text)
	slots := r.sort(entry, data)
	r.keyText = append(r.keyText[:0], r.single(&entry.fields[0], slots[0].number, slots[0].bytes).Text...)
	r.text = r.text[:start] // a key that is a number is written again, in quotes
	mark := r.key(r.keyText)
	r.add(mark, r.single(&entry.fields[1], slots[1].number, slots[1].bytes))
	r.slots = r.slots[:base]
}

func (r *protoReader) single(f *protoField, number uint64, content []byte) Value {
	switch f.kind {
	case protoreflect.StringKind:
		return r.string(content)
	case protoreflect.BytesKind:
		return r.base64(content)
	case protoreflect.BoolKind:
		return boolean(number != 0)
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		return r.integer(int64(int32(number)), f.time)
	case protoreflect.Int64Kind, protoreflect.Sfixed64Kind:
		return r.integer(int64(number), f.time)
	case protoreflect.Sint32Kind:
		return r.integer(protowire.DecodeZigZag(number&math.MaxUint32), f.time)
	case protoreflect.Sint64Kind:
		return r.integer(protowire.DecodeZigZag(number), f.time)
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return r.unsigned(number & math.MaxUint32)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return r.unsigned(number)
	case protoreflect.FloatKind:
		return r.float(float64(math.Float32frombits(uint32(number))), 32)
	case protoreflect.DoubleKind:
		return r.float(math.Float64frombits(number), 64)
	case protoreflect.EnumKind:
		if name, declared := f.enum[int32(number)]; declared {
			return name
		}
		return r.signed(int64(int32(number)))
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return r.message(f.message, content)
	}
	if content != nil {
		return r.base64(content)
	}
	return r.unsigned(number)
}
