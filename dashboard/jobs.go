package dashboard

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/inspect"
	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

const pageSize = 50

// A choice is the options of a <select>.
type choice struct {
	Options []string
	Chosen  string
}

// newChoice offers what the URL chose even if it is not among the options.
func newChoice(options []string, chosen string) choice {
	if chosen != "" && !slices.Contains(options, chosen) {
		options = append(slices.Clip(options), chosen)
	}
	return choice{options, chosen}
}

func (d *dashboard) queueChoice(r *http.Request) (choice, error) {
	names, err := inspect.QueueNames(r.Context(), d.db)
	return newChoice(names, r.FormValue("queue")), err
}

// narrowFields are those of a filter that no index serves.
var narrowFields = []string{"tenant", "correlation", "since", "until", "payload", "metadata"}

// A jobFilter is the jobs that a URL names, with its fields as they were typed.
type jobFilter struct {
	jobs.Filter
	url.Values `json:"-"`
}

func (d *dashboard) filterOf(r *http.Request) (f jobFilter, err error) {
	f.Queue, f.Tenant, f.CorrelationID, f.Values = r.FormValue("queue"), r.FormValue("tenant"), r.FormValue("correlation"), r.Form
	if state := r.FormValue("state"); state != "" {
		f.States = []jobs.State{jobs.State(state)}
	}
	for _, name := range []string{"since", "until", "payload", "metadata"} {
		f.Set(name, strings.TrimSpace(f.Get(name))) // A blank one selects nothing, so it must not count as a filter.
	}
	var errs [4]error
	f.Since, errs[0] = formTime(r, "since")
	f.Until, errs[1] = formTime(r, "until")
	f.Payload, errs[2] = optionalJSON(r, "payload")
	f.Metadata, errs[3] = optionalJSON(r, "metadata")
	if d.config.HidePayloads && (f.Payload != nil || f.Metadata != nil) {
		return f, refusal{http.StatusForbidden, "This dashboard hides payloads and metadata, so it cannot filter by them."}
	}
	return f, cmp.Or(errs[:]...)
}

// Narrow reports whether it has more than a queue and a state.
func (f jobFilter) Narrow() bool {
	return slices.ContainsFunc(narrowFields, func(name string) bool { return f.Get(name) != "" })
}

// Fields lists those that are set, as their name and their text.
func (f jobFilter) Fields() (fields []detail) {
	for _, name := range append([]string{"queue", "state"}, narrowFields...) {
		if f.Get(name) != "" {
			fields = append(fields, detail{name, f.Get(name)})
		}
	}
	return fields
}

// Link is the URL of a page for the same jobs. The pairs add to it, or replace a part.
func (f jobFilter) Link(page string, pairs ...any) string {
	own := []any{"q", f.Get("q")}
	for _, field := range f.Fields() {
		own = append(own, field.Name, field.Value)
	}
	return link(page, append(own, pairs...)...)
}

type jobsPage struct {
	*inspect.JobPage
	Filter jobFilter
	Search string
	Queues choice
}

func (d *dashboard) jobs(r *http.Request) (_ *view, err error) {
	p := &jobsPage{Search: r.FormValue("q")}
	if p.Filter, err = d.filterOf(r); err != nil {
		return nil, err
	}
	if p.Search == "" && p.Filter.Narrow() {
		p.JobPage, err = d.matching(r, p.Filter.Filter)
	} else {
		p.JobPage, err = d.search(r.Context(), inspect.JobFilter{
			Queue: p.Filter.Queue, State: jobs.State(r.FormValue("state")), Search: p.Search, After: r.FormValue("after"), Limit: pageSize,
		})
	}
	if err != nil {
		return nil, err
	}
	if p.Queues, err = d.queueChoice(r); err != nil {
		return nil, err
	}
	return &view{template: "jobs", Title: "Jobs", Section: "jobs", Page: p, Search: p.Search}, nil
}

// search tries the text as it is, since a key may end in a space, and then without what a paste may have added.
func (d *dashboard) search(ctx context.Context, filter inspect.JobFilter) (*inspect.JobPage, error) {
	page, err := inspect.Jobs(ctx, d.db, filter)
	if trimmed := strings.TrimSpace(filter.Search); err == nil && len(page.Jobs) == 0 && trimmed != filter.Search {
		filter.Search = trimmed
		return inspect.Jobs(ctx, d.db, filter)
	}
	return page, err
}

// matching is one page of jobs.List.
func (d *dashboard) matching(r *http.Request, filter jobs.Filter) (*inspect.JobPage, error) {
	below, err := number(r, "after")
	if err != nil {
		return nil, err
	}
	text, _ := json.Marshal(filter) // Its JSON has been checked.
	found, err := store.Decode[[]jobs.Info](store.Queries(d.db).MatchingPage(r.Context(),
		db.MatchingPageParams{Filter: string(text), BelowID: cmp.Or(below, math.MaxInt64), Most: pageSize}))
	page, bytes := &inspect.JobPage{}, 0
	for _, j := range found {
		page.Jobs = append(page.Jobs, inspect.JobSummary{
			ID: j.ID, Queue: j.Queue, State: j.State, At: cmp.Or(j.FinishedAt, j.RunAt), Attempts: j.Attempts,
			IdempotencyKey: j.IdempotencyKey, LastError: j.LastError, PayloadStart: string(j.Payload),
		})
		// A page of large jobs ends early.
		if bytes += len(j.Payload) + len(j.Result) + len(j.Checkpoint); len(found) == pageSize || bytes > 1<<20 {
			page.Next = fmt.Sprint(found[len(found)-1].ID)
		}
	}
	return page, err
}
