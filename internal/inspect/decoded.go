package inspect

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"time"

	"bankbalance/internal/decode"
	"bankbalance/internal/kafka"
)

const registryPause = 250 * time.Millisecond

// A translator turns keys and values into the JSON that jobs see.
type translator struct {
	decoder *decode.Decoder
	// patience is how long to wait for a registry that fails. Zero is for ever.
	patience time.Duration
	text     []byte
}

// translate returns JSON for bytes that have a schema, in a registry or in Connect's envelope, and nil for others.
// The result is good until the next call. A *decode.Error says why such bytes cannot be read.
func (t *translator) translate(ctx context.Context, raw, schemaHeader []byte) ([]byte, error) {
	mayHaveSchema := schemaHeader != nil || decode.Framed(raw) || bytes.Contains(raw, []byte(`"payload"`))
	if raw == nil || !mayHaveSchema {
		return nil, nil
	}
	var failingSince time.Time
	for {
		document, err := t.decoder.DecodeWithHeader(raw, schemaHeader)
		if err == nil {
			t.text = document.AppendJSON(t.text[:0])
			return t.text, nil
		}
		if isFinal(err) {
			return nil, err
		}
		if failingSince.IsZero() {
			failingSince = time.Now()
			slog.Warn("waiting for the schema registry", "error", err)
		}
		if t.patience > 0 && time.Since(failingSince) > t.patience {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(registryPause):
		}
	}
}

func isFinal(err error) bool {
	_, final := errors.AsType[*decode.Error](err)
	return final
}

// lastHeader returns nil if the record has no header of that name.
func lastHeader(record *kafka.Record, name string) (value []byte) {
	for _, header := range record.Headers {
		if string(header.Key) == name {
			value = header.Value
		}
	}
	return value
}
