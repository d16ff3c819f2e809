package schedule

import (
	"cmp"
	"context"

	queries "github.com/stintq/stint/db"
	"github.com/stintq/stint/internal/action"
	"github.com/stintq/stint/internal/cron"
	"github.com/stintq/stint/internal/store"
	"github.com/stintq/stint/jobs"
)

// Pause stops the schedule's ticks until [Resume], whatever is set or declared meanwhile. Like the
// other calls that take a name, it returns [jobs.ErrNotFound] if there is no such schedule.
func Pause(ctx context.Context, db jobs.DB, name string, opts ...jobs.ActionOption) error {
	note, err := checkCall(name, opts)
	if err != nil {
		return err
	}
	found, err := store.Queries(db).PauseSchedule(ctx, queries.PauseScheduleParams{Name: name, Note: note})
	return outcome("pause", name, found, err)
}

// Resume lets a paused schedule tick from now on. The ticks of the pause get no job, and are
// recorded as a [Gap].
func Resume(ctx context.Context, db jobs.DB, name string, opts ...jobs.ActionOption) error {
	note, err := checkCall(name, opts)
	if err != nil {
		return err
	}
	// A round fails only if someone changed the timing in the middle of it.
	for {
		info, now, err := loadOne(ctx, db, name)
		if err != nil {
			return err
		}
		spec, err := cron.Parse(info.Cron, info.Zone)
		if err != nil {
			return failed("resume", name, err)
		}
		params := queries.ResumeScheduleParams{Name: name, Cron: info.Cron, Zone: info.Zone, NextAt: spec.Next(now), Note: note}
		if first := info.PausedFrom; !first.IsZero() && !first.After(now) {
			others := spec.Count(first, now)
			params.Skipped, params.SkippedUntil = int64(1+others), spec.Nth(first, others)
		}
		done, err := store.Queries(db).ResumeSchedule(ctx, params)
		if done || err != nil {
			return failed("resume", name, err)
		}
	}
}

// Run enqueues the schedule's job now and returns its id, even if the schedule is paused or its
// last job is unfinished. The job's tick is the present second. The next tick stays as it was.
func Run(ctx context.Context, db jobs.DB, name string, opts ...jobs.ActionOption) (jobID int64, err error) {
	note, err := checkCall(name, opts)
	if err != nil {
		return 0, err
	}
	jobID, err = store.Queries(db).RunSchedule(ctx, queries.RunScheduleParams{Name: name, Note: note})
	return jobID, outcome("run", name, jobID != 0, err)
}

// Delete deletes the schedule, and leaves the jobs that it has made. It returns [jobs.ErrInvalid]
// for a schedule that a running process declares.
func Delete(ctx context.Context, db jobs.DB, name string, opts ...jobs.ActionOption) error {
	note, err := checkCall(name, opts)
	if err != nil {
		return err
	}
	found, err := store.Queries(db).DeleteSchedule(ctx, queries.DeleteScheduleParams{Name: name, Note: note})
	return outcome("delete", name, found, err)
}

// checkCall checks the arguments of a call that changes a schedule, and returns its note.
func checkCall(name string, opts []jobs.ActionOption) (note string, err error) {
	o, err := action.Apply(action.Note, opts)
	return o.Note, cmp.Or(checkName(name), err)
}

func outcome(verb, name string, found bool, err error) error {
	if err == nil && !found {
		return store.NotFoundf("there is no schedule %q", name)
	}
	return failed(verb, name, err)
}
