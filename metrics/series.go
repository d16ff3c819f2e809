package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/stintq/stint/inspect"
)

var (
	upDesc      = prometheus.NewDesc("stint_up", "1 if the database was read. At 0 no other stint metric is exported.", nil, nil)
	omittedDesc = prometheus.NewDesc("stint_queues_omitted", "Queues left out, since there are more than the exporter's limit.", nil, nil)

	infoDesc    = describe("stint_queue_info", "Always 1, with the queue's owner and guarantee.", "owner", "guarantee")
	heldDesc    = describe("stint_queue_held", "1 for each reason why the queue's jobs wait.", "reason")
	findingDesc = describe("stint_finding", `1 for each kind of finding that "stint doctor" has. The queue is empty if it concerns the database.`, "check")
)

// describe is for a metric of one queue.
func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"queue"}, labels...), nil)
}

var gauges = []struct {
	desc  *prometheus.Desc
	value func(queue) float64
}{
	{describe("stint_jobs_waiting", "Jobs that wait for other jobs."),
		func(q queue) float64 { return float64(q.Waiting) }},
	{describe("stint_jobs_ready", "Jobs that are due and that no worker holds."),
		func(q queue) float64 { return float64(q.Ready) }},
	{describe("stint_jobs_in_line", "Those of the ready jobs that wait for their ordering key's turn."),
		func(q queue) float64 { return float64(q.InLine) }},
	{describe("stint_jobs_scheduled", "Jobs that are not due yet, retries included."),
		func(q queue) float64 { return float64(q.Scheduled) }},
	{describe("stint_jobs_running", "Jobs that a worker holds."),
		func(q queue) float64 { return float64(q.Running) }},
	{describe("stint_jobs_suspect", "Live jobs with two or more crashes, of which a worker runs one at a time."),
		func(q queue) float64 { return float64(q.Suspects) }},
	{describe("stint_dead_letters", "Dead letters."),
		func(q queue) float64 { return float64(q.Dead) }},
	{describe("stint_tenants_paused", "Tenants that are paused."),
		func(q queue) float64 { return float64(q.PausedTenants) }},
	{describe("stint_breakers_open", "Tenants whose breaker is open. Jobs with no tenant count as one."),
		func(q queue) float64 { return float64(q.OpenBreakers) }},
	{describe("stint_oldest_ready_seconds", "How long the oldest ready job has been due; 0 if none is ready."),
		func(q queue) float64 { return float64(q.OldestReady) }},
	{describe("stint_arrivals_per_second", "Jobs that came due for their first attempt, averaged over about five minutes."),
		func(q queue) float64 { return q.InPerMinute / 60 }},
	{describe("stint_largest_payload_bytes", "The largest payload among the live jobs counted and the recent attempts."),
		func(q queue) float64 { return float64(q.LargestPayload) }},
	{describe("stint_workers", "Live workers that have a handler for the queue."),
		func(q queue) float64 { return float64(q.Workers) }},
	{describe("stint_queue_estimated", "1 if some of the queue's gauges are estimates, since there were too many jobs to count."),
		func(q queue) float64 { return oneIf(len(q.Estimated) > 0) }},
}

var counters = []struct {
	desc  *prometheus.Desc
	value func(queue) int64
}{
	{describe("stint_jobs_succeeded_total", "Jobs that succeeded."),
		func(q queue) int64 { return q.totals.Succeeded }},
	{describe("stint_jobs_retried_total", "Attempts that failed and were to be tried again."),
		func(q queue) int64 { return q.totals.Retried }},
	{describe("stint_jobs_died_total", "Jobs that became dead letters."),
		func(q queue) int64 { return q.totals.Died }},
	{describe("stint_jobs_discarded_total", "Jobs that their handlers discarded."),
		func(q queue) int64 { return q.totals.Discarded }},
	{describe("stint_jobs_expired_total", "Jobs that ended because their expiry had passed."),
		func(q queue) int64 { return q.totals.Expired }},
	{describe("stint_leases_lost_total", "Attempts that lost their lease or their connection."),
		func(q queue) int64 { return q.totals.LeasesLost }},
	{describe("stint_possible_duplicates_total", "Successes whose outside effect may have happened twice."),
		func(q queue) int64 { return q.totals.PossibleDuplicates }},
}

var histograms = []struct {
	desc  *prometheus.Desc
	value func(queue) inspect.Histogram
}{
	{describe("stint_wait_seconds", "The time from due to started."),
		func(q queue) inspect.Histogram { return q.totals.Wait }},
	{describe("stint_run_seconds", "The time that an attempt ran."),
		func(q queue) inspect.Histogram { return q.totals.Run }},
	{describe("stint_completion_seconds", "The time from enqueue to success."),
		func(q queue) inspect.Histogram { return q.totals.Completion }},
}

// bounds are among those of [inspect.Bucket], so that their counts are exact.
var bounds = []inspect.Seconds{0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60, 300, 1800, 10000}

func descriptions() []*prometheus.Desc {
	all := []*prometheus.Desc{upDesc, omittedDesc, infoDesc, heldDesc, findingDesc}
	for _, g := range gauges {
		all = append(all, g.desc)
	}
	for _, c := range counters {
		all = append(all, c.desc)
	}
	for _, h := range histograms {
		all = append(all, h.desc)
	}
	return all
}

func (q queue) series() []prometheus.Metric {
	all := append(findingSeries(q.Queue, q.findings), gauge(infoDesc, 1, q.Queue, q.Owner, q.Guarantee))
	for _, hold := range q.HeldBy {
		all = append(all, gauge(heldDesc, 1, q.Queue, string(hold)))
	}
	for _, g := range gauges {
		all = append(all, gauge(g.desc, g.value(q), q.Queue))
	}
	for _, c := range counters {
		all = append(all, prometheus.MustNewConstMetric(c.desc, prometheus.CounterValue, float64(c.value(q)), q.Queue))
	}
	for _, h := range histograms {
		all = append(all, histogram(h.desc, h.value(q), q.Queue))
	}
	return all
}

// findingSeries has each check once, though it may find several things.
func findingSeries(queue string, checks []string) (all []prometheus.Metric) {
	for _, check := range slices.Compact(slices.Sorted(slices.Values(checks))) {
		all = append(all, gauge(findingDesc, 1, queue, check))
	}
	return all
}

func gauge(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func histogram(desc *prometheus.Desc, h inspect.Histogram, queue string) prometheus.Metric {
	buckets := make(map[float64]uint64, len(bounds))
	for _, bound := range bounds {
		buckets[float64(bound)] = uint64(h.AtMost(bound))
	}
	return prometheus.MustNewConstHistogram(desc, uint64(h.Count), float64(h.Sum), buckets, queue)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
