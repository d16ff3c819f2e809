package inspect

import (
	"context"
	"fmt"
	"slices"

	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/internal/wording"
	"github.com/stintq/stint/jobs"
)

// QueueStatus is a row of the view stint.queue_status.
//
// Rates and percentiles cover this minute and the four before. A percentile is rounded up, by at
// most a quarter, and is zero if no attempt ended in that time.
type QueueStatus struct {
	Queue     string `json:"queue"`
	Guarantee string `json:"guarantee"` // that of the handler that last started; empty if none ever has
	Owner     string `json:"owner"`
	Paused    bool   `json:"paused"`

	Waiting     int64   `json:"waiting"`   // for other jobs, or as flows
	Ready       int64   `json:"ready"`     // due, and held by no worker
	InLine      int64   `json:"in_line"`   // the part of Ready that is set aside until its ordering key's turn
	Scheduled   int64   `json:"scheduled"` // not due yet, retries included
	Running     int64   `json:"running"`   // held by a worker
	Dead        int64   `json:"dead"`
	OldestReady Seconds `json:"oldest_ready_seconds"` // how long it has been due; zero if none is ready

	// Suspects counts the live jobs with two or more crashes. A worker runs one of them at a time, to
	// find the job that kills its process.
	Suspects   int64   `json:"suspects"`
	SuspectIDs []int64 `json:"suspect_ids"` // the ten lowest

	PausedTenants int64 `json:"paused_tenants"`
	OpenBreakers  int64 `json:"open_breakers"` // jobs with no tenant count as one tenant

	InPerMinute      float64 `json:"in_per_minute"`  // enqueued or replayed; a scheduled job counts when it is due
	OutPerMinute     float64 `json:"out_per_minute"` // succeeded or died
	RetriedPerMinute float64 `json:"retried_per_minute"`
	DiedPerMinute    float64 `json:"died_per_minute"`

	WaitP50       Seconds `json:"wait_p50_seconds"` // from due to started
	WaitP99       Seconds `json:"wait_p99_seconds"`
	RunP50        Seconds `json:"run_p50_seconds"` // of one attempt
	RunP99        Seconds `json:"run_p99_seconds"`
	CompletionP50 Seconds `json:"completion_p50_seconds"` // from enqueue to success
	CompletionP99 Seconds `json:"completion_p99_seconds"`

	LargestPayload int `json:"largest_payload_bytes"` // among the jobs counted and the attempts that ended
	Workers        int `json:"workers"`               // live ones with a handler for the queue

	// HeldBy says why jobs wait, if anything holds them.
	HeldBy []Hold `json:"held_by"`

	// Estimated has the JSON names of the fields that are estimates, since there were too many
	// jobs to count: waiting, ready, in_line, scheduled, running, dead, suspects or in_per_minute.
	Estimated []string `json:"estimated"`
}

// IsEstimate reports whether the field with that JSON name is an estimate.
func (q QueueStatus) IsEstimate(field string) bool { return slices.Contains(q.Estimated, field) }

// Hold is a reason why a queue's jobs wait. Later releases may add reasons.
type Hold string

// The reasons, as in the held_by column of stint.queue_status.
const (
	HoldPaused              Hold = "paused"
	HoldNoWorker            Hold = "no_worker"
	HoldSlotsFull           Hold = "slots_full" // as of each worker's latest heartbeat
	HoldMaxRunning          Hold = "max_running"
	HoldMaxRunningPerTenant Hold = "max_running_per_tenant"
	HoldRate                Hold = "rate"
	HoldTenantLimit         Hold = "tenant_limit" // a tenant is at its rate, or at a max_running of its own
	HoldTenantPaused        Hold = "tenant_paused"
	HoldBreakerOpen         Hold = "breaker_open" // a tenant's jobs keep failing, and are tried one at a time
	HoldSuspects            Hold = "suspects"     // several jobs have crashed twice, and a worker runs one at a time
	HoldInLine              Hold = "in_line"      // jobs wait for their ordering key's turn
	HoldLineHeld            Hold = "line_held"    // a dead letter keeps its ordering key's turn
	HoldMaxDepth            Hold = "max_depth"    // it is producers that wait: enqueue is refused
)

var holdTexts = map[Hold]string{
	HoldPaused:              "paused",
	HoldNoWorker:            "no worker",
	HoldSlotsFull:           "every slot full",
	HoldMaxRunning:          "at max_running",
	HoldMaxRunningPerTenant: "at max_running_per_tenant",
	HoldRate:                "at its rate",
	HoldTenantLimit:         "a tenant is at its limit",
	HoldTenantPaused:        "a tenant is paused",
	HoldBreakerOpen:         "a breaker is open",
	HoldSuspects:            "suspects run one at a time",
	HoldInLine:              "in line by ordering key",
	HoldLineHeld:            "a dead letter holds a line",
	HoldMaxDepth:            "full at max_depth",
}

// Text is the reason in a few words, such as "every slot full".
func (h Hold) Text() string {
	if text, ok := holdTexts[h]; ok {
		return text
	}
	return string(h)
}

// Status returns every queue that has settings, live jobs or dead letters, by name.
func Status(ctx context.Context, db jobs.DB) ([]QueueStatus, error) {
	queues, err := store.Decode[[]QueueStatus](store.Queries(db).QueueStatus(ctx))
	if err != nil {
		return nil, fmt.Errorf("read the queues' status: %w", err)
	}
	return queues, nil
}

// DeadBlocker is a dead letter that other jobs wait for.
type DeadBlocker struct {
	ID    int64  `json:"id"`
	Queue string `json:"queue"`
	// Holds counts the jobs that wait for it, directly or not. HoldsMore says that there were too many to count.
	Holds     int64 `json:"holds"`
	HoldsMore bool  `json:"holds_more"`
}

// DeadBlockers returns the first 100 dead letters that hold other jobs, by id.
func DeadBlockers(ctx context.Context, db jobs.DB) ([]DeadBlocker, error) {
	blockers, err := store.Decode[[]DeadBlocker](store.Queries(db).DeadBlockers(ctx))
	if err != nil {
		return nil, fmt.Errorf("find the dead letters that hold other jobs: %w", err)
	}
	return blockers, nil
}

// Held is how many jobs it holds, such as "3 jobs" or "over 10000 jobs".
func (b DeadBlocker) Held() string {
	if b.HoldsMore {
		return "over " + wording.Plural(b.Holds, "job")
	}
	return wording.Plural(b.Holds, "job")
}
