package layout

import (
	"encoding/binary"

	"bankbalance/internal/kafka"
	"bankbalance/internal/stream/jobapi"
)

// A Stray is a record that one task has read, and whose key's home is another. It travels there through the repartition topic.
type Stray struct {
	Record jobapi.Record
	// Key and Message are what step one gave. Key is nil in a stray of format 1, which has to be read again.
	Key, Message []byte
}

// A stray's first header holds its input, partition, offset and timestamp, as four varints. The second holds the
// key's length, the key and the message, and the record's own headers follow. A stray of format 1 has only the first.
var originHeader, messageHeader = []byte("origin"), []byte("message")

// AppendHeaders appends the headers of the stray's record in the repartition topic. It keeps their text in the buffer.
func (s *Stray) AppendHeaders(dst []kafka.Header, buffer *[]byte) []kafka.Header {
	r, text := &s.Record, (*buffer)[:0]
	for _, field := range [...]int64{int64(r.Input), int64(r.Partition), r.Offset, r.Timestamp} {
		text = binary.AppendVarint(text, field)
	}
	origin := len(text)
	text = append(append(binary.AppendUvarint(text, uint64(len(s.Key))), s.Key...), s.Message...)
	*buffer = text
	dst = append(dst, kafka.Header{Key: originHeader, Value: text[:origin]}, kafka.Header{Key: messageHeader, Value: text[origin:]})
	return append(dst, r.Headers...)
}

// ReadStray reads a record of the repartition topic. It is not ok if someone else has written it.
func ReadStray(r *kafka.Record) (s Stray, ok bool) {
	var fields [4]int64
	if len(r.Headers) == 0 || string(r.Headers[0].Key) != string(originHeader) || !readVarints(r.Headers[0].Value, fields[:]) {
		return s, false
	}
	s.Record = jobapi.Record{Key: r.Key, Value: r.Value, Input: int(fields[0]), Partition: int32(fields[1]), Offset: fields[2], Timestamp: fields[3]}
	if len(r.Headers) == 1 {
		return s, true
	}
	rest := r.Headers[1].Value
	length, n := binary.Uvarint(rest)
	if string(r.Headers[1].Key) != string(messageHeader) || n <= 0 || length > uint64(len(rest)-n) {
		return s, false
	}
	s.Key, s.Message, s.Record.Headers = rest[n:][:length], rest[n:][length:], r.Headers[2:]
	return s, true
}
