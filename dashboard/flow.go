package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/stintq/stint/db"
	"github.com/stintq/stint/inspect"
	"github.com/stintq/stint/internal/flowtext"
	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

// mostSteps is how many of a flow's steps a page has.
const mostSteps = 100

// A flowView is a flow's steps, as its page draws them.
type flowView struct {
	Rows []stepRow
	// Earlier is the seq before which the page of earlier steps ends, or zero.
	Earlier int
	Paged   bool
	// Wait is what it waits for now, DeadID a dead letter that holds it, and Signals the names that it would receive.
	Wait    string
	DeadID  int64
	Signals []string
	Undo    []jobs.Step
}

type stepRow struct {
	jobs.Step
	// From and To place it on the flow's time line, as percentages.
	From, To string
	Tone     string
	Took     string
}

var stepTones = map[string]string{"done": "good", "begun": "second", "waiting": "second", "failed": "bad", "timed_out": "warn"}

func (d *dashboard) flowOf(ctx context.Context, r *http.Request, job *jobs.Info) (*flowView, error) {
	steps, err := jobs.Steps(ctx, d.db, job.ID)
	before, beforeErr := number(r, "before")
	if err = cmp.Or(err, beforeErr); err != nil || len(steps) == 0 {
		return nil, err
	}
	now := time.Now()
	f := &flowView{Wait: flowtext.Wait(job, steps, now), Undo: flowtext.WouldUndo(steps), Paged: before != 0}
	for _, s := range steps {
		switch {
		case s.UndoState == "dead":
			f.DeadID = s.UndoID
		case s.Seq == job.Awaits:
			f.Signals, f.DeadID = s.Signals, s.DeadID
		case job.Undoing != "":
			f.DeadID = cmp.Or(f.DeadID, s.DeadID)
		}
	}

	if before > 1 {
		steps = steps[:min(int64(len(steps)), before-1)]
	}
	if len(steps) > mostSteps {
		steps = steps[len(steps)-mostSteps:]
		f.Earlier = steps[0].Seq
	}
	end := func(s jobs.Step) time.Time { return cmp.Or(s.FinishedAt, job.FinishedAt, now) }
	first, last := steps[0].StartedAt, end(slices.MaxFunc(steps, func(a, b jobs.Step) int { return end(a).Compare(end(b)) }))
	place := func(at time.Time) string {
		return percent(100 * float64(max(at.Sub(first), 0)) / float64(max(last.Sub(first), 1)))
	}
	for _, s := range steps {
		row := stepRow{Step: s, From: place(s.StartedAt), To: place(end(s)), Tone: stepTones[s.State]}
		if !s.FinishedAt.IsZero() {
			row.Took = inspect.Seconds(max(s.FinishedAt.Sub(s.StartedAt), 0).Seconds()).String()
		}
		if d.config.HidePayloads {
			row.Result = nil
		}
		f.Rows = append(f.Rows, row)
	}
	return f, nil
}

func (d *dashboard) signal(ctx context.Context, r *http.Request) (outcome, error) {
	id, err := number(r, "id")
	_, payloadErr := optionalJSON(r, "payload")
	if err = cmp.Or(err, payloadErr, store.CheckName("a signal's name", r.FormValue("name"))); err != nil {
		return outcome{}, err
	}
	answer, err := store.Queries(d.db).SignalByHand(ctx, db.SignalByHandParams{
		ID: id, Name: r.FormValue("name"), Payload: strings.TrimSpace(r.FormValue("payload")), Note: d.note(r),
	})
	switch answer {
	case "not_found":
		err = refusal{http.StatusNotFound, "There is no such job. Its history may have been removed."}
	case "too_late":
		err = refusal{http.StatusConflict, "It is too late for a signal: the flow has ended, or is being undone."}
	}
	return outcome{Next: link("job", "id", id), Notice: "The signal was sent."}, err
}

type stepPage struct {
	jobs.Step
	Job           *jobs.Info
	Text, Problem string
}

// Repairable reports whether its result can be replaced now.
func (p *stepPage) Repairable() bool {
	idle := p.Job.FinishedAt.IsZero() && p.Job.State != jobs.StateRunning || p.Job.State == jobs.StateDead && p.Job.Reason != jobs.ReasonUndone
	return idle && p.Kind != "call_many" && slices.Contains([]string{"done", "begun", "erased"}, p.State)
}

func (d *dashboard) stepOf(ctx context.Context, r *http.Request) (*stepPage, *view, error) {
	id, err := number(r, "id")
	seq, seqErr := number(r, "seq")
	if err = cmp.Or(err, seqErr); err != nil {
		return nil, nil, err
	}
	p := &stepPage{}
	if p.Job, err = jobs.Get(ctx, d.db, id); err != nil {
		return nil, nil, err
	}
	steps, err := jobs.Steps(ctx, d.db, id)
	if err == nil && (seq < 1 || seq > int64(len(steps))) {
		err = refusal{http.StatusNotFound, fmt.Sprintf("Job %d has no step %d.", id, seq)}
	}
	if err != nil {
		return nil, nil, err
	}
	p.Step = steps[seq-1]
	p.Text = indent(p.Result)
	return p, &view{template: "step", Title: fmt.Sprintf("Step %d of job %d", seq, id), Section: "jobs", Page: p}, nil
}

func (d *dashboard) step(r *http.Request) (*view, error) {
	_, v, err := d.stepOf(r.Context(), r)
	return v, err
}

func (d *dashboard) repairStep(ctx context.Context, r *http.Request) (outcome, error) {
	if d.config.HidePayloads {
		return outcome{}, refusal{http.StatusForbidden, "This dashboard hides results, so it cannot repair one."}
	}
	p, v, err := d.stepOf(ctx, r)
	if err != nil {
		return outcome{}, err
	}
	result, err := formJSON(r, "result")
	if err == nil {
		err = jobs.RepairStep(ctx, d.db, p.Job.ID, p.Name, result, jobs.Note(d.note(r)))
	}
	if err != nil && statusOf(err) < http.StatusInternalServerError {
		p.Text, p.Problem, v.status = r.FormValue("result"), sentence(err.Error())+" Nothing was changed.", statusOf(err)
		return outcome{again: v}, nil
	}
	return outcome{Next: link("job", "id", p.Job.ID), Notice: "The step's result was replaced."}, err
}
