package dashboard

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/internal/wording"
	"github.com/stintq/stint/jobs"
)

// A bulkVerb is something to do with all the jobs that a filter selects.
type bulkVerb struct{ Past, Effect string }

var bulkVerbs = map[jobs.BulkAction]bulkVerb{
	jobs.BulkCancel:     {"cancelled", "never run, or are asked to stop; a flow's steps are undone"},
	jobs.BulkReschedule: {"rescheduled", "get the new time"},
	jobs.BulkRerun:      {"rerun", "each make one new job"},
	jobs.BulkErase:      {"erased", "are cancelled if live, and lose their payloads, results and errors for good"},
}

type bulkPage struct {
	*jobs.Plan
	Verb   bulkVerb
	Filter jobFilter
	// AsOf is when the preview was made. No later job is taken.
	AsOf   time.Time
	Forced bool
}

// WholeTenant reports whether it erases all that is kept of a tenant.
func (p *bulkPage) WholeTenant() bool {
	return p.Action == jobs.BulkErase && p.Filter.Tenant != "" &&
		!slices.ContainsFunc(p.Filter.Fields(), func(f detail) bool { return f.Name != "tenant" && f.Name != "queue" })
}

// NeedsForce reports whether force would take more jobs.
func (p *bulkPage) NeedsForce() bool {
	return slices.ContainsFunc(p.Groups, func(g jobs.PlanGroup) bool { return g.LeftOut == "needs_force" })
}

// Form is where the confirmation goes.
func (p *bulkPage) Form() string {
	return p.Filter.Link("bulk", "do", p.Action, "force", p.Filter.Get("force"), "as_of", p.AsOf.Format(time.RFC3339Nano),
		"count", p.Total, "form", rand.Text())
}

// selection is the filter, fixed in time. A tenant's erasure is not, and counts the jobs that come later.
func (p *bulkPage) selection() jobs.Filter {
	filter := p.Filter.Filter
	if !p.WholeTenant() && (filter.Until.IsZero() || filter.Until.After(p.AsOf)) {
		filter.Until = p.AsOf
	}
	return filter
}

func (d *dashboard) bulkOf(r *http.Request) (p *bulkPage, opts []jobs.ActionOption, err error) {
	p = &bulkPage{Plan: &jobs.Plan{Action: jobs.BulkAction(r.FormValue("do"))}, Forced: r.FormValue("force") != ""}
	p.Verb = bulkVerbs[p.Action]
	p.Filter, err = d.filterOf(r)
	at, atErr := formTime(r, "run_at")
	switch {
	case !d.config.AllowChanges:
		return nil, nil, errReadOnly
	case p.Verb.Past == "" || len(p.Filter.Fields()) == 0:
		return nil, nil, refusal{http.StatusBadRequest, "An action on many jobs needs a filter. Start it from the list of jobs."}
	case p.Action == jobs.BulkReschedule:
		opts = append(opts, jobs.NewRunAt(at))
	case p.Action == jobs.BulkRerun && p.Forced:
		opts = append(opts, jobs.Force())
	}
	return p, opts, cmp.Or(err, atErr)
}

func (d *dashboard) previewBulk(r *http.Request) (*view, error) {
	p, opts, err := d.bulkOf(r)
	if err == nil {
		err = store.QueryRow(r.Context(), d.db, `SELECT clock_timestamp()`).Scan(&p.AsOf)
	}
	if err == nil {
		p.Plan, err = jobs.PreviewBulk(r.Context(), d.db, p.Action, p.selection(), opts...)
	}
	if err != nil {
		return nil, err
	}
	return &view{template: "bulk", Title: wording.Capitalize(string(p.Action)), Section: "jobs", Page: p}, nil
}

func (d *dashboard) performBulk(_ context.Context, r *http.Request) (outcome, error) {
	p, opts, err := d.bulkOf(r)
	if err != nil {
		return outcome{}, err
	}
	shown, err := number(r, "count")
	if p.AsOf, _ = formTime(r, "as_of"); err != nil || p.AsOf.IsZero() {
		return outcome{}, errNotPreviewed
	}
	if (p.Forced || p.Action == jobs.BulkErase) && r.FormValue("checked") == "" {
		return outcome{}, refusal{http.StatusBadRequest, "Check the box to confirm this. Nothing was changed."}
	}
	opts = append(opts, jobs.Note(d.note(r)), jobs.ResumeKey(rand.Text()))
	return outcome{
		// The filter is left out, since it may spell out what is being erased.
		Next: link("jobs", "queue", p.Filter.Queue),
		Run: &run{
			Title: wording.Capitalize(string(p.Action)) + " " + wording.Plural(shown, "job"), Past: p.Verb.Past,
			Left: "Not reached", Section: "jobs", Total: int(shown),
		},
		work: func(ctx context.Context, r *runner) error {
			plan, err := jobs.PlanBulk(ctx, d.db, p.Action, p.selection(), opts...)
			if err != nil {
				return err
			}
			if plan.Total > int(shown) {
				return fmt.Errorf("%d jobs match now, which is more than the preview showed, so nothing was changed", plan.Total)
			}
			r.update(func(run *run) { run.Total, run.Progress.Remaining = plan.Total, plan.Total })
			if err = plan.Run(ctx, d.db, jobs.Bulk{OnProgress: r.onProgress}); err == nil && plan.Missed > 0 {
				err = fmt.Errorf("the tenant has had %s since; stop whatever enqueues them, and erase it again", wording.Plural(plan.Missed, "new job"))
			}
			return err
		},
	}, nil
}
