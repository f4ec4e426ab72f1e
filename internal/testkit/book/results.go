package book

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
)

// keyOf gives the number in the key of an update, which must lie on its home partition.
func (s *source) keyOf(update *kgo.Record, prefix string) (int, error) {
	digits, found := bytes.CutPrefix(update.Key, []byte(prefix))
	key, err := strconv.Atoi(string(digits))
	if !found || err != nil || key < 0 || key >= s.Keys {
		return 0, fmt.Errorf("an update for the unknown key %q", update.Key)
	}
	if home := s.home(update); update.Partition != home {
		return 0, fmt.Errorf("%s: an update on partition %d, want %d", update.Key, update.Partition, home)
	}
	return key, nil
}

// An origin is a record's place in the input, as a dead letter's headers spell it.
type origin struct{ topic, partition, offset string }

func originOf(record *kgo.Record) origin {
	return origin{record.Topic, strconv.Itoa(int(record.Partition)), strconv.FormatInt(record.Offset, 10)}
}

// deadLetters checks that each bad record becomes a dead letter once, and no other record does.
type deadLetters struct {
	due     map[origin]*kgo.Record // must still come
	allowed map[origin]*kgo.Record // may still come
}

func newDeadLetters(due, allowed []*kgo.Record) deadLetters {
	d := deadLetters{map[origin]*kgo.Record{}, map[origin]*kgo.Record{}}
	for _, record := range due {
		d.due[originOf(record)] = record
	}
	for _, record := range allowed {
		d.allowed[originOf(record)] = record
	}
	return d
}

func (d deadLetters) DeadLetter(letter *kgo.Record) error {
	headers := map[string]string{}
	for _, header := range letter.Headers {
		headers[header.Key] = string(header.Value)
	}
	for _, name := range []string{"reason", "detail", "topic", "partition", "offset", "timestamp"} {
		if headers[name] == "" {
			return fmt.Errorf("the dead letter %q has no header %s", letter.Value, name)
		}
	}
	from := origin{headers["topic"], headers["partition"], headers["offset"]}
	sent := d.due[from]
	if sent == nil {
		sent = d.allowed[from]
	}
	if sent == nil {
		return fmt.Errorf("the dead letter %q from %v is a good record, or came twice (%s)", letter.Value, from, headers["detail"])
	}
	if !bytes.Equal(letter.Key, sent.Key) || !bytes.Equal(letter.Value, sent.Value) {
		return fmt.Errorf("the dead letter from %v is %q: %q, want %q: %q", from, letter.Key, letter.Value, sent.Key, sent.Value)
	}
	delete(d.due, from)
	delete(d.allowed, from)
	return nil
}

func (d deadLetters) Complete() error {
	if len(d.due) == 0 {
		return nil
	}
	example := slices.Collect(maps.Keys(d.due))[0]
	return fmt.Errorf("%d dead letters are missing, such as the one from %v", len(d.due), example)
}
