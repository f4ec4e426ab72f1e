package job

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"bankbalance/internal/ledger"
	"bankbalance/internal/store"
	"bankbalance/internal/stream"
)

// A quickTask keeps its state as the engine does within one transaction, and drops its output.
type quickTask struct {
	stream.Task
	table       *store.Table
	rows, state store.Changes
	packed      []byte
}

func (*quickTask) Owns([]byte) bool                 { return true }
func (*quickTask) Fits(_, _ int) error              { return nil }
func (*quickTask) Emit(_, _ []byte) error           { return nil }
func (*quickTask) Pass() error                      { return nil }
func (q *quickTask) Row(key []byte) ([]byte, error) { return q.table.Get(&q.rows, key) }
func (q *quickTask) Get(key []byte) ([]byte, error) { return q.table.Get(&q.state, key) }
func (q *quickTask) Put(key, value []byte)          { q.state.Put(key, value) }

func (q *quickTask) SetRow(key []byte, row stream.Result) error {
	q.packed = row.Pack(q.packed[:0])
	q.rows.Put(key, q.packed)
	return nil
}

func BenchmarkJobs(b *testing.B) {
	const records, keys, start = 1 << 19, 2500, 1_700_000_000_000
	hourly := BalanceOptions{Windows: ledger.Windows{Size: hour, Hop: hour}, Retention: 30 * ledger.Day}
	for _, c := range []struct {
		name   string
		job    stream.Job
		spread ledger.Duration // of the times, which come in random order
	}{
		{"balance", Balance(BalanceOptions{}), 1},
		{"windows", Balance(hourly), hour},
		{"windows over a month", Balance(hourly), 30 * ledger.Day},
		{"sessions", Balance(BalanceOptions{SessionGap: hour / 6, Retention: ledger.Day}), hour},
		{"filter", must(Filter("", "", "len(value) >= 5", nil)), 1},
		{"filter on JSON", must(Filter("", "", "json.amount > 100", nil)), 1},
		{"count", must(Count("", "", "key", nil)), 1},
		{"join", must(Join(JoinOptions{Type: Inner, Value: `left + "-" + right`})), 1},
	} {
		b.Run(c.name, func(b *testing.B) {
			random, input := rand.New(rand.NewPCG(1, 2)), make([]stream.Record, records)
			for i := range input {
				key, at := fmt.Append(nil, "account-", random.IntN(keys)), ledger.Time(start+random.Int64N(int64(c.spread)))
				value := fmt.Appendf(nil, `{"name":%q,"amount":%d.25,"time":%q}`, key, random.IntN(400)-200, at)
				input[i] = stream.Record{Key: key, Value: value, Timestamp: int64(at), Input: i % len(c.job.Inputs), Mapping: []byte("{}")}
			}
			task, processor := &quickTask{table: emptyTable(b)}, c.job.NewProcessor()
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				must(processor.Process(task, &input[i%records]))
			}
		})
	}
}

func emptyTable(b *testing.B) *store.Table {
	s := must(store.Open(b.TempDir(), 1<<20))
	b.Cleanup(func() { _ = s.Close(time.Minute) })
	table, _, err := s.Table(0)
	return must(table, err)
}
