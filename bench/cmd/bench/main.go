// Bench times the balancer beside Kafka Streams on real Kafka, checks that all results are exact,
// and prints a Markdown table. It runs from the repository's root, on Linux.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

type options struct {
	only             string
	runs, peerRuns   int
	productOnly      bool
	scale            float64
	brokers, bin     string
	out, chart       string
	add, list, table bool
	timeout          time.Duration
}

func parseFlags() (o options) {
	flag.StringVar(&o.only, "only", "journal,floors,formats,transfers,jobs,wide,big,tools", "workloads and sets of them, separated by commas")
	flag.BoolVar(&o.list, "list", false, "list the workloads and their sets")
	flag.IntVar(&o.runs, "runs", 3, "runs of each workload, of which the table has the median")
	flag.IntVar(&o.peerRuns, "peer-runs", 0, "runs of the peer, if fewer than -runs")
	flag.BoolVar(&o.productOnly, "product-only", false, "leave the peer out")
	flag.Float64Var(&o.scale, "scale", 1, "a factor for record counts, large account counts and durations")
	flag.StringVar(&o.brokers, "brokers", "", "use this cluster instead of starting a broker")
	flag.StringVar(&o.bin, "bin", "", "a `folder` with balancer and producer, instead of building them")
	flag.StringVar(&o.out, "out", "bin/bench", "the `folder` for results.json, the table and the chart")
	flag.StringVar(&o.chart, "chart", "", "write the chart to this `file` instead")
	flag.BoolVar(&o.add, "add", false, "keep the earlier results in -out that this call does not replace")
	flag.BoolVar(&o.table, "table", false, "measure nothing: make the table and the chart of the results in -out")
	flag.DurationVar(&o.timeout, "timeout", 20*time.Minute, "give up on a run after this long")
	flag.Parse()
	o.peerRuns = cmp.Or(o.peerRuns, o.runs)
	if o.productOnly {
		o.peerRuns = 0
	}
	o.chart = cmp.Or(o.chart, filepath.Join(o.out, "performance.svg"))
	return o
}

func main() {
	log.SetFlags(log.Ltime)
	if err := run(parseFlags()); err != nil {
		log.Fatal(err)
	}
}

func run(o options) error {
	if o.list {
		for _, w := range workloads {
			fmt.Printf("%-8s %-13s %s\n", w.set, w.name, w.scaled(o.scale).describe())
		}
		return nil
	}
	if o.runs < 1 || o.scale <= 0 || flag.NArg() > 0 {
		return errors.New("-runs and -scale must be above 0, and workloads are named with -only")
	}
	chosen, err := choose(strings.Split(o.only, ","), o.scale)
	if err != nil {
		return err
	}
	results, err := openResults(o.out, o.add || o.table)
	if err != nil {
		return err
	}
	var failures error
	if !o.table {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		failures = measureAll(ctx, o, chosen, results)
	}
	table := results.table()
	fmt.Print(table)
	return errors.Join(failures,
		os.WriteFile(filepath.Join(o.out, "performance.md"), []byte(table), 0o644),
		results.writeChart(o.chart))
}
