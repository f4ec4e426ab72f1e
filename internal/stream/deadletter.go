package stream

import (
	"strconv"

	"bankbalance/internal/kafka"
)

// bury writes the record to the dead-letter topic, cut to fit if it must be.
func (w *worker) bury(why *Rejection) {
	const maxDetailBytes = 1000
	r, from := &w.record, w.repartition.Name
	if r.Input >= 0 {
		from = w.inputs[r.Input].Name
	}
	letter := kafka.Record{Key: r.Key, Value: r.Value, Timestamp: w.now, Headers: headers(
		"reason", why.Reason,
		"detail", why.Detail[:min(len(why.Detail), maxDetailBytes)],
		"topic", from,
		"partition", strconv.Itoa(int(r.Partition)),
		"offset", strconv.FormatInt(r.Offset, 10),
		"timestamp", strconv.FormatInt(r.Timestamp, 10),
	)}
	if letter.Size() > w.dead.MaxRecordBytes() {
		letter.Headers = append(letter.Headers, headers("truncated", "true")...)
		cut := func(b []byte) []byte {
			return b[:max(len(b)-max(letter.Size()-w.dead.MaxRecordBytes(), 0), 0)]
		}
		letter.Value = cut(letter.Value)
		letter.Key = cut(letter.Key)
	}
	w.out.dead.Add(&letter)
	w.position.DeadLetters++
}

func headers(pairs ...string) []kafka.Header {
	size := 0
	for _, s := range pairs {
		size += len(s)
	}
	text, all := make([]byte, 0, size), make([]kafka.Header, len(pairs)/2)
	keep := func(s string) []byte {
		text = append(text, s...)
		return text[len(text)-len(s):]
	}
	for i := range all {
		all[i] = kafka.Header{Key: keep(pairs[2*i]), Value: keep(pairs[2*i+1])}
	}
	return all
}
