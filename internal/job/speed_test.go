package job

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"bankbalance/internal/ledger"
	"bankbalance/internal/store"
	"bankbalance/internal/stream/jobapi"
)

// A quickTask keeps its state as the engine does within one transaction, and drops its output.
type quickTask struct {
	jobapi.Scope
	table             *store.Table
	rows, state       store.Changes
	record            *jobapi.Record
	key, cell, packed []byte
}

func (q *quickTask) Key() []byte                        { return q.key }
func (q *quickTask) Record() *jobapi.Record             { return q.record }
func (q *quickTask) Row() []byte                        { return must(q.table.Get(&q.rows, q.key)) }
func (*quickTask) CheckEmit([]byte) *jobapi.Rejection   { return nil }
func (*quickTask) Emit([]byte, ...jobapi.Header)        {}
func (*quickTask) Pass([]byte, []jobapi.Header)         {}
func (*quickTask) Rekey(_, _ []byte, _ []jobapi.Header) {}

func (q *quickTask) Get(cell jobapi.Cell) []byte {
	q.cell = cell.AppendKey(q.cell[:0], q.key)
	return must(q.table.Get(&q.state, q.cell))
}

func (q *quickTask) Put(cell jobapi.Cell, value []byte) {
	q.cell = cell.AppendKey(q.cell[:0], q.key)
	q.state.Put(q.cell, value)
}

func (q *quickTask) SetRow(row jobapi.Result) {
	q.packed = row.Pack(q.packed[:0])
	q.rows.Put(q.key, q.packed)
}

// steps returns a function that runs the job on one record.
func (q *quickTask) steps(job jobapi.Job) func(*jobapi.Record) {
	if !job.Keyed() {
		transformer := job.Steps.NewTransformer()
		return func(r *jobapi.Record) { _ = transformer.Transform(r, q) }
	}
	runner := job.Steps.NewRunner()
	return func(r *jobapi.Record) {
		q.record, q.key = r, must(runner.Read(0, r))
		must(runner.Apply(0, q))
	}
}

func BenchmarkJobs(b *testing.B) {
	const records, keys, start = 1 << 19, 2500, 1_700_000_000_000
	hourly := BalanceOptions{Windows: ledger.Windows{Size: hour, Hop: hour}, Retention: 30 * ledger.Day}
	for _, c := range []struct {
		name   string
		job    jobapi.Job
		spread ledger.Duration // of the times, which come in random order
	}{
		{"balance", Balance(BalanceOptions{}), 1},
		{"windows", Balance(hourly), hour},
		{"windows over a month", Balance(hourly), 30 * ledger.Day},
		{"sessions", Balance(BalanceOptions{SessionGap: hour / 6, Retention: ledger.Day}), hour},
		{"filter", must(Filter(FilterOptions{Where: "len(value) >= 5"})), 1},
		{"filter on JSON", must(Filter(FilterOptions{Where: "json.amount > 100"})), 1},
		{"count", must(Count("", "", "key", nil)), 1},
		{"join", must(Join(JoinOptions{Type: Inner, Value: `left + "-" + right`})), 1},
	} {
		b.Run(c.name, func(b *testing.B) {
			random, input := rand.New(rand.NewPCG(1, 2)), make([]jobapi.Record, records)
			for i := range input {
				key, at := fmt.Append(nil, "account-", random.IntN(keys)), ledger.Time(start+random.Int64N(int64(c.spread)))
				value := fmt.Appendf(nil, `{"name":%q,"amount":%d.25,"time":%q}`, key, random.IntN(400)-200, at)
				input[i] = jobapi.Record{Key: key, Value: value, Timestamp: int64(at), Input: i % len(c.job.Inputs), Mapping: []byte("{}")}
			}
			process := (&quickTask{table: emptyTable(b)}).steps(c.job)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				process(&input[i%records])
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
