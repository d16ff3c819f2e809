package inspect

import (
	"context"
	"fmt"
	"time"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

// Span is how far back [History] goes.
type Span string

// The spans, each with its own step.
const (
	Hour Span = "hour" // 60 steps of a minute
	Day  Span = "day"  // 96 steps of 15 minutes
	Week Span = "week" // 168 steps of an hour
)

var spans = map[Span]db.QueueHistoryParams{
	Hour: {StepSeconds: 60, Steps: 60},
	Day:  {StepSeconds: 15 * 60, Steps: 96},
	Week: {StepSeconds: 3600, Steps: 168},
}

// Series is a queue's past in equal steps.
type Series struct {
	Queue string  `json:"queue"`
	Step  Seconds `json:"step_seconds"`
	// Until is the database's time, at which the last step is still under way.
	Until time.Time `json:"until"`
	// Estimated is set if too many jobs are waiting to count, so that Arrived and Backlog rest on a sample.
	Estimated bool `json:"estimated"`
	// Points has one for every step, oldest first.
	Points []Point `json:"points"`
}

// Point is one step. Its counts are for the whole step, and its percentiles are as in [QueueStatus].
type Point struct {
	At         time.Time `json:"at"`      // when the step began
	Arrived    int64     `json:"arrived"` // jobs that came due for their first attempt
	Succeeded  int64     `json:"succeeded"`
	Retried    int64     `json:"retried"`
	Died       int64     `json:"died"`
	LeasesLost int64     `json:"leases_lost"`
	Backlog    int64     `json:"backlog"` // jobs ready or running when the step ended

	WaitP50 Seconds `json:"wait_p50_seconds"`
	WaitP99 Seconds `json:"wait_p99_seconds"`
	RunP50  Seconds `json:"run_p50_seconds"`
	RunP99  Seconds `json:"run_p99_seconds"`
}

// History returns a queue's past. Arrivals and the backlog are known also for times when no worker
// ran. A queue that was never used has only zeros.
func History(ctx context.Context, conn jobs.DB, queue string, span Span) (*Series, error) {
	params, ok := spans[span]
	if !ok {
		return nil, store.Invalidf("the span must be %q, %q or %q, not %q", Hour, Day, Week, span)
	}
	if err := store.CheckQueue(queue); err != nil {
		return nil, err
	}
	params.Queue = queue
	series, err := store.Decode[*Series](store.Queries(conn).QueueHistory(ctx, params))
	if err != nil {
		return nil, fmt.Errorf("read the history of queue %q: %w", queue, err)
	}
	return series, nil
}
