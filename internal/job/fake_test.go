package job

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"bankbalance/internal/stream"
)

// A fakeTask is a stream.Task and a View in memory. It spoils what Get returned
// at the next write, so that a job which holds on to such bytes fails.
type fakeTask struct {
	processor   stream.Processor
	rendering   stream.Rows
	rows, state map[string][]byte
	lent        [][]byte
	record      *stream.Record

	foreign                   string // the one key whose home is another task
	maxRecordBytes            int
	output                    []emitted
	forwarded                 []string
	lookups, writes, maxValue int
}

type emitted struct{ key, value []byte }

func newFakeTask(job stream.Job) *fakeTask {
	f := &fakeTask{rows: map[string][]byte{}, state: map[string][]byte{}, foreign: "foreign", maxRecordBytes: 1 << 20}
	f.restart(job)
	return f
}

func (f *fakeTask) restart(job stream.Job) {
	if f.processor = job.NewProcessor(); job.NewRows != nil {
		f.rendering = job.NewRows()
	}
}

// process returns the record's outcome and, for a dead letter, its reason.
func (f *fakeTask) process(r stream.Record) (_ stream.Outcome, reason string) {
	r.Mapping = []byte("{}")
	f.record, f.lookups, f.writes = &r, 0, 0
	before := len(f.output)
	outcome, err := f.processor.Process(f, &r)
	if err == nil {
		return outcome, ""
	}
	rejection, ok := errors.AsType[*stream.Rejection](err)
	_, isJoin := f.processor.(*joiner) // it keeps a value whose row it cannot make
	if changed := f.writes > 0 || len(f.output) > before; !ok || (changed && !isJoin) {
		panic("not a rejection before any change: " + err.Error())
	}
	return stream.Dead, rejection.Reason
}

func (f *fakeTask) Owns(key []byte) bool { return string(key) != f.foreign }

func (f *fakeTask) Forward(key, _ []byte) (stream.Outcome, error) {
	f.forwarded = append(f.forwarded, string(key))
	return stream.Forwarded, nil
}

func (f *fakeTask) lend(value []byte) ([]byte, error) {
	f.lookups++
	f.lent = append(f.lent, bytes.Clone(value))
	return f.lent[len(f.lent)-1], nil
}

func (f *fakeTask) write(into map[string][]byte, key, value []byte) {
	if into[string(key)] = bytes.Clone(value); value == nil {
		delete(into, string(key))
	}
	for _, value := range f.lent {
		clear(value)
	}
	f.lent, f.writes, f.maxValue = nil, f.writes+1, max(f.maxValue, len(value))
}

func (f *fakeTask) Row(key []byte) ([]byte, error) { return f.lend(f.rows[string(key)]) }
func (f *fakeTask) Get(key []byte) ([]byte, error) { return f.lend(f.state[string(key)]) }
func (f *fakeTask) Put(key, value []byte)          { f.write(f.state, key, value) }
func (f *fakeTask) Pass() error                    { return f.Emit(f.record.Key, f.record.Value) }

// SetRow stores what a restore would: the row as it comes back from the output.
func (f *fakeTask) SetRow(key []byte, row stream.Result) error {
	published, renderErr := f.rendering.Render(nil, row.Pack(nil))
	if direct := row.AppendJSON(nil); string(direct) != string(published) {
		return fmt.Errorf("the row is published as %s, but as %s once it is stored", direct, published)
	}
	loaded, loadErr := f.rendering.Load(nil, published)
	f.write(f.rows, key, loaded)
	return errors.Join(renderErr, loadErr, f.Emit(key, published))
}

func (f *fakeTask) Fits(keyBytes, valueBytes int) error {
	if keyBytes+valueBytes > f.maxRecordBytes {
		return stream.Reject(stream.TooLarge, "too large")
	}
	return nil
}

func (f *fakeTask) Emit(key, value []byte) error {
	err := f.Fits(len(key), len(value))
	if err == nil {
		f.output = append(f.output, emitted{bytes.Clone(key), bytes.Clone(value)})
	}
	return err
}

func (f *fakeTask) Scan(prefix, from []byte, limit int) (rows []stream.Row, _ error) {
	for _, key := range slices.Sorted(maps.Keys(f.state)) {
		if strings.HasPrefix(key, string(prefix)) && key >= string(from) && len(rows) < limit {
			rows = append(rows, stream.Row{Key: []byte(key), Value: f.state[key]})
		}
	}
	return rows, nil
}

// taken returns the output since the last call, as "key=value", or "key gone" for a tombstone.
func (f *fakeTask) taken() string {
	var lines []string
	for _, e := range f.output {
		if e.value == nil {
			lines = append(lines, string(e.key)+" gone")
		} else {
			lines = append(lines, string(e.key)+"="+string(e.value))
		}
	}
	f.output = nil
	return strings.Join(lines, ", ")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
