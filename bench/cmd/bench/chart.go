package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"os"
)

//go:embed chart.svg.tmpl
var chartTemplate string

// A barPair is a workload's two rates, in the chart's units of length.
type barPair struct {
	Y                        int
	Title, OurText, PeerText string
	Ours, Peer               int
}

// writeChart draws the rates of the workloads that Kafka Streams has run too.
func (r *results) writeChart(file string) error {
	const top, rowHeight, longestBar = 56, 36, 400
	var rates []comparison
	fastest := 0.0
	for _, c := range r.comparisons() {
		if _, known := c.ratio(); known && c.measure == rate && c.workload.peer.name == kafkaStreams {
			rates, fastest = append(rates, c), max(fastest, median(c.ours), median(c.theirs))
		}
	}
	chart := struct {
		Height int
		Rows   []barPair
	}{Height: top + rowHeight*len(rates)}
	for i, c := range rates {
		ours, theirs := median(c.ours), median(c.theirs)
		chart.Rows = append(chart.Rows, barPair{
			Y: top + rowHeight*i, Title: c.workload.title,
			Ours: int(longestBar * ours / fastest), OurText: fmt.Sprintf("%s (%.1f×)", number(ours), ours/theirs),
			Peer: int(longestBar * theirs / fastest), PeerText: number(theirs),
		})
	}
	var svg bytes.Buffer
	if err := template.Must(template.New("chart").Parse(chartTemplate)).Execute(&svg, chart); err != nil {
		return err
	}
	return os.WriteFile(file, svg.Bytes(), 0o644)
}
