package dashboard

import (
	"context"
	"net/http"

	"github.com/stintq/stint/jobs"
	"github.com/stintq/stint/schedule"
)

func (d *dashboard) schedules(r *http.Request) (*view, error) {
	all, err := schedule.List(r.Context(), d.db)
	return &view{template: "schedules", Title: "Schedules", Section: "schedules", Live: true, Page: all}, err
}

func (d *dashboard) pauseSchedule(paused bool) action {
	change := schedule.Resume
	if paused {
		change = schedule.Pause
	}
	return func(ctx context.Context, r *http.Request) (outcome, error) {
		err := change(ctx, d.db, r.FormValue("name"), jobs.Note(d.note(r)))
		return outcome{Next: link("schedules"), Notice: pauseNotice("The schedule", paused)}, err
	}
}

func (d *dashboard) runSchedule(ctx context.Context, r *http.Request) (outcome, error) {
	id, err := schedule.Run(ctx, d.db, r.FormValue("name"), jobs.Note(d.note(r)))
	return outcome{Next: link("job", "id", id), Notice: "The schedule's job was enqueued."}, err
}
