package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

// QueueTotals counts all that workers have ever done in a queue. Each count only rises, and is the
// same whichever process reads it.
type QueueTotals struct {
	Queue              string `json:"queue"`
	Succeeded          int64  `json:"succeeded"`
	Retried            int64  `json:"retried"` // attempts that failed and were to be tried again
	Died               int64  `json:"died"`
	Discarded          int64  `json:"discarded"` // by their handlers
	Expired            int64  `json:"expired"`
	LeasesLost         int64  `json:"leases_lost"`
	PossibleDuplicates int64  `json:"possible_duplicates"` // successes whose outside effect may have happened twice

	Wait       Histogram `json:"wait"`       // from due to started
	Run        Histogram `json:"run"`        // of one attempt
	Completion Histogram `json:"completion"` // from enqueue to success
}

// Histogram is a distribution of durations.
type Histogram struct {
	Count   int64    `json:"count"`
	Sum     Seconds  `json:"sum_seconds"`
	Buckets []Bucket `json:"buckets"` // those that are not empty, in rising order
}

// Bucket counts the durations up to its bound that fit no lower one. The bounds are 1, 1.2, 1.5, 1.8,
// 2, 2.5, 3, 3.5, 4, 5, 6, 7 and 8 seconds times each power of ten, from 0.1 ms up.
type Bucket struct {
	UpTo  Seconds `json:"up_to_seconds"`
	Count int64   `json:"count"`
}

// AtMost counts the durations up to limit. That is exact if limit is a [Bucket]'s bound.
func (h Histogram) AtMost(limit Seconds) int64 {
	var count int64
	for _, bucket := range h.Buckets {
		if bucket.UpTo <= limit {
			count += bucket.Count
		}
	}
	return count
}

// Totals returns every queue in which an attempt has ever ended, by name.
func Totals(ctx context.Context, db jobs.DB) ([]QueueTotals, error) {
	rows, err := store.Decode[[]struct {
		QueueTotals
		Wait       storedHistogram `json:"wait"`
		Run        storedHistogram `json:"run"`
		Completion storedHistogram `json:"completion"`
	}](store.Queries(db).QueueTotals(ctx))
	if err != nil {
		return nil, fmt.Errorf("read the queues' totals: %w", err)
	}
	totals := make([]QueueTotals, len(rows))
	for i, row := range rows {
		totals[i] = row.QueueTotals
		totals[i].Wait, totals[i].Run, totals[i].Completion = row.Wait.histogram(), row.Run.histogram(), row.Completion.histogram()
	}
	return totals, nil
}

// storedHistogram has counts by bound, and "sum", both in microseconds.
type storedHistogram map[string]float64

func (s storedHistogram) histogram() Histogram {
	h := Histogram{Sum: Seconds(s["sum"] / 1e6), Buckets: []Bucket{}}
	for key, count := range s {
		if bound, err := strconv.ParseFloat(key, 64); err == nil {
			h.Buckets = append(h.Buckets, Bucket{Seconds(bound / 1e6), int64(count)})
			h.Count += int64(count)
		}
	}
	slices.SortFunc(h.Buckets, func(a, b Bucket) int { return cmp.Compare(a.UpTo, b.UpTo) })
	return h
}
