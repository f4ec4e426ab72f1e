package task

import (
	"log/slog"
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/stream/layout"
)

// Mend takes note that a stretch of the output has been read. Someone else has written these keys
// there, so it publishes each one's true row again, or a tombstone if the task has none.
func (t *Task) Mend(from, to int64, keys map[string]bool) error {
	if from > t.outputChecked { // it was read for an earlier run of the task
		return nil
	}
	rows, now := t.layout.Job.NewRows(), time.Now().UnixMilli()
	var last string
	for key := range keys {
		value, err := t.replica.Table().Get(&t.changes, append([]byte{layout.RowSpace}, key...))
		if value != nil {
			value, err = rows.Render(nil, value)
		}
		if err == nil {
			err = t.publish(&kafka.Record{Key: append([]byte{}, key...), Value: value, Timestamp: now})
		}
		if err != nil {
			return err
		}
		last, t.touched = key, true
	}
	if len(keys) > 0 {
		slog.Warn("another writer has put records in the output; publishing the true rows again",
			"topic", t.layout.Output.Name, "partition", t.ID, "keys", len(keys), "key", last[:min(len(last), 100)])
	}
	t.setOutputChecked(to)
	return nil
}

func (t *Task) setOutputChecked(offset int64) {
	t.outputChecked = max(t.outputChecked, offset)
	t.replica.SetOutputChecked(t.outputChecked)
}
