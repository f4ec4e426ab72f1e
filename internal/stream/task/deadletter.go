package task

import (
	"bytes"
	"slices"
	"strconv"

	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/write"
	"bankbalance/internal/stream/jobapi"
	"bankbalance/internal/stream/layout"
)

func (w *Worker) deadLetter(t *Task, r *jobapi.Record, why *jobapi.Rejection) {
	w.writeLetter(t, &t.layout.Dead, t.out.dead, r, why)
	t.position.DeadLetters++
	t.tally.Dead++
}

func (w *Worker) decline(t *Task, r *jobapi.Record, why *jobapi.Rejection) {
	topic := &t.layout.Declined
	w.writeLetter(t, topic, t.out.at(&t.out.declined, topic, t.ID%topic.Partitions), r, why)
	t.position.Declined++
	t.tally.Declined++
}

// writeLetter writes a record with the reason why it did not count. Its own headers follow the engine's, renamed
// where they could be taken for those. A letter that does not fit loses them first, and then the end of its value and key.
func (w *Worker) writeLetter(t *Task, topic *layout.Topic, to *write.Outbox, r *jobapi.Record, why *jobapi.Rejection) {
	const maxDetailBytes, truncated = 1000, "truncated"
	from, limit := t.layout.Repartition.Name, topic.Settings.MaxRecordBytes()
	if r.Input >= 0 {
		from = t.layout.Inputs[r.Input].Name
	}
	header := func(name, value string) kafka.Header { return kafka.Header{Key: []byte(name), Value: []byte(value)} }
	letter := kafka.Record{Key: r.Key, Value: r.Value, Timestamp: w.scope.now, Headers: w.headers[:0]}
	letter.Headers = append(letter.Headers,
		header("reason", why.Reason),
		header("detail", why.Detail[:min(len(why.Detail), maxDetailBytes)]),
		header("topic", from),
		header("partition", strconv.Itoa(int(r.Partition))),
		header("offset", strconv.FormatInt(r.Offset, 10)),
		header("timestamp", strconv.FormatInt(r.Timestamp, 10)),
	)
	own := len(letter.Headers)
	for _, h := range r.Headers {
		if string(h.Key) == truncated || slices.ContainsFunc(letter.Headers[:own], func(ours kafka.Header) bool { return bytes.Equal(ours.Key, h.Key) }) {
			h.Key = append([]byte("record_"), h.Key...)
		}
		letter.Headers = append(letter.Headers, h)
	}
	if letter.Size() > limit {
		letter.Headers = append(letter.Headers[:own], header(truncated, "true"))
		cut := func(b []byte) []byte { return b[:max(len(b)-max(letter.Size()-limit, 0), 0)] }
		letter.Value = cut(letter.Value)
		letter.Key = cut(letter.Key)
	}
	w.headers = letter.Headers
	to.Add(&letter)
	w.written += letter.Size()
}
