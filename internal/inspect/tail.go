package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"time"

	"bankbalance/internal/cli"
	"bankbalance/internal/decode"
	"bankbalance/internal/kafka"
	"bankbalance/internal/kafka/read"
)

const (
	// tailTick is how often a tail commits its offsets and looks for new partitions.
	tailTick = time.Second
	// tailAheadBytes is the memory of one fetch.
	tailAheadBytes = 8 << 20
)

// TailOptions say which records to print, and how.
type TailOptions struct {
	Topic         string
	Group         string // may be empty
	FromBeginning bool
	ExitAtEnd     bool  // stop where the committed records ended at the start
	MaxMessages   int64 // 0 is no limit
	PrintKey      bool
	KeySeparator  string
	Escape        bool // for a terminal
	// Decoder turns keys and values that have a schema into JSON. With nil, all are printed as they are.
	Decoder *decode.Decoder
}

// errDone ends a tail that has printed all that was asked for.
var errDone = errors.New("done")

type tail struct {
	TailOptions
	client *kafka.Client
	out    io.Writer
	topic  kafka.Topic
	// atStart are the edges when the tail began. Partitions that came later have none, and are new throughout.
	atStart edges
	// next is the offset after all that has been written to out, for each partition being read.
	next     map[kafka.Partition]int64
	printed  int64
	lines    []byte
	patience read.Patience

	translator translator
	warned     map[string]bool // the reasons for which records could not be decoded
}

// Tail writes a topic's committed records to out, one to a line, until the options or ctx end it.
func Tail(ctx context.Context, client *kafka.Client, options TailOptions, out io.Writer) error {
	t := &tail{TailOptions: options, client: client, out: out, translator: translator{decoder: options.Decoder}, warned: map[string]bool{}}
	if t.Group != "" {
		if err := refuseJobGroup(client, t.Group); err != nil {
			return err
		}
	}
	err := t.findTopic(ctx)
	switch {
	case err != nil:
	case t.Group != "":
		err = t.runInGroup(ctx)
	default:
		err = t.runAlone(ctx)
	}
	if !errors.Is(err, errDone) {
		return err
	}
	if t.ExitAtEnd && !t.full() {
		t.atStart.warnIfBlocked(client)
	}
	return nil
}

// findTopic waits for a missing topic, unless the tail is to stop at its end.
func (t *tail) findTopic(ctx context.Context) error {
	err := t.client.Persist(func() error {
		if _, err := t.refreshTopic(); err != nil {
			return err
		}
		var err error
		t.atStart, err = readEdges(t.client, t.topic.All())
		return err
	})
	if err != nil || t.topic.Partitions > 0 {
		return err
	}
	if t.ExitAtEnd {
		return fmt.Errorf("topic %s does not exist", t.Topic)
	}
	slog.Warn("waiting for the topic to be created", "topic", t.Topic)
	for t.topic.Partitions == 0 && err == nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(tailTick / 4):
		}
		_, err = t.refreshTopic()
	}
	return err
}

func (t *tail) refreshTopic() (grown bool, err error) {
	err = t.client.Persist(func() error {
		topics, err := t.client.Topics(t.Topic)
		if now := topics[t.Topic]; now.Partitions > t.topic.Partitions && (t.topic.ID == "" || kafka.SameID(t.topic.ID, now.ID)) {
			t.topic, grown = now, true
		}
		return err
	})
	return grown, err
}

func (t *tail) runAlone(ctx context.Context) error {
	for {
		if err := t.seek(t.topic.All(), t.next); err != nil {
			return err
		}
		if err := t.follow(ctx, func() error { return nil }); err != nil {
			return err
		}
	}
}

// seek picks the offsets at which to read the partitions: the known ones, as far as the log still has them.
func (t *tail) seek(partitions []kafka.Partition, known map[kafka.Partition]int64) error {
	var log edges
	err := t.client.Persist(func() (err error) {
		log, err = readEdges(t.client, partitions)
		return err
	})
	if err != nil {
		return err
	}
	t.next = map[kafka.Partition]int64{}
	for _, p := range partitions {
		offset, resumed := known[p]
		if !resumed && !t.FromBeginning {
			offset = t.atStart.stableEnd[p]
		}
		if t.next[p] = min(max(offset, log.start[p]), log.highWatermark[p]); resumed && t.next[p] != offset {
			slog.Warn("the log does not have the offset to go on from", "topic", p.Topic, "partition", p.Index, "offset", offset, "instead", t.next[p])
		}
	}
	return nil
}

// follow prints from t.next on, and calls checkpoint now and then. It returns nil when the caller should seek again.
func (t *tail) follow(ctx context.Context, checkpoint func() error) error {
	reader := read.NewReader(t.client, read.Options{AheadBytes: tailAheadBytes})
	defer reader.Close()
	for p, offset := range t.next {
		if !t.atEnd(p) {
			reader.Add(t.topic, p.Index, offset, kafka.UnknownEpoch)
		}
	}
	ticks := time.NewTicker(tailTick)
	defer ticks.Stop()
	for !t.done() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticks.C:
			if err := checkpoint(); err != nil {
				return err
			}
			if grown, err := t.refreshTopic(); grown || err != nil {
				return err
			}
		case <-reader.Ready():
			if err := t.printArrivals(ctx, reader); kafka.IsAny(err, read.ErrOutOfRange, read.ErrDiverged) {
				slog.Warn("the log has changed under the reader", "cause", err)
				return nil
			} else if err != nil {
				return err
			}
		}
	}
	return errDone
}

func (t *tail) full() bool { return t.MaxMessages > 0 && t.printed >= t.MaxMessages }

func (t *tail) atEnd(p kafka.Partition) bool {
	return t.ExitAtEnd && t.next[p] >= t.atStart.stableEnd[p]
}

func (t *tail) done() bool {
	unfinished := func(p kafka.Partition) bool { return !t.atEnd(p) }
	return t.full() || (t.ExitAtEnd && !slices.ContainsFunc(slices.Collect(maps.Keys(t.next)), unfinished))
}

func (t *tail) printArrivals(ctx context.Context, reader *read.Reader) error {
	chunks, err := reader.Take()
	for i := range chunks {
		p := chunks[i].Partition
		if err := t.patience.Bear(chunks[i].Stuck); err != nil && !t.atEnd(p) {
			return err
		}
		next, interrupted := t.format(ctx, &chunks[i])
		if err := t.flush(); err != nil {
			return err
		}
		t.next[p] = next
		if interrupted != nil {
			return interrupted
		}
		if t.atEnd(p) {
			reader.Pause(p, true)
		}
	}
	return err
}

// flush keeps the lines if it fails, so that no offset moves past them.
func (t *tail) flush() error {
	if len(t.lines) == 0 {
		return nil
	}
	if _, err := t.out.Write(t.lines); err != nil {
		return err
	}
	t.lines = t.lines[:0]
	return nil
}

// format puts the wanted records of a chunk into t.lines, and returns the offset after them.
// It fails, and stops early, if ctx ends while it waits for the schema registry.
func (t *tail) format(ctx context.Context, chunk *read.Chunk) (next int64, err error) {
	if t.full() || t.atEnd(chunk.Partition) {
		return t.next[chunk.Partition], nil
	}
	next = chunk.Next
	if t.ExitAtEnd {
		next = min(next, t.atStart.stableEnd[chunk.Partition])
	}
	for record := range chunk.Records() {
		if record.Offset >= next {
			break
		}
		if t.full() {
			return record.Offset, nil
		}
		if err := t.addLine(ctx, record); err != nil {
			return record.Offset, err
		}
		t.printed++
	}
	return next, nil
}

// addLine adds nothing if it fails.
func (t *tail) addLine(ctx context.Context, record *kafka.Record) error {
	if len(t.lines) > tailAheadBytes { // decoded records can be far larger than their chunk
		if err := t.flush(); err != nil {
			return err
		}
	}
	lines := t.lines
	if t.PrintKey {
		key, err := t.readable(ctx, record.Key, lastHeader(record, decode.KeySchemaHeader))
		if err != nil {
			return err
		}
		lines = append(t.appendField(lines, key), t.KeySeparator...)
	}
	value, err := t.readable(ctx, record.Value, lastHeader(record, decode.ValueSchemaHeader))
	if err != nil {
		return err
	}
	t.lines = append(t.appendField(lines, value), '\n')
	return nil
}

// readable returns a key or value as JSON if it has a schema and fits it, and otherwise as it is.
func (t *tail) readable(ctx context.Context, raw, schemaHeader []byte) ([]byte, error) {
	if t.Decoder == nil {
		return raw, nil
	}
	text, err := t.translator.translate(ctx, raw, schemaHeader)
	if text != nil {
		return text, nil
	}
	if err == nil {
		return raw, nil
	}
	refusal, final := errors.AsType[*decode.Error](err)
	if !final {
		return nil, err
	}
	if !t.warned[refusal.Reason] {
		t.warned[refusal.Reason] = true
		slog.Warn("records that cannot be decoded are printed as they are", "reason", refusal.Reason, "first", refusal.Detail)
	}
	return raw, nil
}

func (t *tail) appendField(line, field []byte) []byte {
	switch {
	case field == nil:
		return append(line, "null"...)
	case t.Escape:
		return cli.AppendEscaped(line, field)
	}
	return append(line, field...)
}
