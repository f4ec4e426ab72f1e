package stream

import (
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// metrics count committed work only.
type metrics struct {
	records                             *prometheus.CounterVec
	byOutcome                           [outcomes]prometheus.Counter
	late, commits, recoveries, restored prometheus.Counter
	commitSeconds                       prometheus.Histogram
	settled                             atomic.Int64
}

func newMetrics() *metrics {
	counter := func(name, help string) prometheus.Counter {
		return prometheus.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	m := &metrics{
		records: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "balancer_records_total", Help: "Committed records by outcome. A forwarded record gets a second outcome at its home.",
		}, []string{"outcome"}),
		late:       counter("balancer_late_records_total", "Records that counted, but came too late for their window or session."),
		commits:    counter("balancer_commits_total", "Kafka transactions committed."),
		recoveries: counter("balancer_recoveries_total", "Failures after which the instance recovered from Kafka."),
		restored:   counter("balancer_restored_records_total", "Records replayed from the output and state topics."),
		commitSeconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "balancer_commit_duration_seconds", Help: "Time to end a Kafka transaction.",
			Buckets: prometheus.ExponentialBuckets(0.001, 2, 14),
		}),
	}
	for outcome, label := range [outcomes]string{
		Counted: "counted", CountedLate: "counted", Repeated: "repeated", Skipped: "skipped", Forwarded: "forwarded", Dead: "dead",
	} {
		m.byOutcome[outcome] = m.records.WithLabelValues(label)
	}
	return m
}

func (m *metrics) committed(workers []*worker, took time.Duration) {
	m.commits.Inc()
	m.commitSeconds.Observe(took.Seconds())
	for _, w := range workers {
		m.late.Add(float64(w.tally[CountedLate]))
		for outcome, n := range w.tally {
			if m.byOutcome[outcome].Add(float64(n)); Outcome(outcome) != Forwarded {
				m.settled.Add(int64(n))
			}
		}
	}
}

// Collectors returns the engine's metrics.
func (e *Engine) Collectors() []prometheus.Collector {
	m := e.metrics
	return []prometheus.Collector{m.records, m.late, m.commits, m.recoveries, m.restored, m.commitSeconds, gauges{e}}
}

// gauges reads the engine's state at each scrape. It describes nothing, which Prometheus' client calls unchecked.
type gauges struct{ engine *Engine }

func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	gauge := func(name, help string, value int64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, float64(value))
	}
	flag := map[bool]int64{true: 1}
	status, remaining := g.engine.Status(), int64(0)
	states := map[State]int64{Restoring: 0, Running: 0, Standby: 0}
	for _, task := range status.Tasks {
		states[task.State]++
		remaining += task.Remaining
		for _, lag := range task.Lags {
			labels := prometheus.Labels{"topic": lag.Topic, "partition": strconv.Itoa(int(lag.Partition))}
			gauge("balancer_lag_records", "Offsets between a running task's position and the partition's end.", lag.Records, labels)
			gauge("balancer_partition_blocked", "1 while the task waits behind an open transaction.", flag[lag.Blocked], labels)
		}
	}
	for state, n := range states {
		gauge("balancer_tasks", "Tasks on this instance, by state.", n, prometheus.Labels{"state": string(state)})
	}
	gauge("balancer_ready", "1 while the instance is in its group and runs every task that it owns.", flag[status.Ready], nil)
	gauge("balancer_restore_remaining_records", "Offsets that restores have yet to read.", remaining, nil)

	g.engine.storeMu.RLock()
	defer g.engine.storeMu.RUnlock()
	if g.engine.store == nil {
		return
	}
	stats := g.engine.store.Stats()
	gauge("balancer_cache_bytes", "Memory that the cache holds.", stats.CacheBytes, nil)
	gauge("balancer_cache_limit_bytes", "The value of --cache-size.", stats.CacheLimitBytes, nil)
	gauge("balancer_cache_entries", "Keys in the cache.", stats.CacheEntries, nil)
	gauge("balancer_cache_unwritten_entries", "Committed keys that Badger does not have yet.", stats.UnwrittenEntries, nil)
	gauge("balancer_store_bytes", "Disk that the state folder takes.", stats.DiskBytes, nil)
	gauge("balancer_store_free_bytes", "Free room on the state folder's disk.", stats.FreeBytes, nil)
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc("balancer_cache_misses_total", "Lookups that had to ask Badger.", nil, nil),
		prometheus.CounterValue, float64(stats.DiskReads))
}
