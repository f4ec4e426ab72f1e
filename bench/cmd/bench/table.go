package main

import (
	"fmt"
	"strings"
)

// table spells the results in Markdown: the medians, and then the first run of each timeline.
func (r *results) table() string {
	var text strings.Builder
	text.WriteString("| Workload | Measure | Bank Balance | Peer | Times better | Floor | Runs |\n|---|---|--:|--:|--:|--:|--:|\n")
	previous := ""
	for _, c := range r.comparisons() {
		description := ""
		if c.workload.name != previous {
			previous, description = c.workload.name, r.entries[c.workload.name].Description
		}
		writeRow(&text, append([]string{description, string(c.measure)}, c.cells()...))
	}
	for _, w := range workloads {
		if runs := r.entries[w.name].Runs[product]; w.timeline && len(runs) > 0 {
			fmt.Fprintf(&text, "\n%s, over time:\n\n", r.entries[w.name].Description)
			writeTimeline(&text, runs[0].Timeline)
		}
	}
	return text.String()
}

func (c comparison) cells() []string {
	theirs, times, floor := "-", "-", ""
	if len(c.theirs) > 0 {
		theirs = number(median(c.theirs))
	}
	if c.floor > 0 {
		floor = number(c.floor)
	}
	if ratio, known := c.ratio(); known {
		if times = fmt.Sprintf("%.1f", ratio); ratio < c.floor {
			floor += ", **missed**"
		}
	}
	return []string{number(median(c.ours)), theirs, times, floor, fmt.Sprint(len(c.ours), " and ", len(c.theirs))}
}

func writeTimeline(text *strings.Builder, tenths []figures) {
	fmt.Fprintf(text, "| %s | %s | %s | %s |\n|--:|--:|--:|--:|\n", recordsDone, rate, heap, mapped)
	for _, f := range tenths {
		writeRow(text, []string{number(f[recordsDone]), number(f[rate]), number(f[heap]), number(f[mapped])})
	}
}

func writeRow(text *strings.Builder, cells []string) {
	fmt.Fprintf(text, "| %s |\n", strings.Join(cells, " | "))
}
