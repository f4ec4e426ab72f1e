package simulator

import (
	"time"

	"bankbalance/internal/job"
	"bankbalance/internal/ledger"
	"bankbalance/internal/stream"
	"bankbalance/internal/testkit/book"
)

const (
	input      = "input"
	output     = "output"
	stateTopic = group + "-state"
)

// A workload is a job with the book that checks it. The expressions fail on the books' bad records.
type workload struct {
	job     stream.Job
	book    book.Book
	rows    *rowRoute     // nil if the API serves no rows
	spans   *book.Spanner // the windows or sessions that the job keeps
	skips   bool          // the job may skip updates
	history bool          // the job keeps every transaction in its journal
}

// A rowRoute says how the API serves a job's rows.
type rowRoute struct {
	path      string // up to the key
	keyPrefix string // a key is this and a number
	// fields returns the part of an answer that shows a published value.
	fields func(published []byte) string
}

var (
	accounts = &rowRoute{"/v1/accounts/", "acct-", func(row []byte) string { return string(row[1 : len(row)-1]) }}
	counts   = &rowRoute{"/v1/counts/", "", func(count []byte) string { return `"count":` + string(count) }}
	sums     = &rowRoute{"/v1/sums/", "", func(sum []byte) string { return `"sum":` + string(sum) }}
)

var workloads = map[string]func(book.Shape) (workload, error){
	"balance": func(shape book.Shape) (workload, error) { return balance(shape, job.BalanceOptions{}, nil), nil },
	"commands": func(shape book.Shape) (workload, error) {
		work := balance(shape, job.BalanceOptions{}, nil)
		shape.Commands = book.AllCommands
		work.book = book.NewTeller(shape)
		return work, nil
	},
	"history": func(shape book.Shape) (workload, error) {
		work := balance(shape, job.BalanceOptions{AllHistory: true}, nil)
		work.history = true
		return work, nil
	},
	"latest": func(shape book.Shape) (workload, error) {
		shape.Messy = false
		return balance(shape, job.BalanceOptions{LatestOnly: true}, nil), nil
	},
	"windows": func(shape book.Shape) (workload, error) {
		const size, hop = time.Hour, 15 * time.Minute
		windows := ledger.Windows{Size: millis(size), Hop: millis(hop)}
		return balance(shape, job.BalanceOptions{Windows: windows}, new(book.Windows(size, hop))), nil
	},
	"sessions": func(shape book.Shape) (workload, error) {
		const gap = 10 * time.Minute
		return balance(shape, job.BalanceOptions{SessionGap: millis(gap)}, new(book.Sessions(gap))), nil
	},
	"filter": func(shape book.Shape) (workload, error) {
		filter, err := job.Filter(job.FilterOptions{From: input, To: output, Where: "int(value) >= 10000"})
		return workload{job: filter, book: book.NewFilter(shape)}, err
	},
	"reshape": func(shape book.Shape) (workload, error) {
		filter, err := job.Filter(job.FilterOptions{From: input, To: output, Where: "int(value) >= 10000", Key: "value[:2]", Value: `"n" + value`})
		return workload{job: filter, book: book.NewReshaper(shape)}, err
	},
	"count": func(shape book.Shape) (workload, error) {
		count, err := job.Count(input, output, "string(int(value))", nil)
		return workload{job: count, book: book.NewCount(shape), rows: counts}, err
	},
	"sum": func(shape book.Shape) (workload, error) {
		sum, err := job.Sum(job.SumOptions{From: input, To: output, By: "json.group", Of: "json.amount"})
		return workload{job: sum, book: book.NewSum(shape), rows: sums}, err
	},
	"join": func(shape book.Shape) (workload, error) {
		kind := []book.JoinType{book.Outer, book.Inner, book.Left}[shape.Seed%3]
		join, err := joinJob(job.JoinType(kind))
		return workload{job: join, book: book.NewJoin(shape, kind)}, err
	},
	"lookup": func(shape book.Shape) (workload, error) {
		lookup, err := joinJob(job.Lookup)
		return workload{job: lookup, book: book.NewLookup(shape)}, err
	},
}

func joinJob(kind job.JoinType) (stream.Job, error) {
	return job.Join(job.JoinOptions{
		Left: input, Right: book.RightTopic(input), Output: output, Type: kind, Value: `(left ?? "") + "-" + (right ?? "")`,
	})
}

func balance(shape book.Shape, options job.BalanceOptions, spans *book.Spanner) workload {
	options.Input, options.Output, options.Retention = input, output, 3650*ledger.Day
	return workload{job: job.Balance(options), book: book.NewBank(shape), rows: accounts, spans: spans, skips: options.LatestOnly}
}

func millis(d time.Duration) ledger.Duration { return ledger.Duration(d.Milliseconds()) }
