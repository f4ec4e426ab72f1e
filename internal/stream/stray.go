package stream

import (
	"encoding/binary"

	"bankbalance/internal/kafka"
)

// A stray's first header holds its input, partition, offset and timestamp, as four varints. The second
// holds the job's message, and the record's own follow. A stray of format 1 has only the first.
var originHeader, messageHeader = []byte("origin"), []byte("message")

// readOrigin returns a record of the repartition topic as it was in the input.
func readOrigin(r *kafka.Record) (_ Record, ok bool) {
	if len(r.Headers) == 0 || string(r.Headers[0].Key) != string(originHeader) {
		return Record{}, false
	}
	var fields [4]int64
	rest := r.Headers[0].Value
	for i := range fields {
		var n int
		if fields[i], n = binary.Varint(rest); n <= 0 {
			return Record{}, false
		}
		rest = rest[n:]
	}
	record := Record{Key: r.Key, Value: r.Value, Timestamp: fields[3], Input: int(fields[0]), Partition: int32(fields[1]), Offset: fields[2]}
	if len(r.Headers) == 1 {
		return record, true
	}
	record.Message, record.Headers = r.Headers[1].Value, r.Headers[2:]
	return record, string(r.Headers[1].Key) == string(messageHeader) && record.Message != nil
}

// Forward implements Task.
func (w *worker) Forward(key, message []byte) (Outcome, error) {
	r, value := &w.record, make([]byte, 0, 24+len(message))
	for _, field := range [...]int64{int64(r.Input), int64(r.Partition), r.Offset, r.Timestamp} {
		value = binary.AppendVarint(value, field)
	}
	headers := append([]Header{{Key: originHeader, Value: value}, {Key: messageHeader, Value: append(value[len(value):], message...)}}, r.Headers...)
	out := kafka.Record{Key: r.Key, Value: r.Value, Headers: headers, Timestamp: w.now}
	if err := w.repartition.admit(&out, w.now); err != nil {
		return Dead, err
	}
	w.out.stray(w.hasher.Home(key, w.tasks())).Add(&out)
	return Forwarded, nil
}

// arrive restores a forwarded record, and notes in the position how far its input partition has been taken.
// It reports a second copy, which only a broker that tears a transaction can deliver.
func (w *worker) arrive() (again bool, err error) {
	r, ok := readOrigin(&w.raw)
	if !ok || r.Input < 0 || r.Input >= len(w.inputs) {
		return false, Reject(BadOrigin, "the record was written to the repartition topic from outside")
	}
	w.record = r
	from := w.inputs[r.Input].Partition(r.Partition)
	strays := w.position.Strays
	if w.lastStray >= len(strays) || strays[w.lastStray].partition() != from {
		if w.lastStray = findProgress(strays, from); w.lastStray < 0 {
			w.lastStray = len(strays)
			w.position.Strays = append(w.position.Strays, Progress{Topic: from.Topic, Partition: from.Index})
		}
	}
	taken := &w.position.Strays[w.lastStray]
	again, taken.Next = r.Offset < taken.Next, max(taken.Next, r.Offset+1)
	return again, nil
}
