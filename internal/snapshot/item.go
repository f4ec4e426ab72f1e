// Package snapshot is the file that holds a job's committed state. docs/formats.md describes it.
// It streams, so a file of any size takes little memory. It knows no money, and talks to no broker.
package snapshot

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"bankbalance/internal/kafka"
)

// A Kind says which of a job's topics a record is from. A file has its kinds in this order.
type Kind byte

// The kinds.
const (
	Row     Kind = 'r' // a key's last record in the output
	State   Kind = 's' // a key's last record in the state topic
	Transit Kind = 't' // a record of the repartition topic that has been sent, and not yet taken
)

// An Item is a record of one task's partition. Only one in Transit keeps its offset.
type Item struct {
	Kind Kind
	Task int32
	kafka.Record
}

// An entry is an item as it is sorted and stored. Its name is the kind, the task, and the record's key or, in Transit, its offset.
// Its body is the rest, and is empty if the item deletes its key.
type entry struct{ name, body []byte }

const (
	nameHeadBytes = 1 + 4
	maxFieldBytes = 2 * kafka.MaxRecordBytes
)

var errMalformed = errors.New("a record in it is malformed")

func (item *Item) appendName(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint32(append(dst, byte(item.Kind)), uint32(item.Task))
	if item.Kind == Transit {
		return binary.BigEndian.AppendUint64(dst, uint64(item.Offset))
	}
	return append(dst, item.Key...)
}

func (item *Item) appendBody(dst []byte) []byte {
	switch {
	case item.Kind == Transit:
		dst = appendNullable(dst, item.Key)
	case item.Value == nil:
		return dst
	}
	dst = appendNullable(binary.AppendVarint(dst, item.Timestamp), item.Value)
	for _, h := range item.Headers {
		dst = appendNullable(appendNullable(dst, h.Key), h.Value)
	}
	return dst
}

func appendNullable(dst, text []byte) []byte {
	if text == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(text))), text...)
}

// decode makes the item share the entry's memory.
func (item *Item) decode(e entry) error {
	if len(e.name) < nameHeadBytes {
		return errMalformed
	}
	item.Kind, item.Task = Kind(e.name[0]), int32(binary.BigEndian.Uint32(e.name[1:]))
	item.Record = kafka.Record{Key: e.name[nameHeadBytes:], Headers: item.Headers[:0]}
	body := fields{rest: e.body}
	switch {
	case item.Kind == Transit && len(item.Key) == 8:
		item.Offset = int64(binary.BigEndian.Uint64(item.Key))
		item.Key = body.nullable()
	case item.Kind != Row && item.Kind != State:
		return errMalformed
	}
	item.Timestamp = body.number()
	item.Value = body.nullable()
	for len(body.rest) > 0 {
		item.Headers = append(item.Headers, kafka.Header{Key: body.nullable(), Value: body.nullable()})
	}
	return body.err
}

// fields are what is left of a body. After an error nothing is left.
type fields struct {
	rest []byte
	err  error
}

func (f *fields) number() int64 {
	number, size := binary.Varint(f.rest)
	if size <= 0 {
		*f = fields{err: errMalformed}
		return -1
	}
	f.rest = f.rest[size:]
	return number
}

func (f *fields) nullable() []byte {
	length := f.number()
	if length > int64(len(f.rest)) {
		*f = fields{err: errMalformed}
	}
	if length < 0 || f.err != nil {
		return nil
	}
	text := f.rest[:length:length]
	f.rest = f.rest[length:]
	return text
}

// write leaves its error to the writer's Flush, or to its next write.
func (e entry) write(w *bufio.Writer) error {
	_, _ = w.Write(binary.AppendUvarint(binary.AppendUvarint(w.AvailableBuffer(), uint64(len(e.name))), uint64(len(e.body))))
	_, _ = w.Write(e.name)
	_, err := w.Write(e.body)
	return err
}

// read reuses the entry's memory. It returns io.EOF only at the clean end of the entries.
func (e *entry) read(r *bufio.Reader) error {
	nameBytes, err := binary.ReadUvarint(r)
	if err != nil {
		return err
	}
	bodyBytes, err := binary.ReadUvarint(r)
	if err == nil && max(nameBytes, bodyBytes) > maxFieldBytes {
		return errMalformed
	}
	if err == nil {
		all := slices.Grow(e.name[:0], int(nameBytes+bodyBytes))[:nameBytes+bodyBytes]
		e.name, e.body = all[:nameBytes], all[nameBytes:]
		_, err = io.ReadFull(r, all)
	}
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
