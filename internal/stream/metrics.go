package stream

import (
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"bankbalance/internal/store"
	"bankbalance/internal/stream/jobapi"
	"bankbalance/internal/stream/replica"
	"bankbalance/internal/stream/task"
)

// metrics count committed work only.
type metrics struct {
	records                             *prometheus.CounterVec
	late, commits, recoveries, restored prometheus.Counter
	commitSeconds                       prometheus.Histogram
	ofJob                               []prometheus.Counter
	settled                             atomic.Int64
}

func newMetrics(job *jobapi.Job) *metrics {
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
	for _, c := range job.Counters {
		m.ofJob = append(m.ofJob, prometheus.NewCounter(prometheus.CounterOpts{Name: c.Name, Help: c.Help, ConstLabels: c.Labels}))
	}
	m.count(task.Tally{}) // so that each outcome is exported from the start
	return m
}

func (m *metrics) committed(all task.Tally, took time.Duration) {
	m.commits.Inc()
	m.commitSeconds.Observe(took.Seconds())
	m.count(all)
}

func (m *metrics) count(t task.Tally) {
	counted := t.Applied[jobapi.Counted] + t.Applied[jobapi.CountedLate]
	for outcome, n := range map[string]int{
		"counted": counted, "repeated": t.Applied[jobapi.Repeated], "skipped": t.Skipped, "forwarded": t.Forwarded, "dead": t.Dead,
		"declined": t.Declined,
	} {
		m.records.WithLabelValues(outcome).Add(float64(n))
	}
	m.late.Add(float64(t.Applied[jobapi.CountedLate]))
	m.settled.Add(int64(counted + t.Applied[jobapi.Repeated] + t.Skipped + t.Dead + t.Declined))
	for i, counter := range m.ofJob {
		counter.Add(float64(t.Counters[i]))
	}
}

// Collectors returns the engine's metrics.
func (e *Engine) Collectors() []prometheus.Collector {
	m := e.metrics
	all := []prometheus.Collector{m.records, m.late, m.commits, m.recoveries, m.restored, m.commitSeconds, gauges{e}}
	for _, counter := range m.ofJob {
		all = append(all, counter)
	}
	return all
}

// gauges reads the engine's state at each scrape. It describes nothing, which Prometheus' client calls unchecked.
type gauges struct{ engine *Engine }

func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	gauge := func(name, help string, value int64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, float64(value))
	}
	counter := func(name, help string, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.CounterValue, value)
	}
	flag := map[bool]int64{true: 1}
	status, remaining, stalled := g.engine.Status(), int64(0), int64(0)
	states := map[State]int64{replica.Restoring: 0, replica.Running: 0, replica.Standby: 0}
	var inTransit int64
	var longestTransit time.Duration
	for _, task := range status.Tasks {
		if task.State == replica.Running && task.InTransit > 0 {
			inTransit, longestTransit = inTransit+task.InTransit, max(longestTransit, time.Since(task.InTransitSince))
		}
		states[task.State]++
		remaining += task.Remaining
		stalled += flag[task.Stalled != ""]
		for _, lag := range task.Lags {
			labels := prometheus.Labels{"topic": lag.Topic, "partition": strconv.Itoa(int(lag.Partition))}
			gauge("balancer_lag_records", "Offsets between a running task's position and the partition's end.", lag.Records, labels)
			gauge("balancer_partition_blocked", "1 while the task waits behind an open transaction.", flag[lag.Blocked], labels)
		}
	}
	for state, n := range states {
		gauge("balancer_tasks", "Tasks on this instance, by state.", n, prometheus.Labels{"state": string(state)})
	}
	gauge("balancer_stalled_tasks", "Tasks that have input, and make no progress with it.", stalled, nil)
	gauge("balancer_ready", "1 while the instance is in its group, and every task that it owns runs and is not stalled.", flag[status.Ready], nil)
	gauge("balancer_restore_remaining_records", "Offsets that restores have yet to read.", remaining, nil)
	gauge("balancer_transfers_in_transit", "Transfers that running tasks have sent, and that are not known to have arrived.", inTransit, nil)
	gauge("balancer_transfers_in_transit_age_seconds", "How long the oldest of them has been on its way.", int64(longestTransit.Seconds()), nil)

	var throttled time.Duration
	if client := g.engine.client.Load(); client != nil {
		throttled = client.Throttled()
	}
	counter("balancer_throttled_seconds_total", "Time for which brokers have told the instance to wait, because of a quota.", throttled.Seconds())

	var stats store.Stats
	g.engine.replicas.WithStore(func(s *store.Store) { stats = s.Stats() })
	gauge("balancer_cache_bytes", "Memory that the cache holds.", stats.CacheBytes, nil)
	gauge("balancer_cache_limit_bytes", "The value of --cache-size.", stats.CacheLimitBytes, nil)
	gauge("balancer_cache_entries", "Keys in the cache.", stats.CacheEntries, nil)
	gauge("balancer_cache_unwritten_entries", "Committed keys that Badger does not have yet.", stats.UnwrittenEntries, nil)
	gauge("balancer_store_bytes", "Disk that the state folder takes.", stats.DiskBytes, nil)
	gauge("balancer_store_free_bytes", "Free room on the state folder's disk.", stats.FreeBytes, nil)
	counter("balancer_cache_misses_total", "Lookups that had to ask Badger.", float64(stats.DiskReads))
}
