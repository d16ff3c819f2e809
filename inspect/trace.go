package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

const maxTraced = 1000

// Timeline is what happened to the jobs of one correlation id.
type Timeline struct {
	CorrelationID string `json:"correlation_id"`
	Jobs          int    `json:"jobs"`
	// Truncated is set if over 1,000 jobs have events, or there are over 20,000 in all. One asked for by id
	// is among those kept.
	Truncated bool    `json:"truncated"`
	Events    []Event `json:"events"` // oldest first
	// Groups sum up, in place of their events, the jobs of each queue that has over 50. Its first five dead
	// letters have events instead.
	Groups []TraceGroup `json:"groups"`
}

// TraceGroup is many jobs of one queue and state.
type TraceGroup struct {
	Queue           string     `json:"queue"`
	State           jobs.State `json:"state"`
	Jobs            int        `json:"jobs"`
	FirstEnqueuedAt time.Time  `json:"first_enqueued_at"`
	LastEndedAt     time.Time  `json:"last_ended_at,omitzero"`
}

// Event is one moment of a job's life. What does not apply to it is zero.
type Event struct {
	At    time.Time `json:"at"`
	JobID int64     `json:"job_id"`
	Queue string    `json:"queue"`

	// Kind is enqueued, started, failed, dead or succeeded; or what someone did: replayed, resolved,
	// discarded, cancelled, "cancel requested", or another action of stint.audit_log. A live job
	// ends with its state: ready or scheduled at its due time, or running or waiting at the present.
	Kind string `json:"kind"`

	Attempt int     `json:"attempt,omitzero"`      // from 1, and anew after a replay
	Took    Seconds `json:"took_seconds,omitzero"` // by the attempt that failed or succeeded
	By      string  `json:"by,omitzero"`           // the producer, the worker or the database role
	Error   string  `json:"error,omitzero"`
	Note    string  `json:"note,omitzero"`   // from the audit log
	Result  string  `json:"result,omitzero"` // JSON, cut to 200 characters

	FailureKind       string      `json:"failure_kind,omitzero"`       // of a failed attempt, as in [jobs.Failure]
	Reason            jobs.Reason `json:"reason,omitzero"`             // why it became a dead letter
	PossibleDuplicate bool        `json:"possible_duplicate,omitzero"` // on a job's success
}

// Trace returns the timeline of a correlation id, or that of the job with the given id and of its blockers, or
// [jobs.ErrNotFound]. It reaches as far as the jobs are kept, and a job keeps its first failure
// and its last 19.
func Trace(ctx context.Context, conn jobs.DB, idOrCorrelationID string) (*Timeline, error) {
	if err := store.CheckText("an id or correlation id", idOrCorrelationID, store.MaxKey); err != nil {
		return nil, err
	}
	params := db.TraceJobsParams{CorrelationID: idOrCorrelationID, Most: maxTraced}
	if id, err := strconv.ParseInt(idOrCorrelationID, 10, 64); err == nil && strconv.FormatInt(id, 10) == idOrCorrelationID {
		params.ID = id
	}
	found, err := store.Decode[struct {
		Timeline
		Now  time.Time   `json:"now"`
		Jobs []tracedJob `json:"jobs"`
	}](store.Queries(conn).TraceJobs(ctx, params))
	if err != nil {
		return nil, fmt.Errorf("trace %q: %w", idOrCorrelationID, err)
	}
	if len(found.Jobs)+len(found.Groups) == 0 {
		return nil, store.NotFoundf("no job has the id or correlation id %q: it was never committed, or it finished and retention has removed it", idOrCorrelationID)
	}

	timeline := &found.Timeline
	timeline.Jobs, timeline.Events = len(found.Jobs), []Event{}
	for _, group := range timeline.Groups {
		timeline.Jobs += group.Jobs
	}
	for _, job := range found.Jobs {
		for _, event := range job.events(found.Now) {
			event.JobID, event.Queue = job.ID, job.Queue
			timeline.Events = append(timeline.Events, event)
		}
	}
	slices.SortStableFunc(timeline.Events, func(a, b Event) int { return a.At.Compare(b.At) })
	return timeline, nil
}

type tracedJob struct {
	jobs.Info
	ResultText string `json:"result_text"`
	Audit      []struct {
		At                  time.Time
		Action, Actor, Note string
		Reason              jobs.Reason
	}
}

var actionKinds = map[string]string{
	"replay": "replayed", "resolve": "resolved", "discard": "discarded", "cancel": "cancel requested", "erase": "erased", "move": "moved",
	"reschedule": "rescheduled",
}

// events lists those of the same instant in the order that they happened.
func (j tracedJob) events(now time.Time) []Event {
	events := []Event{{At: j.CreatedAt, Kind: "enqueued", By: j.Producer}}
	for _, f := range j.Errors {
		failed := Event{At: f.At, Kind: "failed", Attempt: f.Attempt, By: f.Worker, FailureKind: f.Kind, Error: f.Error}
		if !f.StartedAt.IsZero() {
			events = append(events, Event{At: f.StartedAt, Kind: "started", Attempt: f.Attempt, By: f.Worker})
			failed.Took = Seconds(f.At.Sub(f.StartedAt).Seconds())
		}
		events = append(events, failed)
	}

	toldEnd := false
	for _, a := range j.Audit {
		event := Event{At: a.At, Kind: cmp.Or(actionKinds[a.Action], a.Action), By: a.Actor, Note: a.Note}
		// The dead letter is gone, and only what was done to it shows that it was one.
		if a.Reason != "" {
			events = append(events, Event{At: j.lastFailure(a.At), Kind: "dead", Reason: a.Reason})
		}
		switch {
		case a.Action == "resolve", a.Action == "discard":
			event.Result, event.PossibleDuplicate, toldEnd = j.ResultText, j.PossibleDuplicate && a.Action == "resolve", true
		case a.Action == "cancel" && j.State == jobs.StateCancelled && !a.At.Before(j.FinishedAt):
			event.Kind, toldEnd = "cancelled", true
		}
		events = append(events, event)
	}
	if toldEnd {
		return events
	}

	end := Event{At: j.FinishedAt, Kind: string(j.State), By: j.Worker, Reason: j.Reason, Result: j.ResultText}
	switch j.State {
	case jobs.StateScheduled, jobs.StateReady:
		end.At, end.Attempt = j.RunAt, j.Attempts+1
		// Its run_at may be from before it was enqueued, or before an attempt that was interrupted.
		for _, event := range events {
			if j.State == jobs.StateReady && event.At.After(end.At) {
				end.At = event.At
			}
		}
	case jobs.StateRunning, jobs.StateWaiting:
		end.At, end.Attempt = now, j.Attempts+1
	case jobs.StateSucceeded:
		end.Attempt, end.PossibleDuplicate = j.Attempts, j.PossibleDuplicate
		if !j.StartedAt.IsZero() {
			events = append(events, Event{At: j.StartedAt, Kind: "started", Attempt: j.Attempts, By: j.Worker})
			end.Took = Seconds(j.FinishedAt.Sub(j.StartedAt).Seconds())
		}
	}
	return append(events, end)
}

// lastFailure is when the job last failed before t, or t if that is not kept.
func (j tracedJob) lastFailure(t time.Time) time.Time {
	for _, f := range slices.Backward(j.Errors) {
		if !f.At.After(t) {
			return f.At
		}
	}
	return t
}
