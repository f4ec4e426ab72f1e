package inspect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"bankbalance/internal/decode"
	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
)

const (
	// maxShownBytes is the most that a Refused holds of a key, of a value, and of the value decoded.
	maxShownBytes = 4 << 10
	// partitionsAtOnce bounds the records that Newest holds.
	partitionsAtOnce = 16
	// longestLookBack bounds the offsets of one partition that Newest reads. Aborted records take offsets too.
	longestLookBack = 100_000
)

// ErrBadBookmark means that a text is not the Next of a page.
var ErrBadBookmark = errors.New("before must be as it stands in the link to the next page")

// A Refused is a dead letter or a declined command, for people to read. Bytes that are not UTF-8 are spelled \xNN.
type Refused struct {
	Reason    string    `json:"reason"`
	Detail    string    `json:"detail"`
	RefusedAt time.Time `json:"refused_at"`
	Topic     string    `json:"topic"`
	Partition int64     `json:"partition"`
	Offset    int64     `json:"offset"`
	Key       string    `json:"key"`
	// Value is JSON if the record has a schema and fits it.
	Value     string `json:"value"`
	Truncated bool   `json:"truncated"`

	letter DeadLetter
	// at and offset are its place in the topic of refused records.
	at     int32
	offset int64
}

// A Page is refused records, newest first.
type Page struct {
	Records []Refused
	// Next is the bookmark of the page of older ones, or empty if there are none.
	Next string
}

// Newest returns the last committed records of a topic of dead letters or declined commands.
// The bookmark is empty, or the Next of an earlier page. A topic that does not exist has no records.
func Newest(client *kafka.Client, registry *decode.Registry, name, bookmark string, limit int) (Page, error) {
	unread, err := unreadSpans(client, name, bookmark)
	if err != nil {
		return Page{}, err
	}
	var page Page
	ends := map[int32]int64{} // by partition, below which the next page goes on
	for group := range slices.Chunk(unread, partitionsAtOnce) {
		endings, err := readEndings(client, group, limit)
		if err != nil {
			return Page{}, err
		}
		for index, e := range endings {
			ends[index] = e.end()
			page.Records = mergeNewest(page.Records, e.newest, limit)
		}
	}
	for _, r := range page.Records {
		ends[r.at] = r.offset
	}
	page.Next = formatBookmark(unread, ends)
	page.Records = decoded(client.Context(), registry, page.Records)
	return page, nil
}

// unreadSpans returns what each partition holds below the bookmark, unless that is nothing.
func unreadSpans(client *kafka.Client, name, bookmark string) ([]read.Span, error) {
	ends, err := parseBookmark(bookmark)
	if err != nil {
		return nil, err
	}
	topics, err := client.Topics(name)
	topic, exists := topics[name]
	if err != nil || !exists {
		return nil, err
	}
	spans, err := read.Spans(client, topic, kafka.StableEnd, topic.All()...)
	if bookmark != "" {
		for i, s := range spans {
			spans[i].To = min(s.To, ends[s.Index])
		}
	}
	return slices.DeleteFunc(spans, func(s read.Span) bool { return s.From >= s.To }), err
}

// An ending is the last records of a span, newest first.
type ending struct {
	newest []Refused
	// from is the offset down to which the span has been read.
	from int64
}

// end is the offset after the newest record. Without one, it is where the search for one has stopped.
func (e *ending) end() int64 {
	if len(e.newest) == 0 {
		return e.from
	}
	return e.newest[0].offset + 1
}

// readEndings reads each span backwards in growing steps, until it has limit records of it.
func readEndings(client *kafka.Client, spans []read.Span, limit int) (map[int32]*ending, error) {
	endings := map[int32]*ending{}
	for _, s := range spans {
		endings[s.Index] = &ending{from: s.To}
	}
	for step := int64(limit); ; step *= 4 {
		steps := map[int32]read.Span{}
		for _, s := range spans {
			e, lowest := endings[s.Index], max(s.From, s.To-longestLookBack)
			if len(e.newest) < limit && e.from > lowest {
				steps[s.Index] = read.Span{Topic: s.Topic, Index: s.Index, From: max(e.from-step, lowest), To: e.from}
			}
		}
		if len(steps) == 0 {
			return endings, nil
		}
		found, err := readLast(client, steps, limit)
		if err != nil {
			return nil, err
		}
		for index, s := range steps {
			slices.Reverse(found[index])
			endings[index].newest, endings[index].from = append(endings[index].newest, found[index]...), s.From
		}
	}
}

// readLast returns the last n records of each span, oldest first.
func readLast(client *kafka.Client, spans map[int32]read.Span, n int) (map[int32][]Refused, error) {
	found := map[int32][]Refused{}
	err := read.Each(client, read.Options{}, slices.Collect(maps.Values(spans)), func(chunk *read.Chunk) error {
		index := chunk.Partition.Index
		for record := range chunk.Records() {
			if record.Offset < spans[index].To {
				found[index] = append(found[index], newRefused(index, record))
				found[index] = found[index][max(len(found[index])-n, 0):]
			}
		}
		return nil
	})
	return found, err
}

func newRefused(partition int32, record *kafka.Record) Refused {
	letter := newDeadLetter(record)
	letter.Truncated = letter.Truncated || max(len(letter.key), len(letter.value)) > maxShownBytes
	// The copies let go of the batch that was fetched.
	letter.key, letter.value = slices.Clone(clip(letter.key)), slices.Clone(clip(letter.value))
	letter.schemaHeader = slices.Clone(clip(letter.schemaHeader))
	return Refused{
		Reason: letter.Reason, Detail: letter.Detail, RefusedAt: time.UnixMilli(record.Timestamp).UTC(),
		Topic: letter.Topic, Partition: letter.Partition, Offset: letter.Offset,
		Key: spell(letter.key), Value: spell(letter.value), Truncated: letter.Truncated,
		letter: letter, at: partition, offset: record.Offset,
	}
}

func clip(text []byte) []byte { return text[:min(len(text), maxShownBytes)] }

func spell(raw []byte) string {
	var text strings.Builder
	for len(raw) > 0 {
		r, size := utf8.DecodeRune(raw)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&text, `\x%02x`, raw[0])
		} else {
			text.WriteRune(r)
		}
		raw = raw[size:]
	}
	return text.String()
}

// mergeNewest returns the n newest of two lists. It keeps the order of each, even where a clock has gone back,
// so a page takes an unbroken run from the end of each partition.
func mergeNewest(a, b []Refused, n int) (merged []Refused) {
	for len(merged) < n && len(a)+len(b) > 0 {
		if len(a) == 0 || (len(b) > 0 && b[0].isAfter(&a[0])) {
			a, b = b, a
		}
		merged, a = append(merged, a[0]), a[1:]
	}
	return merged
}

func (r *Refused) isAfter(other *Refused) bool {
	if r.RefusedAt.Equal(other.RefusedAt) {
		return r.at < other.at
	}
	return r.RefusedAt.After(other.RefusedAt)
}

// decoded returns the records with their values as JSON, or as they came if the registry keeps it waiting.
func decoded(ctx context.Context, registry *decode.Registry, records []Refused) []Refused {
	const patience = time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	done := make(chan []Refused, 1)
	go func(records []Refused) { // a request to the registry cannot be interrupted
		values := translator{decoder: decode.NewDecoder(registry)}
		for i := 0; i < len(records) && ctx.Err() == nil; i++ {
			r := &records[i]
			value, _ := values.translate(ctx, r.letter.value, r.letter.schemaHeader) // the reason tells of one that cannot be read
			if value != nil && !r.Truncated {
				r.Value, r.Truncated = spell(clip(value)), len(value) > maxShownBytes
			}
		}
		done <- records
	}(slices.Clone(records))
	select {
	case records = <-done:
	case <-ctx.Done():
	}
	return records
}

// formatBookmark writes PARTITION.OFFSET for each partition that has more, joined by underscores.
func formatBookmark(spans []read.Span, ends map[int32]int64) string {
	var parts []string
	for _, s := range spans {
		if ends[s.Index] > s.From {
			parts = append(parts, fmt.Sprintf("%d.%d", s.Index, ends[s.Index]))
		}
	}
	return strings.Join(parts, "_")
}

func parseBookmark(text string) (map[int32]int64, error) {
	ends := map[int32]int64{}
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '_' }) {
		partition, offset, _ := strings.Cut(part, ".")
		index, badIndex := strconv.ParseInt(partition, 10, 32)
		end, badEnd := strconv.ParseInt(offset, 10, 64)
		if badIndex != nil || badEnd != nil {
			return nil, ErrBadBookmark
		}
		ends[int32(index)] = end
	}
	return ends, nil
}
