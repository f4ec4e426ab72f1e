package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"bankbalance/bench/internal/rig"
	"bankbalance/internal/testkit/book"
)

// A workload is one comparison. Fields left at zero mean the plain backlog's: see withDefaults.
type workload struct {
	set, name, title string
	trial            func(context.Context, *trial) (sample, error)
	input            input
	job              rig.Job
	goals            []goal
	instances        int
	duration         time.Duration // of a trial that is not a backlog
	repartitions     bool          // records pass through a second topic, and each gives one update
	resent           bool          // the second half of the input repeats the first, and only that is timed
	timeline         bool          // report rate and memory over time
	peer             peer
}

// An input is loaded once for all workloads that have an equal one.
type input struct {
	book.Shape
	command     rig.Command
	records     int // none for a trial that makes its own
	codec       string
	transaction int // records in each Kafka transaction; 0 for none
}

type peer struct {
	name     string   // by default Kafka Streams
	topology string   // by default balance
	settings []string // beyond its own
	absent   bool
}

// A goal is a row of the table, with the least ratio to the peer that counts as met, if there is one.
type goal struct {
	measure measure
	floor   float64
}

func rateFloor(times float64) []goal { return []goal{{rate, times}, {peakMemory, 0}} }

func backlog(records int, shape book.Shape) input { return input{records: records, Shape: shape} }

func events(name, title string, format book.EventFormat) workload {
	return workload{
		set: "formats", name: name, title: title, input: backlog(5*million, book.Shape{Cents: true}),
		job: rig.Job{Events: format}, goals: rateFloor(6), peer: peer{topology: "events"},
	}
}

func payments(records, accounts int) input {
	return backlog(records, book.Shape{Keys: accounts, Payments: true, Cents: true})
}

const million = 1_000_000

var (
	plain    = input{records: 5 * million}
	hourly   = book.Windows(time.Hour, time.Hour)
	keepsIDs = peer{topology: "payments"}
	inDepth  = []goal{{peakMemory, 0}, {peakHeap, 0}, {peakMapped, 0}}
)

var workloads = withDefaults([]workload{
	{set: "floors", name: "drain", title: "Backlog", input: plain, goals: []goal{{rate, 7}, {peakMemory, 8}}},
	{set: "floors", name: "latest", title: "Latest balance only", input: plain, job: rig.Job{Latest: true}, goals: rateFloor(5)},
	{set: "floors", name: "many-accounts", title: "Many accounts", input: backlog(5*million, book.Shape{Keys: 2 * million}),
		goals: []goal{{rate, 7}, {peakMemory, 3}}},
	{set: "floors", name: "few-accounts", title: "Few accounts", input: backlog(5*million, book.Shape{Keys: 3}), goals: rateFloor(4)},
	{set: "floors", name: "lz4", title: "lz4 input", input: input{records: 5 * million, codec: "lz4"}, goals: rateFloor(4)},
	{set: "floors", name: "zstd", title: "zstd input", input: input{records: 5 * million, codec: "zstd"}, goals: rateFloor(6)},
	{set: "floors", name: "latency", title: "Latency at 5,000/s", trial: latency, duration: 10 * time.Second,
		goals: []goal{{medianLatency, 2}, {tailLatency, 2}},
		peer:  peer{settings: []string{"commit.interval.ms=10", "poll.ms=10", "producer.linger.ms=0"}}},
	{set: "floors", name: "recover", title: "Recovery", trial: recovery, input: backlog(3*million, book.Shape{Keys: million}),
		goals: []goal{{afterKill, 2}, {afterDiskLoss, 2}}},

	{set: "journal", name: "payments", title: "Payments", input: payments(5*million, million),
		goals: []goal{{rate, 7}, {peakHeap, 3}, {peakMemory, 0}}, peer: keepsIDs},
	{set: "journal", name: "resent", title: "Payments that all come a second time", input: payments(5*million, million), resent: true,
		goals: rateFloor(3), peer: keepsIDs},
	{set: "journal", name: "recover-ids", title: "Recovery with payments", trial: recovery, input: payments(3*million, million/2),
		goals: []goal{{afterKill, 3}, {afterDiskLoss, 2}}, peer: keepsIDs},

	events("mapped", "Mapped JSON events", book.JSONEvents),
	events("avro", "Avro events", book.AvroEvents),
	events("protobuf", "Protobuf events", book.ProtobufEvents),

	transfers("random-transfers", "Random transfers", book.Transfers, 6),
	transfers("hot-account", "Transfers, half to one account", book.HotTransfers, 0),
	{set: "transfers", name: "credit-latency", title: "From a transfer to its credit, at 5,000/s", trial: creditLatency, duration: 10 * time.Second,
		job: rig.Job{Commands: book.Transfers}, goals: []goal{{medianLatency, 0}, {tailLatency, 0}},
		peer: peer{topology: "transfers", settings: []string{"commit.interval.ms=10", "poll.ms=10", "producer.linger.ms=0"}}},

	{set: "jobs", name: "filter", title: "Filter", input: input{records: 10 * million}, goals: rateFloor(3),
		job: rig.Job{Command: rig.Filter, Flags: []string{"--where", "len(value) >= 5"}}, peer: peer{topology: "filter"}},
	{set: "jobs", name: "count", title: "Word count", input: input{records: 3 * million}, goals: rateFloor(4), repartitions: true,
		job: rig.Job{Command: rig.Count, Flags: []string{"--by", "value"}}, peer: peer{topology: "count"}},
	{set: "jobs", name: "join", title: "Table join", input: backlog(3*million, book.Shape{Keys: 100_000}), goals: rateFloor(4),
		job: rig.Job{Command: rig.Join, Join: book.Inner}, peer: peer{topology: "join"}},
	{set: "jobs", name: "sum", title: "Sum", input: input{records: 3 * million}, goals: rateFloor(6), repartitions: true,
		job: rig.Job{Command: rig.Sum, Flags: []string{"--by", "json.group", "--of", "json.amount"}}, peer: peer{topology: "sum"}},
	{set: "jobs", name: "lookup", title: "Lookup join", input: backlog(5*million, book.Shape{Keys: 100_000}), goals: rateFloor(6),
		job: rig.Job{Command: rig.Join, Join: rig.Lookup}, peer: peer{topology: "lookup"}},
	{set: "jobs", name: "windows", title: "Hourly windows", input: backlog(3*million, book.Shape{Step: 20 * time.Millisecond}),
		goals: rateFloor(4), job: rig.Job{Flags: []string{"--window", "1h"}, Spans: &hourly}, peer: peer{topology: "windows"}},

	{set: "wide", name: "partitions-1", title: "1 partition", input: backlog(3*million, book.Shape{Partitions: 1})},
	{set: "wide", name: "partitions-64", title: "64 partitions", input: backlog(3*million, book.Shape{Partitions: 64})},
	{set: "wide", name: "two-instances", title: "Two instances", input: plain, instances: 2},
	{set: "wide", name: "strays", title: "Every record a stray", input: backlog(3*million, book.Shape{Strays: true}),
		repartitions: true, peer: peer{topology: "repartitioned"}},
	{set: "wide", name: "cents", title: "Amounts with cents", input: backlog(3*million, book.Shape{Cents: true})},
	{set: "wide", name: "large", title: "1 KB records", input: backlog(2*million, book.Shape{Padding: 900}), goals: rateFloor(5)},
	{set: "wide", name: "bad", title: "One record in ten bad", input: backlog(3*million, book.Shape{BadOneIn: 10}),
		peer: peer{topology: "screened"}},
	{set: "wide", name: "transactions", title: "Input in transactions of 50", input: input{records: 2 * million, transaction: 50}},
	{set: "wide", name: "idle", title: "Idle", trial: idle, duration: 15 * time.Second,
		goals: []goal{{idleCPU, 0}, {idleMemory, 0}, {idleWrites, 0}}},

	{set: "big", name: "past-cache", title: "Accounts far past the cache", input: backlog(30*million, book.Shape{Keys: 20 * million}),
		goals: append([]goal{{rate, 4}}, inDepth...), timeline: true},
	{set: "big", name: "long-backlog", title: "Long backlog", input: input{records: 50 * million},
		goals: append([]goal{{rate, 0}}, inDepth...), timeline: true, peer: peer{absent: true}},

	{set: "huge", name: "many-payments", title: "Long backlog of payments", input: payments(50*million, million),
		goals: append([]goal{{rate, 0}}, inDepth...), timeline: true, peer: peer{absent: true}},

	{set: "tools", name: "generate", title: "producer generate", trial: generate, input: plain, goals: rateFloor(1),
		peer: peer{name: "ProducerPerformance"}},
	{set: "tools", name: "tail", title: "balancer tail", trial: tail, input: plain, goals: []goal{{rate, 0}}, peer: peer{name: "kcat"}},
})

const (
	usualAccounts = 10_000
	kafkaStreams  = "Kafka Streams"
)

func withDefaults(all []workload) []workload {
	for i := range all {
		w := &all[i]
		w.job.Command = cmp.Or(w.job.Command, rig.Balance)
		w.input.command, w.input.Events, w.input.Seed = w.job.Command, w.job.Events, 1
		w.input.Commands = w.job.Commands
		w.input.Keys, w.input.Partitions = cmp.Or(w.input.Keys, usualAccounts), cmp.Or(w.input.Partitions, 4)
		w.instances = cmp.Or(w.instances, 1)
		w.peer.name, w.peer.topology = cmp.Or(w.peer.name, kafkaStreams), cmp.Or(w.peer.topology, "balance")
		if w.trial == nil {
			w.trial = drain
		}
		if w.goals == nil {
			w.goals = rateFloor(0)
		}
	}
	return all
}

func (w workload) scaled(factor float64) workload {
	w.input.records = int(float64(w.input.records) * factor)
	w.duration = time.Duration(float64(w.duration) * factor)
	if w.resent {
		w.input.ResendAfter = w.input.records / 2
	}
	if w.input.Keys > usualAccounts {
		w.input.Keys = max(usualAccounts, int(float64(w.input.Keys)*factor))
	}
	return w
}

// describe gives the title with the sizes.
func (w workload) describe() string {
	text := w.title
	if w.input.records > 0 {
		text += ", " + humanize.Comma(int64(w.input.records)) + " records"
	}
	if w.input.Keys != usualAccounts {
		text += ", " + humanize.Comma(int64(w.input.Keys)) + " keys"
	}
	if w.peer.name != kafkaStreams {
		text += " (peer: " + w.peer.name + ")"
	}
	return text
}

// choose returns the named workloads and sets, in the order of the names.
func choose(names []string, scale float64) (chosen []workload, err error) {
	for _, name := range names {
		known := false
		for _, w := range workloads {
			if w.name != name && w.set != name {
				continue
			}
			known = true
			if !slices.ContainsFunc(chosen, func(c workload) bool { return c.name == w.name }) {
				chosen = append(chosen, w.scaled(scale))
			}
		}
		if !known {
			return nil, fmt.Errorf("%q is no workload or set: see -list", name)
		}
	}
	return chosen, nil
}
