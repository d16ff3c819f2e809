package dashboard

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/internal/wording"
	"github.com/stintq/stint/jobs"
)

// A bulkVerb is something to do with all the jobs that a filter selects.
type bulkVerb struct{ Past, Effect, Left string }

var bulkVerbs = map[jobs.BulkAction]bulkVerb{
	jobs.BulkCancel:     {"cancelled", "never run, or are asked to stop; a flow's steps are undone", "Not reached"},
	jobs.BulkReschedule: {"rescheduled", "get the new time", "Not reached"},
	jobs.BulkRerun:      {"rerun", "each make one new job", "Not reached"},
	jobs.BulkErase:      {"erased", "are cancelled if live, and lose their payloads, results and errors for good", "Not erased, though some may be cancelled"},
}

// A bulkPage previews a plan. The plan fixes the jobs, so its form takes none that the page did not count.
type bulkPage struct {
	*jobs.Plan
	Verb   bulkVerb
	Filter jobFilter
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
	return p.Filter.Link("bulk", "do", p.Action, "force", p.Filter.Get("force"), "plan", p.ID, "form", rand.Text())
}

func (d *dashboard) bulkOf(r *http.Request) (p *bulkPage, err error) {
	p = &bulkPage{Plan: &jobs.Plan{Action: jobs.BulkAction(r.FormValue("do"))}, Forced: r.FormValue("force") != ""}
	p.Verb = bulkVerbs[p.Action]
	p.Filter, err = d.filterOf(r)
	switch {
	case !d.config.AllowChanges:
		return nil, errReadOnly
	case p.Verb.Past == "" || len(p.Filter.Fields()) == 0:
		return nil, refusal{http.StatusBadRequest, "An action on many jobs needs a filter. Start it from the list of jobs."}
	}
	return p, err
}

func (d *dashboard) previewBulk(r *http.Request) (*view, error) {
	p, err := d.bulkOf(r)
	if err != nil {
		return nil, err
	}
	opts := []jobs.ActionOption{jobs.ResumeKey(rand.Text())}
	if p.Action == jobs.BulkReschedule {
		opts = append(opts, jobs.NewRunAt(time.Time{}))
	} else if p.Action == jobs.BulkRerun && p.Forced {
		opts = append(opts, jobs.Force())
	}
	if p.Plan, err = jobs.PlanBulk(r.Context(), d.db, p.Action, p.Filter.Filter, opts...); err != nil {
		return nil, err
	}
	return &view{template: "bulk", Title: wording.Capitalize(string(p.Action)), Section: "jobs", Page: p}, nil
}

func (d *dashboard) performBulk(ctx context.Context, r *http.Request) (outcome, error) {
	p, err := d.bulkOf(r)
	at, atErr := formTime(r, "run_at")
	if err = cmp.Or(err, atErr); err != nil {
		return outcome{}, err
	}
	id, err := number(r, "plan")
	if err != nil {
		return outcome{}, errNotPreviewed
	}
	if (p.Forced || p.Action == jobs.BulkErase) && r.FormValue("checked") == "" {
		return outcome{}, refusal{http.StatusBadRequest, "Check the box to confirm this. Nothing was changed."}
	}
	fresh, err := store.Queries(d.db).ConfirmBulk(ctx, db.ConfirmBulkParams{ID: id, Action: string(p.Action), Note: d.note(r), RunAt: at})
	if err != nil || !fresh {
		return outcome{}, cmp.Or[error](err, errNotPreviewed)
	}
	plan, err := jobs.GetPlan(ctx, d.db, id)
	if err != nil {
		return outcome{}, err
	}
	return outcome{
		// The filter is left out, since it may spell out what is being erased.
		Next: link("jobs", "queue", p.Filter.Queue),
		Run: &run{
			Title: wording.Capitalize(string(p.Action)) + " " + wording.Plural(plan.Total, "job"), Past: p.Verb.Past,
			Left: p.Verb.Left, Section: "jobs", Total: plan.Total, Progress: jobs.Progress{Remaining: plan.Total},
		},
		work: func(ctx context.Context, r *runner) error {
			err := plan.Run(ctx, d.db, jobs.Bulk{OnProgress: r.onProgress})
			if err == nil && plan.Missed > 0 {
				err = fmt.Errorf("the tenant has had %s since; stop whatever enqueues them, and erase it again", wording.Plural(plan.Missed, "new job"))
			}
			return err
		},
	}, nil
}
