package jobs

import (
	"cmp"
	"context"
	"fmt"
	"time"

	queries "github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/action"
	"github.com/stintq/stint/internal/store"
)

// A BulkAction is what a [Plan] does to each of its jobs.
type BulkAction string

// The actions.
const (
	// BulkCancel does [Cancel].
	BulkCancel BulkAction = "cancel"
	// BulkReschedule does [Reschedule]. It takes [NewRunAt], [NewPriority] or both.
	BulkReschedule BulkAction = "reschedule"
	// BulkRerun makes a new job from each finished one, once. That has its payload and options and a new outbound
	// key, but no expiry, no blockers, and no key except the ordering key. Without [Force] it leaves out
	// flows, their children and undos, and the jobs of queues that are not known to be transactional.
	BulkRerun BulkAction = "rerun"
	// BulkErase does [Erase], after cancelling the jobs that are live. If the filter has a Tenant, and nothing
	// else but a Queue, it also deletes those jobs, their keys and their audit entries, and the tenant's settings.
	BulkErase BulkAction = "erase"
)

// NewRunAt gives the jobs of a [BulkReschedule] their time. The zero time means now.
func NewRunAt(t time.Time) ActionOption {
	return func(a *action.Options) {
		if a.RunAt = "now"; !t.IsZero() {
			a.RunAt = t.UTC().Format(time.RFC3339Nano)
		}
	}
}

// ResumeKey says which calls of [PlanBulk] are the same request. By default those are the ones with the same
// filter and options, so one that counts its times from now needs a key.
func ResumeKey(key string) ActionOption { return func(a *action.Options) { a.ResumeKey = key } }

// A Plan is a bulk action with its jobs fixed: a row of stint.bulk_runs. A job that is enqueued after the plan
// was made is not in it.
type Plan struct {
	ID     int64      `json:"id,omitzero"` // zero for a preview
	Action BulkAction `json:"action"`
	// Groups is all that the filter matched, also what was left out.
	Groups []PlanGroup `json:"groups"`

	// Total is how many jobs it holds. Done counts those that it has acted on, and Skipped those that had
	// changed by their turn, as a job that has ended cannot be cancelled.
	Total   int `json:"total"`
	Done    int `json:"done"`
	Skipped int `json:"skipped"`
	// Missed counts, once a tenant is erased, the jobs that it has had since the plan. Erase it again for those.
	Missed int `json:"missed,omitzero"`

	StartedAt  time.Time `json:"started_at,omitzero"`
	SteppedAt  time.Time `json:"stepped_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
}

// A PlanGroup counts the matches of one queue and state that are taken, or are left out for one cause.
type PlanGroup struct {
	Queue string `json:"queue"`
	State State  `json:"state"`
	// LeftOut is empty for jobs that are taken. Otherwise it is ended, undoes, running, not_finished, erased,
	// rerun_before or needs_force.
	LeftOut string `json:"left_out,omitzero"`
	Count   int    `json:"count"`
}

func bulkRequest(what BulkAction, filter Filter, opts []ActionOption) (queries.PlanBulkParams, error) {
	o, err := action.Apply(action.Note|action.Force|action.Priority|action.Bulk, opts)
	text, filterErr := filter.encode()
	options := jsonText(struct {
		RunAt    string `json:"run_at,omitzero"`
		Priority *int   `json:"priority,omitzero"`
		Force    bool   `json:"force,omitzero"`
	}{o.RunAt, o.Priority, o.Force})
	return queries.PlanBulkParams{Action: string(what), Filter: text, Options: options, Note: o.Note, Key: o.ResumeKey}, cmp.Or(err, filterErr)
}

// PreviewBulk says what [PlanBulk] would take now. It stores nothing, and needs only reader access.
func PreviewBulk(ctx context.Context, db DB, what BulkAction, filter Filter, opts ...ActionOption) (*Plan, error) {
	plan := &Plan{Action: what}
	request, err := bulkRequest(what, filter, opts)
	if err == nil {
		plan.Groups, err = store.Decode[[]PlanGroup](store.Queries(db).PreviewBulk(ctx, queries.PreviewBulkParams{
			Action: request.Action, Filter: request.Filter, Options: request.Options,
		}))
	}
	if err != nil {
		return nil, fmt.Errorf("preview a bulk %s: %w", what, err)
	}
	for _, group := range plan.Groups {
		if group.LeftOut == "" {
			plan.Total += group.Count
		}
	}
	return plan, nil
}

// PlanBulk fixes the jobs that filter selects, for [Plan.Run] to act on, and changes none. It needs operator
// access. An empty filter is [ErrInvalid].
//
// If the same request has started and not finished, PlanBulk returns that plan, with StartedAt set. So a
// program that was interrupted and is run again does nothing twice.
func PlanBulk(ctx context.Context, db DB, what BulkAction, filter Filter, opts ...ActionOption) (*Plan, error) {
	var id int64
	request, err := bulkRequest(what, filter, opts)
	if err == nil {
		id, err = store.Queries(db).PlanBulk(ctx, request)
	}
	if err != nil {
		return nil, fmt.Errorf("plan a bulk %s: %w", what, err)
	}
	return GetPlan(ctx, db, id)
}

// GetPlan returns a plan as it stands, or [ErrNotFound].
func GetPlan(ctx context.Context, db DB, id int64) (*Plan, error) {
	plan, err := store.Decode[*Plan](store.Queries(db).GetBulk(ctx, id))
	if err != nil {
		return nil, fmt.Errorf("get bulk run %d: %w", id, err)
	}
	if plan == nil {
		return nil, store.NotFoundf("there is no bulk run %d: one that has not started is kept for a day, and any other for a week", id)
	}
	return plan, nil
}

// Run acts on the plan's remaining jobs, lowest id first, and keeps p up to date. It takes how's Rate and
// OnProgress. It commits in batches, so after an error, or when ctx ends, another Run goes on from there.
// An erasure waits for the running jobs that it has cancelled, so it cannot be run in a transaction.
func (p *Plan) Run(ctx context.Context, db DB, how Bulk) error {
	err := how.Validate()
	switch {
	case how.watches():
		err = store.Invalidf("only a replay watches jobs, so leave Canary and StopAfterFailures zero")
	case p.ID == 0:
		err = store.Invalidf("a preview holds no jobs; call PlanBulk")
	case p.Action == BulkErase && store.IsTransaction(db):
		err = store.Invalidf("an erasure must commit as it goes: pass a pool")
	}
	for err == nil && p.FinishedAt.IsZero() {
		err = p.step(ctx, db, how)
	}
	if err != nil {
		return fmt.Errorf("bulk %s: %w", p.Action, err)
	}
	return nil
}

// step takes the next batch, and then waits out the rate.
func (p *Plan) step(ctx context.Context, db DB, how Bulk) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	graceful, cancel := withGrace(ctx)
	defer cancel()
	started, before := time.Now(), p.Done+p.Skipped
	now, err := store.Decode[Plan](store.Queries(db).ContinueBulk(graceful, queries.ContinueBulkParams{ID: p.ID, Most: int32(how.batch(bulkBatch))}))
	if err != nil {
		return err
	}
	now.Groups = p.Groups
	if *p = now; how.OnProgress != nil {
		how.OnProgress(Progress{Done: p.Done, Skipped: p.Skipped, Remaining: p.Total - p.Done - p.Skipped})
	}
	switch taken := p.Done + p.Skipped - before; {
	case !p.FinishedAt.IsZero():
		return nil
	case taken == 0: // The rest are running, or locked.
		return pause(ctx, 100*time.Millisecond)
	default:
		return how.rest(ctx, min(taken, how.batch(bulkBatch)), started)
	}
}
