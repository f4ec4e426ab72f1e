package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// A measure names a figure, with its unit. Less is better, except for rate.
type measure string

const (
	rate          measure = "records/s"
	elapsed       measure = "s in all"
	cpuTime       measure = "CPU s"
	peakMemory    measure = "peak MB"
	peakHeap      measure = "peak heap MB"
	peakMapped    measure = "peak mapped MB"
	medianLatency measure = "median ms"
	tailLatency   measure = "p99 ms"
	afterKill     measure = "s after a kill"
	afterDiskLoss measure = "s after a lost disk"
	idleCPU       measure = "% of a core"
	idleMemory    measure = "resident MB"
	idleWrites    measure = "records written"
	recordsDone   measure = "records done"
	heap          measure = "heap MB"
	mapped        measure = "mapped MB"
)

type figures map[measure]float64

// A sample is what one run measured.
type sample struct {
	Figures  figures
	Timeline []figures `json:",omitempty"`
}

func (s sample) String() string {
	var parts []string
	for _, m := range slices.Sorted(maps.Keys(s.Figures)) {
		parts = append(parts, number(s.Figures[m])+" "+string(m))
	}
	slices.Reverse(parts)
	return strings.Join(parts, ", ")
}

// number spells a figure with three significant digits.
func number(x float64) string {
	var rounded float64
	_, _ = fmt.Sscan(fmt.Sprintf("%.3g", x), &rounded)
	return humanize.Commaf(rounded)
}

// results are the runs so far, by workload. They are saved after each run.
type results struct {
	file    string
	entries map[string]entry
}

type entry struct {
	Description string // with the sizes, as runs of other sizes do not compare
	Runs        map[program][]sample
}

func openResults(dir string, keepEarlier bool) (*results, error) {
	r := &results{filepath.Join(dir, "results.json"), map[string]entry{}}
	if err := os.MkdirAll(dir, 0o755); err != nil || !keepEarlier {
		return r, err
	}
	text, err := os.ReadFile(r.file)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	} else if err != nil {
		return nil, err
	}
	return r, json.Unmarshal(text, &r.entries)
}

// add notes a program's run. Turn 0 replaces its earlier ones.
func (r *results) add(w workload, p program, turn int, got sample) error {
	if r.entries[w.name].Description != w.describe() {
		r.entries[w.name] = entry{w.describe(), map[program][]sample{}}
	}
	runs := r.entries[w.name].Runs
	runs[p] = append(runs[p][:turn], got)
	return r.save()
}

// forget drops a program's runs of a workload: one that was wrong once has no speed.
func (r *results) forget(w workload, p program) error {
	delete(r.entries[w.name].Runs, p)
	return r.save()
}

func (r *results) save() error {
	text, err := json.MarshalIndent(r.entries, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(r.file, text, 0o644)
}

// A comparison is one measure of a workload for both programs.
type comparison struct {
	goal
	workload     workload
	ours, theirs []float64
}

// comparisons lists the goals of the workloads that have run.
func (r *results) comparisons() (all []comparison) {
	for _, w := range workloads {
		ours := r.entries[w.name].Runs[product]
		theirs := r.entries[w.name].Runs[rival]
		for _, g := range w.goals {
			if len(ours) > 0 {
				all = append(all, comparison{g, w, column(ours, g.measure), column(theirs, g.measure)})
			}
		}
	}
	return all
}

func column(samples []sample, m measure) (values []float64) {
	for _, s := range samples {
		values = append(values, s.Figures[m])
	}
	return values
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// ratio says how many times better the product is than the peer, if both have a figure above 0.
func (c comparison) ratio() (times float64, known bool) {
	if len(c.theirs) == 0 || median(c.ours) == 0 || median(c.theirs) == 0 {
		return 0, false
	}
	if c.measure == rate {
		return median(c.ours) / median(c.theirs), true
	}
	return median(c.theirs) / median(c.ours), true
}
