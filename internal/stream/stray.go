package stream

import (
	"encoding/binary"

	"bankbalance/internal/kafka"
)

// originHeader holds a forwarded record's input, partition, offset and timestamp, as four varints.
var originHeader = []byte("origin")

// readOrigin returns a record of the repartition topic as it was in the input.
func readOrigin(r *kafka.Record) (_ Record, ok bool) {
	if len(r.Headers) != 1 || string(r.Headers[0].Key) != string(originHeader) {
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
	return Record{r.Key, r.Value, fields[3], int(fields[0]), int32(fields[1]), fields[2]}, true
}

// Forward implements Task.
func (w *worker) Forward(key []byte) (Outcome, error) {
	// One allocation serves the header, its value, and the list that holds it.
	origin := new(struct {
		list  [1]kafka.Header
		bytes [24]byte
	})
	r, value := &w.record, origin.bytes[:0]
	for _, field := range [...]int64{int64(r.Input), int64(r.Partition), r.Offset, r.Timestamp} {
		value = binary.AppendVarint(value, field)
	}
	origin.list[0] = kafka.Header{Key: originHeader, Value: value}
	out := kafka.Record{Key: r.Key, Value: r.Value, Headers: origin.list[:], Timestamp: w.now}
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
