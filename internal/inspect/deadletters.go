package inspect

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/json/jsontext"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"bankbalance/internal/decode"
	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
	"bankbalance/internal/stream/layout"
)

// A DeadLetter is a record that a job refused, with where it came from and why.
type DeadLetter struct {
	Reason    string `json:"reason"`
	Detail    string `json:"detail"`
	Topic     string `json:"topic"`
	Partition int64  `json:"partition"`
	Offset    int64  `json:"offset"`
	Timestamp string `json:"timestamp,omitempty"`
	Truncated bool   `json:"truncated"`

	key, value   []byte
	schemaHeader []byte
	id           []byte // for a value that has none
	decoded      []byte // the value as JSON, if it has a schema and fits it
}

// Decoded returns a visitor that decodes each dead letter's value before it passes the letter on.
func Decoded(ctx context.Context, decoder *decode.Decoder, visit func(DeadLetter) error) func(DeadLetter) error {
	values := translator{decoder: decoder, patience: kafka.DefaultTimeout}
	return func(letter DeadLetter) (err error) {
		if !letter.Truncated {
			letter.decoded, err = values.translate(ctx, letter.value, letter.schemaHeader)
		}
		if err != nil && !isFinal(err) {
			return err
		}
		return visit(letter)
	}
}

// ReadDeadLetters visits the committed dead letters of the job with that group, up to the topic's present end.
func ReadDeadLetters(client *kafka.Client, group string, visit func(DeadLetter) error) error {
	name := layout.DeadLetterTopic(group)
	topics, err := client.Topics(name)
	if err != nil {
		return err
	}
	topic, exists := topics[name]
	if !exists {
		return fmt.Errorf("topic %s does not exist: no job has run with --group %s", name, group)
	}
	log, err := readEdges(client, topic.All())
	if err != nil {
		return err
	}
	for _, p := range topic.All() { // one by one, so that every run lists them in the same order
		span := read.Span{Topic: topic, Index: p.Index, From: log.start[p], To: log.stableEnd[p]}
		if err := readSpan(client, span, visit); err != nil {
			return err
		}
	}
	log.warnIfBlocked(client)
	return nil
}

func readSpan(client *kafka.Client, span read.Span, visit func(DeadLetter) error) error {
	return read.Each(client, read.Options{}, []read.Span{span}, func(chunk *read.Chunk) error {
		for record := range chunk.Records() {
			if record.Offset >= span.To {
				break
			}
			if err := visit(newDeadLetter(record)); err != nil {
				return err
			}
		}
		return nil
	})
}

func newDeadLetter(record *kafka.Record) DeadLetter {
	headers := map[string]string{}
	for _, header := range record.Headers {
		headers[string(header.Key)] = string(header.Value)
	}
	whole := func(name string) int64 {
		if n, err := strconv.ParseInt(headers[name], 10, 64); err == nil {
			return n
		}
		return -1
	}
	letter := DeadLetter{
		Reason: cmp.Or(headers["reason"], "unknown"), Detail: headers["detail"],
		Topic: headers["topic"], Partition: whole("partition"), Offset: whole("offset"),
		key: record.Key, value: record.Value, schemaHeader: lastHeader(record, decode.ValueSchemaHeader),
	}
	_, letter.Truncated = headers["truncated"]
	if millis := whole("timestamp"); millis >= 0 {
		letter.Timestamp = time.UnixMilli(millis).UTC().Format("2006-01-02T15:04:05.000Z")
	}
	return letter
}

// String says in one line where the record was and why it was refused.
func (d DeadLetter) String() string {
	line := fmt.Sprintf("%s partition %d offset %d: %s: %s", d.Topic, d.Partition, d.Offset, d.Reason, d.Detail)
	if d.Truncated {
		line += " (truncated)"
	}
	return line
}

// FullJSON is the whole dead letter as one JSON object.
func (d DeadLetter) FullJSON() []byte {
	object, _ := json.Marshal(d) // it has only strings, numbers and a bool
	object = appendBytesField(append(object[:len(object)-1], ','), "key", d.key)
	object = appendBytesField(append(object, ','), "value", d.value)
	if d.decoded != nil {
		decoded := jsontext.Value(d.decoded).Clone()
		_ = decoded.Compact() // the decoder has checked it
		object = append(append(object, `,"json":`...), decoded...)
	}
	return append(object, '}')
}

// WithoutKey returns the dead letter as if its record had no key.
func (d DeadLetter) WithoutKey() DeadLetter {
	d.key = nil
	return d
}

// WithID returns the dead letter with an id made from where its record stood, so that a correction counts once however
// often it is sent. The timestamp tells that place from the same one in another input. An id in the value comes first.
func (d DeadLetter) WithID() DeadLetter {
	d.id = fmt.Appendf(nil, "dead-letter:%d:%d:%s", d.Partition, d.Offset, d.Timestamp)
	return d
}

// CorrectableJSON is the refused value as one line for `producer send`, which makes the key from `name`.
// So the record's key, which named the account, takes the place of any name. What cannot be written
// that way is wrapped in an object without an amount, which is refused again unless it is corrected.
func (d DeadLetter) CorrectableJSON() []byte {
	line := []byte{'{'}
	switch {
	case !utf8.Valid(d.key):
		line = append(appendBytesField(line, "key", d.key), ',')
	case len(d.key) > 0:
		line = append(appendBytesField(line, "name", d.key), ',')
	}
	if d.decoded != nil {
		d.value = d.decoded
	}
	withFields, hasID, ok := appendFields(line, d.value, len(d.key) > 0, d.id != nil)
	if ok && utf8.Valid(d.key) && !d.Truncated {
		line = withFields
	} else {
		line, hasID = append(appendBytesField(line, "value", d.value), ','), false
	}
	if d.id != nil && !hasID {
		line = appendBytesField(line, "id", d.id)
	}
	return append(bytes.TrimSuffix(line, []byte{','}), '}')
}

// appendFields appends the fields of a JSON object as they were spelled, repeats too, each followed by a comma.
func appendFields(dst, value []byte, dropName, dropEmptyID bool) (_ []byte, hasID, ok bool) {
	repeats := jsontext.AllowDuplicateNames(true)
	object := jsontext.Value(value).Clone()
	if object.Kind() != '{' || !utf8.Valid(object) || object.Compact(repeats, jsontext.AllowInvalidUTF8(true)) != nil {
		return nil, false, false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(object), repeats, jsontext.AllowInvalidUTF8(true))
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != '}' {
		start := decoder.InputOffset()
		var name jsontext.Token
		if name, err = decoder.ReadToken(); err != nil {
			break
		}
		isName, isID := strings.EqualFold(name.String(), "name"), strings.EqualFold(name.String(), "id")
		var field jsontext.Value
		field, err = decoder.ReadValue()
		emptyID := isID && (string(field) == "null" || string(field) == `""`)
		hasID = hasID || (isID && !emptyID)
		if dropped := (isName && dropName) || (emptyID && dropEmptyID); !dropped {
			dst = append(append(dst, bytes.TrimPrefix(object[start:decoder.InputOffset()], []byte{','})...), ',')
		}
	}
	return dst, hasID, err == nil
}

// appendBytesField loses nothing: bytes that are not UTF-8 go into the field <name>_base64.
func appendBytesField(dst []byte, name string, content []byte) []byte {
	switch {
	case content == nil:
		return fmt.Appendf(dst, "%q:null", name)
	case !utf8.Valid(content):
		return fmt.Appendf(dst, `"%s_base64":"%s"`, name, base64.StdEncoding.EncodeToString(content))
	}
	dst, _ = jsontext.AppendQuote(fmt.Appendf(dst, "%q:", name), content) // it fails only on bad UTF-8
	return dst
}

// ReasonCounts count dead letters by reason.
type ReasonCounts map[string]int64

// WriteTable lists the reasons, the most frequent first, and the total.
func (c ReasonCounts) WriteTable(out io.Writer) error {
	rows := [][]string{{"REASON", "COUNT"}}
	var total int64
	for _, reason := range slices.SortedFunc(maps.Keys(c), func(a, b string) int { return cmp.Or(cmp.Compare(c[b], c[a]), cmp.Compare(a, b)) }) {
		rows, total = append(rows, []string{reason, number(new(c[reason]))}), total+c[reason]
	}
	return writeTable(out, append(rows, []string{"total", number(&total)}))
}
