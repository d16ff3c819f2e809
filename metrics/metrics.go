// Package metrics exports stint's figures to Prometheus.
//
// The figures come from the database and not from this process, so they are there when every worker
// is down, and every exporter of one database reports the same. To combine exporters, take the max by
// queue, never the sum. The rules in alerts.yml do.
//
// The role needs "reader" access, which "operator" includes and "worker" does not.
package metrics

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/stintq/stint/inspect"
	"github.com/stintq/stint/internal/stderr"
	"github.com/stintq/stint/jobs"
)

// Config bounds what metrics cost. The zero Config is a good one.
type Config struct {
	// MaxAge is how long one reading of the database answers every scrape. Zero means 5 seconds.
	MaxAge time.Duration

	// Timeout is how long a reading may take before stint_up is 0. Zero means 5 seconds.
	Timeout time.Duration

	// MaxQueues is the most queues that are exported, at about 70 series each. Those with dead letters
	// or ready jobs go first, and stint_queues_omitted counts the rest. Zero means 500.
	MaxQueues int

	// Logger gets a line for each reading that fails. Nil means JSON on stderr.
	Logger *zerolog.Logger
}

func (c Config) withDefaults() Config {
	c.MaxAge = cmp.Or(max(c.MaxAge, 0), 5*time.Second)
	c.Timeout = cmp.Or(max(c.Timeout, 0), 5*time.Second)
	c.MaxQueues = cmp.Or(max(c.MaxQueues, 0), 500)
	if c.Logger == nil {
		c.Logger = new(zerolog.New(stderr.Log).With().Timestamp().Logger())
	}
	return c
}

// NewCollector returns a collector that reads db, which should be a pool, when it is scraped. If
// that fails it exports stint_up 0 and no stale figure, and the rest of the scrape goes on.
func NewCollector(db jobs.DB, config Config) prometheus.Collector {
	config = config.withDefaults()
	return collector{cached(config, func(ctx context.Context) ([]prometheus.Metric, error) {
		return read(ctx, db, config.MaxQueues)
	})}
}

type collector struct {
	read func() ([]prometheus.Metric, error)
}

func (c collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range descriptions() {
		out <- desc
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	series, err := c.read()
	out <- gauge(upDesc, oneIf(err == nil))
	for _, metric := range series {
		out <- metric
	}
}

// queue is all that is known of one. Its totals are zero until an attempt has ended, and are exported
// all the same, since Prometheus sees no increase in a counter's first sample.
type queue struct {
	inspect.QueueStatus
	totals   inspect.QueueTotals
	findings []string
}

func read(ctx context.Context, db jobs.DB, maxQueues int) ([]prometheus.Metric, error) {
	diagnosis, err := inspect.Doctor(ctx, db)
	if err != nil {
		return nil, err
	}
	findings := map[string][]string{}
	for _, finding := range diagnosis.Findings {
		if finding.Check == "schema_outdated" {
			return nil, errors.New(finding.Evidence)
		}
		findings[finding.Queue] = append(findings[finding.Queue], finding.Check)
	}
	allTotals, err := inspect.Totals(ctx, db)
	if err != nil {
		return nil, err
	}
	totals := make(map[string]inspect.QueueTotals, len(allTotals))
	for _, t := range allTotals {
		totals[t.Queue] = t
	}

	statuses := diagnosis.Queues
	slices.SortStableFunc(statuses, func(a, b inspect.QueueStatus) int { return cmp.Compare(rank(a), rank(b)) })
	kept := min(len(statuses), maxQueues)
	series := append(findingSeries("", findings[""]), gauge(omittedDesc, float64(len(statuses)-kept)))
	for _, status := range statuses[:kept] {
		series = append(series, queue{status, totals[status.Queue], findings[status.Queue]}.series()...)
	}
	return series, nil
}

// rank is lowest for the queues that an alert is most likely to be about.
func rank(q inspect.QueueStatus) int {
	switch {
	case q.Dead > 0:
		return 0
	case q.Ready > 0:
		return 1
	case q.Workers > 0:
		return 2
	}
	return 3
}
