package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/stintq/stint/inspect"
	"github.com/stintq/stint/jobs"
)

type jobPage struct {
	*jobs.Info
	Ended    bool
	Timeline *inspect.Timeline // nil if only the job's key is left
	Omitted  int               // events of other jobs
	Logs     []inspect.Log
	Flow     *flowView // nil if it has no step
	Graph    *graph    // nil if it has no blocker and no waiter
}

func (d *dashboard) job(r *http.Request) (*view, error) {
	id, err := number(r, "id")
	if err != nil {
		return nil, err
	}
	p := &jobPage{}
	group, ctx := errgroup.WithContext(r.Context())
	group.Go(func() error { return d.readTimeline(ctx, id, p) })
	group.Go(func() (err error) {
		if p.Info, err = jobs.Get(ctx, d.db, id); err == nil {
			p.Flow, err = d.flowOf(ctx, r, p.Info)
		}
		if err == nil {
			p.Graph, err = d.graphOf(ctx, p.Info)
		}
		if err == nil && !d.config.HidePayloads {
			p.Logs, err = inspect.Logs(ctx, d.db, id)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	p.Ended = !p.FinishedAt.IsZero()
	return &view{template: "job", Title: fmt.Sprint("Job ", id), Section: "jobs", Live: !p.Ended, Page: p}, nil
}

// readTimeline keeps all of the job's own events, and the first 200 of the others.
func (d *dashboard) readTimeline(ctx context.Context, id int64, p *jobPage) error {
	timeline, err := inspect.Trace(ctx, d.db, fmt.Sprint(id))
	if errors.Is(err, jobs.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	var kept []inspect.Event
	others, own := 0, false
	for _, event := range timeline.Events {
		if own = own || event.JobID == id; event.JobID != id {
			if others++; others > 200 {
				p.Omitted++
				continue
			}
		}
		kept = append(kept, event)
	}
	// With the job's history gone, its id was taken for another's correlation id.
	if timeline.Events = kept; own {
		p.Timeline = timeline
	}
	return nil
}

// onJob is the outcome of a change to the job that a form names. Each answer has its notice in done or in refused.
func onJob[Answer ~string](r *http.Request, change func(id int64) (Answer, error), done, refused map[Answer]string) (outcome, error) {
	id, err := number(r, "id")
	if err != nil {
		return outcome{}, err
	}
	answer, err := change(id)
	return outcome{Next: link("job", "id", id), Notice: done[answer] + refused[answer], Unchanged: done[answer] == ""}, err
}

func (d *dashboard) cancelJob(ctx context.Context, r *http.Request) (outcome, error) {
	return onJob(r, func(id int64) (jobs.Cancellation, error) { return jobs.Cancel(ctx, d.db, id, jobs.Note(d.note(r))) },
		map[jobs.Cancellation]string{jobs.CancelDone: "The job was cancelled.", jobs.CancelRequested: "The job was asked to stop."},
		map[jobs.Cancellation]string{jobs.CancelTooLate: "The job had already ended, so nothing was changed."})
}

func (d *dashboard) rescheduleJob(ctx context.Context, r *http.Request) (outcome, error) {
	at, err := formTime(r, "run_at")
	if err != nil {
		return outcome{}, err
	}
	return onJob(r, func(id int64) (jobs.Rescheduling, error) {
		return jobs.Reschedule(ctx, d.db, id, at, jobs.Note(d.note(r)))
	},
		map[jobs.Rescheduling]string{"rescheduled": "The job was rescheduled."},
		map[jobs.Rescheduling]string{
			"running":  "The job is running, so nothing was changed.",
			"too_late": "It was too late to move the job, so nothing was changed.",
		})
}
