package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"bankbalance/internal/testkit"
)

func TestSteadyRateLeavesOutTheFirstFifth(t *testing.T) {
	at := func(second int64, done, heap float64) moment {
		return moment{time.Unix(second, 0), done, usage{heap: heap}}
	}
	moments := []moment{at(0, 0, 0), at(9, 0.125, 10), at(10, 0.25, 30), at(11, 0.5, 20), at(13, 1, 20)}
	if got := summarize(moments, 1200, warmUp).Figures; got[rate] != 300 || got[elapsed] != 13 || got[peakHeap] != 30 {
		t.Errorf("got %v, want 300 records/s, 13 s and 30 MB", got)
	}
	if got := summarize([]moment{at(0, 0, 0), at(2, 1, 0)}, 1200, warmUp).Figures[rate]; got != 600 {
		t.Errorf("a backlog done in one commit has the rate %v, want 600", got)
	}
}

func TestReportComparesMediansAcrossCalls(t *testing.T) {
	dir := t.TempDir()
	chosen, err := choose([]string{"drain"}, 1)
	testkit.Must(t, err)
	call := func(p program, runs ...figures) *results {
		r, err := openResults(dir, true)
		testkit.Must(t, err)
		for turn, f := range runs {
			testkit.Must(t, r.add(chosen[0], p, turn, sample{Figures: f}))
		}
		return r
	}
	call(product, figures{rate: 1}, figures{rate: 1}, figures{rate: 1}, figures{rate: 1})
	call(rival, figures{rate: 100_000, peakMemory: 700})
	r := call(product, figures{rate: 9e6, peakMemory: 100}, figures{rate: 1, peakMemory: 100}, figures{rate: 712_345, peakMemory: 100})

	for _, row := range []string{
		"| Backlog, 5,000,000 records | records/s | 712,000 | 100,000 | 7.1 | 7 | 3 and 1 |",
		"|  | peak MB | 100 | 700 | 7.0 | 8, **missed** | 3 and 1 |",
	} {
		if !strings.Contains(r.table(), row) {
			t.Errorf("no row %s in\n%s", row, r.table())
		}
	}

	file := filepath.Join(dir, "chart.svg")
	testkit.Must(t, r.writeChart(file))
	svg, err := os.ReadFile(file)
	testkit.Must(t, err)
	var chart struct {
		Bars []struct {
			Width int `xml:"width,attr"`
		} `xml:"g>rect"`
	}
	testkit.Must(t, xml.Unmarshal(svg, &chart))
	if len(chart.Bars) != 2 || chart.Bars[0].Width != 400 || chart.Bars[1].Width != 56 {
		t.Errorf("the bars are %v, want 400 and 56 long", chart.Bars)
	}
}
